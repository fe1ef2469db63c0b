"""Trial seconds that each search needs to match Optuna's default sampler after 100 trials.

Searches replay a measured grid, two trials at a time. The hypervolume is over log error, log
seconds and log ratio, each scaled to the grid's range, with the reference point at 1.1.
"""

import math
import statistics
from collections import deque
from collections.abc import Iterator

import moocore
import numpy as np
import optuna

from benchmarks.common import ROOT, Row, kept_sweep
from dctppdc.config import spec as specs
from dctppdc.config.settings import identity
from dctppdc.config.space import Space
from dctppdc.results.front import front
from dctppdc.results.record import Record, Trial
from dctppdc.search.stopping import LearningCurves, StoppingRule
from dctppdc.search.study import Search

SEEDS, TRIALS, MOST = range(10), 100, 250
TABLE = ROOT / "benchmarks/table.yaml"


def _losses(trial: Trial) -> list[float]:
    m = trial.metrics
    return [
        math.log(1 - m["accuracy"]),
        math.log(m["total_seconds"]),
        -math.log(m["compression_ratio"]),
    ]


def _cut_short(trial: Trial, rule: StoppingRule) -> Trial:
    """What the worker would return, given the rule as it stands when the trial starts."""
    for count, epoch in enumerate(trial.epochs[:-1], 1):
        done = count / len(trial.epochs)
        train = done * trial.metrics["train_seconds"]
        total = train + trial.metrics["preprocess_seconds"]
        metrics = trial.metrics | epoch | {"train_seconds": train, "total_seconds": total}
        if rule.stops(done, trial.metrics | epoch):
            epochs = [each | {"seconds": train / count} for each in trial.epochs[:count]]
            update = {"status": "stopped", "metrics": metrics, "epochs": epochs}
            return trial.model_copy(update=update)
    return trial


def replay(table: Record, search: str | None, seed: int) -> Iterator[tuple[float, float, float]]:
    """After each trial: seconds spent, hypervolume and best accuracy. None is Optuna's default."""
    request = specs.read(TABLE, [f"search={search or 'tpe'}", f"seed={seed}", f"trials={TRIALS}"])
    spec = request.spec
    study = Search(spec, Space(spec, table.profile), [])
    if search is None:  # the default sampler's class, whatever it is in this Optuna, with a seed
        study.study.sampler = type(optuna.create_study(directions=["minimize"] * 3).sampler)(
            seed=seed
        )
    known = {identity(trial.settings): trial for trial in table.trials}
    every = np.array([_losses(trial) for trial in table.trials])
    curves, unbeaten = LearningCurves(spec), list[Trial]()
    running, spent, found, best = deque[Trial](), 0.0, [], 0.0
    for _ in range(MOST):
        while len(running) < 2 and (settings := study.ask()):
            trial = known[identity(settings)]
            if search == "auto" and settings["preprocessing"] != "raw":
                trial = _cut_short(trial, curves.rule([each.metrics for each in unbeaten]))
            running.append(trial)
        study.tell(trial := running.popleft())
        spent += trial.metrics["total_seconds"]
        if trial.status == "complete":
            curves.add(trial.epochs)
            unbeaten = front([*unbeaten, trial], spec.objectives)
            found.append((_losses(trial) - every.min(0)) / np.ptp(every, axis=0))
            best = max(best, trial.metrics["accuracy"])
        yield spent, moocore.hypervolume(found, ref=1.1), best


def compare(table: Record, searches: tuple[str, ...] = ("auto", "nsga2", "random")) -> list[Row]:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    goals = [
        next(state for i, state in enumerate(replay(table, None, seed), 1) if i == TRIALS)
        for seed in SEEDS
    ]
    seconds, volume, _ = map(statistics.median, zip(*goals, strict=True))
    needed = {"Optuna's default": seconds} | {
        search: statistics.median(
            next(
                (s for s, reached, _ in replay(table, search, seed) if reached >= volume), math.inf
            )
            for seed in SEEDS
        )
        for search in searches
    }
    return [
        {
            "data": table.data.source,
            "search": search,
            "hypervolume": f"{volume:.3f}",
            "trial seconds": f"{spent:.0f}" if spent < math.inf else f"not in {MOST} trials",
            "share": f"{spent / seconds:.0%}" if spent < math.inf else "",
        }
        for search, spent in needed.items()
    ]


def measure() -> list[Row]:
    tables = [
        kept_sweep(TABLE, f"table-{name}", f"data={name}") for name in ("mnist", "fashion-mnist")
    ]
    return [row for table in tables for row in compare(table)]
