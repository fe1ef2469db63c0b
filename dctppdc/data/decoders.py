"""From raw rows to decoded rows and their schema, which the training rows alone decide.

Pillow and pyarrow are imported for the data that needs them, which keeps `sweep --check` quick.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from dctppdc.data.chunk import Reading
from dctppdc.data.dataset import SPLITS, TRAIN
from dctppdc.data.images.pixels import arrange, check_finite, infer_pixels, rescale
from dctppdc.data.rows import Rows
from dctppdc.data.schema import Pixels, Schema
from dctppdc.data.wording import counted
from dctppdc.errors import InputError

if TYPE_CHECKING:
    from dctppdc.data.tables.table import Table

_LEAST_SIDE = 8  # of a table that may be square images
_BRIGHTEST = 5  # held-out pixels may reach this multiple of the largest training value

# A decoder takes the training rows' indices. It decodes all rows, and completes the given schema.
Decoder = Callable[[np.ndarray, Schema, Reading], tuple[np.ndarray, Schema]]


def for_image_files(rows: Rows, source_reading: Reading) -> Decoder:
    from dctppdc.data.images import files

    pictures = rows.each(files.pictures)
    decode_all = lru_cache(1)(lambda target: files.decode_all(pictures, target, source_reading))

    def decode(train: np.ndarray, schema: Schema, reading: Reading) -> tuple[np.ndarray, Schema]:
        options = reading.options
        if reading.schema:
            target = replace(files.target_of(reading.schema, options.source), resize=True)
        else:
            target = files.choose_target([pictures[i] for i in train], options)
        x, changes = decode_all(target)
        for sentence, count in changes.items():
            reading.note(sentence.format(counted(count, "image")))
        resize = bool(options.size) or any(sentence.startswith("Resized") for sentence in changes)
        pixels, schema = Pixels(), schema.updated(dtype=x.dtype.name)
        if target.deep:
            options = options.model_copy(update={"channels": "first"})
            x, schema = for_arrays(x, rows)(train, schema, replace(reading, options=options))
            pixels = schema.pixels or pixels
        pixels = pixels.model_copy(update={"resize": resize, "deep": target.deep})
        return x, schema.updated(kind="image", shape=target.shape, pixels=pixels)

    return decode


def for_arrays(raw: np.ndarray, rows: Rows) -> Decoder:
    check_finite(raw, rows.where)

    def decode(train: np.ndarray, schema: Schema, reading: Reading) -> tuple[np.ndarray, Schema]:
        options = reading.options
        shape, pixels = infer_pixels(raw[train], options)
        pixels = (reading.schema and reading.schema.pixels) or pixels
        reading.reserve(raw.size * (1 if pixels.scale == 255 else 4), options.source)
        if pixels.scale not in (1, 255):
            reading.note(f"Divided the pixels by {pixels.scale:g}, their largest training value.")
        x = raw.reshape(len(raw), *(options.shape or raw.shape[1:]))
        for split in set(rows.given.tolist()) - {TRAIN}:
            peak = float(x[rows.given == split].max())
            if 0 < peak <= 1 < pixels.scale or peak > _BRIGHTEST * pixels.high:
                raise InputError(
                    f"{options.source}'s {SPLITS[split]} split has pixels up to {peak:g}, unlike "
                    "the training split; scale them alike."
                )
        x = rescale(arrange(x, shape, pixels, options.source), pixels)
        return x, schema.updated(kind="image", shape=shape, pixels=pixels, dtype=raw.dtype.name)

    return decode


def for_table(table: Table, rows: Rows, keep_all: bool) -> Decoder:
    from dctppdc.data.tables.clocks import find_clocks
    from dctppdc.data.tables.columns import match_columns, read_columns
    from dctppdc.data.tables.inference import infer_columns
    from dctppdc.data.tables.roles import find_column

    @cache
    def find_timers() -> set[str]:
        """Before rows are held out, which would break a clock's even pace."""
        pool = table.take(slice(np.count_nonzero(rows.given == TRAIN)))
        return {table.names[i] for i in find_clocks(pool)}

    def decode(train: np.ndarray, schema: Schema, reading: Reading) -> tuple[np.ndarray, Schema]:
        options, names, origin = reading.options, table.names, rows.chunks[0].origin
        keep = {find_column(name, names, "keep", origin) for name in options.keep}
        if options.shape:
            keep = set(names)
        elif keep_all and not reading.schema:  # an array loses only its clocks
            keep |= set(names) - find_timers() or set(names)
        if reading.schema:
            columns = reading.schema.columns
        else:
            others = {*options.ignore, options.group}  # which were found after the table was read
            own = table.select([i for i, name in enumerate(names) if name not in others])
            columns = infer_columns(
                own.take(train),
                keep,
                len(schema.classes),
                lambda i: rows.where(train[i]),
                reading,
                () if options.shape else find_timers(),
            )
        if options.shape:  # an empty pixel is refused, and text is too
            columns = tuple(c.model_copy(update={"categories": (), "gap": False}) for c in columns)
        schema = schema.with_columns(columns, table.named, table.delimiter, options)
        schema = schema.updated(shape=(sum(column.width for column in columns),))
        features = match_columns(replace(table, named=True), reading.schema or schema, origin)
        x = read_columns(features, reading.schema or schema, rows.where, reading)
        if options.shape:
            return for_arrays(x, rows)(train, schema, reading)
        side = math.isqrt(len(names))
        if side >= _LEAST_SIDE and side**2 == len(names) and not (keep_all or options.kind):
            reading.note(f"If the columns are pixels, set `shape: [{side}, {side}]`.")
        return x, schema

    return decode
