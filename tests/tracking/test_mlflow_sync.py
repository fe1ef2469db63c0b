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
from real_mlflow import all_runs, assert_mirrored, connect, put_model, runs_of, store, sync

from dctppdc.config import spec
from dctppdc.errors import InputError
from dctppdc.report.style import colour_of
from dctppdc.results.recommendation import recommend
from dctppdc.results.record import Record
from dctppdc.tracking.notes import NOTE_TAG, rewritten
from dctppdc.tracking.runs import COLOUR_TAG, RECOMMENDED_COLOUR, SWEEP_TAG


@pytest.fixture
def uri(work):
    return store(work)


def history(uri, run, name):
    points = MlflowClient(uri).get_metric_history(run.info.run_id, name)
    return sorted((point.step, point.value) for point in points)


def names(uri, view=ViewType.ACTIVE_ONLY):
    return {each.name for each in MlflowClient(uri).search_experiments(view)} - {"Default"}


def curves(uri, name="demo"):
    return {run.info.run_name: run for run in all_runs(uri, name) if "curve" in run.data.tags}


def line(uri, run, cost):
    x, y = (history(uri, run, f"curve/{name}") for name in (cost, f"accuracy_by_{cost}"))
    return [(cost, score) for (_, cost), (_, score) in zip(x, y, strict=True)]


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
    mirror = connect(record, uri)
    mirror.add_trials()
    repeat(record, first, 0.7)
    mirror.add_trials()
    mirror.add_results()
    add(record, metrics={"accuracy": 0.9, "total_seconds": 1, "features": 100})
    repeat(record, first, 0.9)
    mirror.add_trials()
    assert [run.data.tags["pareto"] for run in runs_of(uri)[0]] == ["False", "True"]
    sync(record, uri)
    assert_mirrored(record, uri)
    (run, _), [summary] = runs_of(uri)
    assert history(uri, run, "repeat/accuracy") == [(1, 0.7), (2, 0.9)]
    assert run.data.metrics["accuracy_mean"] == pytest.approx(0.8)
    logged = mlflow.artifacts.download_artifacts(f"{summary.info.artifact_uri}/spec.yaml")
    assert spec.read(logged).spec == record.spec


def test_the_model_is_logged_only_when_it_changes(work, uri):
    record = sweep(work / "results/demo", 2)
    put_model(record)
    first = sync(record, uri)
    assert sync(grow(record, 1), uri) == first
    put_model(record, b"b", trial=1)
    second = sync(record, uri)
    runs, [summary] = runs_of(uri)
    assert first != second == summary.data.tags["model"]
    model = MlflowClient(uri).get_logged_model(second.removeprefix("models:/"))
    assert model.source_run_id == runs[1].info.run_id
    assert model.params == runs[1].data.params
    assert {each.key: each.value for each in model.metrics} == record.trials[1].metrics
    assert len(history(uri, runs[1], "accuracy")) == 1


def test_the_curves_are_each_preprocessings_best_trials_in_the_useful_band(work, uri):
    record = sweep(work / "results/demo", objectives=["accuracy", "features"])
    for name, features, accuracy in [
        ("raw", 784, 0.98),
        ("dct", 4, 0.2),  # near chance
        ("dct", 16, 0.93),
        ("dct", 36, 0.92),  # beaten
        ("dct", 64, 0.981),
        ("pca", 2, 0.3),
    ]:
        measured = {"features": features, "accuracy": accuracy}
        add(record, settings={"preprocessing": name, "truncation": 3}, metrics=measured)
    sync(record, uri)
    drawn = {name: line(uri, run, "features") for name, run in curves(uri).items()}
    assert drawn == {
        "raw": [(784, 0.98)],
        "dct": [(16, 0.93), (64, 0.981)],
        "demo": [(16, 0.93), (64, 0.981)],
        "recommended: trial 4": [(64, 0.92), (64, 0.981)],
    }
    assert curves(uri)["dct"].data.tags[COLOUR_TAG] == colour_of("dct")

    better = {"features": 9, "accuracy": 0.99}
    add(record, settings={"preprocessing": "pca", "truncation": 3}, metrics=better)
    sync(record, uri)
    assert curves(uri).keys() == {"raw", "dct", "pca", "demo", "recommended: trial 6"}
    colours = [colour_of(trial.settings["preprocessing"]) for trial in record.trials[:6]]
    assert [run.data.tags[COLOUR_TAG] for run in runs_of(uri)[0]] == [*colours, RECOMMENDED_COLOUR]


def test_what_the_user_wrote_survives_carrying_on(work, uri):
    record = sweep(work / "results/demo", 2)
    put_model(record)
    sync(record, uri)
    client, ([trial, _], [old]) = MlflowClient(uri), runs_of(uri)
    written = "Ask Ada.\n\n    keep(this)"
    for run in (trial, old, curves(uri)["demo"]):
        client.set_tag(run.info.run_id, NOTE_TAG, f"{run.data.tags.get(NOTE_TAG, '')}\n{written}")
        client.set_tag(run.info.run_id, "ticket", "42")
        client.set_tag(run.info.run_id, COLOUR_TAG, "#123456")
    number = trial.info.experiment_id
    note = client.get_experiment(number).tags[NOTE_TAG]
    client.set_experiment_tag(number, NOTE_TAG, f"{written}\n\n{note}")
    assert recommend(record).trial == 0  # whose colour is ours again once another is recommended
    for accuracy in (0.995, 0.999):
        best = add(record, metrics={"accuracy": accuracy, "total_seconds": 0.01})
        put_model(record, str(accuracy).encode(), best.trial)
        model = sync(record, uri)
    [trial, *_], [summary] = runs_of(uri)
    for run in (trial, summary, curves(uri)["demo"]):
        assert run.data.tags[NOTE_TAG].endswith(written) and run.data.tags["ticket"] == "42"
    assert curves(uri)["demo"].data.tags[COLOUR_TAG] == "#123456"
    ours = summary.data.tags[NOTE_TAG].removesuffix(written).split()
    assert ours[: ours.index("Serve")] == " ".join(recommend(record).summary).split()
    assert [word for word in ours if word.startswith("models:/")] == [model]
    assert client.get_experiment(number).tags[NOTE_TAG] == f"{written}\n\n{note}"


@pytest.mark.parametrize(
    ("stored", "kept"),
    [
        (
            "    Use trial 3.\n    It is fast.\n\n"
            "Serve it with `mlflow models serve -m models:/m-1 --env-manager local`\n\nMine",
            "Mine",
        ),
        ("    Use trial 3.\n\n    my(code)\n\nMine", "    my(code)\n\nMine"),
    ],
)
def test_a_description_loses_only_our_lines(stored, kept):
    assert rewritten({NOTE_TAG: stored}, "Ours")[NOTE_TAG] == f"Ours\n\n{kept}"


def test_a_description_that_is_full_stays_the_users():
    full = "x" * 7999
    assert rewritten({NOTE_TAG: full}, "Ours")[NOTE_TAG] == full


def test_stored_runs_without_the_sweeps_tag_are_taken_over(work, uri):
    record = sweep(work / "results/demo", 2)
    sync(record, uri)
    client, (before, [summary]) = MlflowClient(uri), runs_of(uri)
    for run in (*before, summary):
        for tag in {SWEEP_TAG, COLOUR_TAG, "dctppdc.role"} & run.data.tags.keys():
            client.delete_tag(run.info.run_id, tag)
    sync(grow(record, 1), uri)
    assert_mirrored(record, uri)
    for old, new in zip(before, runs_of(uri)[0], strict=False):
        assert new.info.run_id == old.info.run_id
        assert new.data.tags.keys() >= {SWEEP_TAG, COLOUR_TAG}


def test_sweeps_share_the_experiment_that_the_user_names(work, uri, monkeypatch):
    name = "/Users/ada@example.com/it's ours"
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", name)
    first, second = (sweep(work / folder, 2) for folder in "ab")
    sync(first, uri)
    client = MlflowClient(uri)
    theirs = client.create_run(client.get_experiment_by_name(name).experiment_id, tags={"trial": 0})
    sync(second, uri)
    sync(grow(first, 1), uri)
    assert names(uri, ViewType.ALL) == {name}
    trials, summaries = runs_of(uri, name)
    assert len(trials) == 3 + 2 + 1 and theirs.info.run_id in [run.info.run_id for run in trials]
    assert {run.data.tags[SWEEP_TAG] for run in summaries} == {first.header.id, second.header.id}
    overlaid = [run for run in curves(uri, name).values() if run.data.tags["curve"] == "sweep"]
    assert len({run.data.tags[COLOUR_TAG] for run in overlaid}) == 2  # and so two names
    assert connect(first, uri).links.curves != connect(second, uri).links.curves
    client.delete_experiment(theirs.info.experiment_id)
    with pytest.raises(InputError, match="is deleted"):
        sync(first, uri)


def test_only_sweeps_on_the_same_data_and_score_are_overlaid(work, uri):
    sync(sweep(work / "a", 1, name="a"), uri)
    sync(sweep(work / "b", 1, name="b", fallback="digits"), uri)
    sync(sweep(work / "c", 1, name="c", objectives=["balanced_accuracy"]), uri)
    others = connect(sweep(work / "d", 1, name="d"), uri).links.others
    assert [run.info.run_name for run in others] == ["a"]


def test_databricks_is_not_asked_for_a_name_that_is_no_path(work):
    with pytest.raises(InputError, match="set MLFLOW_EXPERIMENT_NAME"):
        connect(sweep(work / "a"), "databricks")


class Killed(BaseException):
    pass


def test_a_sync_cut_off_at_any_write_is_completed_by_the_next(work, uri):
    sync(sweep(work / "first", name="first"), uri)
    for allowed in itertools.count():
        record = sweep(work / str(allowed), 1, name=str(allowed))
        repeat(record, record.trials[0], 0.9)
        put_model(record)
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
        assert model.status == "READY" and model.metrics
        assert [run.info.status for run in all_runs(uri, str(allowed))] == 5 * ["FINISHED"]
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
    put_model(record)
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


def test_every_experiment_of_an_overlay_has_its_view(work, uri):
    sync(sweep(work / "results/other", 3, name="other"), uri)
    record = sweep(work / "results/demo", 3, objectives=["accuracy", "features"])
    sync(record, uri)
    key = "mlflow.sharedViewState." + connect(record, uri).links.overlay.rpartition("=")[2]
    for name in ("demo", "other"):
        view = json.loads(MlflowClient(uri).get_experiment_by_name(name).tags[key])
        [first, *_] = json.loads(view["state"])["compareRunCharts"]
        assert first["selectedXAxisMetricKey"] == "curve/features"
