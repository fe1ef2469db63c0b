"""What a few lines of scikit-learn score on the same rows, for comparison with the trials."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from dctppdc.config.data_options import Kind
from dctppdc.core.rows import to_float
from dctppdc.core.train.contract import Checkpoint, Lesson
from dctppdc.program.operations import Operation

# The work is about rows x features x outputs, over all folds. These limits keep it to a small
# share of a sweep.
_LOGISTIC_WORK, _TREE_WORK = 6e7, 6e6
_LEAST_ROWS = 500
_MOST_OVERRUN = 10  # a reference that needs more than this times its work is not fitted
# Each tree costs per feature, however few the rows. Wider rows become principal components.
_TREE_FEATURES, _LEAST_TREE_FEATURES = 10_000, 16  # the first is over all folds and outputs
# Where the trees cannot have all images, many rows of few components beat few rows of pixels.
_IMAGE_FEATURES, _IMAGE_WORK = 32, 3e6


def _scaler(kind: Kind) -> Any:
    return StandardScaler() if kind == "table" else MaxAbsScaler()


@dataclass(eq=False)
class _Estimator(Operation):
    """It can only be run, which is all that a reference needs."""

    model: Any
    size: int

    def run(self, x: Any, xp: Any) -> Any:
        found = np.full((len(x), self.size), -np.inf)
        found[:, self.model.classes_] = np.log(self.model.predict_proba(x))
        return found


def _weight(lesson: Lesson) -> str | None:
    return "balanced" if lesson.settings.get("class_weight") == "balanced" else None


def _fits(lesson: Lesson) -> int:
    return len(lesson.parts) * (lesson.data.classes if lesson.data.classes > 2 else 1)


def _most_rows(lesson: Lesson, work: float, features: int) -> int:
    return max(_LEAST_ROWS, int(work / (_fits(lesson) * features)))


def fit_logistic(lesson: Lesson) -> Iterator[Checkpoint]:
    model = make_pipeline(
        _scaler(lesson.data.kind), LogisticRegression(class_weight=_weight(lesson))
    )
    rows = _most_rows(lesson, _LOGISTIC_WORK, lesson.data.inputs)
    yield _fitted(model, lesson, rows, lesson.data.inputs, _LOGISTIC_WORK)


def fit_trees(lesson: Lesson) -> Iterator[Checkpoint]:
    model = HistGradientBoostingClassifier(
        learning_rate=0.2,
        max_iter=30,
        max_leaf_nodes=16,
        min_samples_leaf=10,
        max_bins=64,
        class_weight=_weight(lesson),
        early_stopping=False,
        random_state=lesson.seed,
    )
    data, counts = lesson.data, [len(part.y) for part in lesson.parts]
    rows, features = _most_rows(lesson, _TREE_WORK, data.inputs), data.inputs
    most, used = max(_LEAST_TREE_FEATURES, _TREE_FEATURES // _fits(lesson)), min(rows, *counts)
    if data.kind == "image" and rows < counts[0] and features > _IMAGE_FEATURES:
        most = min(most, _IMAGE_FEATURES)
        rows = max(rows, _most_rows(lesson, _IMAGE_WORK, most))
    if features > most:
        features = min(most, used)
        model = make_pipeline(_scaler(data.kind), PCA(features, random_state=lesson.seed), model)
    yield _fitted(model, lesson, rows, features, _TREE_WORK)


def _fitted(model: Any, lesson: Lesson, most_rows: int, features: int, work: float) -> Checkpoint:
    """Its progress has the size of the sample that it was trained on, or 0 for all rows."""
    if _fits(lesson) * features * _LEAST_ROWS > _MOST_OVERRUN * work:
        raise ValueError("there are too many classes to fit it quickly")
    heads: list[list[Operation]] = []
    for part in lesson.parts:
        rows = _sample(part.y.numpy(), most_rows, lesson.seed)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fitted = clone(model).fit(to_float(part.x[rows]).numpy(), part.y[rows].numpy())
        heads.append([_Estimator(fitted, lesson.data.classes)])
    return Checkpoint(lambda: heads, {"rows": len(rows) if len(rows) < len(part.y) else 0})


def _sample(y: np.ndarray, count: int, seed: int) -> np.ndarray:
    """About `count` rows, with each class in its share and none left out."""
    if len(y) <= count:
        return np.arange(len(y))
    order = np.random.default_rng(seed).permutation(len(y))
    order = order[np.argsort(y[order], kind="stable")]
    firsts = np.unique(y[order], return_index=True)[1]
    return order[np.union1d(firsts, np.linspace(0, len(y) - 1, count).astype(int))]
