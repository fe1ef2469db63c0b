"""Raw chunks to a data set: label, split, then fit the decoding on the training rows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from dctppdc.data.cache import fingerprint
from dctppdc.data.chunk import SPLITS, TEST, TRAIN, Chunk, Reading, counted, listed
from dctppdc.data.dataset import Dataset, Split
from dctppdc.data.pixels import arrange, check_finite, encode_pixels, fit_pixels, rescale
from dctppdc.data.schema import Column, DataInfo, Loaded, Pixels, Schema
from dctppdc.data.splits import assign_splits, index_classes
from dctppdc.errors import InputError

_COLUMN_OPTIONS = ("label", "group", "ignore", "keep", "header", "skip_rows", "delimiter", "sheet")


@dataclass(frozen=True)
class _Rows:
    """The labelled rows of all chunks, numbered through, with their classes and splits."""

    chunks: list[Chunk]
    used: np.ndarray
    given: np.ndarray  # the source's own split
    split: np.ndarray
    y: np.ndarray
    classes: list[Any]

    @property
    def train(self) -> np.ndarray:
        return np.flatnonzero(self.split == TRAIN)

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
    rows = _label_and_split(chunks, roles.get("label"), seed, reading)
    if first.images:
        x, schema = _from_images(rows, reading)
    elif first.array is not None and (first.array.ndim > 2 or options.shape):
        x = _kept(np.concatenate([c.array for c in rows.chunks if c.array is not None]), rows)
        x, schema = _from_pixels(x, rows, reading)
    else:
        x, schema = _from_table(rows, others, reading)
        schema = schema.model_copy(update=roles)
    return _describe(x, rows, schema, reading)


def _kept(x: np.ndarray, rows: _Rows) -> np.ndarray:
    return x if len(x) == len(rows.used) else x[rows.used]


def _label_and_split(chunks: list[Chunk], column: str | None, seed: int, reading: Reading) -> _Rows:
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
    groups = None
    if chunks[0].groups is not None:
        # Test arrays come without groups, and are then taken to share none.
        every = [g for c in chunks for g in c.groups or [f"\0{c.split}."] * len(c)]
        groups = [every[i] for i in used]
        if None in groups:
            raise InputError(
                f"{_where(chunks, used[groups.index(None)])} has no group; fill it in."
            )
    return _Rows(chunks, used, given, assign_splits(y, given, groups, seed, reading), y, classes)


def _from_images(rows: _Rows, reading: Reading) -> tuple[np.ndarray, Schema]:
    from dctppdc.data import images

    every = [picture for chunk in rows.chunks for picture in images.pictures(chunk)]
    pictures = [every[i] for i in rows.used]
    target = images.choose_target([pictures[i] for i in rows.train], reading)
    x, resized = images.decode_all(pictures, target, reading)
    pixels = Pixels(resize=resized or reading.options.size is not None)
    if target.mode == "F":
        check_finite(x, rows.where)
        measured = fit_pixels(x[rows.train, 0], reading.options)[1]
        pixels = measured.model_copy(update={"resize": pixels.resize, "deep": True})
        x = rescale(x, pixels)
    return x, Schema(shape=target.shape, classes=rows.classes, pixels=pixels)


def _from_pixels(x: np.ndarray, rows: _Rows, reading: Reading) -> tuple[np.ndarray, Schema]:
    check_finite(x, rows.where)
    shape, pixels = fit_pixels(x[rows.train], reading.options)
    schema = Schema(shape=shape, classes=rows.classes, pixels=pixels)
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
    rows: _Rows, others: tuple[str, ...], reading: Reading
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
    if options.shape:
        fitted = tuple(Column(name=name) for name in names)
    else:
        fitted = columns.fit_columns(
            table, rows.train, keep, len(rows.classes), rows.where, reading
        )
        sample = rows.train[:: 1 + len(rows.train) // 2000]
        chosen = [column.name for column in fitted if column.name not in keep]
        columns.point_out(table.select(chosen).take(sample), rows.y[sample], reading)
        side = math.isqrt(len(names))
        if side >= 8 and side**2 == len(names) and first.array is None:
            reading.note(f"If the columns are pixels, set `shape: [{side}, {side}]`.")
    x = columns.encode_columns(table, fitted, rows.where, reading)
    schema = Schema(shape=x.shape[1:], classes=rows.classes)
    if options.shape:
        x, schema = _from_pixels(x, rows, reading)
    how = options.model_dump(include={"delimiter", "decimal", "sheet"})
    named = first.array is None and first.named
    return x, schema.model_copy(
        update={"columns": fitted, "header": tuple(names), "named": named, **how}
    )


def _describe(x: np.ndarray, rows: _Rows, schema: Schema, reading: Reading) -> Loaded:
    masks = [rows.split == split for split in range(3)]
    train, validation, test = (Split(x[mask], rows.y[mask]) for mask in masks)
    dataset = Dataset(train, validation, test, len(rows.classes), schema.kind)
    counts = np.bincount(train.y, minlength=dataset.n_classes)
    if absent := [name for name, count in zip(rows.classes, counts, strict=True) if not count]:
        if not (counts[validation.y].any() and counts[test.y].any()):
            raise InputError(
                f"{reading.options.source}: the held-out rows' classes ({listed(absent)}) are not "
                "among the training rows'; name them alike in every split."
            )
        reading.note(f"Classes with no training row can never be predicted: {listed(absent)}.")
    info = DataInfo(
        source=reading.options.source,
        fingerprint=fingerprint(dataset, rows.classes),
        rows={name: int(mask.sum()) for name, mask in zip(SPLITS, masks, strict=True)},
        majority_accuracy=float(np.mean(validation.y == counts.argmax())),
        notes=reading.notes,
        schema_=schema,
    )
    return Loaded(dataset, info)
