"""Which earlier trials count when a sweep is carried on. No trial is really trained here."""

import pytest
from support import trial

from dctppdc.config import spec
from dctppdc.report import tables
from dctppdc.results.packing import pack
from dctppdc.results.recommendation import recommend
from dctppdc.results.record import Record
from dctppdc.sweep import resume
from dctppdc.sweep.plan import plan
from dctppdc.sweep.schedule import GIVE_UP, Schedule
from dctppdc.tune.tasks import Outcome

SPACE = {"preprocessing": ["raw", "dct"], "truncation": [2, 3, 4, 5, 6], "epochs": 1}


@pytest.fixture
def launch(tmp_path, monkeypatch):
    """Returns the record, and the settings of the trials that ran."""
    monkeypatch.chdir(tmp_path)

    def run(ends=lambda settings: "complete", accuracy=0.5, cluster=None, **written):
        given = {"data": "digits", "folds": 1, "trials": 6, "repeats": 0, "space": SPACE}
        made = plan(spec.read(given | written))
        record, _ = resume.begin(made, False, cluster)
        schedule, before = Schedule(record, made.space), len(record.trials)
        errors = pack(0 * made.loaded.samples.scored_rows())
        while not schedule.all_failed and (tasks := list(schedule.tasks(1))):
            for task in tasks:
                status = "complete" if task.reference else ends(task.settings)
                metrics = {} if status == "failed" else trial(0, accuracy, 1).metrics
                epochs = [{"epoch": 1, "accuracy": accuracy, "seconds": 1}]
                found = {"metrics": metrics, "epochs": epochs, "errors": errors}
                schedule.finish(Outcome(task.id, status, 0, 1, **found))
        return Record(record.folder), [each.settings for each in record.trials[before:]]

    return run


def test_only_trials_in_the_space_count_and_the_others_come_back_with_it(launch):
    launch(accuracy=0.9)
    longer = {"preprocessing": "dct", "truncation": [2, 3, 4, 5, 6, 7], "epochs": 40}
    record, ran = launch(space=longer)
    assert [each["epochs"] for each in ran] == [40] * 6
    answer = recommend(record)
    assert answer.settings["epochs"] == 40
    assert answer.against_raw is None
    rows = tables.rows(record)
    assert [row["current"] for row in rows] == [False] * 6 + [True] * 6
    assert not any(row["pareto"] for row in rows[:6])
    record, ran = launch()
    assert not ran
    assert recommend(record).settings["epochs"] == 1


def test_a_setting_that_is_left_out_again_sets_the_trials_that_fixed_it_aside(launch):
    launch()
    record, ran = launch(space=SPACE | {"epochs": [1, 2]})
    assert not ran
    record, ran = launch(space={name: SPACE[name] for name in ("preprocessing", "truncation")})
    assert len(ran) == len(record.current) == 6


@pytest.mark.parametrize(
    ("status", "same", "changed"),
    [
        ("failed", {"trial_minutes": 0.5}, {"trial_minutes": 2}),
        ("failed", {"tolerance": 0.1}, {"trial_minutes": None}),
        ("failed", {"search": "tpe"}, {"cluster": "head:6379"}),
        ("stopped", {"trial_minutes": 2}, {"search": "grid"}),
        ("stopped", {"tolerance": 0.1}, {"objectives": ["accuracy", "features"]}),
    ],
)
def test_what_failed_or_was_stopped_runs_again_once_its_cause_has_changed(
    launch, status, same, changed
):
    first = {"trial_minutes": 1}
    launch(lambda settings: status if settings.get("truncation") == 4 else "complete", **first)
    assert not launch(**first | same)[1]
    record, ran = launch(**first | changed)
    assert [each["truncation"] for each in ran] == [4]
    assert [each.status for each in record.current] == ["complete"] * 6
    record, ran = launch(**first)
    assert not ran
    assert len(record.complete) == len(record.current) == 6


def test_trials_that_fail_for_good_never_end_a_later_launch(launch, monkeypatch):
    def ends(settings):
        return "failed" if 1 < settings["hidden_width"] <= 3 + GIVE_UP else "complete"

    def up_to(width, **more):
        space = {"preprocessing": "raw", "hidden_width": [*range(1, width + 1)], "epochs": 1}
        record, ran = launch(ends, search="grid", trials=None, space=space, **more)
        assert len(record.current) == width
        return sorted(each["hidden_width"] for each in ran)

    last = 4 + GIVE_UP
    up_to(last)
    monkeypatch.setattr(resume.platform, "node", lambda: "another container")
    assert up_to(last + 1) == [last + 1]
    assert up_to(last + 5, cluster="head:6379") == [*range(2, last), *range(last + 2, last + 6)]
