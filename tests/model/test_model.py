import csv
import hashlib
import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow.parquet as pq
import pytest
from support import launch_of, loaded, new_record, settings, trial

import dctppdc
from dctppdc.cli import commands as cli
from dctppdc.core.modules import Compressor
from dctppdc.core.rows import as_tensor, to_float
from dctppdc.core.trial import run_trial
from dctppdc.errors import InputError
from dctppdc.model import usercode
from dctppdc.model.export import export
from dctppdc.program import storage
from dctppdc.results.record import Record

CHOSEN = [
    settings("raw"),
    settings("dct", model="cnn", truncation=5),
    settings("dct_end", bits=16),
    settings("pca", bits=4),
    settings("pca", bits=4, truncation=4),
    settings("dct_ppdc", bits=8, ppdc_rounds=2),
    settings("dct", model="cnn", truncation=23, epochs=1),
]


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """A record of real trials on mnist-5k, and their fitted compressors."""
    record, data, fitted = new_record(tmp_path_factory.mktemp("sweep")), loaded("mnist-5k"), []
    spec = record.spec.model_validate({"data": "mnist-5k"})
    record.append(launch_of(spec, data))
    record.weights(0).parent.mkdir()
    for number, chosen in enumerate(CHOSEN):
        result = run_trial(chosen, data.samples.dataset(), 0)
        record.weights(number).write_bytes(storage.dump(result.program))
        digest = hashlib.sha256(record.weights(number).read_bytes()).hexdigest()
        record.append(trial(number, 0, 0, settings=chosen, metrics=result.metrics, digest=digest))
        fitted.append(Compressor(result.program.encoder, result.program.decoder))
    return record, fitted


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)
    np.savez("x.npz", x=loaded("mnist-5k").samples.dataset().test.x)

    def run(*words, status=0):
        assert cli.main([str(word) for word in words]) == status
        return capsys.readouterr().err

    return run


@pytest.mark.parametrize("number", range(len(CHOSEN)))
def test_an_exported_model_is_its_trial(sweep, command, number):
    (record, fitted), test = sweep, loaded("mnist-5k").samples.dataset().test
    metrics = record.trials[number].metrics
    command("export", record.folder, "--trial", number, "-o", "model")
    command("predict", "model", "x.npz", "-o", "out.csv")
    with open("out.csv") as file:  # noqa: PTH123
        predicted = [int(row["prediction"]) for row in csv.DictReader(file)]
    assert np.mean(predicted == test.y) == metrics["test_accuracy"]

    model, compressor = dctppdc.load("model"), fitted[number]
    codes = model.compress(test.x[:, 0])
    assert codes[0].nbytes == metrics["bytes_per_sample"]
    expected = compressor.inverse(compressor(to_float(as_tensor(test.x)))).reshape(test.x.shape)
    np.testing.assert_allclose(model.decompress(codes), expected, atol=1e-3)

    command("compress", "model", "x.npz", "-o", "codes.parquet")
    stored = pq.read_metadata("codes.parquet")
    size = sum(stored.row_group(i).total_byte_size for i in range(stored.num_row_groups))
    assert size <= len(codes) * metrics["bytes_per_sample"] + 500
    command("decompress", "model", "codes.parquet", "-o", "back.parquet")
    assert len(model.predict("back.parquet")) == len(codes)


def test_what_does_not_belong_is_refused(sweep, command, tmp_path):
    folder = sweep[0].folder
    command("export", folder, "--trial", 3, "-o", "a")
    command("export", folder, "--trial", 4, "-o", "b")
    command("compress", "a", "x.npz", "-o", "codes")
    np.savez("small.npz", x=np.zeros((2, 9, 9), np.uint8))
    for words, message in [
        (("decompress", "b", "codes", "-o", "out.parquet"), "from another model"),
        (("decompress", "a", "x.npz", "-o", "out.parquet"), "not a file that"),
        (("compress", "a", "small.npz", "-o", "out.parquet"), "9"),
        (("compress", "a", "x.npz", "-o", "x.npz"), "is the input"),
        (("predict", folder, "x.npz", "-o", "out.csv"), "is not a model"),
        (("export", folder, "--trial", 99, "-o", "c"), "no trial 99"),
        (("export", folder, "-o", tmp_path), "add --force"),
        (("export", tmp_path, "-o", "c"), "holds no sweep"),
    ]:
        assert message in command(*words, status=2)
    assert not list(tmp_path.glob("*out*"))
    with pytest.raises(InputError, match="this model's are uint8"):
        dctppdc.load("a").decompress(dctppdc.load("b").compress(np.zeros((1, 28, 28), np.uint8)))


def test_a_damaged_or_newer_model_is_refused(sweep, tmp_path):
    export(sweep[0], 0, tmp_path / "m")
    manifest = json.loads((tmp_path / "m/model.json").read_text())
    (tmp_path / "m/weights.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match="damaged"):
        dctppdc.load(tmp_path / "m")
    (tmp_path / "m/model.json").write_text(json.dumps(manifest | {"format": 99}))
    with pytest.raises(InputError, match="upgrade dctppdc"):
        dctppdc.load(tmp_path / "m")


def test_weights_that_were_not_kept_are_trained_again(sweep, command, tmp_path):
    shutil.copytree(sweep[0].folder, "copy", ignore=shutil.ignore_patterns("trials"))
    command("export", "copy", "--trial", 3, "-o", "model")
    assert (tmp_path / "model/weights.safetensors").read_bytes() == sweep[0].weights(3).read_bytes()


def test_a_trial_that_trains_again_to_another_accuracy_states_the_new_one(sweep, tmp_path):
    copy = shutil.copytree(sweep[0].folder, tmp_path / "a", ignore=shutil.ignore_patterns("trials"))
    record = Record(copy)
    record.trials[3].metrics["accuracy"] += 0.001
    with pytest.warns(UserWarning, match="rounds differently"):
        export(record, 3, tmp_path / "model")
    stated = dctppdc.load(tmp_path / "model").manifest.metrics
    assert stated["accuracy"] == sweep[0].trials[3].metrics["accuracy"]


def test_another_trials_weights_are_never_handed_over(sweep, command, tmp_path):
    shutil.copytree(sweep[0].folder, "copy")
    shutil.copy("copy/trials/4.safetensors", "copy/trials/3.safetensors")
    command("export", "copy", "--trial", 3, "-o", "model")
    assert dctppdc.load("model").manifest.digest == sweep[0].trials[3].digest


@pytest.mark.parametrize("number", range(len(CHOSEN)))
def test_a_rows_probabilities_and_code_depend_on_that_row_alone(sweep, tmp_path, number):
    export(sweep[0], number, tmp_path)
    model, x = dctppdc.load(tmp_path), loaded("mnist-5k").samples.x[:600]
    found, codes = model.predict_proba(x), model.compress(x)
    np.testing.assert_allclose(found.sum(1), 1)
    assert found.shape == (600, 10) and found.min() >= 0
    assert model.classes[found.argmax(1)].tolist() == model.predict(x).tolist()
    random = np.random.default_rng(0)
    for size in (1, 1, 2, 7, 33, 300):
        rows = random.choice(len(x), size)
        np.testing.assert_array_equal(model.predict_proba(x[rows]), found[rows])
        np.testing.assert_array_equal(model.compress(x[rows]), codes[rows])


LATE_IMPORT = """
from torch import nn

class Net(nn.Linear):
    def __init__(self, shape, classes, settings):
        super().__init__(shape[0], classes)

    def forward(self, x):
        import late_helper
        return super().forward(x) * late_helper.SIGN
"""


def test_each_models_forward_imports_its_own_code(tmp_path, monkeypatch):
    data, chosen = loaded("digits").samples.dataset(), settings("pca", model="late_net:Net")
    sources = {"late_net.py": LATE_IMPORT.encode(), "late_helper.py": b"SIGN = 1"}
    record = new_record(tmp_path / "sweep")
    code = {chosen["model"]: "a"}
    record.append(record.launches[0].model_copy(update={"code": code}))
    usercode.write(sources, record.code(chosen["model"]))
    with usercode.importable(record.code(chosen["model"])):
        result = run_trial(chosen, data, 0)
    record.weights(0).parent.mkdir()
    record.weights(0).write_bytes(storage.dump(result.program))
    record.append(trial(0, 0, 0, settings=chosen, metrics=result.metrics))
    monkeypatch.chdir(tmp_path)
    for name in ("a", "b"):
        export(record, 0, tmp_path / name)
    (tmp_path / "b/code/late_helper.py").write_text("SIGN = -1")
    first, second, test = dctppdc.load("a"), dctppdc.load("b"), data.test
    monkeypatch.chdir(record.folder)
    with ThreadPoolExecutor() as threads:
        found = list(threads.map(lambda model: model.predict_proba(test.x), [first, second] * 3))
    for plain, negated in zip(found[::2], found[1::2], strict=True):
        assert np.mean(plain.argmax(1) == test.y) == result.metrics["test_accuracy"]
        assert plain.argmax(1).tolist() == negated.argmin(1).tolist()
    assert "late_helper" not in sys.modules
