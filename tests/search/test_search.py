import math
import random
import statistics

import optuna
import pytest
from support import MNIST_5K, space_of, trial

from dctppdc.config.metrics import TIMES
from dctppdc.config.settings import identity
from dctppdc.results.front import shortfalls
from dctppdc.search import cost, parameters
from dctppdc.search.auto import CostAwareSampler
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
    slower = random.Random(str(settings)).uniform(0.8, 2.6)  # as real trials are, than estimated
    metrics |= {name: slower * metrics[name] for name in TIMES}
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


def test_auto_goes_on_where_a_preprocessing_runs_out_before_any_result_is_in():
    spec, space = space_of(space={"preprocessing": ["raw", "dct"], "hidden_width": 64})
    search = Search(spec, space, [])
    assert len({identity(search.ask()) for _ in range(8)}) == 8


def test_auto_tries_every_preprocessing_and_gives_raw_the_best_classifier():
    trials = explore(60, space=LARGE)
    for method in LARGE["preprocessing"]:
        assert sum(each.settings["preprocessing"] == method for each in trials) >= 3
    complete = [each for each in trials if each.status == "complete"]
    raw = max(t.metrics["accuracy"] for t in complete if t.settings["preprocessing"] == "raw")
    assert raw >= max(each.metrics["accuracy"] for each in complete) - 0.002
    assert len(complete) >= 50  # a quarter of the space fails


@pytest.mark.parametrize(("name", "count"), [("auto", 50), ("tpe", 50), ("nsga2", 100)])
def test_requirements_steer_the_search(name, count):
    def meeting(**written):
        space = LARGE | {"learning_rate": 0.001}
        trials = explore(count, search=name, space=space, objectives=["accuracy"], **written)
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


def test_auto_keeps_to_the_band_and_finds_each_cost_its_own_best():
    space = LARGE | {"learning_rate": 0.001, "code_width": {"low": 1, "high": 200, "log": True}}
    trials = [each.metrics for each in explore(60, space=space)]
    best = max(each["accuracy"] for each in trials)
    assert best > 0.975
    assert sum(each["accuracy"] < best - 0.15 for each in trials) <= 9
    for features in (16, 32, 64):  # the widest classifier is the best, and the slowest
        found = max(each["accuracy"] for each in trials if each["features"] <= features)
        assert found > 0.98 - 1 / (1 + features) - 1 / 1024 - 0.02


def test_noise_in_measured_times_does_not_steer_auto():
    def asked(noise):
        spec, space = space_of(space=LARGE | {"learning_rate": 0.001})
        search, draw, found = Search(spec, space, []), random.Random(noise), []
        for number in range(25):
            found.append(search.ask())
            done = measured(number, found[-1])
            done.metrics.update({name: done.metrics[name] * draw.uniform(0.5, 2) for name in TIMES})
            search.tell(done)
        return found

    assert asked(1) == asked(2)


@pytest.mark.parametrize(("log", "middle"), [(False, 528), (True, 181)])
def test_a_wide_range_is_drawn_from_as_it_is_written(log, middle):
    _, space = space_of(space={"hidden_width": {"low": 32, "high": 1024, "log": log}})
    draw = random.Random(0)
    drawn = [space.vary({}, draw, 1)["hidden_width"] for _ in range(999)]
    assert statistics.median(drawn) == pytest.approx(middle, rel=0.15)


def test_nsga2_breeds_settings_that_only_some_trials_have_and_carries_on_over_a_resume():
    """Only the PPDC settings matter here, and raw trials have none of them."""
    written = {
        "preprocessing": ["raw", "ppdc"],
        "hidden_width": {"low": 8, "high": 64},
        "ppdc_epochs": {"low": 1, "high": 40},
        "cosine_threshold": {"low": 0.0, "high": 1.0},
        "perceptual": ["kl", "mse", "features", "none"],
    }

    def scored(number, settings):
        error = 0.9
        if settings["preprocessing"] == "ppdc":
            error = (
                abs(settings["cosine_threshold"] - 0.8) / 2
                + abs(settings["ppdc_epochs"] - 30) / 100
            )
            error += 0.2 * (settings["perceptual"] != "features")
        return trial(number, 1 - error, 1, settings=settings)

    def last_generation(name, seed):
        spec, space = space_of(
            search=name, space=written, objectives="accuracy", trials=90, seed=seed
        )
        trials = []
        for count in (75, 15):  # the second launch has only the record
            search = Search(spec, space, trials)
            for _ in range(count):
                trials.append(scored(len(trials), search.ask()))
                search.tell(trials[-1])
        if name == "nsga2":
            assert search.study.sampler.generation == 5
        bred = [each for each in trials[75:] if each.settings["preprocessing"] == "ppdc"]
        return statistics.median(1 - each.metrics["accuracy"] for each in bred)

    bred, drawn = (
        statistics.mean(last_generation(name, seed) for seed in range(4))
        for name in ("nsga2", "random")
    )
    assert bred < drawn / 2
