"""New input to rows, exactly as in training, with nothing inferred from it.

Pillow and pyarrow are imported for the input that needs them, so that a model starts quickly.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, starmap
from pathlib import Path
from typing import Any

import numpy as np

from dctppdc.config.data_options import DataSpec
from dctppdc.data import scales
from dctppdc.data.chunk import Chunk, Reading
from dctppdc.data.images.pixels import encode_pixels
from dctppdc.data.readers.arrays import in_memory
from dctppdc.data.readers.sources import find_source
from dctppdc.data.rows import as_kind
from dctppdc.data.schema import Schema
from dctppdc.data.signals import inputs as signal_inputs
from dctppdc.data.wording import listed, read_errors
from dctppdc.errors import InputError


@dataclass(frozen=True)
class Batch:
    """Rows in `Split`'s convention, and where in the input they are.

    Rows of the input that are no samples have a batch of their own, whose `x` is empty.
    """

    x: np.ndarray
    chunk: Chunk
    start: int = 0  # within the chunk

    @property
    def names(self) -> list[str] | None:
        """Each row's file, within the folder that it came from."""
        if self.chunk.names:
            return self.chunk.names[self._rows]
        return [self.chunk.file] * len(self) if self.chunk.file else None

    def __len__(self) -> int:
        return len(self.x) if self.chunk.are_samples else len(self.chunk)

    @property
    def _rows(self) -> slice:
        return slice(self.start, self.start + len(self))

    @property
    def header(self) -> tuple[str, ...]:
        return self.chunk.table.names if self.chunk.table else ()

    def column(self, name: str) -> Any:
        """An Arrow array of that column's cells, as the input has them."""
        table, rows = self.chunk.table, self._rows
        if self.chunk.typed:
            return self.chunk.typed[name][rows]
        assert table
        return table.select([table.names.index(name)]).take(rows).as_written()


def encode(schema: Schema, data: object) -> np.ndarray:
    """An array, a data frame, an Arrow table or a dict of columns, in `Dataset`'s convention."""
    reading = Reading(DataSpec(source="The input"), schema, streaming=True)
    if schema.signal and isinstance(data, list):  # as JSON gives it, with any lengths
        with read_errors("The input", "give each signal's channels the same length"):
            data = [np.asarray(signal) for signal in data]
    chunk = _widened(in_memory(data, "The input"), schema)
    if schema.signal:
        found = list(signal_inputs.encode([chunk], reading))
        if lost := next((own for _, own in found if not own.are_samples), None):
            raise InputError(f"{lost.where(0)} ends a window that is mostly empty; leave it out.")
        rows = [x for x, _ in found] or [np.empty((0, *schema.shape), np.float32)]
        x = rows[0] if len(rows) == 1 else np.concatenate(rows)
    else:
        x = _encode(chunk, schema, reading)
    scales.check(x, schema, chunk.origin)
    return x


def stream(
    schema: Schema, path: str | Path, other_rows: bool = False, verbatim: Sequence[str] = ()
) -> Iterator[Batch]:
    """One row per sample, or per window of a recording. Splits come in their usual order.

    With `other_rows`, what is no sample comes too, such as a row of totals, each in its place.
    `verbatim` names the columns that `Batch.column` will be asked for.
    """
    options = DataSpec(source=str(path), sheet=schema.sheet)
    reading, first = Reading(options, schema, streaming=True), list[np.ndarray]()
    reading.verbatim = tuple(map(str.casefold, verbatim))
    chunks = find_source(str(path), Path(), kind=schema.kind).read(reading)
    for are_samples, own in groupby(chunks, lambda chunk: chunk.are_samples):
        if not are_samples:
            none = np.empty((0, *schema.shape), np.float32)
            yield from (Batch(none, chunk) for chunk in own if other_rows)
            continue
        for batch in _batches((_widened(chunk, schema) for chunk in own), schema, reading):
            if sum(map(len, first)) < scales.ENOUGH_ROWS:
                first.append(batch.x)
                scales.check(np.concatenate(first), schema, batch.chunk.origin)
            if other_rows or batch.chunk.are_samples:
                yield batch
    if not first:
        raise InputError(f"{path} has no rows; give one row or image per sample.")


def _batches(chunks: Iterator[Chunk], schema: Schema, reading: Reading) -> Iterator[Batch]:
    if schema.signal:
        yield from starmap(Batch, signal_inputs.encode(chunks, reading))
        return
    for chunk in chunks:
        if chunk.images:
            yield from _stream_images(chunk, schema)
        else:
            yield Batch(_encode(chunk, schema, reading), chunk)


def _widened(chunk: Chunk, schema: Schema) -> Chunk:
    """An array of just the needed pixel values, samples or channels, with zeros for the others."""
    array, needed, signal = chunk.array, schema.needed, schema.signal
    if array is None or needed is None or schema.columns or (signal and signal.unequal):
        return chunk
    if array.shape[1:] not in ((len(needed),), (len(needed) / schema.shape[-1], schema.shape[-1])):
        return chunk
    whole = np.zeros((len(array), math.prod(schema.shape)), array.dtype)
    whole[:, needed] = array.reshape(len(array), len(needed))
    return replace(chunk, array=whole.reshape(len(array), *schema.shape))


def _stream_images(chunk: Chunk, schema: Schema) -> Iterator[Batch]:
    from dctppdc.data.images import files

    target, done = files.target_of(schema, chunk.origin), 0
    for x, _ in files.decode(files.pictures(chunk), target):
        rows = encode_pixels(x, schema, chunk) if target.deep else x.copy(order="C")
        yield Batch(rows, chunk, done)
        done += len(x)


def _encode(chunk: Chunk, schema: Schema, reading: Reading) -> np.ndarray:
    chunk = as_kind(chunk, schema.kind)
    array = chunk.array
    if array is not None and schema.pixels:
        return encode_pixels(array, schema, chunk)
    if array is not None and array.ndim != 2:
        raise InputError(
            f"{chunk.origin} has shape {array.shape}, but the model takes rows of "
            f"{schema.shape[0]} features."
        )
    if array is not None and array.dtype.kind in "biuf" and array.shape[1:] == schema.shape:
        # Numbers of the encoded width are features, as `decompress` returns them.
        with np.errstate(over="ignore"):
            x = array.astype(np.float32, order="C")
        encoding = schema.encoding
        marks_gaps = encoding and encoding.gaps.any() and not encoding.categories.any()
        if marks_gaps and x.shape[1] in map(len, schema.orders()):
            raise InputError(
                f"{chunk.origin} has {x.shape[1]:,} columns, which may be the training table's or "
                f"the model's features; give {listed(schema.orders()[0], 3)} alone, or by name."
            )
        if np.isfinite(x).all():
            return x
    from dctppdc.data.tables.columns import match_columns, read_columns
    from dctppdc.data.tables.table import as_table

    table = chunk.table if array is None else as_table(array, chunk.origin)
    assert table is not None
    table = match_columns(table, schema, chunk.origin, is_array=array is not None)
    x = read_columns(table, schema, chunk.where, reading)
    return schema.encoding.apply(x) if schema.encoding else encode_pixels(x, schema, chunk)
