"""What a few lines of scikit-learn score on the same rows, for comparison with the trials."""

import math
import warnings
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from dctppdc.config.data_options import Kind
from dctppdc.core import scores
from dctppdc.data.dataset import Dataset

# The work is about rows x features x outputs, over all folds. These limits keep it to a small
# share of a sweep.
_WORK = {"logistic_regression": 6e7, "boosted_trees": 6e6}
_LEAST_ROWS = 500
_MOST_OVERRUN = 10  # a reference that needs more than this times its work is not fitted
# Each tree costs per feature, however few the rows. Wider rows become principal components.
_TREE_FEATURES, _LEAST_TREE_FEATURES = 10_000, 16  # the first is over all folds and outputs
# Where the trees cannot have all images, many rows of few components beat few rows of pixels.
_IMAGE_FEATURES, _IMAGE_WORK = 32, 3e6


def _scaler(kind: Kind) -> Any:
    return StandardScaler() if kind == "table" else MaxAbsScaler()


def _model(name: str, kind: Kind, weight: str | None, seed: int) -> Any:
    if name == "logistic_regression":
        return make_pipeline(_scaler(kind), LogisticRegression(class_weight=weight))
    return HistGradientBoostingClassifier(
        learning_rate=0.2,
        max_iter=30,
        max_leaf_nodes=16,
        min_samples_leaf=10,
        max_bins=64,
        class_weight=weight,
        early_stopping=False,
        random_state=seed,
    )


def run(name: str, data: Dataset, balanced: bool, seed: int) -> tuple[int, scores.Scored]:
    """The size of the sample that it was trained on, or 0 for all rows; and its scores."""
    model = _model(name, data.kind, "balanced" if balanced else None, seed)
    folds, outputs = data.folds or (data,), data.n_classes if data.n_classes > 2 else 1
    fits, features = len(folds) * outputs, math.prod(data.shape)
    most_rows = max(_LEAST_ROWS, int(_WORK[name] / (fits * features)))
    rows_used = min(most_rows, *(len(fold.train.y) for fold in folds))
    most_features = max(_LEAST_TREE_FEATURES, _TREE_FEATURES // fits)
    too_many = most_rows < len(folds[0].train.y) and features > _IMAGE_FEATURES
    if name == "boosted_trees" and data.kind == "image" and too_many:
        most_features = min(most_features, _IMAGE_FEATURES)
        most_rows = max(most_rows, int(_IMAGE_WORK / (fits * most_features)))
    if name == "boosted_trees" and features > most_features:
        features = min(most_features, rows_used)
        model = make_pipeline(_scaler(data.kind), PCA(features, random_state=seed), model)
    if fits * features * max(rows_used, _LEAST_ROWS) > _MOST_OVERRUN * _WORK[name]:
        raise ValueError("there are too many classes to fit it quickly")
    found = []
    for fold in folds:
        rows = _sample(fold.train.y, most_rows, seed)
        x, y = fold.train.x[rows].reshape(len(rows), -1), fold.train.y[rows]
        held_out = fold.validation.x.reshape(len(fold.validation.y), -1)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(x.astype(np.float32), y)
        found.append(probabilities := np.zeros((len(held_out), data.n_classes)))
        probabilities[:, model.classes_] = model.predict_proba(held_out.astype(np.float32))
    labels = np.concatenate([fold.validation.y for fold in folds])
    sampled = len(rows) if len(rows) < len(fold.train.y) else 0
    return sampled, scores.score(np.concatenate(found), labels)


def _sample(y: np.ndarray, count: int, seed: int) -> np.ndarray:
    """About `count` rows, with each class in its share and none left out."""
    if len(y) <= count:
        return np.arange(len(y))
    order = np.random.default_rng(seed).permutation(len(y))
    order = order[np.argsort(y[order], kind="stable")]
    firsts = np.unique(y[order], return_index=True)[1]
    return order[np.union1d(firsts, np.linspace(0, len(y) - 1, count).astype(int))]
