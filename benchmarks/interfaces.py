"""Every command and Python call on small and large generated data, beside pandas and scikit-learn.

A command is a whole process, which starts with an empty cache if it is the first to read the data.
Python calls leave out their imports, and quick ones are repeated.
"""

import compileall
import json
import os
import subprocess
import sys
import timeit
import warnings
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import scipy.fft
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectFromModel

from benchmarks import interface_peers as peers
from benchmarks.common import ROOT, Row, scratch, timed
from dctppdc import PPDC, DCTTruncate, InputSelector, load, run_sweep

Job = Callable[[], object]
Race = tuple[str, Job, Job | None]

_MODEL, _KEPT, _REPEATED_SECONDS, _TURNS = "results/a/model", 4, 0.3, 5
_SPACE = {"preprocessing": "pca", "code_width": peers.WIDTHS, "hidden_width": peers.UNITS}
_GRID = {"search": "grid", "folds": 1, "space": _SPACE | {"epochs": peers.EPOCHS}}


def _table(rows: int) -> Path:
    """Twenty columns of numbers, four of words, and ten classes."""
    x, y = make_classification(rows, 24, n_informative=12, n_classes=10, random_state=0)
    frame = pd.DataFrame(x.round(4)).add_prefix("reading_")
    for name in frame.columns[-4:]:
        frame[name] = pd.qcut(frame[name], 5, ["lowest", "low", "middle", "high", "highest"])
    frame.assign(label=y).to_csv("data.csv", index=False)
    return Path("data.csv")


def _images(rows: int) -> Path:
    """A coarse pattern for each of ten classes, under noise."""
    random = np.random.default_rng(0)
    patterns = random.integers(0, 32, (10, 3, 4, 4), np.uint8).repeat(8, 2).repeat(8, 3)
    y = random.integers(10, size=rows)
    np.savez("data.npz", x=patterns[y] + random.integers(0, 224, (rows, 3, 32, 32), np.uint8), y=y)
    return Path("data.npz")


INPUTS = {
    "table, 200 x 24": partial(_table, 200),
    "table, 400,000 x 24": partial(_table, 400_000),
    "20,000 images, 3 x 32 x 32": partial(_images, 20_000),
}


def _commands(data: Path) -> Iterator[Race]:
    def run(module: str, line: str) -> Job:
        command = [sys.executable, "-m", module, *line.split()]
        return partial(timed, command, Path(), PYTHONPATH=str(ROOT))

    Path("a.yaml").write_text(json.dumps({"data": str(data)} | _GRID))
    restored = "restored.csv" if data.suffix == ".csv" else "restored.npy"
    for name, arguments, peer in (
        ("init", f"{data} -o first.yaml", "read"),
        ("sweep --check", "first.yaml", None),
        ("sweep", "a.yaml", "sweep"),
        ("predict", f"{_MODEL} {data} -o classes.csv", "predict"),
        ("predict --probabilities", f"{_MODEL} {data} -o all.csv", "probabilities"),
        ("compress", f"{_MODEL} {data} -o codes.parquet", "compress"),
        ("decompress", f"{_MODEL} codes.parquet -o {restored}", "decompress"),
        ("export", "results/a -o model", None),
        ("export --format c", "results/a -o model.h", None),
        ("export --format onnx", "results/a -o model.onnx", None),
        ("report", "results/a", None),
    ):
        theirs = run(peers.__name__, f"{peer} {data}") if peer else None
        yield f"dctppdc {name}", run("dctppdc", f"{name} {arguments}"), theirs


def _model_calls(x: np.ndarray | pd.DataFrame) -> Iterator[Race]:
    model, pipeline = load(_MODEL), peers.load()
    codes, their_codes = model.compress(x), np.load(peers.CODES)
    yield "load", partial(load, _MODEL), peers.load
    yield (
        "predict, one row",
        lambda: model.predict(x[:1]),
        lambda: pipeline.predict(peers.flat(x[:1])),
    )
    yield "predict", lambda: model.predict(x), lambda: pipeline.predict(peers.flat(x))
    yield (
        "predict_proba",
        lambda: model.predict_proba(x),
        lambda: pipeline.predict_proba(peers.flat(x)),
    )
    yield "compress", lambda: model.compress(x), lambda: pipeline[:2].transform(peers.flat(x))
    yield (
        "decompress",
        lambda: model.decompress(codes),
        lambda: pipeline["pca"].inverse_transform(their_codes),
    )


def _transformers(x: np.ndarray, y: np.ndarray) -> Iterator[Race]:
    """PPDC and `InputSelector` learn from the labels, so their peers do a simpler job."""
    rows, axes = peers.flat(x), tuple(range(1, x.ndim))[-2:]
    corner = (..., *(slice(_KEPT) for _ in axes))
    trees = ExtraTreesClassifier(30, bootstrap=True, max_samples=min(len(y), 20_000), n_jobs=-1)
    selector = SelectFromModel(trees, threshold=-np.inf, max_features=_KEPT)
    yield (
        "DCTTruncate",
        lambda: DCTTruncate(_KEPT).fit_transform(x),
        lambda: scipy.fft.dctn(x, axes=axes, norm="ortho", workers=-1)[corner].reshape(len(x), -1),
    )
    yield (
        "PPDC",
        lambda: PPDC(code_width=_KEPT).fit_transform(x, y),
        lambda: PCA(_KEPT).fit_transform(rows),
    )
    yield (
        "InputSelector",
        lambda: InputSelector(_KEPT).fit_transform(rows, y),
        lambda: selector.fit_transform(rows, y),
    )


def _calls(data: Path) -> Iterator[Race]:
    x, y = peers.read(data) if data.suffix == ".csv" else np.load(data).values()
    yield from _model_calls(x)
    yield from _transformers(x if x.ndim > 2 else x.select_dtypes("number").to_numpy(), y)
    spec = {"name": "b", "data": {"x": x, "y": y}} | _GRID
    yield "run_sweep", lambda: run_sweep(spec), lambda: peers.search(peers.flat(x), y)


def _once(job: Job) -> float:
    return timeit.timeit(job, number=1)


def _median(job: Job) -> float:
    first = _once(job)
    return float(np.median([first, *(_once(job) for _ in range(int(_REPEATED_SECONDS / first)))]))


@contextmanager
def _busy_core() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as spinner:
        try:
            yield
        finally:
            spinner.kill()


def _row(call: str, ours: Job, theirs: Job | None, clock: Callable[[Job], float]) -> Row:
    """The two targets, `predict` as a command and as a call, get the median of several turns."""
    turns = range(_TURNS if (is_target := call.endswith("predict")) else 1)
    a, b = np.median([(clock(ours), clock(theirs) if theirs else 0) for _ in turns], 0)
    row = {"call": f"`{call}`", "dctppdc": f"{a:.3g} s"}
    if theirs:
        row |= {"peer": f"{b:.3g} s", "ratio": f"{b / a:.2g}x"}
    if is_target:
        with _busy_core():
            row["with a busy core"] = f"{np.median([clock(ours) for _ in turns]):.3g} s"
    return row


def measure() -> list[Row]:
    compileall.compile_dir(ROOT / "dctppdc", quiet=1)  # as the peers' libraries are
    rows = []
    for name, write in INPUTS.items():
        with (
            scratch() as folder,
            chdir(folder),
            mock.patch.dict(os.environ, DCTPPDC_CACHE=str(folder / "cache")),
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            data = write()
            for races, clock in ((_commands(data), _once), (_calls(data), _median)):
                rows += [{"data": name} | _row(*race, clock) for race in races]
    return rows
