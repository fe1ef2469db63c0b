"""Loading 60,000 small image files, against a plain Pillow loop on every core."""

import multiprocessing
import os
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

from dctppdc.data import DataSpec, load

FILES = 60_000


def _write_digits(folder: Path) -> None:
    """The bundled MNIST digits, repeated, as PNG files in a folder per class."""
    train = load(DataSpec(source="mnist-5k"), folder, 0).samples.dataset().train
    files: list[Path] = []
    for i in range(FILES):
        row = i % len(train.y)
        files.append(folder / str(train.y[row]) / f"{i}.png")
        files[i].parent.mkdir(parents=True, exist_ok=True)
        if i == row:
            Image.fromarray(train.x[row, 0]).save(files[i])
        else:
            files[i].write_bytes(files[row].read_bytes())


def _read(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        return np.asarray(image.convert("L"))


def _plain_loop(folder: Path) -> None:
    np.stack([_read(path) for path in sorted(folder.glob("*/*.png"))])


def _plain_pool(folder: Path) -> None:
    with multiprocessing.Pool() as pool:
        np.stack(pool.map(_read, sorted(folder.glob("*/*.png")), chunksize=500))


def _dctppdc(folder: Path) -> None:
    load(DataSpec(source=folder.name), folder.parent, 0)


def measure() -> list[dict]:
    rows = []
    with (
        tempfile.TemporaryDirectory() as scratch,
        mock.patch.dict(os.environ, DCTPPDC_CACHE=f"{scratch}/cache"),
    ):
        folder = Path(scratch, "images")
        _write_digits(folder)
        for loader, run in (
            ("Pillow loop, one core", _plain_loop),
            ("Pillow loop, a process per core", _plain_pool),
            ("dctppdc, first launch", _dctppdc),
            ("dctppdc, later launches", _dctppdc),
        ):
            start = time.perf_counter()
            run(folder)
            rows.append({"loader": loader, "seconds": round(time.perf_counter() - start, 2)})
    return rows
