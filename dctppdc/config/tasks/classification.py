"""Labels that are classes. There is an output for each, and their softmax is the probabilities."""

import numpy as np

from dctppdc.config.declarations import Measured, Score, Task

_C = """\
int best = 0;
for (int i = 1; i < n; i++)
    if (scores[i] > scores[best]) best = i;
return best;"""


def log_probabilities(outputs: np.ndarray) -> np.ndarray:
    shifted = np.nan_to_num(outputs).astype(float)
    shifted -= shifted.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))


def _accuracy(errors: np.ndarray, y: np.ndarray) -> Measured:
    right = errors == 0
    return float(right.mean()), (right - right.mean()) / len(y)


def _balanced_accuracy(errors: np.ndarray, y: np.ndarray) -> Measured:
    right, counts = errors == 0, np.bincount(y)
    recalls, classes = np.bincount(y, right) / counts.clip(1), np.count_nonzero(counts)
    return float(recalls[counts > 0].mean()), (right - recalls[y]) / (classes * counts[y])


def _roc_auc(outputs: np.ndarray, y: np.ndarray) -> Measured:
    """The mean over the classes of each against the rest, by DeLong's placements."""
    classes, influence = np.unique(y), np.zeros(len(y))
    if len(classes) < 2:
        return 0.5, influence
    areas, probabilities = [], log_probabilities(outputs)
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


_SHARE: dict = {"maximize": True, "text": "{:.2%}", "perfect": 1, "is_share": True}
TASK = Task(
    scores={
        "accuracy": Score(
            "Accuracy from 0 to 1, on the validation split or on all out-of-fold rows",
            measure=_accuracy,
            **_SHARE,
        ),
        "balanced_accuracy": Score(
            "The mean of the classes' recalls, on the same rows as `accuracy`",
            measure=_balanced_accuracy,
            balanced=True,
            settings={"class_weight": "balanced"},
            **_SHARE,
        ),
        "roc_auc": Score(
            "The area under the ROC curve of each class against the rest, averaged over the "
            "classes, on the same rows as `accuracy`",
            measure=_roc_auc,
            of_outputs=True,
            balanced=True,
            **_SHARE,
        ),
    },
    outputs=lambda classes: classes,
    loss="losses:CROSS_ENTROPY",
    strata=lambda y: y,
    guess=lambda y, classes: np.arange(classes) == np.bincount(y).argmax(),
    decide=lambda outputs: outputs.argmax(1),
    errors=lambda outputs, y: (outputs.argmax(1) - y) % outputs.shape[1],  # 0 where it is right
    named=lambda decisions, classes: classes[decisions],
    c=("int", _C),
    onnx=("probabilities", "Softmax"),
    probabilities=lambda outputs: np.exp(log_probabilities(outputs)),
    references=("logistic_regression", "boosted_trees"),
)
