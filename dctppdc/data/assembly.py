"""From raw chunks to samples: label the rows, split them, and decode them.

pyarrow is imported only for tables, which keeps `sweep --check` quick.
"""

from dataclasses import replace

import numpy as np

from dctppdc.data import decoders, leaks, splits
from dctppdc.data.chunk import Chunk, Reading
from dctppdc.data.classes import index_classes
from dctppdc.data.dataset import TRAIN
from dctppdc.data.description import describe
from dctppdc.data.rows import (
    as_kind,
    check_alike,
    holds_flat_rows,
    holds_signals,
    labelled,
    number_groups,
)
from dctppdc.data.schema import VERSION, Loaded, Schema
from dctppdc.data.signals import decoders as signal_decoders
from dctppdc.data.signals import recognition


def assemble(chunks: list[Chunk], seed: int, folds: int | None, reading: Reading) -> Loaded:
    options = reading.options
    chunks = [as_kind(chunk, options.kind) for chunk in chunks if len(chunk)]
    chunks.sort(key=lambda chunk: chunk.split)
    check_alike(chunks, options)
    first, schema = chunks[0], Schema(version=VERSION, shape=(), classes=[])
    if from_array := holds_flat_rows(first, options):
        from dctppdc.data.tables.table import as_table

        for chunk in chunks:
            chunk.table, chunk.array = as_table(chunk.array, chunk.origin), None
    named_by_files = bool(first.images or first.rates) and not options.labels
    signals = holds_signals(first, options)
    if first.table is not None:
        from dctppdc.data.signals import columns, recordings
        from dctppdc.data.tables.roles import take_roles

        if signals and columns.is_ucr(first) and first.labels is None and not options.label:
            reading = replace(reading, options=options.model_copy(update={"label": "1"}))
        header, label = take_roles(chunks, reading)
        schema = schema.updated(header=header, label=label)
        named_by_files = first.labels == [first.file_class] * len(first)
        if signals and first.array is None and recordings.is_recording(chunks, reading):
            chunks, schema = recordings.cut(chunks, schema, reading)
    rows = labelled(chunks, reading)
    labels = rows.each(lambda chunk: chunk.labels or ())
    y, classes = index_classes(labels, schema.label, named_by_files, reading)
    schema = schema.updated(classes=classes)
    groups, given, table = number_groups(rows, reading), rows.given, None
    if first.images:
        decode = decoders.for_image_files(rows, reading)
    elif first.signals:
        decode = signal_decoders.for_signals(rows.each(lambda chunk: chunk.signals or ()), rows)
    elif schema.signal:
        decode = signal_decoders.for_signals(rows.array(), rows)
    elif first.array is not None and signals:
        decode = signal_decoders.for_arrays(rows.array(), rows, reading)
    elif first.array is not None:
        decode = decoders.for_arrays(rows.array(), rows)
    else:
        from dctppdc.data.tables.table import join

        table = join([c.table for c in rows.chunks if c.table is not None]).take(rows.index)
        if signals:
            decode = signal_decoders.for_table(table, rows)
        else:
            decode = decoders.for_table(table, rows, keep_all=from_array)

    # The split needs to know which rows are identical, and the decoding needs the split's training
    # rows. So the rows are decoded twice, the first time only to find the identical ones.
    x, draft = decode(np.flatnonzero(given == TRAIN), schema, replace(reading, notes=[]))
    copies = splits.copies(x, draft.kind)
    del x
    cut = splits.cut(y, given, groups, copies, options, seed, folds, reading.like)
    reading.notes += cut.notes
    train = np.flatnonzero(cut.split == TRAIN)
    x, schema = decode(train, schema, reading)
    if reading.schema:  # the classes may have changed, which the fingerprint then shows
        schema = reading.schema.updated(classes=classes)
    else:
        if schema.kind == "table":
            schema = schema.with_fills(x[train])
            leaks.point_out_columns(x[train], y[train], schema.columns, reading)
        recognition.suggest_kind(rows, schema, x, train, reading)
        if groups is None:
            leaks.suggest_group(rows, table, schema, x, y, train, reading)
    if schema.kind == "table":  # training holds the encoded rows as float32
        reading.reserve(4 * len(x) * schema.shape[0], options.source)
    order = np.argsort(cut.split, kind="stable")
    fold = None if cut.fold is None else cut.fold[train]
    samples = schema.samples(
        x[order], y[order], cut.split[order], cut.units[order], rows.used[order], fold
    )
    return Loaded(samples, describe(samples, schema, cut.copies_together, reading))
