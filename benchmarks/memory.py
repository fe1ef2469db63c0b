"""Peak memory of a sweep's processes, and how time and memory grow with the rows."""

import json
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from benchmarks.common import LAUNCH, Row, cifar, load, scratch
from dctppdc.results.record import Record


def _watch(name: str, source: str, space: dict, folder: Path) -> Row:
    """Linux only: a worker's private memory is its anonymous resident pages."""
    spec = {"name": "a", "data": source, "search": "grid", "space": space | {"epochs": 1}}
    (folder / "a.yaml").write_text(json.dumps(spec))
    start = time.perf_counter()
    launcher = psutil.Popen([*LAUNCH, "a.yaml", "--fresh"], cwd=folder, stdout=subprocess.DEVNULL)
    worker = total = shared = 0
    while launcher.poll() is None:
        with suppress(psutil.Error, OSError, KeyError):
            sizes = {p: _status(p) for p in [launcher, *launcher.children(recursive=True)]}
            workers = [s for p, s in sizes.items() if p.name().startswith("ray::")]
            worker = max([worker, *(size["RssAnon"] for size in workers)])
            shared = max(shared, *(size["RssShmem"] for size in sizes.values()))
            total = max(total, shared + sum(size["RssAnon"] for size in sizes.values()))
        time.sleep(0.05)
    seconds, trials = time.perf_counter() - start, Record.open(folder / "results/a").complete
    return {
        "data": name,
        "trials": len(trials),
        "whole process": f"{seconds:.1f} s",
        "trial seconds": f"{sum(trial.metrics['total_seconds'] for trial in trials):.1f}",
        "a worker, private": f"{worker / 1e3:.0f} MB",
        "object store": f"{shared / 1e3:.0f} MB",
        "all processes": f"{total / 1e3:.0f} MB",
    }


def _status(process: psutil.Process) -> dict[str, int]:
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return {
        line.partition(":")[0]: int(line.split()[1]) for line in lines if line.startswith("Rss")
    }


def measure() -> list[Row]:
    with scratch() as folder:
        methods = ["raw", "dct", "pca", "ppdc", "dct_ppdc"]
        space = {"preprocessing": methods, "truncation": [8, 16, 24], "hidden_width": 512}
        rows = [_watch(cifar(), cifar(), space, folder)]
        train = load("mnist").train
        for count in (50_000, 500_000):
            picks = np.random.default_rng(0).integers(len(train.y), size=count)
            np.savez(folder / "rows.npz", x=train.x[picks], y=train.y[picks])
            space = {"preprocessing": methods, "truncation": 10}
            rows.append(_watch(f"{count:,} rows drawn from MNIST", "rows.npz", space, folder))
    return rows
