"""Which column of a table is the class, which the group, and which may be features."""

import difflib
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from dctppdc.data import file_classes
from dctppdc.data.chunk import Chunk, Reading
from dctppdc.data.classes import why_not_classes
from dctppdc.data.dataset import TRAIN
from dctppdc.data.names import LABEL_NAMES, is_id_name, name_words, source_word
from dctppdc.data.schema import Schema
from dctppdc.data.signals.columns import is_ucr, numbered_channels
from dctppdc.data.tables import cells
from dctppdc.data.tables.clocks import find_clocks, names_time
from dctppdc.data.tables.columns import find_names
from dctppdc.data.tables.table import Table, beside
from dctppdc.data.wording import listed
from dctppdc.errors import InputError

_RUN = 32  # rows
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
    if (
        len(filled) > 1
        and names_time(table.names[filled[-1]])
        and find_clocks(table.select(filled[-1:]))
    ):
        filled.pop()
    first, last = filled[0], filled[-1]
    numbered = numbered_channels(table.names) if table.named else None
    if (
        numbered is not None
        and set(filled) - set(numbered.flat) == {first}
        and _holds_classes(table, first)
    ):
        reading.note(f"The class is {table.names[first]!r}, as the other columns are numbered.")
        return table.names[first]
    names_source = is_id_name(table.names[last]) or source_word(table.names[last])
    if (
        names_source
        and len(filled) > 2
        and is_text[filled[-2]]
        and _holds_classes(table, filled[-2])
    ):
        reading.note(f"The class is the column {table.names[filled[-2]]!r}; `label` changes that.")
        return table.names[filled[-2]]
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
    # A logger's file without a header names its activity in one column, in long runs.
    if not table.named and len(worded := np.flatnonzero(is_text & readable).tolist()) == 1:
        labels = np.array(table.labels(worded[0]), object)
        if _RUN * (1 + (labels[1:] != labels[:-1]).sum()) <= len(labels) and _holds_classes(
            table, worded[0]
        ):
            name = table.names[worded[0]]
            reading.note(f"The class is the one column of text, {name!r}; `label` changes that.")
            return name
    if able := [table.names[i] for i in filled[:_WIDE] if _holds_classes(table, i)]:
        reading.hint = f" Columns that could be the class: {listed(able, 4)}."
    if not (able and _mostly_empty(table.labels(last))):
        return table.names[last]  # which is refused later, if all files together show no classes
    raise InputError(
        f"{origin}: the last column, {table.names[last]!r}, is mostly empty; name the class column "
        f"with `label`.{reading.hint}"
    )


def _one_hot(table: Table, describes: bool) -> tuple[str, ...]:
    """The last columns, if they are a flag per class. A file of labels may leave rows unmarked."""
    flags = ((table.values == 0) | (table.values == 1)).all(0)
    count = len(flags) if flags.all() else int(flags[::-1].argmin())
    marks = np.cumsum(table.values[:, : -count - 1 : -1], 1)
    if len(sizes := 1 + np.flatnonzero((marks == 1).all(0))) and sizes[-1] > 2 - describes:
        return table.names[-sizes[-1] :]
    if not describes or count < 2:
        return ()
    if (marks[:, -1] > 1).any():
        raise InputError(
            f"The labels mark several of {listed(table.names[-count:])} in one row, and a sample "
            "can have only one class; name one of these columns with `label`."
        )
    return table.names[-count:]


def named_label(table: Table, describes: bool = False, has_y: bool = True) -> str | None:
    """In a file that only `describes` the samples, a name such as class_label is enough."""
    names = [name.lower() for name in table.names]
    words = [word for word in LABEL_NAMES if word != "y" or (has_y and "x" not in names)]
    found = [table.names[names.index(word)] for word in words if word in names]
    for word in (*LABEL_NAMES[:-1], "category") if describes else ():
        found += [name for name in table.names if word in name_words(name)]
    return next(iter(found), None)


def find_label(
    table: Table, name: str | None, origin: str, reading: Reading, describes: bool = False
) -> tuple[str, ...]:
    """The class column, or the one-hot columns. `name` is the one that is named so, if any is."""
    if name:
        reading.note(f"The class is the column {name!r}; `label` changes that.")
        return (name,)
    if columns := _one_hot(table, describes):
        reading.note(f"The class is the one of {listed(columns)} that is 1; `label` changes that.")
        return columns
    return (_unnamed_label(table, origin, reading),)


def labels_of(table: Table, columns: Sequence[int]) -> Sequence[object]:
    if len(columns) == 1:
        return table.labels(columns[0])
    flags = table.values[:, columns] == 1
    names = [*(table.names[i] for i in columns), None]
    return [names[i] for i in np.where(flags.any(1), flags.argmax(1), -1).tolist()]


def _label_columns(chunks: list[Chunk], table: Table, reading: Reading) -> tuple[str, ...]:
    first = chunks[0]
    if first.labels is not None:
        return ()
    if reading.options.kind == "signal" and is_ucr(first):
        return table.names[:1]
    per_class = len({chunk.file_class for chunk in chunks if chunk.split == TRAIN}) > 1
    name = named_label(table, has_y=not per_class)
    name = name or (first.label_column if first.label_column in table.names else None)
    if per_class and not name:
        has_classes = table.has(cells.TEXT)[:, -1].any() and _holds_classes(table, -1)
        if not (has_classes and file_classes.are_numbered(chunks)):
            file_classes.of_tables(chunks, reading)
            return ()
    return find_label(table, name, first.origin, reading)


def take_roles(chunks: list[Chunk], schema: Schema, reading: Reading) -> Schema:
    """Sets each chunk's labels, and leaves it the same columns of possible inputs, in order.

    The group, the clock and what is ignored go to `about`.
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
    described = first.about.names if first.about else ()

    def find(name: str, option: str) -> str:
        return name if name in described else find_column(name, header, option, first.origin)

    named = {o: find(n, o) for o in ("group", "time") if (n := getattr(options, o))}
    kept = {find(name, "keep") for name in options.keep}
    aside = {*named.values(), *(find(name, "ignore") for name in options.ignore)}
    aside -= kept & {named.get("time")}
    reading.options = options.model_copy(update=named)
    if options.label and not reading.described:
        label: tuple[str, ...] = (find_column(options.label, header, "label", first.origin),)
    elif reading.schema and reading.schema.columns:
        label = (reading.schema.label,) if reading.schema.label else reading.schema.one_hot
    else:
        rest = first.table.select([i for i, name in enumerate(header) if name not in aside])
        label = _label_columns(chunks, rest, reading)
    for option, name in named.items():
        if name in label:
            raise InputError(
                f"{first.origin}: `label` and `{option}` both name {name!r}; change one."
            )
    features = [name for name in header if name not in aside and name not in label]
    others = [name for name in header if name in aside and name not in label]
    for chunk in chunks:
        table = chunk.table
        assert table is not None
        place = dict(zip(header, find_names(header, table.names), strict=True))
        if label and place.get(label[0], -1) < 0 and chunk.split != TRAIN and table.named:
            chunk.labels = [None] * len(chunk)
            continue
        odd = [name for name in (*features, *label, *named.values()) if place.get(name, 0) < 0]
        odd += [table.names[i] for i in set(range(len(table.names))) - set(place.values())]
        if odd:
            raise InputError(
                f"{chunk.origin} and {first.origin} differ in the columns {listed(sorted(odd))}; "
                "give all files the same ones, or name a file of classes with `labels`."
            )
        if label:
            chunk.labels = labels_of(table, [place[name] for name in label])
        elif chunk.labels is None:
            chunk.labels = [chunk.file_class] * len(chunk)
        if own := [place[name] for name in others if place[name] >= 0]:
            chunk.about = beside([table.select(own), *filter(None, [chunk.about])])
        chunk.table = table.select([place[name] for name in features])
    if len(label) > 1:
        return schema.updated(header=header, one_hot=label)
    return schema.updated(header=header, label=next(iter(label), None))
