"""What each released format stored still opens, whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from support import LAUNCH, run

import dctppdc
from dctppdc import data
from dctppdc.config import spec
from dctppdc.model import codes as code_files
from dctppdc.model.deploy import deploy
from dctppdc.model.export import export
from dctppdc.results.packing import unpack
from dctppdc.results.recommendation import recommend
from dctppdc.results.record import Record
from dctppdc.sweep import resume
from dctppdc.sweep.launch import publish
from dctppdc.sweep.plan import plan

STORED = Path(__file__).parent
pytestmark = pytest.mark.filterwarnings("ignore:Values that no training row has")


def over(pattern):
    """Runs a test for each stored path, as `name`, in a copy of its format's folder."""
    paths = [path.relative_to(STORED) for path in sorted(STORED.glob(pattern))]
    cases = [pytest.param((path.parts[0], path.stem), id=str(path)) for path in paths]
    assert cases
    return pytest.mark.parametrize("name", cases, indirect=True)


@pytest.fixture
def name(request, tmp_path, monkeypatch):
    format, name = request.param
    monkeypatch.chdir(shutil.copytree(STORED / format, tmp_path / "copy"))
    return name


def source_of(name):
    return Record.open(f"results/{name}").spec.data.source


@over("*/outputs/*.npz")
def test_every_trial_gives_the_predictions_and_codes_that_it_gave(name):
    record, source = Record.open(f"results/{name}"), source_of(name)
    found = {}
    with np.load(f"outputs/{name}.npz") as stored:
        expected = dict(stored)
    for number in range(len(record.trials)):
        export(record, number, Path("exported"))
        model, codes = dctppdc.load("exported"), expected[f"codes_{number}"]
        assert model.predict(source).tolist() == expected.pop(f"predictions_{number}").tolist()
        found[f"codes_{number}"] = model.compress(source)[: len(codes)]
        if f"probabilities_{number}" in expected:
            found[f"probabilities_{number}"] = model.predict_proba(source)[: len(codes)]
        if f"decoded_{number}" in expected:
            found[f"decoded_{number}"] = model.decompress(codes)
    for key, values in expected.items():
        np.testing.assert_allclose(found[key], values, 1e-4, 1e-4, err_msg=key)


@over("1/*.yaml")
def test_every_trial_trains_again_to_its_accuracy(name):
    shutil.rmtree(f"results/{name}/trials")
    record = Record.open(f"results/{name}")
    for trial in record.trials:
        assert export(record, trial.trial, Path("exported")) == trial  # which checks the accuracy


@over("*/results/*")
def test_a_record_opens_whole_and_its_results_are_written_from_it(name):
    record = Record.open(f"results/{name}")
    lines = [*map(json.loads, (record.folder / "record.jsonl").read_text().splitlines())]
    written = [line["metrics"] for line in lines if line["kind"] in ("trial", "repeat")]
    repeats = [run for runs in record.repeats.values() for run in runs]
    assert len(record.trials) + len(repeats) == len(written)
    assert all(trial.metrics in written for trial in (*record.trials, *repeats))
    assert set(record.references) == {e["name"] for e in lines if e["kind"] == "reference"}
    assert recommend(record).trial < len(record.trials)  # beside what the release recommended

    publish(record)
    assert dctppdc.load(record.folder / "model").manifest.sweep == name
    assert not list(record.folder.glob("model.*"))  # nothing was moved aside
    table = pq.read_table(record.folder / "trials.parquet")
    assert table["accuracy"].to_pylist() == [trial.metrics["accuracy"] for trial in record.trials]


@pytest.mark.parametrize(
    "name", [("2", name) for name in ("tiny", "cnn", "hourly", "pump", "words")], indirect=True
)
def test_a_header_is_checked_on_the_rows_that_the_sweep_had(name):
    _, notes = deploy(Record.open(f"results/{name}"), None, "c", Path("m.h"), Path("m.h"))
    assert "rows of the sweep's data" in notes[-1]


def assert_decompresses(model, codes, source):
    code_files.decompress(model, codes, Path("stored.npy"))
    data.write_decoded(model.schema, [model.decompress(model.compress(source))], Path("new.npy"))
    np.testing.assert_allclose(np.load("stored.npy"), np.load("new.npy"), 1e-3, 1e-3)


@over("1/models/*")
def test_a_model_predicts_and_decompresses_its_codes(name):
    sweep, _, number = name.partition("-")
    model, source = dctppdc.load(f"models/{name}"), source_of(sweep)
    if number:
        expected = np.load(f"outputs/{sweep}.npz")[f"predictions_{number}"].tolist()
    else:
        expected = Path(f"outputs/{name}.csv").read_text().split()[1:]
    assert model.predict(source).tolist() == expected
    assert_decompresses(model, Path(f"outputs/{name}.parquet"), source)


@over("2/results/*")
def test_a_sweeps_own_model_predicts_and_gives_its_codes(name):
    model, source = dctppdc.load(f"results/{name}/model"), source_of(name)
    expected, number = np.load(f"outputs/{name}.npz"), model.manifest.trial
    assert model.predict(source).tolist() == expected[f"predictions_{number}"].tolist()
    codes, found = Path(f"outputs/{name}.parquet"), model.compress(source)
    stored = np.frombuffer(b"".join(pq.read_table(codes)["code"].to_pylist()), found.dtype)
    np.testing.assert_allclose(found.ravel(), stored, 1e-4, 1e-4)
    if f"decoded_{number}" in expected:
        assert_decompresses(model, codes, source)


@over("*/*.yaml")
def test_a_sweep_is_planned_again_with_its_rows_its_split_and_its_trials(name):
    record, made = Record.open(f"results/{name}"), plan(spec.read(f"{name}.yaml"))
    assert made.loaded.info.fingerprint == record.data.fingerprint
    if splits := record.launches[-1].splits:
        np.testing.assert_array_equal(made.loaded.samples.by_position(), [*map(unpack, splits)])
    after, moved = resume.begin(made, fresh=False)
    assert not moved and after.current == record.trials


@over("2/hourly.yaml")
def test_a_table_in_time_order_is_carried_on_with_its_split_and_its_clock(name):
    before = Record.open(f"results/{name}")
    dctppdc.run_sweep(f"{name}.yaml", overrides=["space.hidden_width=[4, 5]"])
    after = Record.open(f"results/{name}")
    assert after.trials[:1] == before.trials and len(after.complete) == 2
    assert after.data.fingerprint == before.data.fingerprint
    assert after.launches[-1].splits == before.launches[-1].splits
    assert "serial" in dctppdc.load(after.folder / "model").schema.names


@over("1/colour.yaml")
def test_a_finished_sweep_trains_nothing_and_a_longer_one_keeps_its_split_and_defaults(name):
    for each in ("table", "grey", name):
        before = Record.open(f"results/{each}")
        assert "Nodes" not in run(*LAUNCH, f"{each}.yaml", cwd=Path()).stdout  # Ray never started
        after = Record.open(f"results/{each}")
        assert (after.trials, after.repeats) == (before.trials, before.repeats)

    sweep = dctppdc.run_sweep("colour.yaml", overrides=["trials=5"])
    after = Record.open("results/colour")
    assert after.trials[:3] == before.trials and len(sweep.study.trials) >= 4
    assert after.data.fingerprint == before.data.fingerprint and after.spec.folds == 1
    for setting in ("epochs", "learning_rate", "dropout", "weight_decay", "class_weight"):
        assert sweep.trials[setting].nunique() == 1
    assert (before.header.format, after.header.format) == (1, 3)


@over("1/table.yaml")
def test_it_is_carried_on_under_an_option_that_changes_nothing_but_not_by_roc_auc(name):
    check = [*LAUNCH, f"{name}.yaml", "--check"]
    assert "12 done already" in run(*check, "--set=data.header=true", cwd=Path()).stdout
    for change in ("objectives=[roc_auc]", "folds=3", "data.keep=[visit_id]"):
        assert "--fresh" in run(*check, f"--set={change}", cwd=Path(), status=2).stderr
