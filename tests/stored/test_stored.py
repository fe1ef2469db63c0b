"""What each released format stored still opens, whole."""

import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from support import LAUNCH, run

import dctppdc
from dctppdc import data
from dctppdc.model import codes as code_files
from dctppdc.model.export import export
from dctppdc.results.record import Record
from dctppdc.sweep.launch import publish

STORED = Path(__file__).parent / "1"
SOURCES = {"table": "patients.csv", "grey": "digits.npz", "colour": "swatches", "wine": "wine"}


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "copy"))


@pytest.mark.parametrize("name", ["table", "grey", "colour"])
def test_every_trial_gives_the_predictions_and_codes_that_it_gave(name):
    record, expected = Record.open(f"results/{name}"), np.load(f"outputs/{name}.npz")
    assert 3 * len(record.complete) == len(expected)
    for number in range(len(record.trials)):
        export(record, number, Path("exported"))
        model, codes = dctppdc.load("exported"), expected[f"codes_{number}"]
        assert model.predict(SOURCES[name]).tolist() == expected[f"predictions_{number}"].tolist()
        np.testing.assert_allclose(model.compress(SOURCES[name])[:8], codes, 1e-4, 1e-4)
        np.testing.assert_allclose(
            model.decompress(codes), expected[f"decoded_{number}"], 1e-4, 1e-4
        )


@pytest.mark.parametrize("name", ["table", "grey", "colour"])
def test_every_trial_trains_again_to_its_accuracy(name):
    shutil.rmtree(f"results/{name}/trials")
    record = Record.open(f"results/{name}")
    for trial in record.trials:
        assert export(record, trial.trial, Path("exported")) == trial  # which checks the accuracy


@pytest.mark.parametrize("name", SOURCES)
def test_results_are_written_from_the_record(name):
    record = Record.open(f"results/{name}")
    publish(record)
    assert dctppdc.load(record.folder / "model").manifest.sweep == name
    table = pq.read_table(record.folder / "trials.parquet")
    assert table["accuracy"].to_pylist() == [trial.metrics["accuracy"] for trial in record.trials]


@pytest.mark.parametrize("name", sorted(path.name for path in STORED.glob("models/*")))
def test_a_model_predicts_and_decompresses_its_codes(name):
    sweep, _, number = name.partition("-")
    model, source = dctppdc.load(f"models/{name}"), SOURCES[sweep]
    if number:
        expected = np.load(f"outputs/{sweep}.npz")[f"predictions_{number}"].tolist()
    else:
        expected = Path(f"outputs/{name}.csv").read_text().split()[1:]
    assert model.predict(source).tolist() == expected
    code_files.decompress(model, Path(f"outputs/{name}.parquet"), Path("stored.npy"))
    data.write_decoded(model.schema, [model.decompress(model.compress(source))], Path("new.npy"))
    np.testing.assert_allclose(np.load("stored.npy"), np.load("new.npy"), 1e-3, 1e-3)


def test_a_finished_sweep_trains_nothing_and_a_longer_one_keeps_its_split_and_defaults():
    for name in ("table", "grey", "colour"):
        before = Record.open(f"results/{name}")
        assert "Nodes" not in run(*LAUNCH, f"{name}.yaml", cwd=Path()).stdout  # Ray never started
        after = Record.open(f"results/{name}")
        assert (after.trials, after.repeats) == (before.trials, before.repeats)

    sweep = dctppdc.run_sweep("colour.yaml", overrides=["trials=5"])
    after = Record.open("results/colour")
    assert after.trials[:3] == before.trials and len(sweep.study.trials) >= 4
    assert after.data.fingerprint == before.data.fingerprint and after.spec.folds == 1
    for name in ("epochs", "learning_rate", "dropout", "weight_decay", "class_weight"):
        assert sweep.trials[name].nunique() == 1
    assert (before.header.format, after.header.format) == (1, 2)


def test_it_is_carried_on_under_an_option_that_changes_nothing_but_not_by_roc_auc():
    check = [*LAUNCH, "table.yaml", "--check"]
    assert "12 done already" in run(*check, "--set=data.header=true", cwd=Path()).stdout
    for change in ("objectives=[roc_auc]", "folds=3", "data.keep=[visit_id]"):
        assert "--fresh" in run(*check, f"--set={change}", cwd=Path(), status=2).stderr
