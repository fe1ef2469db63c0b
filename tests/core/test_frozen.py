import csv
import shutil

import numpy as np
import pytest
import torch
from scipy.special import softmax
from sklearn.neural_network import MLPClassifier
from support import CLI, loaded, run, space_of

import dctppdc
from dctppdc.config import spec
from dctppdc.config.settings import shared_stages, with_defaults
from dctppdc.core.rows import as_tensor, to_float
from dctppdc.core.stages import Stages, stage_cache
from dctppdc.core.trial import run_trial
from dctppdc.errors import InputError
from dctppdc.model import usercode
from dctppdc.program import running
from dctppdc.results.record import Record
from dctppdc.sweep import resume
from dctppdc.sweep.plan import plan

NETS = """
import math
from pathlib import Path

import torch
from torch import nn


def mine(shape, classes, settings):
    first, last = nn.Linear(math.prod(shape), 32), nn.Linear(32, classes)
    network = nn.Sequential(nn.Flatten(), first, nn.ReLU(), nn.Dropout(0.9), last)
    network.load_state_dict(torch.load(FILE))
    return network


def blind(shape, classes, settings):
    network = mine(shape, classes, settings)
    nn.init.zeros_(network[1].weight)
    return network
"""
FROZEN = {"model": "nets:mine", "frozen": True}
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def flat(split):
    return to_float(as_tensor(split.x)).flatten(1).numpy()


def pretrain(folder, data, seed=0, file='Path(__file__).parent / "net.pt"'):
    """A network that scikit-learn trains on the rows in their own units, saved for `NETS`."""
    fitted = MLPClassifier((32,), learning_rate_init=0.01, max_iter=40, random_state=seed)
    fitted.fit(flat(data.train), data.train.y)
    state = {}
    for name, weight, bias in zip("14", fitted.coefs_, fitted.intercepts_, strict=True):
        state |= {f"{name}.weight": torch.tensor(weight.T), f"{name}.bias": torch.tensor(bias)}
    torch.save(state, folder / "net.pt")
    (folder / "nets.py").write_text(NETS.replace("FILE", file))
    return fitted


def trial(data, stages=None, **given):
    return run_trial(with_defaults(FROZEN | given, data.profile), data, 0, stages)


@pytest.mark.parametrize(("source", "folds"), [("digits", 1), ("wine", 3)])
def test_it_sees_inputs_in_their_own_units_and_is_not_trained(work, source, folds):
    data = loaded(source, folds=folds).samples.dataset()
    fitted, held_out = pretrain(work, data), [each.validation for each in data.folds or [data]]
    with usercode.importable(work):
        raw, small = (
            trial(data, preprocessing="raw"),
            trial(data, preprocessing="dct", truncation=4),
        )
    right = [fitted.predict(flat(split)) == split.y for split in held_out]
    assert raw.metrics["accuracy"] == pytest.approx(np.concatenate(right).mean())
    assert (raw.metrics["train_seconds"], raw.epochs) == (0, [])
    expected = fitted.predict_proba(
        running.run(small.program.encoder + small.program.decoder, data.train.x)
    )
    np.testing.assert_allclose(softmax(small.program.outputs(data.train.x), 1), expected, atol=1e-3)


def test_ppdc_keeps_what_it_looks_at(work):
    data, cache = loaded("digits").samples.dataset(), stage_cache(1 << 30)
    pretrain(work, data)
    with usercode.importable(work):
        blind = trial(data, Stages(cache), preprocessing="ppdc", code_width=3, model="nets:blind")
        ppdc = trial(data, used := Stages(cache), preprocessing="ppdc", code_width=3)
        pca = trial(data, preprocessing="pca", code_width=3)
    assert blind.metrics["perceptual_loss"] == 0 < ppdc.metrics["perceptual_loss"]
    assert ppdc.metrics["accuracy"] > pca.metrics["accuracy"] + 0.1
    chosen = with_defaults(FROZEN | {"preprocessing": "ppdc", "code_width": 3}, data.profile)
    assert set(shared_stages(chosen, data.profile).values()) <= set(used.charges)


def test_no_setting_of_training_applies_to_it():
    written = {"preprocessing": "raw", "model": ["mlp", "nets:mine"], "frozen": True, "own": [1, 2]}
    _, space = space_of(space=written | {"hidden_layers": [1, 2], "weight_bits": [4, 8]})
    *trained, frozen = space.grid()
    assert frozen == {"preprocessing": "raw"} | FROZEN | {
        k: frozen[k] for k in frozen if k == "bits"
    }
    assert len(trained) == 4
    assert not any("frozen" in each for each in trained)
    with pytest.raises(InputError, match="frozen needs a model of your own"):
        space_of(space={"frozen": True})


def test_ppdc_has_no_classifier_of_its_own_to_choose_an_epoch_of():
    written = {"preprocessing": "ppdc", "model": "nets:mine", "frozen": [False, True]}
    trained, frozen = space_of(space=written)[1].grid()
    assert "ppdc_classifier_epoch" in trained
    assert "ppdc_classifier_epoch" not in frozen and "ppdc_epochs" in frozen


def test_a_model_that_cannot_run_is_refused_before_the_sweep(work):
    pretrain(work, loaded("wine").samples.dataset())
    with pytest.raises(InputError, match=r"(?s)the frozen nets:mine fails .*size mismatch"):
        plan(spec.read({"data": "digits", "space": FROZEN}))
    (work / "net.pt").unlink()
    with pytest.raises(InputError, match=r"net\.pt.*name a weights file beside the code"):
        plan(spec.read({"data": "wine", "space": FROZEN}))


def test_weights_that_change_during_a_sweep_fail_the_trial(work):
    data, file = loaded("digits").samples.dataset(), repr(str(work / "net.pt"))
    pretrain(work, data, file=file)
    usercode.write(sources := usercode.gather("nets:mine", work, data.profile, True), work / "copy")
    with usercode.importable(work / "copy"):
        trial(data, preprocessing="raw")
        pretrain(work, data, seed=1, file=file)
        with pytest.raises(ValueError, match="other weights than when the sweep began"):
            trial(data, preprocessing="raw")
    assert usercode.digest(usercode.gather("nets:mine", work, data.profile, True)) != (
        usercode.digest(sources)
    )


def test_a_sweep_its_exported_model_and_predictions(work):
    data, own = loaded("digits").samples.dataset(), work / "own"
    own.mkdir()
    fitted = pretrain(own, data)
    (own / "frozen.yaml").write_text(
        "data: digits\nfolds: 1\ntrials: 8\nrepeats: 1\nobjectives: [accuracy, bytes_per_sample]\n"
        "space: {model: 'nets:mine', frozen: true, preprocessing: [raw, dct, ppdc], bits: 8}\n"
    )
    run(*CLI, "sweep", "own/frozen.yaml", cwd=work)
    record = Record(work / "results/frozen")
    assert {each.status for each in record.trials} == {"complete"}
    pretrain(own, data, seed=1)
    with pytest.raises(InputError, match="other weights or other code for nets:mine"):
        resume.check(plan(spec.read(own / "frozen.yaml")), record)

    shutil.rmtree(own)
    chosen = next(each for each in record.trials if each.settings["preprocessing"] == "dct")
    for _ in range(2):  # the second replaces the first
        run(*CLI, "export", record.folder, "--trial", chosen.trial, "-o", "kept", cwd=work)
    np.save(work / "rows.npy", data.test.x)
    run(*CLI, "predict", "kept", "rows.npy", "-o", "found.csv", cwd=work)
    with (work / "found.csv").open() as file:
        found = np.array([int(row["prediction"]) for row in csv.DictReader(file)])
    assert (found == data.test.y).mean() == chosen.metrics["test_accuracy"]
    model = dctppdc.load(work / "kept")
    received = model.decompress(model.compress(data.test.x)).reshape(len(found), -1)
    assert (fitted.predict(received) == found).all()
