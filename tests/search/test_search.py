import math

import pytest
from support import space_of, trial

from dctppdc.config.settings import identity
from dctppdc.search.bars import Bars
from dctppdc.search.cost import Cost
from dctppdc.search.search import search

COST = Cost((1, 28, 28), 5000, 10)
SEARCHES = ["auto", "tpe", "nsga2", "random", "grid"]
SMALL = {
    "preprocessing": ["raw", "dct", "ppdc"],
    "truncation": {"low": 2, "high": 5},
    "model": ["mlp", "cnn"],
    "dropout": {"low": 0.1, "high": 0.3, "step": 0.1},
}
LARGE = {
    "preprocessing": ["raw", "dct", "dct_end", "pca"],
    "truncation": {"low": 2, "high": 24},
    "hidden_width": {"low": 16, "high": 1024, "log": True},
    "learning_rate": {"low": 1e-4, "high": 0.1, "log": True},
}


def measured(number, settings):
    """A smooth stand-in for training, so that searches can be run by the hundred trials."""
    metrics = COST.metrics(settings)
    error = 0.02 + 1 / (1 + metrics["features"]) + 1 / settings["hidden_width"]
    metrics["accuracy"] = 0.2 if settings["preprocessing"] == "dct_end" else 1 - error
    if settings["learning_rate"] > 0.02:
        return trial(number, 0, 0, settings=settings, metrics={}, status="failed")
    epochs = [{"accuracy": metrics["accuracy"]}] * settings["epochs"]
    return trial(number, 0, 0, settings=settings, metrics=metrics, epochs=epochs)


def explore(count, past=(), **written):
    """Three trials at a time, as on a machine with three cores."""
    spec, space = space_of(**written)
    searcher, trials, running = search(spec, space, COST, past), list(past), []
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


def test_only_a_trial_that_cannot_catch_up_is_stopped():
    spec, _ = space_of()
    curve = [{"accuracy": 0.8}, {"accuracy": 0.9}]  # the second half halves the error
    past = [trial(number, 0.9, 1.0, 10, epochs=curve) for number in range(6)]
    bar = Bars(spec, past).of(past[0].settings)

    def halfway(accuracy, seconds, features):
        return bar.hopeless(0.5, trial(9, accuracy, seconds, features).metrics)

    assert halfway(0.7, 2.0, 20)
    assert not halfway(0.85, 2.0, 20)  # may yet be more accurate
    assert not halfway(0.7, 0.6, 20)  # faster
    assert not halfway(0.7, 2.0, 5)  # smaller
    assert Bars(spec, past).of(trial(0, 0, 0, method="raw").settings) is None
    assert not Bars(spec, past[:2]).of(past[0].settings).hopeless(0.5, trial(9, 0, 9, 99).metrics)
