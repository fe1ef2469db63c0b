"""How well class probabilities match the labels."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Scored:
    """The metrics, and per row what their sampling error is later worked out from."""

    metrics: dict[str, float]
    errors: np.ndarray  # the predicted class minus the true one, modulo the classes: 0 where right
    auc_influence: np.ndarray  # each row's part in the error of `roc_auc`; they add up to 0


def accuracies(predicted: np.ndarray, y: np.ndarray) -> dict[str, float]:
    right, counts = predicted == y, np.bincount(y)
    recalls = np.bincount(y, right)[counts > 0] / counts[counts > 0]
    return {"accuracy": float(right.mean()), "balanced_accuracy": float(recalls.mean())}


def score(probabilities: np.ndarray, y: np.ndarray) -> Scored:
    """`probabilities` is (N, classes). Any increasing function of them serves too."""
    predicted = probabilities.argmax(1)
    auc, influence = _roc_auc(probabilities, y)
    errors = (predicted - y) % probabilities.shape[1]
    return Scored(accuracies(predicted, y) | {"roc_auc": auc}, errors, influence)


def _roc_auc(probabilities: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    """The mean over the classes of each against the rest, by DeLong's placements."""
    classes, influence = np.unique(y), np.zeros(len(y))
    if len(classes) < 2:
        return 0.5, influence
    areas = []
    for k in classes:
        own, column = y == k, probabilities[:, k]
        positive = _share_below(column[own], column[~own])
        negative = 1 - _share_below(column[~own], column[own])
        areas.append(positive.mean())
        influence[own] += (positive - areas[-1]) / len(positive)
        influence[~own] += (negative - areas[-1]) / len(negative)
    return float(np.mean(areas)), influence / len(classes)


def _share_below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Ties count half."""
    others = np.sort(others)
    ranks = others.searchsorted(values, "left") + others.searchsorted(values, "right")
    return ranks / (2 * len(others))
