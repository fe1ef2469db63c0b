"""Whose rows they are: the column, or the part of a name, that marks related rows.

Names say only what could be a source. Whether it is one is measured.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np

from dctppdc.data.chunk import Reading
from dctppdc.data.dataset import FEW_ROWS, SPLITS, TEST, TRAIN
from dctppdc.data.names import (
    BUT_LAST_PART,
    FIRST_PART,
    PEOPLE,
    as_matched,
    captured,
    is_id_name,
    sees_folders,
    source_word,
)
from dctppdc.data.resemblance import Resemblance
from dctppdc.data.rows import Rows
from dctppdc.data.schema import Schema
from dctppdc.data.tables import cells
from dctppdc.data.wording import listed
from dctppdc.errors import InputError

if TYPE_CHECKING:
    from dctppdc.data.tables.table import Table

_FOLDER, _FILE = r"^(.+)/", r"^(.+)/?$"
_OWN_FOLDER = r"([^/]+)/[^/]*$"
_PART, _GAP = "[^-_. ]+", "[-_. ]+"
_MOST_PARTS = 4  # that are tried from each end of a name
_DATE = re.compile(r"(19|20)\d\d([-_.]?[0-3]\d){2}([-_. T]?[0-5]\d){0,3}")
_REPEATS = 1 / 3  # of the rows, at least, share their group with an earlier one
_LEAST_RUN, _HEAD_ROWS = 4, 200
# That rows share their class means something only if each class has several groups.
_MANY_GROUPS, _MANY_PER_CLASS = 10, 4
_STRETCHES, _STRETCH_ROWS = 100, 60  # a larger table is judged on so many stretches of rows


@dataclass(frozen=True)
class Source:
    """The options `group` and `group_pattern`. Without a column, the pattern is for files."""

    column: str | None
    pattern: str | None = None

    def groups(self, rows: Rows, at: np.ndarray) -> tuple[list[str], np.ndarray]:
        """The groups' sorted names, and the group of each of these rows. "" is no name."""
        return _grouped(*_texts(rows, at, self.column, sees_folders(self.pattern)), self.pattern)

    def what(self, names: list[str]) -> str:
        """Completes "an estimate for ..."."""
        if self.column and source_word(self.column) in PEOPLE:
            return f"new people ({self.column!r})"
        if self.column:
            return f"new groups of {self.column!r}"
        if self.pattern == _FILE:
            return "new files"
        return f"new people or sources (in the file names, such as {names[0]!r})"


def _texts(
    rows: Rows, at: np.ndarray, column: str | None, folders: bool
) -> tuple[list[str], np.ndarray]:
    """The different cells or file names of these rows, and each row's index into them."""
    if column:
        codes, texts = rows.column(column, "group").take(at).texts()
        return texts, codes[:, 0]
    paths, codes = rows.files
    used, codes = np.unique(codes[at], return_inverse=True)
    return as_matched((paths[i] for i in used.tolist()), folders), codes


def _grouped(
    texts: list[str], codes: np.ndarray, pattern: str | None
) -> tuple[list[str], np.ndarray]:
    """A text that the pattern does not match stays whole."""
    parts = [part or text for part, text in zip(captured(texts, pattern), texts, strict=True)]
    names, groups = np.unique(parts, return_inverse=True)
    return names.tolist(), groups[codes]


def given_groups(rows: Rows, reading: Reading) -> tuple[np.ndarray, str] | None:
    """The groups that the options or the arrays state, and what an estimate is then for."""
    options = reading.options
    if options.group is False:
        return None
    if rows.chunks[0].groups is not None and not options.group:
        # Test arrays come without groups, and are then taken to share none.
        named = rows.each(lambda c: c.groups or [f"\0{c.split}."] * len(c))
        texts = ["" if name is None else str(name) for name in named]
        names, groups = _grouped(texts, np.arange(len(texts)), options.group_pattern)
        what = "new groups"
    elif options.group or options.group_pattern:
        column = rows.column(options.group, "group").names[0] if options.group else None
        source = Source(column, options.group_pattern)
        names, groups = source.groups(rows, np.arange(len(rows.used)))
        what = source.what(names)
    else:
        return None
    if reading.like and reading.like.found.keys() & {"group", "group_pattern"}:
        return apart_if_unnamed(names, groups), what
    if names[0] == "" and len(lacking := np.flatnonzero((groups == 0) & (rows.given == TRAIN))):
        raise InputError(f"{rows.where(lacking[0])} has no group; fill it in.")
    if len(names) == len(groups) and not reading.like:
        raise InputError(
            f"{options.source}: every row is a group of its own ({listed(names[:3])}), so "
            "nothing is kept together. Name a column whose values repeat with `group`, or the part "
            f"that repeats with `group_pattern`, such as '{FIRST_PART}'."
        )
    if shared := in_several_splits(names, groups, rows):
        raise InputError(
            f"{options.source}: the groups {listed(shared)} lie in more than one of the given "
            "splits; move each to one side, or give all rows in one table."
        )
    return apart_if_unnamed(names, groups), what


def apart_if_unnamed(names: list[str], groups: np.ndarray) -> np.ndarray:
    """A row with an empty cell is a group of its own."""
    unnamed = (groups == 0) & (names[0] == "")
    return np.where(unnamed, len(names) + np.cumsum(unnamed), groups)


def in_several_splits(names: list[str], groups: np.ndarray, rows: Rows) -> list[str]:
    sides = np.bincount(np.unique(groups * len(SPLITS) + rows.given) // len(SPLITS))
    return [names[i] for i in np.flatnonzero(sides > 1) if names[i]]


def per_class(groups: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The number of groups in each class."""
    size = groups.max() + 1
    return np.bincount(np.unique(y * size + groups) // size, minlength=y.max() + 1)


def runs_once(values: np.ndarray) -> bool:
    """Whether each of several values comes in one run of rows."""
    runs = 1 + int(np.count_nonzero(values[1:] != values[:-1]))
    return 1 < runs <= len(values) / _LEAST_RUN and runs == len(np.unique(values))


def sample(pool: np.ndarray) -> np.ndarray:
    if len(pool) <= _STRETCHES * _STRETCH_ROWS:
        return pool
    starts = np.linspace(0, len(pool) - _STRETCH_ROWS, _STRETCHES).astype(int)
    return pool[(starts[:, None] + np.arange(_STRETCH_ROWS)).ravel()]


def candidates(rows: Rows, at: np.ndarray, schema: Schema, reading: Reading) -> dict[Source, bool]:
    """What could name the rows' sources, and whether it could as well be an ordered quantity."""
    found = dict.fromkeys(_of_files(rows.files[0]), False)
    inputs = {*schema.names, *reading.options.ignore}
    for table in rows.tables:
        for source, doubtful in _of_columns(table, at, inputs):
            if source.column not in reading.options.keep:
                found[source] = doubtful
    return found


def _of_files(paths: list[str]) -> Iterator[Source]:
    if len(paths) < 2:
        return
    name, patterns = as_matched(paths[:1], False)[0], [FIRST_PART]
    for skipped in range(_MOST_PARTS):
        patterns += [f"^(?:{_PART}{_GAP}){{{skipped}}}({_PART})"] if skipped else []
        patterns += [f"({_PART})(?:{_GAP}{_PART}){{{skipped}}}$" if skipped else f"({_PART})$"]
    date, seen = _DATE.search(name), set()
    for pattern in patterns:
        # A date in a name is a clock, and the files' order stands for it.
        part = re.search(pattern, name)
        if (
            part
            and part.span(1) not in seen
            and not (date and date.start() <= part.start(1) < date.end())
        ):
            seen.add(part.span(1))
            yield Source(None, pattern)
    yield from (Source(None, each) for each in (BUT_LAST_PART, _OWN_FOLDER, _FOLDER, _FILE))


def _of_columns(table: Table, at: np.ndarray, inputs: set[str]) -> Iterator[tuple[Source, bool]]:
    from dctppdc.data.tables.clocks import ticks

    head = table.take(at[:_HEAD_ROWS])
    is_text = np.any(head.has(cells.TEXT), 0)
    discrete = ~(head.has(cells.OTHER) | (head.values > np.floor(head.values))).any(0)
    in_runs = _LEAST_RUN * (np.diff(head.values, axis=0) != 0).sum(0) <= len(head)
    for i in np.flatnonzero(discrete).tolist():
        name, is_source = table.names[i], source_word(table.names[i])
        named = is_source or is_id_name(name) or name.lower() == "name"
        if not (named or is_text[i] or (in_runs[i] and not table.named)):
            continue
        column = table.select([i]).take(at)
        coded = is_text[i] and all(re.search(r"\d|^$", t) for t in head.select([i]).texts()[1])
        if named or (coded and name not in inputs):
            yield Source(name), not (is_source or is_text[i]) and ticks(column.values[:, 0])
            patterns = (FIRST_PART, BUT_LAST_PART) if is_text[i] else ()
            yield from ((Source(name, pattern), False) for pattern in patterns)
        elif (coded or not table.named) and runs_once(column.texts()[0][:, 0]):
            yield Source(name), True


@dataclass(frozen=True)
class Finding:
    related: list[Source]  # the one to split by comes first
    one_per_class: str | None  # a column that shows each class to have a single source


def find(
    possible: dict[Source, bool], rows: Rows, at: np.ndarray, y: np.ndarray, alike: Resemblance
) -> Finding:
    """The closest groups are chosen, or else coarser ones that hold them, such as their people."""
    related: dict[Source, tuple[float, np.ndarray]] = {}
    # Of a group's rows, a sample holds only its share.
    least = _REPEATS * len(at) ** 2 / np.count_nonzero(rows.given != TEST)
    y, alone, seen, texts = y[at], None, set(), cache(partial(_texts, rows, at))
    sizeable = np.bincount(y) >= min(FEW_ROWS, np.bincount(y).max())
    for source, doubtful in possible.items():
        groups = apart_if_unnamed(
            *_grouped(*texts(source.column, sees_folders(source.pattern)), source.pattern)
        )
        _, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
        key = source.column, firsts[groups].tobytes()
        if key in seen or not 2 <= len(firsts) <= len(at) - least:
            continue
        seen.add(key)
        usual = np.quantile(per_class(groups, y)[sizeable], 0.5, method="lower")
        if usual < 2:
            is_source = source.column and not source.pattern and source_word(source.column)
            alone = source.column if is_source else alone
            continue
        # The values of a quantity that the file is sorted by resemble the next ones as much.
        nearby = firsts.argsort().argsort()[groups] // 2 if doubtful else 0
        distance = alike.of_groups(at, groups, nearby)
        many = len(firsts) >= _MANY_GROUPS and usual >= _MANY_PER_CLASS and not doubtful
        if distance is not None or (many and alike.share_class(at, groups)):
            related[source] = 1.0 if distance is None else distance, groups
    ranked = sorted(related, key=lambda source: related[source][0])
    if ranked:
        closest = related[ranked[0]][1]
        coarser = [s for s in ranked if per_class(related[s][1], closest).max() == 1]
        ranked.insert(0, min(coarser, key=lambda source: related[source][1].max()))
    return Finding(list(dict.fromkeys(ranked)), alone)
