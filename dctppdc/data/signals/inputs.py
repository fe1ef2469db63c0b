"""New input to signals of the training shape. pyarrow is imported for tables alone."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np

from dctppdc.data.chunk import Chunk, Reading, counted
from dctppdc.data.schema import Schema
from dctppdc.data.signals import samples
from dctppdc.errors import InputError

_LOUDEST = 16  # sound in fractions stays far below this, and sound in whole numbers does not


def encode(chunks: Iterable[Chunk], reading: Reading) -> Iterator[tuple[np.ndarray, Chunk]]:
    """Rows, with a chunk that has as many. A recording gives a row per window."""
    schema = reading.schema
    assert schema and schema.signal
    for _, parts in groupby(chunks, lambda chunk: (chunk.origin, chunk.split)):
        rest, waiting = np.empty((0, schema.shape[0]), np.float32), None
        started = False
        for chunk in parts:
            signals = chunk.signals or _numbers(chunk, schema, reading)
            if isinstance(signals, np.ndarray) and _runs_down(signals, schema):
                signals, rest, windows = _windows(rest, signals, chunk, schema.shape[1])
                started, waiting, chunk = started or len(signals) > 0, chunk, windows
            elif isinstance(signals, np.ndarray):
                channels, last = schema.shape[0], schema.signal.channels_last
                signals = samples.arrange(signals, channels, last, chunk.origin)
            if len(signals):
                x = samples.conform(signals, chunk.rates, schema, chunk.where, reading)
                yield _checked(x, chunk, schema), chunk
        if waiting and not started:
            raise InputError(
                f"{waiting.origin} has {counted(len(rest), 'row')}, but the model takes windows of "
                f"{schema.shape[1]:,}; give a longer recording."
            )


def _numbers(chunk: Chunk, schema: Schema, reading: Reading) -> np.ndarray:
    array, table = chunk.array, chunk.table
    if array is not None:
        # An array may have all the training table's columns but the class, or just the needed ones.
        widths = (len(schema.orders()[1]), schema.needed and len(schema.narrowed.names))
        if array.ndim > 2 or not schema.columns or array.shape[1] not in widths:
            samples.check_real(array, chunk.origin)
            return array
        from dctppdc.data.tables.table import as_table

        table = as_table(array, chunk.origin)
    if table is None or chunk.images:
        raise InputError(f"{chunk.origin} holds images, but the model was trained on signals.")
    from dctppdc.data.tables.columns import match_columns, read_columns

    table = match_columns(table, schema, chunk.origin, is_array=array is not None)
    return read_columns(table, schema, chunk.where, reading)


def _runs_down(x: np.ndarray, schema: Schema) -> bool:
    assert schema.signal
    return schema.signal.recording and x.shape[1:] == schema.shape[:1]


def _windows(
    rest: np.ndarray, x: np.ndarray, chunk: Chunk, window: int
) -> tuple[np.ndarray, np.ndarray, Chunk]:
    """The whole windows, the rows that are left over, and a chunk of each window's last row."""
    last = np.arange(window - 1 - len(rest), len(x), window)
    x = np.concatenate([rest, x])
    whole, rest = np.split(x, [len(last) * window])
    windows = whole.reshape(len(last), window, x.shape[1]).transpose(0, 2, 1)
    chunk = replace(
        chunk,
        table=chunk.table and chunk.table.take(last),
        typed=chunk.typed and {name: column.take(last) for name, column in chunk.typed.items()},
        numbers=last + 1 if chunk.numbers is None else chunk.numbers[last],
    )
    return windows, rest, chunk


def _checked(x: np.ndarray, chunk: Chunk, schema: Schema) -> np.ndarray:
    assert schema.signal
    if schema.signal.sound and not chunk.rates and (loud := np.abs(x).max((1, 2)) > _LOUDEST).any():
        row = int(loud.argmax())
        raise InputError(
            f"{chunk.where(row)} has values up to {np.abs(x[row]).max():g}, but the training "
            "sounds run from -1 to 1; divide 16-bit samples by 32768."
        )
    return x
