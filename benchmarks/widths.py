"""The shipped MNIST spec, run whole: the test accuracy of its best trial within each width."""

import os
import statistics

from benchmarks.common import LAUNCH, ROOT, Row, scratch, span, timed
from benchmarks.curves import grid
from benchmarks.search import FAR_BELOW
from dctppdc.results.record import Record

WIDTHS, SEEDS = (4, 8, 16, 36, 100), range(int(os.environ.get("SEEDS", "3")))


def _tested(record: Record, width: int) -> float:
    """The trial is chosen on validation."""
    within = [trial.metrics for trial in record.complete if trial.metrics["features"] <= width]
    return max(within, key=lambda metrics: metrics["accuracy"])["test_accuracy"]


def _far_below(record: Record) -> float:
    scores = [trial.metrics["accuracy"] for trial in record.trials]
    return statistics.fmean(score < max(scores) - FAR_BELOW for score in scores)


def _row(name: str, records: list[Record], seconds: list[float]) -> Row:
    means = {w: statistics.fmean(_tested(record, w) for record in records) for w in WIDTHS}
    return {
        "sweep": name,
        **{f"{width} values": f"{mean:.2%}" for width, mean in means.items()},
        "far below": f"{statistics.fmean(map(_far_below, records)):.0%}",
        "seconds": span(seconds) if seconds else "",
    }


def measure() -> list[Row]:
    rows = []
    for source in os.environ.get("SOURCES", "mnist fashion-mnist mnist-5k").split():
        records, seconds = [], []
        for seed in SEEDS if source == "mnist" else SEEDS[:1]:
            with scratch() as folder:
                changes = [f"--set=data={source}", f"--set=seed={seed}"]
                seconds.append(timed([*LAUNCH, ROOT / "sweeps/mnist_dct.yaml", *changes], folder))
                records.append(Record(folder / "results/mnist_dct"))
        rows.append(_row(source, records, seconds))
        if source != "mnist-5k":
            rows.append(_row(f"{source}, dense grid", [grid(source)], []))
    return rows
