"""Labels that are kept in a file of their own."""

from collections.abc import Container, Sequence
from itertools import islice
from pathlib import Path, PurePosixPath

from dctppdc.config.data_options import DataSpec
from dctppdc.data.chunk import Chunk, Reading, read_errors
from dctppdc.data.readers.arrays import is_idx, per_row, read_array
from dctppdc.data.readers.tabular import read_table
from dctppdc.data.tables.roles import find_column
from dctppdc.data.tables.table import Table, join
from dctppdc.errors import InputError


def read_label_table(path: Path) -> Table:
    """Whether a single column has a header shows only in its length, so it is read without."""

    def read(header: bool | None) -> Table:
        reading = Reading(DataSpec(source=str(path), header=header))
        with read_errors(path):  # a label may hold spaces, so they separate nothing
            tables = [chunk.table for chunk in read_table(path, reading, ",;\t|") if chunk.table]
        if not tables:
            raise InputError(f"{path} has no rows; give one label per sample.")
        return join(tables)

    table = read(None)
    return read(False) if len(table.names) == 1 else table


def _keys(chunk: Chunk, name: str, known: Container[object]) -> Sequence[object]:
    """What names each row in the file of labels: its image's file, or its cell of column `name`."""
    if chunk.table and name in chunk.table.names and chunk.table.named:
        return chunk.table.labels(chunk.table.names.index(name))
    if chunk.names:
        paths = map(PurePosixPath, chunk.names)
        return [next((k for k in (str(p), p.name, p.stem) if k in known), None) for p in paths]
    return ()


def attach_labels(path: Path, chunks: list[Chunk], column: str | None) -> None:
    """Matches rows by the file's first column if it has several, else by their order."""
    rows, origin = sum(map(len, chunks)), chunks[0].origin
    if path.suffix.lower() == ".npy" or is_idx(path.name):
        labels = per_row(read_array(path), rows, origin)
    else:
        table = read_label_table(path)
        name = find_column(column or "-1", table.names, "label", str(path))
        labels = list(table.labels(table.names.index(name)))
        known: dict[object, object] = {}
        if len(table.names) > 1 and _keys(chunks[0], table.names[0], known):
            for key, label in zip(table.labels(0), labels, strict=True):
                if key is not None and known.setdefault(key, label) != label:
                    raise InputError(f"{path} gives {key!r} two labels; keep one.")
            if chunks[0].names:  # the file's paths may start in another folder
                known = {PurePosixPath(str(k)).name: v for k, v in known.items()} | known
            for chunk in chunks:
                chunk.labels = [known.get(k) for k in _keys(chunk, table.names[0], known)]
            return
        if len(labels) == rows + 1 and labels[0] not in labels[1:]:  # the first is a header
            labels = labels[1:]
        if len(labels) != rows:
            raise InputError(
                f"{origin} has {rows:,} rows, but {path} has {len(labels):,} labels; "
                "give exactly one per row."
            )
    left = iter(labels)
    for chunk in chunks:
        chunk.labels = list(islice(left, len(chunk)))
