"""What would make a score too good: related rows, and columns that give the class away."""

import math
import re
from collections.abc import Sequence

import numpy as np

from dctppdc.data.chunk import Reading, listed
from dctppdc.data.schema import Column

# The first part of a name, and all but its last part.
PATTERNS = (r"^([^-_. ]+)[-_. ]", r"^(.+)[-_. ]")
_LEAST_GROUPS, _LEAST_GROUPS_PER_CLASS = 10, 4
_LEAST_GROUP_SIZE = 1.5  # rows, on average
_STANDARD_ERRORS = 3.5  # chance goes this far about once in 4,000 times
_PAIRS, _VALUES = 1000, 1000  # that many pairs of rows are compared, on that many values
_LEAST_ROWS_PER_CLASS = 10


def group_names(names: Sequence[object], pattern: str | None) -> list[str]:
    """The part of each name that `pattern` captures. A name that does not match stays whole."""
    if pattern is None:
        return [str(name) for name in names]
    search = re.compile(pattern).search
    found = ((search(name), name) for name in map(str, names))
    return [(match and match[min(1, match.re.groups)]) or name for match, name in found]


def _are_related(groups: np.ndarray, x: np.ndarray, y: np.ndarray) -> bool:
    """Whether a group's rows share their class, or lie close within it, more than by chance."""
    rng = np.random.default_rng(0)

    def pairs(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        order = np.lexsort((rng.random(len(keys)), keys))
        same = rng.permutation(np.flatnonzero(np.diff(keys[order]) == 0))[:_PAIRS]
        return order[same], order[same + 1]

    (a, b), chance = pairs(groups), ((np.bincount(y) / len(y)) ** 2).sum()
    if (y[a] == y[b]).sum() - chance * len(a) > _STANDARD_ERRORS * math.sqrt(
        chance * (1 - chance) * len(a)
    ):
        return True
    x = x.reshape(len(x), -1)[:, :: 1 + x[0].size // _VALUES]
    near, far = (
        np.nan_to_num(np.abs(x[a].astype(float) - x[b]))
        for a, b in (pairs(groups * (y.max() + 1) + y), pairs(y))
    )
    if len(near) < _LEAST_GROUPS:
        return False
    scale = far.mean(0) + np.finfo(np.float32).tiny
    near, far = (near / scale).sum(1), (far / scale).sum(1)
    error = far.std() * math.sqrt(1 / len(near) + 1 / len(far))
    return bool(far.mean() - near.mean() > _STANDARD_ERRORS * error)


def suggest_group(
    column: str | None,
    names: list[str],
    patterns: Sequence[str | None],
    rows: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    reading: Reading,
) -> None:
    """Looks for repeats in a column of ids, or in file names if `column` is None.

    `rows` are the decoded rows, their classes, their given splits and the training rows' indices.
    """
    x, y, given, train = rows
    for pattern in patterns:
        parts = group_names(names, pattern)
        if len(names) < _LEAST_GROUP_SIZE * len(set(parts)):
            continue
        found, groups = np.unique(parts, return_inverse=True)
        per_class = np.bincount(np.unique(y[train] * len(found) + groups[train]) // len(found))
        enough = len(found) >= _LEAST_GROUPS and np.median(per_class) >= _LEAST_GROUPS_PER_CLASS
        if not (enough and _are_related(groups[train], x[train], y[train])):
            continue
        what = f"The values of {column!r}" if column else "The file names"
        what += f" show {len(found):,} groups of related rows, such as {listed(found[:2].tolist())}"
        if len(np.unique(groups * 3 + given)) > len(found):
            reading.note(f"{what}. Some lie in two of the given splits, so scores may be too high.")
        else:
            options = {k: v for k, v in (("group", column), ("group_pattern", pattern)) if v}
            written = " and ".join(f"`{option}: {value!r}`" for option, value in options.items())
            reading.note(f"{what}. Scores are too high without {written}.")
            reading.suggested |= options
        return


def point_out_columns(
    x: np.ndarray, y: np.ndarray, columns: Sequence[Column], reading: Reading
) -> None:
    """Notes on features of these training rows that perhaps should not be features."""
    x, kept = np.nan_to_num(x, nan=-np.inf), set(reading.options.keep)
    _, first, y = np.unique(y, return_index=True, return_inverse=True)
    levels = {
        i: len(np.unique(x[first, i]))
        for i in np.flatnonzero((x == x[first][y]).all(0)).tolist()
        if columns[i].name not in kept
    }
    if copies := [columns[i].name for i, count in levels.items() if count == len(first)]:
        reading.note(f"The class can be read straight from {listed(copies)}; `ignore` any copies.")
    parts = [i for i, count in levels.items() if 1 < count < len(first)]
    plenty = len(y) >= _LEAST_ROWS_PER_CLASS * len(first)
    if plenty and parts and len(np.unique(x[first][:, parts], axis=0)) == len(first):
        names = [columns[i].name for i in parts]
        reading.note(
            f"Together, {listed(names)} give the class away; `ignore` them if they are its parts."
        )
        # Real features can tell the classes apart too, but only parts have a class per combination.
        if math.prod(levels[i] for i in parts) == len(first):
            reading.suggested["ignore"] = [*reading.options.ignore, *names]
