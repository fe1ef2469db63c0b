import math
import statistics

import optuna
import pytest
from support import MNIST_5K, space_of, trial

from dctppdc.config.settings import identity
from dctppdc.results.front import shortfalls
from dctppdc.search import cost, parameters
from dctppdc.search.auto import CostAwareSampler
from dctppdc.search.stopping import LearningCurves
from dctppdc.search.study import Search, create_study

SEARCHES = ["auto", "tpe", "nsga2", "random", "grid"]
SMALL = {
    "preprocessing": ["raw", "dct", "ppdc"],
    "truncation": {"low": 2, "high": 5},
    "model": ["mlp", "cnn"],
    "dropout": {"low": 0.1, "high": 0.3, "step": 0.1},
    "learning_rate": 0.003,
}
LARGE = {
    "preprocessing": ["raw", "dct", "dct_end", "pca"],
    "truncation": {"low": 2, "high": 24},
    "hidden_width": {"low": 16, "high": 1024, "log": True},
    "learning_rate": {"low": 1e-4, "high": 0.1, "log": True},
}


def measured(number, settings):
    """A smooth stand-in for training, so that searches can be run by the hundred trials."""
    metrics = cost.metrics(settings, MNIST_5K)
    error = 0.02 + 1 / (1 + metrics["features"]) + 1 / settings["hidden_width"]
    metrics["accuracy"] = 0.2 if settings["preprocessing"] == "dct_end" else 1 - error
    if settings["learning_rate"] > 0.02:
        return trial(number, 0, 0, settings=settings, metrics={}, status="failed")
    epochs = [{"epoch": settings["epochs"], "accuracy": metrics["accuracy"]}]
    return trial(number, 0, 0, settings=settings, metrics=metrics, epochs=epochs)


def explore(count, past=(), **written):
    """Three trials at a time, as on a machine with three cores."""
    spec, space = space_of(**written)
    searcher, trials, running = Search(spec, space, past), list(past), []
    while True:
        while len(running) < 3 and len(trials) + len(running) < count and (s := searcher.ask()):
            assert s in space
            running.append(s)
        if not running:
            return trials
        trials.append(measured(len(trials), running.pop(0)))
        searcher.tell(trials[-1])


@pytest.mark.parametrize("name", SEARCHES)
def test_a_space_runs_out_with_no_repeats_across_launches(name):
    first = explore(10, search=name, space=SMALL | {"truncation": [2, 9]})
    trials = explore(math.inf, first, search=name, space=SMALL)
    _, space = space_of(space=SMALL)
    tried = [identity(each.settings) for each in trials]
    assert len(tried) == len(set(tried))
    assert set(tried[10:]) == set(map(identity, space.grid())) - set(tried[:10])


@pytest.mark.parametrize("name", SEARCHES[:-1])
def test_the_same_seed_asks_the_same(name):
    runs = [explore(14, search=name, space=LARGE, seed=seed) for seed in (1, 1, 2)]
    assert runs[0] == runs[1] != runs[2]


def test_auto_tries_every_preprocessing_and_gives_raw_the_best_classifier():
    trials = explore(60, space=LARGE)
    for method in LARGE["preprocessing"]:
        assert sum(each.settings["preprocessing"] == method for each in trials) >= 3
    complete = [each for each in trials if each.status == "complete"]
    raw = max(t.metrics["accuracy"] for t in complete if t.settings["preprocessing"] == "raw")
    assert raw >= max(each.metrics["accuracy"] for each in complete) - 0.002
    assert len(complete) >= 50  # a quarter of the space fails


@pytest.mark.parametrize("name", ["auto", "tpe"])
def test_requirements_steer_the_search(name):
    def meeting(**written):
        space = LARGE | {"learning_rate": 0.001}
        trials = explore(50, search=name, space=space, objectives=["accuracy"], **written)
        return sum(each.metrics["features"] <= 30 for each in trials)

    assert meeting(require={"features": 30}) >= meeting() + 10


def optimized(sampler, spec, space, count):
    """A study as anyone would write it, with no part of the sweep around it."""

    def objective(asked):
        metrics = measured(0, parameters.suggest(space, asked)).metrics
        for name, missed in shortfalls(metrics, spec).items():
            asked.set_constraint(name, missed)
        return [metrics[name] for name in spec.objectives]

    study = optuna.create_study(directions=["maximize", "minimize"], sampler=sampler)
    study.optimize(objective, count)
    return study


def test_auto_learns_from_a_plain_study_and_its_constraints():
    spec, space = space_of(
        space=LARGE | {"learning_rate": 0.001},
        objectives=["accuracy", "total_seconds"],
        require={"accuracy": 0.95},
    )

    def cheapest_feasible(sampler):
        trials = optimized(sampler, spec, space, 30).trials
        assert not any(each.user_attrs for each in trials)
        return min((each.values[1] for each in trials if each.values[0] >= 0.95), default=math.inf)

    ours = [cheapest_feasible(CostAwareSampler(spec, space, seed)) for seed in range(5)]
    drawn = [cheapest_feasible(optuna.samplers.RandomSampler(seed)) for seed in range(5)]
    assert statistics.median(ours) < 0.7 * statistics.median(drawn)


def test_auto_learns_from_trials_that_it_did_not_choose():
    spec, space = space_of(
        space=LARGE | {"learning_rate": 0.001}, objectives=["accuracy", "total_seconds"], trials=99
    )
    study = optimized(optuna.samplers.RandomSampler(0), spec, space, 40)
    study.sampler = CostAwareSampler(spec, space, 0)
    chosen = [parameters.suggest(space, study.ask()) for _ in range(8)]
    assert "dct_end" not in [each["preprocessing"] for each in chosen]  # it scored 0.2


@pytest.mark.parametrize("name", SEARCHES)
def test_every_search_goes_through_a_study_that_the_record_gives_back(name):
    spec, space = space_of(search=name, space=SMALL, require={"features": 10})
    search, trials = Search(spec, space, []), []
    for number in range(12):
        trials.append(measured(number, search.ask()))
        search.tell(trials[-1])

    def content(study):
        return [(t.params, t.values, t.constraints, t.user_attrs) for t in study.trials if t.values]

    assert len(content(search.study)) == 12
    assert content(search.study) == content(create_study(spec, space, trials))


def test_only_a_trial_that_cannot_catch_up_is_stopped():
    curves, front = LearningCurves(space_of()[0]), [trial(0, 0.9, 1.0, 10).metrics]

    def halfway(accuracy, seconds, features):
        return curves.rule(front).stops(0.5, trial(9, accuracy, seconds, features).metrics)

    for _ in range(6):
        assert not halfway(0, 9, 99)  # too few trials tell
        curves.add(
            [{"epoch": 1, "accuracy": 0.8}, {"epoch": 2, "accuracy": 0.9}]
        )  # the second half halves the error
    assert halfway(0.7, 2.0, 20)
    assert not halfway(0.85, 2.0, 20)  # may yet be more accurate
    assert not halfway(0.7, 0.6, 20)  # faster
    assert not halfway(0.7, 2.0, 5)  # smaller
