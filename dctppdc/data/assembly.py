"""From raw chunks to samples: label the rows, split them, and decode them.

pyarrow is imported only for tables, which keeps `sweep --check` quick.
"""

from dataclasses import replace

import numpy as np

from dctppdc.data import decoders, file_classes, leaks, scales, splits
from dctppdc.data.chunk import Chunk, Reading
from dctppdc.data.classes import index_classes
from dctppdc.data.dataset import TRAIN
from dctppdc.data.description import describe
from dctppdc.data.relations import relate
from dctppdc.data.rows import (
    SIGNAL_OPTIONS,
    Rows,
    as_kind,
    check_alike,
    holds_flat_rows,
    holds_signals,
    labelled,
)
from dctppdc.data.schema import VERSION, Loaded, Schema
from dctppdc.data.signals import decoders as signal_decoders
from dctppdc.data.signals.recognition import why_signals


def assemble(chunks: list[Chunk], seed: int, folds: int | None, reading: Reading) -> Loaded:
    options, notes = reading.options, reading.notes.copy()
    if not options.kind and any(getattr(options, name) for name in SIGNAL_OPTIONS):
        reading.find(kind=None if chunks and chunks[0].images else "signal")
    rows, y, schema, decode = _labelled(chunks, reading)

    # The split needs to know which rows are related, and the decoding needs the split's training
    # rows. So the rows are decoded twice, the first time only to compare them.
    pool = np.flatnonzero(rows.given == TRAIN)
    x, draft = decode(pool, schema, replace(reading, notes=[]))
    is_open = not (reading.like or reading.options.kind or options.shape)
    if is_open and (why := why_signals(rows, draft, x, pool)):
        reading.notes[:] = [*notes, f"{why}, so they are signals; `kind` changes that."]
        reading.find(kind="signal")
        return assemble(chunks, seed, folds, reading)
    if draft.kind == "table" and not reading.like:
        leaks.leave_out(x[: len(pool)], y[: len(pool)], draft, reading)
    copies = splits.copies(_inputs(x, draft, reading), draft.kind)
    known = reading.options
    relation = relate(rows, x, y, draft, copies, reading)
    if (known.ignore, known.group) != (reading.options.ignore, reading.options.group):
        copies = splits.copies(_inputs(x, draft, reading), draft.kind)
    del x
    cut = splits.cut(y, rows.given, relation, copies, reading.options, seed, folds, reading.like)
    reading.notes += cut.notes
    train = np.flatnonzero(cut.split == TRAIN)
    x, final = decode(train, schema, reading)
    if reading.schema:  # the classes may have changed, which the fingerprint then shows
        final = reading.schema.updated(classes=schema.classes)
    elif final.kind != "image":
        final = final.with_fills(x[train]) if final.kind == "table" else final
        final = final.updated(magnitudes=scales.measure(x, train))
    if final.kind == "table":  # training holds the encoded rows as float32
        reading.reserve(4 * len(x) * final.shape[0], options.source)
    order = np.argsort(cut.split, kind="stable")
    fold = None if cut.fold is None else cut.fold[train]
    samples = final.samples(
        x[order], y[order], cut.split[order], cut.units[order], rows.used[order], fold
    )
    return Loaded(samples, describe(samples, final, cut.copies_together, relation, reading))


def _inputs(x: np.ndarray, draft: Schema, reading: Reading) -> np.ndarray:
    """Without the columns that have been found to be no inputs."""
    others = {*reading.options.ignore, reading.options.group}
    if draft.kind != "table" or others.isdisjoint(draft.names):
        return x
    return np.ascontiguousarray(x[:, [name not in others for name in draft.names]])


def _labelled(
    chunks: list[Chunk], reading: Reading
) -> tuple[Rows, np.ndarray, Schema, decoders.Decoder]:
    """The rows that have a class, their class indices, and the way to decode them."""
    options = reading.options
    chunks = [replace(as_kind(chunk, options.kind)) for chunk in chunks if len(chunk)]
    chunks.sort(key=lambda chunk: chunk.split)
    check_alike(chunks, options)
    first, schema = chunks[0], Schema(version=VERSION, shape=(), classes=[])
    if from_array := holds_flat_rows(first, options):
        from dctppdc.data.tables.table import as_table

        for chunk in chunks:
            chunk.table, chunk.array = as_table(chunk.array, chunk.origin), None
    named_by_files = bool(first.images or first.rates) and not reading.described
    if first.table is None or options.label_pattern:
        file_classes.apply_pattern(chunks, reading)
    if first.table is not None:
        from dctppdc.data.signals import recordings
        from dctppdc.data.tables.roles import take_roles

        schema = take_roles(chunks, schema, reading)
        named_by_files = first.labels == [first.file_class] * len(first)
        if first.array is None and not first.images:
            chunks, schema = recordings.as_signals(chunks, schema, reading) or (chunks, schema)
    rows = labelled(chunks, reading)
    labels = rows.each(lambda chunk: chunk.labels or ())
    y, classes = index_classes(labels, schema.label, named_by_files, reading)
    return rows, y, schema.updated(classes=classes), _decoder(rows, schema, from_array, reading)


def _decoder(rows: Rows, schema: Schema, from_array: bool, reading: Reading) -> decoders.Decoder:
    first = rows.chunks[0]
    signals = holds_signals(first, reading.options)
    if first.images:
        return decoders.for_image_files(rows, reading)
    if first.signals:
        return signal_decoders.for_signals(rows.each(lambda chunk: chunk.signals or ()), rows)
    if schema.signal:
        return signal_decoders.for_signals(rows.array(), rows)
    if first.array is not None and signals:
        return signal_decoders.for_arrays(rows.array(), rows, reading)
    if first.array is not None:
        return decoders.for_arrays(rows.array(), rows)
    assert rows.table is not None
    if signals:
        return signal_decoders.for_table(rows.table, rows)
    return decoders.for_table(rows.table, rows, keep_all=from_array)
