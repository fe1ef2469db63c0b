"""A small picture of what the training images or signals look like."""

import math

import numpy as np

from dctppdc.data.dataset import TRAIN, Samples

_ROWS, _MOST_CLASSES, _MOST_SIDE, _MOST_POINTS, _LINE_POINTS = 256, 6, 96, 4096, 400


def typical(samples: Samples) -> np.ndarray:
    """From 0 to 255: a grey mean image (H, W), or the first classes' means (classes, C, T).

    Long axes are thinned evenly. Each of a signal's channels has its own scale.
    """
    train = samples.rows(TRAIN)
    x, y = samples.x[train], samples.y[train]
    rows = np.random.default_rng(0).permutation(len(y))
    if samples.kind == "image":
        step = math.ceil(max(x.shape[2:]) / _MOST_SIDE)
        means, axes = x[rows[:_ROWS], :, ::step, ::step].mean((0, 1), float), (0, 1)
    else:
        points = min(x.shape[2], _LINE_POINTS, max(2, _MOST_POINTS // x.shape[1]))
        at = np.linspace(0, x.shape[2] - 1, points).round().astype(int)
        of_classes = [rows[y[rows] == k][:_ROWS] for k in np.unique(y)[:_MOST_CLASSES]]
        picked = (x[np.ix_(own, np.arange(x.shape[1]), at)] for own in of_classes)
        means, axes = np.array([each.mean(0, float) for each in picked]), (0, 2)
    means -= means.min(axes, keepdims=True)
    span = means.max(axes, keepdims=True)
    return np.rint(255 * means / np.where(span > 0, span, 1)).astype(np.uint8)
