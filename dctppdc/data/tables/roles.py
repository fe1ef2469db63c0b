"""Which column of a table is the class, which the group, and which may be features."""

import difflib
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from dctppdc.data.chunk import LABEL_NAMES, Chunk, Reading, listed
from dctppdc.data.classes import why_not_classes
from dctppdc.data.dataset import TRAIN
from dctppdc.data.tables import cells
from dctppdc.data.tables.columns import find_names
from dctppdc.data.tables.table import Table
from dctppdc.errors import InputError

_WIDE = 20  # from this many columns on, a lone first column of text is the class


def find_column(name: str, names: tuple[str, ...], option: str, origin: str) -> str:
    """By name, else by position: 1 or column1 is the first, and -1 the last."""
    if (index := cells.match([name], names)[0]) >= 0:
        return names[index]
    remedy = f"it has {listed(names, 12)}."
    if position := re.fullmatch(r"(?:column)?(-?\d{1,9})", name):
        if 0 < abs(number := int(position[1])) <= len(names):
            return names[number - 1 if number > 0 else number]
        remedy = f"positions run from 1 to {len(names):,}, and -1 is the last."
    elif nearest := difflib.get_close_matches(name, names, 1):
        remedy = f"did you mean {nearest[0]!r}?"
    raise InputError(f"{origin} has no column {name!r}, which `{option}` names; {remedy}")


def _mostly_empty(labels: Sequence[object]) -> bool:
    return 2 * sum(label in (None, "NA") for label in labels) > len(labels)


def _holds_classes(table: Table, column: int) -> bool:
    labels = table.labels(column)
    rows = Counter(label for label in labels if label is not None)
    return len(rows) > 1 and not (
        _mostly_empty(labels) or why_not_classes(rows, table.names[column])
    )


def _unnamed_label(table: Table, origin: str, reading: Reading) -> str:
    """The last filled column. The first is taken only where the rest are plainly measurements."""
    readable = ~np.any(table.has(cells.OTHER), 0)
    is_text = np.any(table.has(cells.TEXT), 0)
    filled = np.flatnonzero(readable & (is_text | ~np.isnan(table.values).all(0))).tolist()
    if not filled:
        raise InputError(f"{origin} has no column of classes; add one.")
    first, last = filled[0], filled[-1]
    if reading.options.force_classes or _holds_classes(table, last):
        reading.note(f"The class is the last column, {table.names[last]!r}; `label` changes that.")
        return table.names[last]
    fractions = (table.values > np.floor(table.values)).any(0)[filled[1:]].all()
    wide = len(filled) >= _WIDE and not is_text[filled[1:]].any()
    plain = (wide and is_text[first]) or (fractions and not table.named)
    # A last column of one value may still be the class, if other files hold the other classes.
    if plain and len(set(table.labels(last))) > 1 and _holds_classes(table, first):
        reading.note(
            f"The class is the first column, {table.names[first]!r}; `label` changes that."
        )
        return table.names[first]
    if able := [table.names[i] for i in filled[:_WIDE] if _holds_classes(table, i)]:
        reading.hint = f" Columns that could be the class: {listed(able, 4)}."
    if not (able and _mostly_empty(table.labels(last))):
        return table.names[last]  # which is refused later, if all files together show no classes
    raise InputError(
        f"{origin}: the last column, {table.names[last]!r}, is mostly empty; name the class column "
        f"with `label`.{reading.hint}"
    )


def _label_column(chunks: list[Chunk], table: Table, reading: Reading) -> str | None:
    first, names = chunks[0], [name.lower() for name in table.names]
    if first.labels is not None:
        return None
    usual = [table.names[names.index(word)] for word in LABEL_NAMES if word in names]
    per_class = len({chunk.file_class for chunk in chunks if chunk.split == TRAIN}) > 1
    if per_class or "x" in names:  # then y is a coordinate
        usual = [name for name in usual if name.lower() != "y"]
    usual = [name for name in (*usual, first.label_column) if name in table.names]
    if usual:
        reading.note(f"The class is the column {usual[0]!r}; `label` changes that.")
        return usual[0]
    if per_class:
        reading.note("Each file's name is its rows' class; `label` names a column instead.")
        return None
    return _unnamed_label(table, first.origin, reading)


def take_roles(chunks: list[Chunk], reading: Reading) -> tuple[tuple[str, ...], str | None]:
    """Sets each chunk's labels and groups, and leaves it the same other columns in order.

    Returns the whole header and the class column.
    """
    options, first = reading.options, chunks[0]
    assert first.table is not None
    header = first.table.names
    table_alone = first.labels is None and first.images is None and first.array is None
    if table_alone and len(header) == len(chunks) == 1:
        raise InputError(
            f"{first.origin} has only one column; it needs features and a class. If its cells "
            "are separated by another character, set `delimiter`."
        )
    group = options.group and find_column(options.group, header, "group", first.origin)
    others = {group, *(find_column(n, header, "ignore", first.origin) for n in options.ignore)}
    if options.label and not options.labels:
        label: str | None = find_column(options.label, header, "label", first.origin)
    elif reading.schema and reading.schema.columns:
        label = reading.schema.label
    else:
        rest = first.table.select([i for i, name in enumerate(header) if name not in others])
        label = _label_column(chunks, rest, reading)
    if label and label == group:
        raise InputError(f"{first.origin}: `label` and `group` both name {label!r}; change one.")
    features = tuple(name for name in header if name not in others and name != label)
    for chunk in chunks:
        table = chunk.table
        assert table is not None
        place = dict(zip(header, find_names(header, table.names), strict=True))
        if label and place.get(label, -1) < 0 and chunk.split != TRAIN and table.named:
            chunk.labels = [None] * len(chunk)
            continue
        odd = [name for name in (*features, label, group) if name and place.get(name, -1) < 0]
        odd += [table.names[i] for i in set(range(len(table.names))) - set(place.values())]
        if odd:
            raise InputError(
                f"{chunk.origin} and {first.origin} differ in the columns {listed(sorted(odd))}; "
                "give all files the same ones."
            )
        if label:
            chunk.labels = table.labels(place[label])
        elif chunk.labels is None:
            chunk.labels = [chunk.file_class] * len(chunk)
        if group:
            chunk.groups = table.labels(place[group])
        chunk.table = table.select([place[name] for name in features])
    return header, label
