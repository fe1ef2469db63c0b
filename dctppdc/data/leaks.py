"""What would make a score too good: related rows, and columns that give the class away."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from dctppdc.data.chunk import Reading, listed
from dctppdc.data.dataset import SPLITS
from dctppdc.data.rows import GROUP_PATTERNS, Rows, group_names
from dctppdc.data.schema import Column, Schema
from dctppdc.data.tables import cells

if TYPE_CHECKING:
    from dctppdc.data.tables.table import Table

_ID_WORDS = {"id", "uuid", "guid", "mrn"}
_ID_NAMES = r"idx|row(id|number|num|no|names)?|indexlevel0|unnamed\d+"
SUBJECTS = ("patient", "subject", "participant", "speaker")
_VOICE_PATTERNS = (GROUP_PATTERNS[0], "^[^-_. ]+[-_. ]([^-_. ]+)")  # the first or second part
_LEAST_GROUPS, _LEAST_GROUPS_PER_CLASS = 10, 4
_LEAST_GROUP_SIZE = 1.5  # rows, on average
_STANDARD_ERRORS = 3.5  # chance goes this far about once in 4,000 times
_PAIRS, _VALUES = 1000, 1000  # that many pairs of rows are compared, on that many values
_LEAST_ROWS_PER_CLASS = 10


def name_words(name: str, word: str = "[a-z]+") -> list[str]:
    """The words of a column's name in lower case. In userId, a capital starts one."""
    return re.findall(word, re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def is_id_name(name: str) -> bool:
    words = name_words(name, "[a-z0-9]+")
    return bool({*words[:1], *words[-1:]} & _ID_WORDS or re.fullmatch(_ID_NAMES, "".join(words)))


def _are_related(groups: np.ndarray, x: np.ndarray, y: np.ndarray) -> bool:
    """Whether a group's rows share their class, or lie close within it, more than by chance."""
    rng = np.random.default_rng(0)

    def pairs(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        order = np.lexsort((rng.random(len(keys)), keys))
        same = rng.permutation(np.flatnonzero(np.diff(keys[order]) == 0))[:_PAIRS]
        return order[same], order[same + 1]

    (a, b), chance = pairs(groups), ((np.bincount(y) / len(y)) ** 2).sum()
    error = math.sqrt(chance * (1 - chance) * len(a))
    if (y[a] == y[b]).sum() - chance * len(a) > _STANDARD_ERRORS * error:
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


def _possible_groups(
    rows: Rows, table: Table | None, features: set[str], keep: Sequence[str]
) -> Iterator[tuple[str | None, str | None, Sequence[object]]]:
    """Yields a `group` and a `group_pattern` to try, and the names to which they apply."""
    if rows.chunks[0].names:
        files = rows.file_names()
        yield from ((None, pattern, files) for pattern in GROUP_PATTERNS)
    if table is None:
        return
    is_text = (table.flags & (cells.TEXT | cells.OTHER) == cells.TEXT).all(0)
    for i, name in enumerate(table.names):
        is_subject = name.lower() in SUBJECTS and name not in keep
        patterns: list[str | None] = []
        if is_text[i] and (is_subject or name not in features):
            patterns += GROUP_PATTERNS
        if is_subject or (name not in features and is_id_name(name)):
            patterns.append(None)
        if patterns and None not in (names := table.labels(i)):
            yield from ((name, pattern, names) for pattern in patterns)


def _note_voices(
    names: Sequence[object], groups: np.ndarray, y: np.ndarray, reading: Reading
) -> bool:
    """Whether each group is one voice's sounds of one class, as in 7_anna_2.wav.

    To hold out such a group is to test on the one class that a known voice was never heard in,
    which scores lower than a new voice does. The voice itself is the group that means something.
    """
    for pattern in _VOICE_PATTERNS:
        found, voices = np.unique(group_names(names, pattern), return_inverse=True)
        pairs = len(np.unique(voices * (y.max() + 1) + y))
        is_crossed = pairs == groups.max() + 1 and pairs > len(found) * (y.max() + 1) / 2
        if is_crossed and pairs >= 2 * len(found) > 2 and all(map(str.isalpha, found)):
            reading.note(
                f"The file names show {len(found):,} voices, such as {listed(found[:2].tolist())}. "
                f"Scores are for these voices; `group_pattern: {pattern!r}` scores new ones."
            )
            return True
    return False


def suggest_group(
    rows: Rows,
    table: Table | None,
    schema: Schema,
    x: np.ndarray,
    y: np.ndarray,
    train: np.ndarray,
    reading: Reading,
) -> None:
    """Looks for repeats in ids and file names that mark related rows among `x[train]`."""
    keep, noted = reading.options.keep, set()
    for column, pattern, names in _possible_groups(rows, table, set(schema.names), keep):
        if column in noted:
            continue
        parts = group_names(names, pattern)
        if len(names) < _LEAST_GROUP_SIZE * len(set(parts)):
            continue
        found, groups = np.unique(parts, return_inverse=True)
        per_class = np.bincount(np.unique(y[train] * len(found) + groups[train]) // len(found))
        enough = len(found) >= _LEAST_GROUPS and np.median(per_class) >= _LEAST_GROUPS_PER_CLASS
        if not (enough and _are_related(groups[train], x[train], y[train])):
            continue
        if rows.chunks[0].rates and _note_voices(names, groups, y, reading):
            return
        what = f"The values of {column!r}" if column else "The file names"
        what += f" show {len(found):,} groups of related rows, such as {listed(found[:2].tolist())}"
        if len(np.unique(groups * len(SPLITS) + rows.given)) > len(found):
            reading.note(f"{what}. Some lie in two of the given splits, so scores may be too high.")
            noted.add(column)
        else:
            options = {k: v for k, v in (("group", column), ("group_pattern", pattern)) if v}
            written = " and ".join(f"`{option}: {value!r}`" for option, value in options.items())
            reading.note(f"{what}. Scores are too high without {written}.")
            reading.suggested |= options
            return


def point_out_columns(
    x: np.ndarray, y: np.ndarray, columns: Sequence[Column], reading: Reading
) -> None:
    """Notes the columns that are constant within each class and so give it away."""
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
