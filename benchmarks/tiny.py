"""sweeps/mnist_tiny.yaml: its best trial on validation within each budget, tested as compiled C."""

import sys

from benchmarks.common import ROOT, Row, kept_sweep, load, scratch, timed
from dctppdc.config.settings import label
from dctppdc.model.c import compiled
from dctppdc.results.record import Record

BUDGETS = {"450 B": 450, "2 KB": 2 * 1024, "6 KB": 6 * 1024, "12 KB": 12 * 1024}


def measure() -> list[Row]:
    record = kept_sweep(ROOT / "sweeps/mnist_tiny.yaml", "mnist_tiny")
    rows = [{"budget": name} | best_within(record, most) for name, most in BUDGETS.items()]
    seconds = max(trial.finished for trial in record.trials) - record.launches[0].started
    rows[0]["the sweep"] = f"{len(record.trials)} trials, {seconds / 60:.1f} min"
    return rows


def best_within(record: Record, most: int) -> Row:
    within = [trial for trial in record.ever_complete if trial.metrics["model_bytes"] <= most]
    best = max(within, key=lambda trial: (trial.metrics["accuracy"], -trial.metrics["model_bytes"]))
    test = load("mnist", record.spec.seed).test
    with scratch() as folder:
        export = ["export", record.folder, "--trial", best.trial, "--format", "c"]
        timed([sys.executable, "-m", "dctppdc", *export, "-o", "model.h"], folder)
        classes, _ = compiled.run(folder / "model.h", test.x, flags=["-O2"])
    return {
        "trial": label(best.settings),
        "model_bytes": f"{best.metrics['model_bytes']:,.0f}",
        "multiply_adds": f"{best.metrics['multiply_adds']:,.0f}",
        "validation": f"{best.metrics['accuracy']:.2%}",
        "test, in C": f"{(classes == test.y).mean():.2%}",
    }
