import pytest
from support import new_record, space_of, trial

from dctppdc.sweep import recorder, schedule
from dctppdc.tune.tasks import Outcome


@pytest.fixture
def start(tmp_path):
    def run(**written):
        written = {"search": "grid"} | written
        return schedule.Schedule(new_record(tmp_path, **written), space_of(**written)[1])

    return run


def done(task, host="a", reference=1.0, stage_seconds=3.0, accuracy=0.9, errors=None):
    return Outcome(
        task.id,
        "complete",
        0,
        1,
        host=host,
        reference_seconds=reference,
        metrics=trial(0, accuracy, 2.0).metrics,
        charges=dict.fromkeys(task.shares, stage_seconds),
        epochs=[{"epoch": 1, "accuracy": accuracy}],
        errors=errors,
        weights=b"w" * 10,
    )


def test_times_are_in_the_first_hosts_seconds_and_a_stage_keeps_its_first_cost(start):
    plan = start(space={"preprocessing": "pca", "truncation": [2, 3]})
    first, second = plan.tasks(2)
    plan.finish(done(first))
    slow = plan.finish(done(second, host="b", reference=4.0, stage_seconds=40.0))
    times = [slow.metrics[f"{name}_seconds"] for name in ("train", "preprocess", "total")]
    assert times == [0.5, 3.0, 3.5]


def test_a_trial_waits_for_a_stage_in_the_making(start):
    plan = start(space={"preprocessing": ["pca", "dct"], "truncation": [2, 3, 4]})
    tasks = list(plan.tasks(2))
    assert sorted(task.settings["preprocessing"] for task in tasks) == ["dct", "dct", "pca"]
    plan.finish(done(next(task for task in tasks if task.shares)))
    assert [task.settings["preprocessing"] for task in plan.tasks(2)] == ["pca"]


def test_a_lost_trial_is_retried_and_then_fails(start):
    plan, results = start(space={"preprocessing": "raw"}), []
    while tasks := list(plan.tasks(1)):
        results.append(plan.finish(Outcome(tasks[0].id, "lost", 0, 1, "killed")))
    assert results[:2] == [None, None]
    assert plan.record.trials == results[2:]
    assert results[2].error == "the trial lost its worker, 3 times: killed"


def test_the_total_is_exact_and_the_candidates_are_repeated(start):
    plan = start(search="random", trials=7, repeats=2, space={"preprocessing": "dct"})
    tasks = []
    while tasks := [*tasks, *plan.tasks(3)]:
        task = tasks.pop(0)
        plan.finish(
            done(task, accuracy=0.9 if task.classifier_seed or task.id == 0 else 0.5, errors="")
        )
    assert [each.trial for each in plan.record.trials] == list(range(7))
    assert set(plan.record.references) == {"logistic_regression", "boosted_trees"}
    (runs,) = plan.record.repeats.values()
    assert [run.seed for run in runs] == [1, 2]
    assert plan.record.trials[runs[0].trial].metrics["accuracy"] == 0.9


def test_past_the_budget_only_the_front_keeps_its_weights(start, monkeypatch):
    monkeypatch.setattr(recorder, "KEEP_ALL_BYTES", 15)
    plan = start(space={"preprocessing": "dct", "truncation": [2, 3, 4, 5]})
    for task, accuracy in zip(list(plan.tasks(4)), (0.8, 0.7, 0.6, 0.9), strict=True):
        plan.finish(done(task, accuracy=accuracy))
    assert [plan.record.weights(n).exists() for n in range(4)] == [True, True, False, True]


def test_a_later_launch_gives_up_on_its_own_failures(start):
    plan = start(search="random", trials=50)
    plan.finish(done(next(plan.tasks(1))))
    plan = schedule.Schedule(plan.record, space_of()[1])
    while not plan.all_failed:
        plan.finish(Outcome(next(plan.tasks(1)).id, "failed", 0, 1, "no such module"))
    assert len(plan.record.trials) == 1 + schedule.GIVE_UP
