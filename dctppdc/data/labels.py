"""Which column of a table is the class, and which the group."""

from dataclasses import dataclass

import pyarrow as pa

from dctppdc.data import cells
from dctppdc.data.chunk import LABEL_NAMES, Chunk, Reading, listed
from dctppdc.data.columns import find_column
from dctppdc.data.dataset import TRAIN
from dctppdc.errors import InputError


@dataclass(frozen=True)
class Roles:
    """The training table's columns, and those of them that are not features."""

    header: tuple[str, ...] = ()
    label: str | None = None
    others: tuple[str, ...] = ()


def _label_column(chunks: list[Chunk], others: list[str], reading: Reading) -> str | None:
    first, given = chunks[0], reading.options.label
    assert first.table is not None
    names = first.table.column_names
    if given:
        return find_column(given, names, "label", first.origin)
    if first.labels is not None:
        return None
    names = [name for name in names if name not in others]
    usual = [name for word in LABEL_NAMES for name in names if cells.key(name) == word]
    per_class = len({chunk.file_class for chunk in chunks if chunk.split == TRAIN}) > 1
    if per_class or "x" in map(cells.key, names):  # then y is a coordinate
        usual = [name for name in usual if cells.key(name) != "y"]
    if per_class and not usual:
        reading.note("Each file's name is its rows' class; `label` names a column instead.")
        return None
    table = first.table
    readable = (n for n in reversed(names) if cells.is_readable(table[n]))
    filled = (n for n in readable if any(cell is not None for cell in cells.values(table[n])))
    label = usual[0] if usual else next(filled, None)
    if label is None:
        raise InputError(f"{first.origin} has no column of classes; add one.")
    if len(names) > 1 or not usual:
        which = "column" if usual else "last column,"
        reading.note(f"The class is the {which} {label!r}; `label` changes that.")
    return label


def take_labels(chunks: list[Chunk], reading: Reading) -> Roles:
    """Sets each chunk's labels and groups, and gives all the first one's spelling of the names."""
    options, first = reading.options, chunks[0]
    assert first.table is not None
    header = first.table.column_names
    if (
        len(header) == 1
        and first.labels is None
        and len(chunks) == 1
        and not first.images
        and first.array is None
    ):
        raise InputError(
            f"{first.origin} has only one column; it needs features and a class. If its cells "
            "are separated by spaces or the like, set `delimiter`."
        )
    if not first.named:
        reading.note("There is no header, so the columns are column1, column2 and so on.")
    group = options.group and find_column(options.group, header, "group", first.origin)
    others = [find_column(name, header, "ignore", first.origin) for name in options.ignore]
    others += [group] if group else []
    label = _label_column(chunks, others, reading)
    if label and label == group:
        raise InputError(f"{first.origin}: `label` and `group` both name {label!r}; change one.")
    spelling = {cells.key(name): name for name in header}
    for chunk in chunks:
        assert chunk.table is not None
        table = chunk.table.rename_columns(
            [spelling.get(cells.key(name), name) for name in chunk.table.column_names]
        )
        odd = set(header) ^ set(table.column_names)
        if chunk.split != TRAIN and chunk.named and label in odd:
            chunk.labels = [None] * len(chunk)
            continue
        if odd := (odd - set(others)) | ({group} & odd if group else set()):
            raise InputError(
                f"{chunk.origin} and {first.origin} differ in the columns {listed(sorted(odd))}; "
                "give all files the same ones."
            )
        chunk.table = table
        for name in filter(None, (label, group)):
            if pa.types.is_nested(table[name].type):
                raise InputError(
                    f"{chunk.origin}: column {name!r} holds {table[name].type}; give one value "
                    "per row."
                )
        if label:
            chunk.labels = cells.values(table[label])
        elif chunk.labels is None:
            chunk.labels = [chunk.file_class] * len(chunk)
        if group:
            chunk.groups = cells.values(table[group])
    return Roles(tuple(header), label, (*others, *filter(None, [label])))


def joined(chunks: list[Chunk], names: list[str]) -> pa.Table:
    """One table of these columns. Where files disagree on a column's type, it becomes text."""
    tables = [chunk.table for chunk in chunks if chunk.table is not None]
    columns = {}
    for name in names:
        parts = [table[name] for table in tables]
        if len({part.type for part in parts}) > 1:
            parts = [cells.texts(part) for part in parts]
        columns[name] = pa.chunked_array([a for part in parts for a in part.chunks], parts[0].type)
    return pa.table(columns)
