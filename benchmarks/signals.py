"""`init` and `sweep` on public signals, beside nearest neighbour and MiniRocket, on test rows.

The sets are looked for in $DCTPPDC_DATA/public/signals. MiniRocket is aeon's, which may live in an
environment of its own: `PEER_PYTHON` names its interpreter. Finished sweeps are reused.
"""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.common import KEPT, ROOT, Row, kept_sweep, scratch, timed
from dctppdc import data
from dctppdc.results.recommendation import recommend
from dctppdc.results.record import Record, Trial

# The most values in a code, and the number of runs. The defaults were tuned on the first four.
SETS = {
    "BasicMotions": (48, 3),
    "SwedishLeaf": (32, 3),
    "Strawberry": (32, 3),
    "fsdd": (64, 1),
    "GunPoint": (32, 1),
    "ECG200": (32, 1),
    "Coffee": (32, 1),
    "ItalyPowerDemand": (8, 1),
}


def _source(name: str, run: int) -> Path:
    """The spoken digits have no split of their own, so each run tests on another take."""
    folder = Path(os.environ["DCTPPDC_DATA"], "public/signals", name)
    if name != "fsdd":
        return folder
    if not (parted := KEPT / f"fsdd-take{run}").exists():
        for file in folder.glob("*/*.wav"):
            split = "test" if file.stem.endswith(f"_{run}") else "train"
            (place := parted / split / file.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, place / file.name)
    return parted


def _sweeps(name: str) -> Iterator[Record]:
    KEPT.mkdir(parents=True, exist_ok=True)
    for run in range(SETS[name][1]):
        if not (spec := KEPT / f"{name}-{run}.yaml").exists():
            init = [sys.executable, "-m", "dctppdc", "init", _source(name, run), "-o", spec]
            timed([*init, "--set=data.split=random", "--set=data.group=false"], KEPT)
        yield kept_sweep(spec, spec.stem, f"seed={run}")


def _best_within(record: Record, values: int) -> Trial:
    """By validation accuracy, and then by ROC AUC, since few rows leave many ties."""
    allowed = [trial for trial in record.complete if trial.metrics["features"] <= values]
    return max(allowed, key=lambda trial: (trial.metrics["accuracy"], trial.metrics["roc_auc"]))


def _recommended(record: Record) -> Trial:
    answer = recommend(record)
    assert answer
    return record.trials[answer.trial]


def _cell(scores: list[float], sizes: list[float], values: list[float] | None = None) -> str:
    spread = f" ({min(scores):.1%} to {max(scores):.1%})" if min(scores) < max(scores) else ""
    code = f" from {fmean(values):.0f} values" if values else ""
    return f"{fmean(scores):.1%}{spread}{code}, {fmean(sizes) / 1000:,.1f} kB"


def _ours(trials: list[Trial]) -> str:
    names = ("test_accuracy", "model_bytes", "features")
    return _cell(*([trial.metrics[name] for trial in trials] for name in names))


def _peers(records: dict[str, list[Record]]) -> dict[str, Row]:
    """Both get the sweeps' own training and test rows."""
    nearest: dict[str, list] = {name: [] for name in records}
    with scratch() as folder:
        for name, own in records.items():
            for run, record in enumerate(own):
                rows = data.load(record.spec.data, KEPT, run).samples.dataset()
                x, test = (split.x.reshape(len(split.y), -1) for split in (rows.train, rows.test))
                model = KNeighborsClassifier(1).fit(x, rows.train.y)
                nearest[name].append((model.score(test, rows.test.y), x.nbytes + len(x)))
                arrays = (rows.train.x, rows.train.y, rows.test.x, rows.test.y, run)
                np.savez(folder / f"{name}-{run}.npz", *arrays)
        python = os.environ.get("PEER_PYTHON", sys.executable)
        timed([python, "-P", ROOT / "benchmarks" / "minirocket.py"], folder)
        return {
            name: {
                "nearest neighbour": _cell(*map(list, zip(*nearest[name], strict=True))),
                "MiniRocket": _cell(*map(list, zip(*_results(folder, name), strict=True))),
            }
            for name in records
        }


def _results(folder: Path, name: str) -> list[list[float]]:
    return [json.loads(file.read_text()) for file in folder.glob(f"{name}-*.json")]


def measure() -> list[Row]:
    records = {name: list(_sweeps(name)) for name in SETS}
    peers = _peers(records)
    return [
        {
            "data": name,
            "values": own[0].profile.inputs,
            "limit": SETS[name][0],
            "best within the limit": _ours([_best_within(each, SETS[name][0]) for each in own]),
            "recommended": _ours([_recommended(each) for each in own]),
            **peers[name],
        }
        for name, own in records.items()
    ]
