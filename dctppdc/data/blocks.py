"""Splits in blocks of consecutive rows. `rows` are always indices, from the first to the last.

The blocks are the same for all classes where each then has rows on both sides. Otherwise, as in a
file that is sorted by class, each class is cut by itself.
"""

import math

import numpy as np

from dctppdc.data.dataset import FEW_ROWS

_STRETCHES = 10  # at least so many stretches of the scored rows count as independent
_MOST_OF_CLASS = 0.6  # a run of one class that is a larger share of it may be cut
_LEAST_PIECES = 3  # a class with fewer needs them all for its folds


def strata(y: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's unit, numbered from 0; and each unit's size and commonest class."""
    _, units, sizes = np.unique(units, return_inverse=True, return_counts=True)
    classes = y.max() + 1
    pairs, counts = np.unique(units * classes + y, return_counts=True)
    ranked = pairs[np.lexsort((counts, pairs // classes))]  # by unit, its commonest class last
    return units, sizes, ranked[np.diff(ranked // classes, append=len(sizes)) > 0] % classes


def last(rows: np.ndarray, y: np.ndarray, groups: np.ndarray | None, share: float) -> np.ndarray:
    """About the last `share` of the rows."""
    y = y[rows]
    pieces = _pieces(rows, y, groups, share)
    held = _places(y, pieces, by_class=False) > 1 - share
    shares = _class_shares(y, held.astype(int), 2)[:, 1]
    if _is_sorted(y) or not ((shares > 0) & (shares <= (1 + share) / 2)).all():
        counts = np.bincount(strata(y, pieces)[2], minlength=y.max() + 1)
        held = (_places(y, pieces, by_class=True) > 1 - share) & (counts >= _LEAST_PIECES)[y]
    return rows[held]


def folds(
    rows: np.ndarray, y: np.ndarray, groups: np.ndarray | None, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's fold, and its stretch within that. There are as many folds as can be filled."""
    y = y[rows]
    for count in range(most, 0, -1):
        pieces, each = _pieces(rows, y, groups, 1 / count), math.ceil(_STRETCHES / count)
        for by_class in (_is_sorted(y), True):
            stretches = (_places(y, pieces, by_class) * count * each).astype(int)
            if _class_shares(y, stretches // each, count).max(initial=0) <= (1 + 1 / count) / 2:
                break
        if len(np.unique(stretches // each)) == count:
            break
    return stretches // each, stretches


def _is_sorted(y: np.ndarray) -> bool:
    return bool(np.count_nonzero(np.diff(y)) < np.count_nonzero(np.bincount(y)))


def _pieces(rows: np.ndarray, y: np.ndarray, groups: np.ndarray | None, share: float) -> np.ndarray:
    """What no cut parts: a group, or else a run of one class that fits in a block."""
    if groups is not None:
        return groups[rows]
    starts = np.diff(y, prepend=-1) != 0
    runs = np.cumsum(starts) - 1
    longest = np.minimum(share * len(y), _MOST_OF_CLASS * np.bincount(y)[y])
    return np.cumsum(starts | (np.bincount(runs)[runs] > longest))


def _places(y: np.ndarray, pieces: np.ndarray, by_class: bool) -> np.ndarray:
    """Where the middle of each row's piece lies, from 0 to 1, among all rows or its class's."""
    pieces, sizes, classes = strata(y, pieces)
    classes = classes * by_class
    order = np.lexsort((np.unique(pieces, return_index=True)[1], classes))
    totals, middles = np.bincount(classes, sizes), np.empty(len(sizes))
    middles[order] = np.cumsum(sizes[order]) - sizes[order] / 2
    return ((middles - (np.cumsum(totals) - totals)[classes]) / totals[classes])[pieces]


def _class_shares(y: np.ndarray, block: np.ndarray, count: int) -> np.ndarray:
    """(classes, blocks), without the classes that are too small to matter."""
    rows = np.bincount(y * count + block, minlength=(y.max() + 1) * count).reshape(-1, count)
    rows = rows[rows.sum(1) >= min(FEW_ROWS, rows.sum(1).max())]
    return rows / rows.sum(1, keepdims=True)
