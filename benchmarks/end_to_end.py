"""A whole sweep against plain Optuna with a plain torch trainer: who has the curve first?

Both search the shipped MNIST space without PPDC, which the peer lacks, for the same objectives.
Their trainers' times differ, so only accuracy against compression is compared.
"""

import json
import multiprocessing
import os
import sys
import time
from pathlib import Path

import numpy as np
import optuna

from benchmarks.common import LAUNCH, ROOT, Row, scratch, timed
from benchmarks.curves import Distance, Metrics, grid
from benchmarks.equal_work import PEER_ENVIRONMENT, save_splits
from dctppdc.config import spec
from dctppdc.config.metrics import METRICS
from dctppdc.results.record import Record
from dctppdc.search import parameters
from dctppdc.sweep.plan import plan

SPEC, METHODS = ROOT / "sweeps/mnist_dct.yaml", ["raw", "dct", "dct_end", "pca"]
CHANGES = [f"space.preprocessing={METHODS}", f"seed={os.environ.get('SEED', 0)}"]


def _peer(arrays: str) -> None:
    """Optuna's default sampler, with a forked process per core. It gets our epochs and rates."""
    from benchmarks.peer_trial import trial

    made, data = plan(spec.read(SPEC, CHANGES)), dict(np.load(arrays))
    objectives = made.spec.objectives

    def study():
        return optuna.create_study(
            study_name="peer",
            storage=optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend("j")),
            directions=["maximize" if METRICS[n].maximize else "minimize" for n in objectives],
            load_if_exists=True,
        )

    def objective(asked):
        metrics = trial(data, parameters.suggest(made.space, asked), loader=False)
        with Path("finished.jsonl").open("a") as file:
            print(json.dumps([time.time(), metrics]), file=file)
        return [metrics[name] for name in objectives]

    def work():
        mine = study()
        while left.acquire(block=False):
            mine.optimize(objective, n_trials=1)

    forking = multiprocessing.get_context("fork")
    left, _ = forking.Semaphore(made.spec.total_trials), study()
    processes = [forking.Process(target=work) for _ in range(os.cpu_count())]
    for process in processes:
        process.start()
    for process in processes:
        process.join()


def measure() -> list[Row]:
    dense = grid("mnist")
    within = [each.metrics for each in dense.complete if each.settings["preprocessing"] in METHODS]
    distance = Distance(within, "accuracy", ["compression_ratio"])
    finished: dict[str, list[tuple[float, Metrics]]] = {}
    started, whole = {}, {}
    with scratch() as folder:
        save_splits(plan(spec.read(SPEC, CHANGES)), folder / "data.npz")
        started["plain Optuna"] = time.time()
        peer = [sys.executable, "-m", "benchmarks.end_to_end", folder / "data.npz"]
        whole["plain Optuna"] = timed(peer, folder, **PEER_ENVIRONMENT)
        lines = (folder / "finished.jsonl").read_text().splitlines()
        finished["plain Optuna"] = list(map(json.loads, lines))
        started["dctppdc"] = time.time()
        whole["dctppdc"] = timed([*LAUNCH, SPEC, *(f"--set={each}" for each in CHANGES)], folder)
        record = Record(folder / "results/mnist_dct")
        finished["dctppdc"] = [(trial.finished, trial.metrics) for trial in record.complete]
    distances = {
        tool: [distance([metrics for _, metrics in trials[: n + 1]]) for n in range(len(trials))]
        for tool, trials in finished.items()
    }
    goal, rows = distances["plain Optuna"][-1], []
    for tool, trials in finished.items():
        reached = [at for (at, _), d in zip(trials, distances[tool], strict=True) if d <= goal]
        rows.append(
            {
                "tool": tool,
                "whole sweep, s": f"{whole[tool]:.0f}",
                "distance, points": f"{distances[tool][-1]:.2f}",
                "s to the peer's last distance": f"{reached[0] - started[tool]:.1f}"
                if reached
                else "not reached",
            }
        )
    return rows


if __name__ == "__main__":
    _peer(sys.argv[1])
