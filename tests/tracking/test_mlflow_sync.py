"""What syncing leaves in a real SQLite store. These tests skip the process around it."""

import itertools
import json
import shutil
from pathlib import Path

import mlflow
import pytest
import sqlalchemy
from made_up import START, add, grow, repeat, sweep
from mlflow import MlflowClient
from mlflow.entities import ViewType
from mlflow.tracking._tracking_service.utils import _artifact_repos_cache
from real_mlflow import assert_mirrored, runs_of, store

from dctppdc.config import spec
from dctppdc.results.record import Record
from dctppdc.tracking import store as tracking_store
from dctppdc.tracking import summary as tracking_summary
from dctppdc.tracking.runs import Runs


@pytest.fixture
def uri(work):
    return store(work)


def connect(record, uri):
    _artifact_repos_cache.clear()  # a real sync starts in a new process
    client, experiment = tracking_store.connect(record, uri)
    tracking_store.add_charts(client, experiment, record)
    return Runs(client, experiment.experiment_id, record, lambda *_: None)


def sync(record, uri):
    runs = connect(record, uri)
    runs.sync()
    return tracking_summary.sync(runs)


def history(uri, run, name):
    points = MlflowClient(uri).get_metric_history(run.info.run_id, name)
    return sorted((point.step, point.value) for point in points)


def names(uri, view=ViewType.ACTIVE_ONLY):
    return {each.name for each in MlflowClient(uri).search_experiments(view)} - {"Default"}


def put_model(record, digest, trial=0):
    (record.folder / "model").mkdir(exist_ok=True)
    (record.folder / "model/model.json").write_text(json.dumps({"digest": digest, "trial": trial}))


def test_runs_hold_all_that_the_record_says(work, uri):
    record = sweep(work / "results/demo", 5)
    add(record, "stopped", metrics={"accuracy": 0.999})
    add(record, "failed", error="ValueError: [x](http://x)\n```\n" + "long " * 3000)
    repeat(record, record.trials[1], 0.90, 0.92)
    sync(record, uri)
    assert_mirrored(record, uri)
    runs, _ = runs_of(uri)
    assert runs[0].info.run_name.startswith("0: raw mlp-")
    assert runs[0].data.tags["data_fingerprint"] == record.data.fingerprint
    assert history(uri, runs[0], "epoch/loss") == [(1, 1), (2, 1 / 2), (3, 1 / 3)]
    widths = [each["width"] for each in record.trials[4].rounds]
    assert history(uri, runs[4], "round/width") == list(enumerate(widths, 1))
    assert history(uri, runs[1], "repeat/accuracy") == [(1, 0.90), (2, 0.92)]
    assert runs[1].data.metrics["accuracy_mean"] == pytest.approx(0.91)
    assert runs[6].data.tags["error"].startswith("ValueError: [x]")
    note = runs[6].data.tags["mlflow.note.content"]
    assert all(line.startswith("    ") for line in note.splitlines()[:-1])


def test_the_front_and_the_summary_follow_a_growing_sweep(work, uri):
    record = sweep(work / "results/demo", objectives=["accuracy"])
    first = add(record, metrics={"accuracy": 0.8, "total_seconds": 2, "features": 50})
    runs = connect(record, uri)
    runs.sync()
    repeat(record, first, 0.7)
    runs.sync()
    tracking_summary.sync(runs)
    add(record, metrics={"accuracy": 0.9, "total_seconds": 1, "features": 100})
    repeat(record, first, 0.9)
    runs.sync()
    assert [run.data.tags["pareto"] for run in runs_of(uri)[0]] == ["False", "True"]
    sync(record, uri)
    assert_mirrored(record, uri)
    (run, _), [summary] = runs_of(uri)
    assert history(uri, run, "repeat/accuracy") == [(1, 0.7), (2, 0.9)]
    assert run.data.metrics["accuracy_mean"] == pytest.approx(0.8)
    assert history(uri, summary, "front/accuracy_by_total_milliseconds") == [(1000, 0.9)]
    assert history(uri, summary, "front/accuracy_by_features") == [(50, 0.8), (100, 0.9)]
    logged = mlflow.artifacts.download_artifacts(f"{summary.info.artifact_uri}/spec.yaml")
    assert spec.read(logged).spec == record.spec


def test_the_model_is_logged_only_when_it_changes(work, uri):
    record = sweep(work / "results/demo", 2)
    put_model(record, "a")
    first = sync(record, uri)
    assert sync(grow(record, 1), uri) == first
    put_model(record, "b", trial=1)
    second = sync(record, uri)
    runs, [summary] = runs_of(uri)
    assert first != second == summary.data.tags["model"]
    model = MlflowClient(uri).get_logged_model(second.removeprefix("models:/"))
    assert model.source_run_id == runs[1].info.run_id


class Killed(BaseException):
    pass


def test_a_sync_cut_off_at_any_write_is_completed_by_the_next(work, uri):
    sync(sweep(work / "first", name="first"), uri)
    for allowed in itertools.count():
        record = sweep(work / str(allowed), 1, name=str(allowed))
        repeat(record, record.trials[0], 0.9)
        put_model(record, "a")
        writes = itertools.count()

        def kill(connection, cursor, statement, *_, writes=writes, allowed=allowed):
            if statement.startswith(("INSERT", "UPDATE")) and next(writes) >= allowed:
                raise Killed

        sqlalchemy.event.listen(sqlalchemy.Engine, "before_cursor_execute", kill)
        try:
            sync(record, uri)
            break
        except Killed:
            pass
        finally:
            sqlalchemy.event.remove(sqlalchemy.Engine, "before_cursor_execute", kill)
        sync(record, uri)
        assert_mirrored(record, uri, str(allowed))
        [run], _ = runs_of(uri, str(allowed))
        assert len(history(uri, run, "epoch/loss")) == 3
        [model] = MlflowClient(uri).search_logged_models([run.info.experiment_id])
        assert model.status == "READY"
    assert allowed > 15


def test_deleted_doubled_and_stale_runs_are_put_right(work, uri):
    record = sweep(work / "results/demo", 3)
    shutil.copytree(record.folder, work / "copy")
    add(record, started=START + 50)
    sync(record, uri)
    client, (runs, _) = MlflowClient(uri), runs_of(uri)
    client.delete_run(runs[0].info.run_id)
    client.create_run(runs[1].info.experiment_id, runs[1].info.start_time, runs[1].data.tags)
    copy = Record(work / "copy")
    add(copy, settings={"epochs": 9})
    sync(copy, uri)
    assert_mirrored(copy, uri)
    client.delete_experiment(runs[0].info.experiment_id)
    sync(copy, uri)
    assert_mirrored(copy, uri)


@pytest.mark.parametrize("deleted", [False, True])
def test_a_fresh_sweep_takes_the_name_and_the_old_one_keeps_its_runs(work, uri, deleted):
    old = sweep(work / "results/demo", 3)
    sync(old, uri)
    if deleted:
        MlflowClient(uri).delete_experiment(runs_of(uri)[1][0].info.experiment_id)
    old = Record(old.folder.rename(work / "results/demo.1"))
    new = sweep(work / "results/demo", 2, replaces={old.header.id: "demo.1"})
    sync(new, uri)
    assert names(uri) == ({"demo"} if deleted else {"demo", "demo.1"})
    sync(old, uri)
    assert_mirrored(new, uri)
    assert_mirrored(old, uri, "demo.1")


def test_a_sweep_whose_folder_was_removed_makes_way(work, uri):
    old = sweep(work / "results/demo", 3)
    sync(old, uri)
    shutil.rmtree(old.folder)
    new = sweep(work / "results/demo", 2)
    sync(new, uri)
    assert_mirrored(new, uri)
    assert_mirrored(old, uri, f"demo-{old.header.id[:8]}")


def test_the_experiments_of_others_are_left_alone(work, uri):
    name = "it's \"50%\" `x` <b> OR name LIKE '%'"
    theirs, ours = (sweep(work / who, 2, name=name) for who in ("theirs", "ours"))
    sync(theirs, uri)
    client = MlflowClient(uri)
    client.create_run(client.create_experiment("used", work.as_uri()))
    client.create_experiment("prepared", (work / "chosen").as_uri())
    used, prepared = (sweep(work / each, 1, name=each) for each in ("used", "prepared"))
    for record in (ours, used, prepared, ours):
        sync(record, uri)
    assert_mirrored(theirs, uri, name)
    assert_mirrored(ours, uri, f"{name}-{ours.header.id[:8]}")
    assert_mirrored(used, uri, f"used-{used.header.id[:8]}")
    assert_mirrored(prepared, uri, "prepared")
    assert any((work / "chosen").rglob("spec.yaml"))


@pytest.mark.parametrize("with_artifacts", [True, False])
def test_artifacts_follow_a_working_folder_that_moved(work, uri, with_artifacts):
    record = sweep(work / "results/demo", 2)
    put_model(record, "a")
    (record.folder / "report.html").write_text("the report")
    model = sync(record, uri)
    moved = work.rename(work.with_name("élan vital"))
    if not with_artifacts:
        shutil.rmtree(moved / "mlartifacts")
    record = Record(moved / "results/demo")
    assert sync(record, store(moved)) == model
    assert_mirrored(record, store(moved))
    [summary] = runs_of(store(moved))[1]
    assert mlflow.artifacts.load_text(f"{summary.info.artifact_uri}/report.html") == "the report"
    logged = MlflowClient(store(moved)).get_logged_model(model.removeprefix("models:/"))
    assert Path(mlflow.artifacts.download_artifacts(logged.artifact_location), "MLmodel").is_file()
    assert not work.exists()
