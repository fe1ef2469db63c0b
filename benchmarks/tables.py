"""Loading tall, wide and text tables, and encoding one very wide row. Times are CPU seconds."""

import os
import resource
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import Row, as_worker, markdown, scratch
from dctppdc import data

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
    schema = data.load(data.DataSpec(source=path.name), path.parent, 0).info.schema_
    seconds, megabytes = time.process_time() - start, path.stat().st_size / 1e6
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024  # Linux counts in KiB
    row, times = pd.read_csv(path, nrows=1), []
    for _ in range(9):
        start = time.process_time()
        data.encode(schema, row)
        times.append(time.process_time() - start)
    return {
        "file MB": round(megabytes),
        "first load s": round(seconds, 2),
        "s per 100 MB": round(100 * seconds / megabytes, 1),
        "peak MB": round(peak / 1e6),
        "one DataFrame row, ms": round(1000 * np.median(times), 1),
    }


def measure() -> list[Row]:
    rows = []
    with scratch() as folder:
        _write(folder / "small.csv", 50, 3)
        for name, shape in SHAPES.items():
            as_worker(_write, folder / f"{name}.csv", *shape)
            table = f"{name}, {shape[0]:,} x {shape[1]:,}"
            rows.append({"table": table, **as_worker(_load, folder / f"{name}.csv")})
    return rows


if __name__ == "__main__":
    print(markdown(measure()))
