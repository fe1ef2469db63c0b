"""New input to signals of the training shape. pyarrow is imported for tables alone."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, groupby

import numpy as np

from dctppdc.data.chunk import Chunk, Reading, whole_file
from dctppdc.data.scales import check_loudness
from dctppdc.data.schema import Schema
from dctppdc.data.signals import samples
from dctppdc.data.wording import counted
from dctppdc.errors import InputError

_LONGEST = 8  # times the training length; a longer signal is surely several


def encode(chunks: Iterable[Chunk], reading: Reading) -> Iterator[tuple[np.ndarray, Chunk]]:
    """Rows, with a chunk that has as many. A recording gives a row per window."""
    schema = reading.schema
    assert schema and schema.signal
    for _, parts in groupby(chunks, lambda chunk: (chunk.origin, chunk.split)):
        rest, waiting = np.empty((0, schema.shape[0]), np.float32), None
        started = False
        for chunk in _by_the_clock(parts, schema) if schema.signal.recording else parts:
            signals = chunk.signals or _numbers(chunk, schema, reading)
            runs_down = isinstance(signals, np.ndarray) and _runs_down(signals, schema)
            if isinstance(signals, np.ndarray) and runs_down and schema.signal.ends_at:
                signals, chunk = [signals.T], chunk.take(np.array([len(chunk) - 1]))
                _check_length(signals[0], chunk, schema)
            elif isinstance(signals, np.ndarray) and runs_down:
                signals, rest, windows = _windows(rest, signals, chunk, schema.shape[1])
                started, waiting = started or len(signals) > 0, chunk
                yield from _around_dropouts(signals, windows, reading)
                continue
            elif isinstance(signals, np.ndarray):
                channels, last = schema.shape[0], schema.signal.channels_last
                signals = samples.arrange(signals, channels, last, chunk.origin)
            if len(signals):
                x = samples.conform(signals, chunk.rates, schema, chunk.where, reading)
                if schema.signal.sound:
                    check_loudness(
                        x, min((low for low, _ in schema.magnitudes), default=1), chunk.where
                    )
                yield x, chunk
        if waiting and not started:
            raise InputError(
                f"{waiting.origin} has {counted(len(rest), 'row')}, but the model takes windows of "
                f"{schema.shape[1]:,}; give a longer recording."
            )


def _around_dropouts(
    windows: np.ndarray, chunk: Chunk, reading: Reading
) -> Iterator[tuple[np.ndarray, Chunk]]:
    """A window in which a channel is mostly empty is no sample."""
    assert reading.schema
    whole = samples.are_whole(windows)
    if not whole.all():
        where = chunk.where(int(whole.argmin()))
        warnings.warn(f"{where}: a window that is mostly empty gets no class.", stacklevel=2)
    for rows in filter(len, np.split(np.arange(len(whole)), 1 + np.flatnonzero(np.diff(whole)))):
        own = replace(chunk.take(rows), are_samples=bool(whole[rows[0]]))
        x = windows[rows[whole[rows]]]
        yield samples.conform(x, None, reading.schema, own.where, reading), own


def _by_the_clock(parts: Iterator[Chunk], schema: Schema) -> Iterator[Chunk]:
    """A file's rows in the order of time, and each of its signals whole.

    Only a long recording that starts in order is passed on a block at a time.
    """
    first, signal = next(parts), schema.signal
    assert signal
    if first.table is None:
        yield from chain([first], parts)
        return
    from dctppdc.data.signals.recordings import in_order, pieces_of
    from dctppdc.data.tables.columns import find_names

    names, clock = first.table.names, -1
    if signal.clock and (first.table.named or len(names) == len(schema.header)):
        (clock,) = find_names((signal.clock,), names)

    def ordered(chunk: Chunk) -> Chunk:
        return chunk if clock < 0 else in_order(chunk, clock, [])

    if not signal.ends_at and ordered(first) is first:
        yield from map(ordered, chain([first], parts))
        return
    file = whole_file([first, *parts])
    by_lines = signal.ends_at == "blank line" and file.numbers is not None
    yield from map(ordered, pieces_of(file) if by_lines else [file])


def _check_length(signal: np.ndarray, chunk: Chunk, schema: Schema) -> None:
    assert schema.signal
    if schema.signal.unequal == "stretch" and signal.shape[1] > _LONGEST * schema.shape[1]:
        raise InputError(
            f"{chunk.where(0)} ends a signal of {signal.shape[1]:,} rows, but the training signals "
            f"had about {schema.shape[1]:,}; end each with the {schema.signal.ends_at}."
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
    return windows, rest, chunk.take(last)
