"""New input to rows, exactly as in training, and rows back to a file."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dctppdc.config.data_options import DataSpec
from dctppdc.data.arrays import in_memory
from dctppdc.data.chunk import Chunk, Reading
from dctppdc.data.pixels import encode_pixels
from dctppdc.data.schema import Schema
from dctppdc.data.sources import find_source
from dctppdc.errors import InputError


@dataclass(frozen=True)
class Batch:
    """Rows in `Dataset`'s convention, and for images their relative file names."""

    x: np.ndarray
    names: list[str] | None = None
    cells: Any = None  # an Arrow table of the same rows as the input has them, if it has columns


def encode(schema: Schema, data: Any) -> np.ndarray:
    """An array, a data frame, an Arrow table or a dict of columns, in `Dataset`'s convention."""
    return _encode(in_memory(data, "The input"), schema, Reading(DataSpec(source="input"), schema))


def stream(schema: Schema, path: str | Path) -> Iterator[Batch]:
    """One row per input row. A source with splits gives train, validation, then test."""
    options = DataSpec(source=str(path), sheet=schema.sheet)
    reading, empty = Reading(options, schema), True
    for chunk in find_source(str(path), Path()).read(reading):
        empty = False
        if chunk.images:
            yield from _stream_images(chunk, schema)
        else:
            cells = chunk.table if chunk.cells is None else chunk.cells
            yield Batch(_encode(chunk, schema, reading), cells=cells)
    if empty:
        raise InputError(f"{path} has no rows; give one row or image per sample.")


def _stream_images(chunk: Chunk, schema: Schema) -> Iterator[Batch]:
    from dctppdc.data import images

    target, done = images.target_of(schema, chunk.origin), 0
    for x, _ in images.decode(images.pictures(chunk), target):
        rows = encode_pixels(x, schema, chunk) if target.mode == "F" else np.ascontiguousarray(x)
        part = slice(done, done + len(x))
        yield Batch(rows, chunk.names and chunk.names[part], chunk.table and chunk.table[part])
        done += len(x)


def _encode(chunk: Chunk, schema: Schema, reading: Reading) -> np.ndarray:
    array = chunk.array
    if array is not None and schema.pixels:
        return encode_pixels(array, schema, chunk)
    if array is not None and array.ndim != 2:
        raise InputError(
            f"{chunk.origin} has shape {array.shape}, but the model takes rows of "
            f"{schema.shape[0]} features."
        )
    # Numbers of the encoded width can only be features, as `decompress` returns them.
    features = array is not None and array.dtype.kind in "biuf" and array.shape[1:] == schema.shape
    if features and array is not None:
        with np.errstate(over="ignore"):
            x = np.ascontiguousarray(array, np.float32)
        if np.isfinite(x).all():
            return x
    from dctppdc.data import cells, columns

    if array is not None:
        chunk.table, chunk.named = cells.as_table(array, chunk.origin), False
    x = columns.read_columns(*columns.match_columns(chunk, schema), chunk.where, reading)
    encoding = schema.encoding()
    return encoding.apply(x) if encoding else encode_pixels(x, schema, chunk)
