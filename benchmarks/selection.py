"""Input selection beside scikit-learn's RFE. Times are CPU seconds on one core.

Both rank on as many training rows, and the same classifiers are then trained on what each keeps.
Of those, the best on the validation rows is scored on the test rows.
"""

import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from os import environ
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from benchmarks.common import Row, as_worker
from dctppdc import data
from dctppdc.config.declarations import Settings
from dctppdc.config.settings import with_defaults
from dctppdc.core.compress.fitting import compress
from dctppdc.core.stages import Stages
from dctppdc.core.trial import run_trial

_IMAGE: list[Settings] = [{"hidden_width": 512, "epochs": 20}]
_LARGE: list[Settings] = [{"hidden_layers": 2, "hidden_width": 256, "epochs": 60, "dropout": 0.05}]
_SMALL: list[Settings] = [{"hidden_layers": 0}, {"hidden_width": 64}]
_TABLES = Path(environ.get("DCTPPDC_DATA", ""), "public/tables")
_HELD_OUT = {"test_share": 0.3}
# The data options, the inputs to keep, the classifiers and the number of seeds.
CASES: dict[str, tuple[dict, int, list[Settings], int]] = {
    "MNIST": ({"source": "mnist"}, 50, _IMAGE, 1),
    "Fashion-MNIST": ({"source": "fashion-mnist"}, 50, _IMAGE, 1),
    "weightlifting_har": ({"source": "weightlifting_har.csv", "label": "classe"}, 14, _LARGE, 3),
    "digits": ({"source": "digits"} | _HELD_OUT, 10, _SMALL, 5),
    "breast cancer": ({"source": "breast-cancer"} | _HELD_OUT, 3, _SMALL, 5),
    "ionosphere": ({"source": "ionosphere.csv"} | _HELD_OUT, 5, _SMALL, 5),
    "sonar": ({"source": "sonar.csv"} | _HELD_OUT, 8, _SMALL, 5),
    "cell_segmentation": (
        {"source": "cell_segmentation.csv", "label": "Class", "ignore": ["Cell", "Case"]}
        | _HELD_OUT,
        5,
        _SMALL,
        5,
    ),
}
_RFE_ROWS, _RFE_ROUNDS = 21_000, 20  # as many rows as `select` draws from MNIST


def _select(dataset: data.Dataset, count: int, seed: int) -> np.ndarray:
    settings = with_defaults({"preprocessing": "select", "code_width": count}, dataset.profile)
    kept = compress(dataset, settings, seed, Stages()).compressor.kept
    assert kept is not None
    return np.sort(kept)


def _rfe(model: Callable[[int], object]) -> Callable[[data.Dataset, int, int], np.ndarray]:
    def keep(dataset: data.Dataset, count: int, seed: int) -> np.ndarray:
        rows = np.random.default_rng(seed).permutation(len(dataset.train.y))[:_RFE_ROWS]
        x = dataset.train.x[rows].reshape(len(rows), -1).astype(np.float32)
        x = x / 255 if dataset.kind == "image" else StandardScaler().fit_transform(x)
        step = max(1, x.shape[1] // _RFE_ROUNDS)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            rfe = RFE(model(seed), n_features_to_select=count, step=step)
            return rfe.fit(x, dataset.train.y[rows]).get_support(indices=True)

    return keep


METHODS = {
    "select": _select,
    "RFE, logistic": _rfe(lambda seed: LogisticRegression()),
    "RFE, forest": _rfe(lambda seed: RandomForestClassifier(30, random_state=seed)),
}


def _tested(dataset: data.Dataset, kept: np.ndarray, options: list[Settings], seed: int) -> float:
    def narrowed(split: data.Split) -> data.Split:
        x = np.ascontiguousarray(split.x.reshape(len(split.x), -1)[:, kept])
        return data.Split(x[:, None, None] if dataset.kind == "image" else x, split.y)

    splits = {name: narrowed(getattr(dataset, name)) for name in ("train", "validation", "test")}
    dataset = replace(dataset, **splits, encoding=None)
    trials = [
        run_trial(with_defaults({"preprocessing": "raw"} | each, dataset.profile), dataset, seed)
        for each in options
    ]
    return max(trials, key=lambda trial: trial.metrics["accuracy"]).metrics["test_accuracy"]


def _case(name: str) -> Row:
    options, count, classifiers, seeds = CASES[name]
    found: dict[str, list[tuple[float, float]]] = {method: [] for method in METHODS}
    for seed in range(seeds):
        dataset = data.load(
            data.DataSpec(**options, split="random", group=False), _TABLES, seed, folds=1
        ).samples.dataset()
        for method, keep in METHODS.items():
            start = time.process_time()
            kept = keep(dataset, count, seed)
            seconds = time.process_time() - start
            found[method].append((_tested(dataset, kept, classifiers, seed), seconds))
    row: Row = {"data": name, "kept": f"{count} of {dataset.profile.inputs}", "seeds": seeds}
    means = {method: np.mean(runs, 0) for method, runs in found.items()}
    return row | {method: f"{a:.1%} in {float(f'{s:.2g}'):g} s" for method, (a, s) in means.items()}


def measure() -> list[Row]:
    return [as_worker(_case, name) for name in CASES]
