"""What the sweep machinery costs: start-up, idle cores and time per trial."""

import json
import os
import statistics
import sys
import time
from pathlib import Path

from benchmarks import stand_in
from benchmarks.common import LAUNCH, ROOT, Row, scratch, timed
from benchmarks.equal_work import MNIST
from dctppdc.results.record import Record, Trial


def busy(trials: list[Trial], slots: int, start: float, end: float) -> float:
    spans = (min(trial.finished, end) - max(trial.started, start) for trial in trials)
    return sum(max(0, span) for span in spans) / (slots * (end - start))


def _span(trials: list[Trial]) -> tuple[float, float]:
    return min(trial.started for trial in trials), max(trial.finished for trial in trials)


def _sweep(spec: Path, *options: str) -> tuple[Record, float, float]:
    with scratch() as folder:
        launched = time.time()
        seconds = timed([*LAUNCH, spec, "--set=name=a", *options], folder)
        return Record(folder / "results/a"), launched, seconds


def measure() -> list[Row]:
    found, cores, shipped = {}, os.cpu_count() or 1, ROOT / "sweeps/mnist_dct.yaml"
    for name, command in {
        "`--help`": [sys.executable, "-m", "dctppdc", "--help"],
        "`--check` on MNIST": [*LAUNCH, shipped, "--check"],
    }.items():
        found[name] = f"{statistics.median(timed(command, ROOT) for _ in range(5)):.2f} s"

    small = [_sweep(ROOT / "sweeps/breast_cancer.yaml")[2] for _ in range(5)]
    found["sweeps/breast_cancer.yaml, 40 trials and repeats"] = f"{statistics.median(small):.1f} s"

    record, launched, _ = _sweep(shipped)
    found["the first result of sweeps/mnist_dct.yaml"] = (
        f"{record.trials[0].finished - launched:.1f} s"
    )
    runs = record.trials + [run for runs in record.repeats.values() for run in runs]
    found["its cores busy, first trial to last"] = f"{busy(runs, cores, *_span(runs)):.0%}"

    with scratch() as folder:
        (folder / "grid.yaml").write_text(json.dumps(MNIST))
        failing = ["--set=trial_minutes=0.05"]  # the largest trials pass this limit
        for name, options in {"MNIST grid": [], "MNIST grid with failed trials": failing}.items():
            trials = _sweep(folder / "grid.yaml", *options)[0].trials
            if options and all(trial.status == "complete" for trial in trials):
                raise RuntimeError("no trial failed; lower the limit")
            found[f"cores busy, {name}"] = f"{busy(trials, cores, *_span(trials)):.0%}"

    for count in (200, 2000):
        with scratch() as folder:
            timed(stand_in.prepare(folder, [0] * count), folder)
            start, end = _span(Record(folder / "results/sweep").trials)
        found[f"time per empty trial, {count:,} trials"] = f"{1000 * (end - start) / count:.1f} ms"
    return [{"measure": name, "value": value} for name, value in found.items()]
