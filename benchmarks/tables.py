"""Loading tall, wide and text tables, and predicting one row of each. Times are CPU seconds."""

import hashlib
import os
import resource
import time
from pathlib import Path

import numpy as np
import pandas as pd

import dctppdc
from benchmarks.common import Row, as_worker, scratch
from dctppdc import data
from dctppdc.config.settings import with_defaults
from dctppdc.model.manifest import FORMAT, MANIFEST, WEIGHTS, Manifest

SHAPES = {"tall": (200_000, 20), "wide": (200, 20_000), "text": (200_000, 20)}


def _write(path: Path, rows: int, columns: int) -> None:
    rng = np.random.default_rng(0)
    if path.stem == "text":
        cells = np.array([f"v{i}" for i in range(100)])[rng.integers(0, 100, (rows, columns))]
    else:
        cells = rng.normal(size=(rows, columns)).round(3)
    frame = pd.DataFrame(cells).add_prefix("f")
    pd.concat([frame, pd.Series(np.arange(rows) % 2, name="label")], axis=1).to_csv(
        path, index=False
    )


def _load(path: Path) -> Row:
    os.environ["DCTPPDC_CACHE"] = str(path.with_suffix(".cache"))
    data.load(data.DataSpec(source="small.csv"), path.parent, 0)  # so that imports are not timed
    start = time.process_time()
    data.load(data.DataSpec(source=path.name), path.parent, 0)
    seconds, megabytes = time.process_time() - start, path.stat().st_size / 1e6
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024  # Linux counts in KiB
    return {
        "file MB": round(megabytes),
        "first load s": round(seconds, 2),
        "s per 100 MB": round(100 * seconds / megabytes, 1),
        "peak MB": round(peak / 1e6),
    }


def _write_model(path: Path, folder: Path) -> None:
    """The default network on all columns, trained for one epoch on the table's first rows."""
    from dctppdc.core.trial import run_trial
    from dctppdc.program import storage

    x = pd.read_csv(path, nrows=2000)
    loaded = data.load(data.Arrays(x.drop(columns="label"), x["label"]), Path(), 0, folds=1)
    settings = with_defaults({"preprocessing": "raw", "epochs": 1}, loaded.samples.profile)
    result = run_trial(settings, loaded.samples.dataset(), 0)
    content = storage.dump(result.program)
    manifest = Manifest(
        format=FORMAT,
        digest=hashlib.sha256(content).hexdigest(),
        sweep=path.stem,
        trial=0,
        seed=0,
        settings=settings,
        metrics=result.metrics,
        schema=loaded.info.schema_,
    )
    folder.mkdir()
    (folder / WEIGHTS).write_bytes(content)
    (folder / MANIFEST).write_text(manifest.model_dump_json())


def _predict(path: Path) -> Row:
    _write_model(path, path.with_suffix(".model"))
    model, times = dctppdc.load(path.with_suffix(".model")), []
    for skipped in range(9):  # a new frame each time, since pandas caches what it finds out
        row = pd.read_csv(path, skiprows=range(1, 1 + skipped), nrows=1)
        start = time.process_time()
        model.predict(row)
        times.append(time.process_time() - start)
    return {"predict one DataFrame row, ms": round(1000 * np.median(times), 1)}


def measure() -> list[Row]:
    rows = []
    with scratch() as folder:
        _write(folder / "small.csv", 50, 3)
        for name, shape in SHAPES.items():
            path = folder / f"{name}.csv"
            as_worker(_write, path, *shape)
            row = {"table": f"{name}, {shape[0]:,} x {shape[1]:,}"}
            rows.append(row | as_worker(_load, path) | as_worker(_predict, path))
    return rows
