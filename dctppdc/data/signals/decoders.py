"""From raw signals to decoded rows and their schema, which the training rows alone decide."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from dctppdc.data.chunk import Reading, sample_shape
from dctppdc.data.rows import Rows
from dctppdc.data.scales import check_loudness, peaks
from dctppdc.data.schema import Schema
from dctppdc.data.signals import samples
from dctppdc.errors import InputError

if TYPE_CHECKING:
    from dctppdc.data.decoders import Decoder
    from dctppdc.data.tables.table import Table


def for_signals(
    signals: samples.Signals, rows: Rows, channels_last: bool = False, dtype: str = "float32"
) -> Decoder:
    rates = rows.each(lambda chunk: chunk.rates or ()) if rows.chunks[0].rates else None

    def decode(train: np.ndarray, schema: Schema, reading: Reading) -> tuple[np.ndarray, Schema]:
        if not schema.shape:  # windows have theirs already
            own = signals[train] if isinstance(signals, np.ndarray) else [signals[i] for i in train]
            shape, signal = samples.infer(own, rates and [rates[i] for i in train], reading.options)
            known = schema.signal.model_dump(exclude_defaults=True) if schema.signal else {}
            signal = signal.model_copy(update=known | {"channels_last": channels_last})
            schema = schema.updated(kind="signal", shape=shape, signal=signal, dtype=dtype)
        used = reading.schema if reading.schema and reading.schema.signal else schema
        x = samples.conform(signals, rates, used, rows.where, reading)
        if rates and not reading.schema:
            check_loudness(x, float(np.median(peaks(x))), rows.where)
        return x, schema

    return decode


def for_arrays(raw: np.ndarray, rows: Rows, reading: Reading) -> Decoder:
    options = reading.options
    sample = sample_shape(raw, options)
    samples.check_real(raw, options.source)
    if len(sample) > 2:
        raise InputError(
            f"{options.source} has samples of shape {sample}; a signal is (channels, samples)."
        )
    last = samples.has_channels_last(sample, options)
    if last and not options.channels:
        reading.note("The last axis holds the channels; `channels: first` changes that.")
    x = raw.reshape(len(raw), *(1, *sample)[-2:])
    return for_signals(x.transpose(0, 2, 1) if last else x, rows, last, raw.dtype.name)


def for_table(table: Table, rows: Rows) -> Decoder:
    from dctppdc.data.signals.columns import as_samples, find_samples
    from dctppdc.data.tables.columns import find_names, read_columns

    def decode(train: np.ndarray, schema: Schema, reading: Reading) -> tuple[np.ndarray, Schema]:
        own, channels, last = find_samples(table.take(train), reading)
        columns = as_samples(own, lambda i: rows.where(train[i]), reading)
        schema = schema.with_columns(columns, table.named, table.delimiter, reading.options)
        x = read_columns(
            table.select(find_names(own.names, table.names)), schema, rows.where, reading
        )
        if reading.options.shape:
            return for_arrays(x, rows, reading)(train, schema, reading)
        x = samples.arrange(x, channels, last, reading.options.source)
        return for_signals(x, rows, last)(train, schema, reading)

    return decode
