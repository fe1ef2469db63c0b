"""Raw chunks to a data set: label, split, then fit the decoding on the training rows."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dctppdc.data.chunk import CHUNK_VALUES, Chunk, Reading, counted, listed
from dctppdc.data.classes import index_classes
from dctppdc.data.dataset import SPLITS, TEST, TRAIN, Samples
from dctppdc.data.pixels import arrange, check_finite, encode_pixels, fit_pixels, rescale
from dctppdc.data.schema import Column, DataInfo, Loaded, Pixels, Schema
from dctppdc.data.splits import assign_splits
from dctppdc.errors import InputError

_COLUMN_OPTIONS = ("label", "group", "ignore", "keep", "header", "skip_rows", "delimiter", "sheet")


@dataclass(frozen=True)
class _Rows:
    """The labelled rows of all chunks, numbered through, with their classes and groups."""

    chunks: list[Chunk]
    used: np.ndarray
    given: np.ndarray  # the source's own split
    groups: np.ndarray | None
    y: np.ndarray
    classes: list[Any]

    def where(self, row: int) -> str:
        return _where(self.chunks, self.used[row])


def _where(chunks: list[Chunk], row: int) -> str:
    starts = np.cumsum([0, *map(len, chunks)])
    index = int(np.searchsorted(starts, row, "right")) - 1
    return chunks[index].where(row - starts[index])


def _kind(chunk: Chunk) -> str:
    return "image files" if chunk.images else "tables" if chunk.array is None else "arrays"


def assemble(chunks: list[Chunk], seed: int, reading: Reading) -> Loaded:
    options = reading.options
    chunks = sorted((chunk for chunk in chunks if len(chunk)), key=lambda chunk: chunk.split)
    if not chunks:
        raise InputError(f"{options.source} has no rows; give one row or image per sample.")
    first = chunks[0]
    for chunk in chunks:
        shapes = [None if c.array is None else c.array.shape[1:] for c in (first, chunk)]
        if (_kind(chunk), chunk.table is None) != (_kind(first), first.table is None):
            raise InputError(f"{chunk.origin} and {first.origin} differ in kind; use one.")
        if shapes[0] != shapes[1]:
            raise InputError(
                f"{chunk.origin} has samples of shape {shapes[1]}, but {first.origin} of "
                f"{shapes[0]}; make them alike."
            )
    unused = [*(_COLUMN_OPTIONS if first.table is None else ())]
    unused += ["shape", "channels"] if first.images else ["size", "grey"]
    if given := [name for name in unused if getattr(options, name) not in (None, ())]:
        raise InputError(
            f"{options.source} holds {_kind(first)}, to which `{given[0]}` does not apply; "
            "remove it."
        )
    roles: dict[str, Any] = {}
    others: tuple[str, ...] = ()
    if first.table is not None:
        from dctppdc.data.labels import take_labels

        taken = take_labels(chunks, reading)
        roles, others = {"header": taken.header, "label": taken.label}, taken.others
    rows = _label(chunks, roles.get("label"), reading)

    def decode(train: np.ndarray, reading: Reading) -> tuple[np.ndarray, Schema]:
        if first.images:
            return _from_images(rows, train, reading, decoded)
        if first.array is not None and (first.array.ndim > 2 or options.shape):
            x = _kept(np.concatenate([c.array for c in rows.chunks if c.array is not None]), rows)
            return _from_pixels(x, rows, train, reading)
        x, schema = _from_table(rows, train, others, reading)
        return x, schema.model_copy(update=roles)

    # Identical rows are known only once decoded, so a first decoding serves the split alone.
    decoded: dict[Any, Any] = {}
    draft = decode(np.flatnonzero(rows.given == TRAIN), replace(reading, notes=[]))[0]
    identity = _identity(draft)
    del draft
    split = assign_splits(rows.y, rows.given, rows.groups, identity, seed, reading)
    x, schema = decode(np.flatnonzero(split == TRAIN), reading)
    order = np.argsort(split, kind="stable")
    groups = None if rows.groups is None else rows.groups[order]
    samples = Samples(
        x[order],
        rows.y[order],
        split[order],
        groups,
        identity[order],
        len(rows.classes),
        schema.kind,
        schema.encoding(),
    )
    return Loaded(samples, _describe(samples, schema, reading))


def _identity(x: np.ndarray) -> np.ndarray:
    """Numbers the different rows in the order of their first appearance."""
    import xxhash

    numbers: dict[bytes, int] = {}
    return np.array(
        [numbers.setdefault(xxhash.xxh3_128_digest(row.data), len(numbers)) for row in x]
    )


def _kept(x: np.ndarray, rows: _Rows) -> np.ndarray:
    return x if len(x) == len(rows.used) else x[rows.used]


def _label(chunks: list[Chunk], column: str | None, reading: Reading) -> _Rows:
    options, total = reading.options, sum(map(len, chunks))
    has_test = any(chunk.split == TEST for chunk in chunks)
    chunks = [c for c in chunks if any(label is not None for label in c.labels or ())]
    if not chunks or (options.test and has_test and chunks[-1].split != TEST):
        raise InputError(
            f"{options.test if chunks else options.source} has no labels. Images need a folder "
            "per class, tables a class column, and arrays their y or labels beside them."
        )
    labels = [label for chunk in chunks for label in chunk.labels or ()]
    used = np.flatnonzero([label is not None for label in labels])
    if len(used) < total:
        reading.note(f"Left out {counted(total - len(used), 'row')} without a label.")
    origin = f"{options.source}, column {column!r}," if column else options.source
    y, classes = index_classes([labels[i] for i in used], origin, reading)
    given = np.repeat([chunk.split for chunk in chunks], [len(chunk) for chunk in chunks])[used]
    if TRAIN not in given:
        raise InputError(f"{options.source} has no labelled training rows; add some.")
    if chunks[0].groups is None:
        return _Rows(chunks, used, given, None, y, classes)
    # Test arrays come without groups, and are then taken to share none.
    every = [g for c in chunks for g in c.groups or [f"\0{c.split}."] * len(c)]
    named = [every[i] for i in used]
    if None in named:
        raise InputError(f"{_where(chunks, used[named.index(None)])} has no group; fill it in.")
    names, groups = np.unique([str(group) for group in named], return_inverse=True)
    sides = np.bincount(np.unique(groups * 3 + given) // 3)
    if shared := names[sides > 1].tolist():
        raise InputError(
            f"{options.source}: the groups {listed(shared)} lie in more than one of the given "
            "splits; move each to one side, or give all rows in one table."
        )
    return _Rows(chunks, used, given, groups, y, classes)


def _from_images(
    rows: _Rows, train: np.ndarray, reading: Reading, decoded: dict[Any, Any]
) -> tuple[np.ndarray, Schema]:
    from dctppdc.data import images

    every = [picture for chunk in rows.chunks for picture in images.pictures(chunk)]
    pictures = [every[i] for i in rows.used]
    if reading.like:
        target = replace(
            images.target_of(reading.like.schema_, reading.options.source), resize=True
        )
    else:
        target = images.choose_target([pictures[i] for i in train], reading)
    if target not in decoded:
        own = replace(reading, notes=[])
        decoded.clear()
        decoded[target] = *images.decode_all(pictures, target, own), own.notes
    x, resized, notes = decoded[target]
    reading.notes += notes
    pixels = Pixels(resize=resized or reading.options.size is not None)
    if target.mode == "F":
        check_finite(x, rows.where)
        measured = fit_pixels(x[train, 0], reading.options)[1]
        pixels = measured.model_copy(update={"resize": pixels.resize, "deep": True})
        pixels = (reading.like and reading.like.schema_.pixels) or pixels
        x = rescale(x, pixels)
    return x, Schema(kind="image", shape=target.shape, classes=rows.classes, pixels=pixels)


def _from_pixels(
    x: np.ndarray, rows: _Rows, train: np.ndarray, reading: Reading
) -> tuple[np.ndarray, Schema]:
    check_finite(x, rows.where)
    shape, pixels = fit_pixels(x[train], reading.options)
    pixels = (reading.like and reading.like.schema_.pixels) or pixels
    schema = Schema(kind="image", shape=shape, classes=rows.classes, pixels=pixels)
    reading.reserve(x.size * (1 if pixels.scale == 255 else 4), reading.options.source)
    x = x.reshape(len(x), *(reading.options.shape or x.shape[1:]))
    for split in set(rows.given.tolist()) - {TRAIN}:
        origin = f"{reading.options.source}'s {SPLITS[split]} split"
        own = x[rows.given == split]
        if not np.array_equal(
            encode_pixels(own, schema, Chunk(origin)), rescale(arrange(own, schema, origin), pixels)
        ):
            raise InputError(
                f"{origin} has pixels up to 1, unlike the training split; scale them alike."
            )
    return rescale(arrange(x, schema, reading.options.source), pixels), schema


def _from_table(
    rows: _Rows, train: np.ndarray, others: tuple[str, ...], reading: Reading
) -> tuple[np.ndarray, Schema]:
    from dctppdc.data import cells, columns, labels

    options, first = reading.options, rows.chunks[0]
    if first.array is None and first.table is not None:
        names = [name for name in first.table.column_names if name not in others]
        table = labels.joined(rows.chunks, names)
        keep = {columns.find_column(name, names, "keep", first.origin) for name in options.keep}
    else:
        arrays = [chunk.array for chunk in rows.chunks if chunk.array is not None]
        table = cells.as_table(np.concatenate(arrays), first.origin)
        names, keep = table.column_names, set(table.column_names)
    if len(rows.used) < len(table):
        table = table.take(rows.used)
    if reading.like:
        fitted = reading.like.schema_.columns
    elif options.shape:
        fitted = tuple(Column(name=name) for name in names)
    else:
        fitted = columns.fit_columns(table, train, keep, len(rows.classes), rows.where, reading)
        sample = train[:: 1 + len(train) // 2000]
        chosen = [column.name for column in fitted if column.name not in keep]
        columns.point_out(table.select(chosen).take(sample), rows.y[sample], reading)
        side = math.isqrt(len(names))
        if side >= 8 and side**2 == len(names) and first.array is None:
            reading.note(f"If the columns are pixels, set `shape: [{side}, {side}]`.")
    width = sum(len(column.categories) or 1 for column in fitted)
    reading.reserve(4 * len(table) * width, options.source)
    x = columns.read_columns(table, fitted, rows.where, reading)
    schema = Schema(shape=(width,), classes=rows.classes)
    if options.shape:
        x, schema = _from_pixels(x, rows, train, reading)
    how = options.model_dump(include={"delimiter", "decimal", "sheet"})
    named = first.array is None and first.named
    return x, schema.model_copy(
        update={"columns": fitted, "header": tuple(names), "named": named, **how}
    )


def _describe(samples: Samples, schema: Schema, reading: Reading) -> DataInfo:
    train, validation, test = parts = [samples.y[samples.rows(split)] for split in range(3)]
    counts = np.bincount(train, minlength=samples.n_classes)
    if absent := [name for name, count in zip(schema.classes, counts, strict=True) if not count]:
        if any(len(held) and not counts[held].any() for held in (validation, test)):
            raise InputError(
                f"{reading.options.source}: the held-out rows' classes ({listed(absent)}) are not "
                "among the training rows'; name them alike in every split."
            )
        reading.note(f"Classes with no training row can never be predicted: {listed(absent)}.")
    return DataInfo(
        source=reading.options.source,
        fingerprint=_fingerprint(samples, schema),
        rows={name: len(y) for name, y in zip(SPLITS, parts, strict=True)},
        majority_accuracy=float(
            np.mean((validation if len(validation) else train) == counts.argmax())
        ),
        notes=reading.notes,
        schema_=schema,
    )


def _fingerprint(samples: Samples, schema: Schema) -> str:
    """A hash of each split's encoded rows and labels. Records hold it, so it must not change."""
    import xxhash

    digest = xxhash.xxh3_128(repr(schema.classes).encode())
    step = max(1, CHUNK_VALUES // math.prod(samples.shape))
    for rows in map(samples.rows, range(len(SPLITS))):
        y = samples.y[rows]
        digest.update(f"{samples.x.dtype}{(len(y), *samples.shape)}".encode())
        for start in range(rows.start, rows.stop, step):
            digest.update(samples.encoded(slice(start, min(start + step, rows.stop))).x.data)
        digest.update(f"{y.dtype}{y.shape}".encode())
        digest.update(y.data)
    return digest.hexdigest()
