"""Reading, compressing and predicting signals, at two sizes, from each kind of file."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import soundfile

import dctppdc
from benchmarks.common import LAUNCH, Row, as_worker, scratch, timed
from dctppdc import data

SIZES, CHANNELS, LENGTH, RATE = (500, 5000), 2, 256, 8000
_BOUT = 10  # consecutive signals of one class
_SPEC = f"""
data: {{source: recording.csv, kind: signal, window: {LENGTH}, rate: {RATE}}}
space: {{preprocessing: dct_bands, truncation: 16, frames: 2, hidden_width: 64}}
folds: 1
"""


def _write(folder: Path, count: int) -> None:
    y = np.arange(count) // _BOUT % 2
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, (count, CHANNELS, LENGTH))
    x = (noise * (1 + y[:, None, None])).round(4)
    folder.mkdir()
    np.savez(folder / "array.npz", x=x.astype(np.float32), y=y)
    table = pd.DataFrame(x.transpose(0, 2, 1).reshape(-1, CHANNELS), columns=["left", "right"])
    table.assign(label=y.repeat(LENGTH)).to_csv(folder / "recording.csv", index=False)
    with (folder / "series.ts").open("w") as file:
        print("@classLabel true 0 1\n@data", file=file)
        for number, (signal, label) in enumerate(zip(x, y, strict=True)):
            print(*(",".join(map(str, row)) for row in signal.tolist()), label, sep=":", file=file)
            (place := folder / "sounds" / str(label)).mkdir(parents=True, exist_ok=True)
            soundfile.write(place / f"{number}.wav", signal.T, RATE)


def _read(path: Path) -> None:
    """With a new cache each time, so that all is decoded."""
    window = LENGTH if path.suffix == ".csv" else None
    with scratch() as cache, mock.patch.dict(os.environ, DCTPPDC_CACHE=str(cache)):
        data.load(data.DataSpec(source=str(path), kind="signal", window=window), Path(), 0)


def _seconds(function: Callable[[Path], object], path: Path) -> float:
    start = time.perf_counter()
    function(path)
    return time.perf_counter() - start


def _time_all() -> list[Row]:
    with scratch() as folder:
        for count in SIZES:
            _write(folder / str(count), count)
        small = folder / str(SIZES[0])
        (small / "speed.yaml").write_text(_SPEC)
        timed([*LAUNCH, "speed.yaml"], small)
        model = dctppdc.load(small / "results" / "speed" / "model")
        tasks = {"reading": _read, "compressing": model.compress, "predicting": model.predict}
        rows = []
        for source in ("array.npz", "series.ts", "sounds", "recording.csv"):
            row = {"source": source}
            for task, function in tasks.items():
                function(small / source)  # pays for the imports
                times = (_seconds(function, folder / str(count) / source) for count in SIZES)
                row[task] = " and ".join(f"{1000 * each:,.0f}" for each in times) + " ms"
            rows.append(row)
    return rows


def measure() -> list[Row]:
    return as_worker(_time_all)
