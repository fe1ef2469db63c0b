"""Is a reported time the trial's own? First and last in a worker, alone and beside a neighbour."""

import multiprocessing
import os
import statistics

from benchmarks.common import Row, as_worker, load, settings

TRIALS = {
    "dct D=4 mlp-64": settings("dct", truncation=4, hidden_width=64),
    "pca D=10 mlp-256": settings("pca", truncation=10),
    "dct_ppdc D=14 mlp-256": settings("dct_ppdc", truncation=14),
    "raw mlp-1024": settings("raw", hidden_width=1024, epochs=1),
}


def _neighbour() -> None:
    from dctppdc.core.trial import run_trial

    data = load("mnist")
    while True:
        run_trial(TRIALS["raw mlp-1024"], data, 0)


def _first_and_last(name: str) -> tuple[float, float]:
    from dctppdc.core.trial import run_trial
    from dctppdc.tune.warm_up import WarmUp

    data = load("mnist")
    warm_up = WarmUp(data)
    for each in TRIALS.values():
        warm_up.before(each)
    order = [name, *(other for other in TRIALS if other != name), name]
    times = [run_trial(TRIALS[each], data, 0).metrics["total_seconds"] for each in order]
    return times[0], times[-1]


def _medians(name: str) -> list[float]:
    runs = [as_worker(_first_and_last, name) for _ in range(3)]
    return list(map(statistics.median, zip(*runs, strict=True)))


def measure() -> list[Row]:
    alone = {name: _medians(name) for name in TRIALS}
    os.environ["OMP_NUM_THREADS"] = "1"
    neighbour = multiprocessing.get_context("spawn").Process(target=_neighbour, daemon=True)
    neighbour.start()
    del os.environ["OMP_NUM_THREADS"]
    beside = {name: _medians(name) for name in TRIALS}
    neighbour.kill()
    headings = ("first, alone", "last, alone", "first, neighbour", "last, neighbour")
    return [
        {"trial": name}
        | {heading: f"{s:.3f} s" for heading, s in zip(headings, times, strict=True)}
        | {"spread": f"{max(times) / min(times) - 1:.1%}"}
        for name in TRIALS
        if (times := alone[name] + beside[name])
    ]
