"""The same grid through the product and its peers: whole processes, each from an empty folder."""

import json
import os
import sqlite3
import statistics
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
from sklearn.datasets import make_classification

from benchmarks.common import LAUNCH, ROOT, Row, cifar, scratch, span, timed
from dctppdc.config import spec
from dctppdc.data.dataset import SPLITS
from dctppdc.sweep.plan import Plan, plan

ROUNDS = int(os.environ.get("ROUNDS", "3"))
_FIXED = {"epochs": 3, "batch_size": 128, "learning_rate": 0.001, "dropout": 0.5}
PEER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONPATH": str(ROOT),
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "RAY_USAGE_STATS_ENABLED": "0",
}


def grid(source: str, truncation: list[int], widths: list[int], **changes: int) -> dict:
    space = {"preprocessing": ["raw", "dct", "pca"], "truncation": truncation}
    space |= {"hidden_width": widths} | _FIXED | changes
    return {"data": source, "search": "grid", "folds": 1, "space": space}


MNIST = grid("mnist", [4, 7, 10, 14], [64, 256, 1024])


def _generated_table(folder: Path) -> str:
    import pyarrow as pa
    import pyarrow.parquet as pq

    x, y = make_classification(200_000, 60, n_informative=20, n_classes=5, random_state=0)
    columns = {f"x{i}": column for i, column in enumerate(x.T)} | {"label": y}
    pq.write_table(pa.table(columns), folder / "table.parquet")
    return str(folder / "table.parquet")


def _accuracies(folder: Path) -> list[float]:
    if (folder / "accuracies.json").exists():
        return json.loads((folder / "accuracies.json").read_text())
    with closing(sqlite3.connect(folder / "mlflow.db")) as store:
        query = "select value from latest_metrics where key = 'accuracy'"
        return [value for (value,) in store.execute(query)]


def save_splits(made: Plan, path: Path) -> None:
    splits = {name: getattr(made.loaded.samples.dataset(), name) for name in SPLITS}
    arrays = {k: v.x for k, v in splits.items()} | {f"{k}_y": v.y for k, v in splits.items()}
    np.savez(path, **arrays)


def _race(name: str, written: dict, peers: list[str], folder: Path) -> list[Row]:
    made = plan(spec.read(written))
    configs = list(made.space.grid())
    save_splits(made, folder / "data.npz")
    (folder / "grid.json").write_text(json.dumps(configs))
    (folder / "grid.yaml").write_text(json.dumps(written))
    files, commands = [folder / "data.npz", folder / "grid.json"], {}
    commands["dctppdc"] = [*LAUNCH, folder / "grid.yaml"]
    for kind in peers:
        module = ["benchmarks.pool"] if kind == "pool" else ["benchmarks.peers", kind]
        commands[kind] = [sys.executable, "-m", *module, *files]
    seconds: dict[str, list[float]] = {tool: [] for tool in commands}
    accuracy = {}
    for _ in range(ROUNDS):
        for tool, command in commands.items():
            with scratch() as empty:
                environment = PEER_ENVIRONMENT if tool in peers else {}
                seconds[tool].append(timed(command, empty, **environment))
                found = _accuracies(empty)
            if len(found) != len(configs):
                raise RuntimeError(f"{tool} logged {len(found)} of {len(configs)} trials")
            accuracy[tool] = statistics.fmean(found)
            print(f"{name}: {tool} {seconds[tool][-1]:.1f} s", file=sys.stderr)
    ours = statistics.median(seconds["dctppdc"])
    return [
        {
            "grid": f"{name}, {len(configs)} trials",
            "tool": tool,
            "median s": f"{statistics.median(runs):.1f}",
            "range": span(runs, "{:.1f}"),
            "against dctppdc": f"{statistics.median(runs) / ours:.2f}x",
            "mean accuracy": f"{accuracy[tool]:.2%}",
        }
        for tool, runs in seconds.items()
    ]


def measure() -> list[Row]:
    with scratch() as folder:
        races = [
            ("MNIST", MNIST, ["pool", "optuna", "tuned", "stock"]),
            (cifar(), grid(cifar(), [4, 8, 12], [128, 512], epochs=2), ["optuna"]),
            (
                "generated table",
                grid(_generated_table(folder), [5, 10, 20, 40], [64, 256, 1024]),
                ["optuna"],
            ),
            ("SARS", grid("sars", [2, 4, 8, 16], [64, 256, 1024], epochs=20), ["optuna"]),
        ]
        return [row for race in races for row in _race(*race, folder)]
