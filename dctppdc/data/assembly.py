"""Raw chunks to samples: label, split, infer the schema from the training rows, and decode.

Pillow and pyarrow are imported for the data that needs them, which keeps `sweep --check` quick.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import xxhash

from dctppdc.data import leaks, splits
from dctppdc.data.chunk import CHUNK_VALUES, Chunk, Reading, counted, listed
from dctppdc.data.classes import index_classes
from dctppdc.data.dataset import SPLITS, TEST, TRAIN, Samples
from dctppdc.data.images.pixels import arrange, check_finite, infer_pixels, rescale
from dctppdc.data.schema import VERSION, Column, DataInfo, Loaded, Pixels, Schema
from dctppdc.errors import InputError

_COLUMN_OPTIONS = ("label", "group", "ignore", "keep", "header", "skip_rows", "delimiter", "sheet")
_SUBJECTS = ("patient", "subject", "participant", "speaker")
_LEAST_SIDE = 8  # of a table that may be square images

# From the training rows' indices to all decoded rows, and the fields of their schema.
Decoder = Callable[[np.ndarray, Reading], tuple[np.ndarray, dict[str, Any]]]


@dataclass(frozen=True)
class _Rows:
    """The labelled rows of all chunks."""

    chunks: list[Chunk]
    used: np.ndarray  # their indices among all rows

    def where(self, row: int) -> str:
        starts = np.cumsum([0, *map(len, self.chunks)])
        index = int(np.searchsorted(starts, self.used[row], "right")) - 1
        return self.chunks[index].where(self.used[row] - starts[index])

    def each(self, of: Callable[[Chunk], Any]) -> list[Any]:
        """One value per row, from a list per chunk."""
        every = [value for chunk in self.chunks for value in of(chunk)]
        return every if len(every) == len(self.used) else [every[i] for i in self.used]

    @property
    def index(self) -> np.ndarray | slice:
        return slice(None) if len(self.used) == sum(map(len, self.chunks)) else self.used

    @property
    def given(self) -> np.ndarray:
        """The source's own split."""
        return np.repeat([c.split for c in self.chunks], [*map(len, self.chunks)])[self.used]

    def file_names(self) -> list[str]:
        """Without their folders and extensions."""
        paths = self.each(lambda chunk: chunk.names or [chunk.origin] * len(chunk))
        return [path.rpartition("/")[2].rsplit(".", 1)[0] for path in paths]


def assemble(chunks: list[Chunk], seed: int, folds: int | None, reading: Reading) -> Loaded:
    chunks = sorted((chunk for chunk in chunks if len(chunk)), key=lambda chunk: chunk.split)
    _check_alike(chunks, reading)
    options, first = reading.options, chunks[0]
    fields: dict[str, Any] = {"version": VERSION}
    numbers = first.table is None and first.array is not None and first.array.ndim == 2
    if numbers and not options.shape:
        from dctppdc.data.tables.table import as_table

        for chunk in chunks:
            chunk.table, chunk.array = as_table(chunk.array, chunk.origin), None
    labelled_by_files = bool(first.images) and first.table is None and not options.labels
    if first.table is not None:
        from dctppdc.data.tables.roles import take_roles

        fields["header"], fields["label"] = take_roles(chunks, reading)
        labelled_by_files |= first.labels == [first.file_class] * len(first)
    rows = _labelled(chunks, reading)
    y, fields["classes"] = index_classes(
        rows.each(lambda c: c.labels), fields.get("label"), labelled_by_files, reading
    )
    groups, given, table = _groups(rows, reading), rows.given, None
    if first.images:
        decode = _image_files(rows, reading)
    elif first.array is not None:
        decode = _image_arrays(np.concatenate([c.array for c in rows.chunks])[rows.index], rows)
    else:
        from dctppdc.data.tables.table import join

        table = join([c.table for c in rows.chunks if c.table is not None]).take(rows.index)
        decode = _table(table, rows, numbers, len(fields["classes"]))

    # Identical rows show only once decoded, so a first decoding serves the split and nothing else.
    draft, found = decode(np.flatnonzero(given == TRAIN), replace(reading, notes=[]))
    copies = splits.copies(draft, found["kind"])
    del draft
    cut = splits.cut(y, given, groups, copies, options, seed, folds, reading.like)
    split, reading.notes = cut.split, [*reading.notes, *cut.notes]
    train = np.flatnonzero(split == TRAIN)
    x, found = decode(train, reading)
    if reading.schema:  # the classes may have changed, which the fingerprint then shows
        schema = reading.schema.model_copy(update={"classes": fields["classes"]})
    else:
        schema = Schema(**fields, **found)
        if schema.kind == "table":
            schema = schema.with_fills(x[train])
            leaks.point_out_columns(x[train], y[train], schema.columns, reading)
        if groups is None:
            for column, names, patterns in _possible_groups(rows, table, schema, reading):
                if not reading.suggested.keys() & {"group", "group_pattern"}:
                    leaks.suggest_group(column, names, patterns, (x, y, given, train), reading)
    if schema.kind == "table":  # training holds the encoded rows
        reading.reserve(4 * len(x) * schema.shape[0], options.source)
    order = np.argsort(split, kind="stable")
    samples = Samples(
        x[order],
        y[order],
        split[order],
        None if cut.fold is None else cut.fold[train],
        cut.units[order],
        len(schema.classes),
        schema.kind,
        schema.encoding,
    )
    return Loaded(samples, _describe(samples, schema, cut.copies_together, reading))


def _check_alike(chunks: list[Chunk], reading: Reading) -> None:
    def kind(chunk: Chunk) -> str:
        return "image files" if chunk.images else "tables" if chunk.array is None else "arrays"

    options = reading.options
    if not chunks:
        raise InputError(f"{options.source} has no rows; give one row or image per sample.")
    first = chunks[0]
    for chunk in chunks:
        shapes = [None if c.array is None else c.array.shape[1:] for c in (first, chunk)]
        if (kind(chunk), chunk.table is None) != (kind(first), first.table is None):
            raise InputError(f"{chunk.origin} and {first.origin} differ in kind; use one.")
        if shapes[0] != shapes[1]:
            raise InputError(
                f"{chunk.origin} has samples of shape {shapes[1]}, but {first.origin} of "
                f"{shapes[0]}; make them alike."
            )
    has_columns = first.table is not None or (len(shapes[0] or ()) == 1 and not options.shape)
    unused = (
        [] if has_columns else [o for o in _COLUMN_OPTIONS if o != "label" or not options.labels]
    )
    unused += ["shape", "channels"] if first.images else ["size", "grey"]
    if given := [name for name in unused if getattr(options, name) not in (None, ())]:
        raise InputError(
            f"{options.source} holds {kind(first)}, to which `{given[0]}` does not apply; "
            "remove it."
        )


def _labelled(chunks: list[Chunk], reading: Reading) -> _Rows:
    options, total = reading.options, sum(map(len, chunks))
    has_test = any(chunk.split == TEST for chunk in chunks)
    chunks = [c for c in chunks if any(label is not None for label in c.labels or ())]
    if not chunks or (options.test and has_test and chunks[-1].split != TEST):
        raise InputError(
            f"{options.test if chunks else options.source} has no labels. Images need a folder "
            "per class, tables a class column, and arrays their y; or name a file with `labels`."
        )
    if chunks[0].split != TRAIN:
        raise InputError(f"{options.source} has no labelled training rows; add some.")
    used = np.flatnonzero([label is not None for chunk in chunks for label in chunk.labels or ()])
    if len(used) < total:
        reading.note(f"Left out {counted(total - len(used), 'row')} without a label.")
    return _Rows(chunks, used)


def _groups(rows: _Rows, reading: Reading) -> np.ndarray | None:
    options = reading.options
    if rows.chunks[0].groups is not None:
        # Test arrays come without groups, and are then taken to share none.
        named = rows.each(lambda c: c.groups or [f"\0{c.split}."] * len(c))
        if None in named:
            raise InputError(f"{rows.where(named.index(None))} has no group; fill it in.")
    elif options.group_pattern:
        named = rows.file_names()
    else:
        return None
    names, groups = np.unique(leaks.group_names(named, options.group_pattern), return_inverse=True)
    if len(names) == len(groups) and not reading.like:
        raise InputError(
            f"{options.source}: every row is a group of its own ({listed(names[:3].tolist())}), so "
            "nothing is kept together. Name a column whose values repeat with `group`, or the part "
            f"that repeats with `group_pattern`, such as '{leaks.PATTERNS[0]}'."
        )
    sides = np.bincount(np.unique(groups * len(SPLITS) + rows.given) // len(SPLITS))
    if shared := names[sides > 1].tolist():
        raise InputError(
            f"{options.source}: the groups {listed(shared)} lie in more than one of the given "
            "splits; move each to one side, or give all rows in one table."
        )
    return groups


def _possible_groups(rows: _Rows, table: Any, schema: Schema, reading: Reading) -> Any:
    """Yields a column of ids, or None for file names, with its values and the patterns to try."""
    if rows.chunks[0].names:
        yield None, rows.file_names(), leaks.PATTERNS
    if table is not None:
        from dctppdc.data.tables import cells, columns

        features = {column.name for column in schema.columns}
        is_text = (table.flags & (cells.TEXT | cells.OTHER) == cells.TEXT).all(0)
        for i, name in enumerate(table.names):
            subject = name.lower() in _SUBJECTS and name not in reading.options.keep
            whole = subject or (name not in features and columns.is_id_name(name))
            parts = leaks.PATTERNS if is_text[i] and (whole or name not in features) else ()
            if (whole or parts) and None not in (names := table.labels(i)):
                yield name, names, (*parts, None) if whole else parts


def _image_files(rows: _Rows, reading: Reading) -> Decoder:
    from dctppdc.data.images import files

    pictures = rows.each(files.pictures)
    decode_all = lru_cache(1)(lambda target: files.decode_all(pictures, target, reading))

    def decode(train: np.ndarray, reading: Reading) -> tuple[np.ndarray, dict[str, Any]]:
        options, stored = reading.options, reading.schema
        if stored:
            target = replace(files.target_of(stored, options.source), resize=True)
        else:
            target = files.choose_target([pictures[i] for i in train], options)
        x, changes = decode_all(target)
        for sentence, count in changes.items():
            reading.note(sentence.format(counted(count, "image")))
        resize = any(sentence.startswith("Resized") for sentence in changes) or bool(options.size)
        pixels = Pixels(resize=resize)
        if target.deep:
            x, found = _image_arrays(x, rows)(
                train, replace(reading, options=options.model_copy(update={"channels": "first"}))
            )
            pixels = found["pixels"].model_copy(update={"resize": resize, "deep": True})
        return x, {"kind": "image", "shape": target.shape, "pixels": pixels}

    return decode


def _image_arrays(raw: np.ndarray, rows: _Rows) -> Decoder:
    check_finite(raw, rows.where)

    def decode(train: np.ndarray, reading: Reading) -> tuple[np.ndarray, dict[str, Any]]:
        options = reading.options
        shape, pixels = infer_pixels(raw[train], options)
        pixels = (reading.schema and reading.schema.pixels) or pixels
        reading.reserve(raw.size * (1 if pixels.scale == 255 else 4), options.source)
        if pixels.scale not in (1, 255):
            reading.note(f"Divided the pixels by {pixels.scale:g}, their largest training value.")
        x = raw.reshape(len(raw), *(options.shape or raw.shape[1:]))
        for split in set(rows.given.tolist()) - {TRAIN}:
            peak = float(x[rows.given == split].max())
            if 0 < peak <= 1 < pixels.scale or peak > 5 * pixels.high:
                raise InputError(
                    f"{options.source}'s {SPLITS[split]} split has pixels up to {peak:g}, unlike "
                    "the training split; scale them alike."
                )
        x = rescale(arrange(x, shape, pixels, options.source), pixels)
        return x, {"kind": "image", "shape": shape, "pixels": pixels}

    return decode


def _table(table: Any, rows: _Rows, keep_all: bool, n_classes: int) -> Decoder:
    from dctppdc.data.tables import columns, roles

    def decode(train: np.ndarray, reading: Reading) -> tuple[np.ndarray, dict[str, Any]]:
        options, names, origin = reading.options, table.names, rows.chunks[0].origin
        keep = {roles.find_column(name, names, "keep", origin) for name in options.keep}
        keep |= set(names if keep_all or options.shape else ())
        if reading.schema:
            found: tuple[Column, ...] = reading.schema.columns
        else:
            found = columns.infer_columns(
                table.take(train), keep, n_classes, lambda row: rows.where(train[row]), reading
            )
        if options.shape:  # an empty pixel is refused, and text is too
            found = tuple(c.model_copy(update={"categories": (), "gap": False}) for c in found)
        fields = options.model_dump(include={"decimal", "sheet"})
        fields |= {"kind": "table", "columns": found, "named": table.named}
        fields |= {"delimiter": table.delimiter, "shape": (sum(c.width for c in found),)}
        schema = reading.schema or Schema(version=VERSION, classes=[], **fields)
        features = columns.match_columns(replace(table, named=True), Chunk(origin), schema)
        x = columns.read_columns(features, schema, rows.where, reading)
        if options.shape:
            x, image = _image_arrays(x, rows)(train, reading)
            return x, fields | image
        side = math.isqrt(len(names))
        if side >= _LEAST_SIDE and side**2 == len(names) and not keep_all:
            reading.note(f"If the columns are pixels, set `shape: [{side}, {side}]`.")
        return x, fields

    return decode


def _describe(samples: Samples, schema: Schema, together: bool, reading: Reading) -> DataInfo:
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
        folds=samples.folds,
        copies_together=together,
        notes=reading.notes,
        suggested=reading.suggested,
        schema_=schema,
    )


def _fingerprint(samples: Samples, schema: Schema) -> str:
    """A hash of each split's encoded rows and labels. Records hold it, so it must not change."""

    digest = xxhash.xxh3_128(repr(schema.classes).encode())
    step = max(1, CHUNK_VALUES // math.prod(samples.shape))
    for rows in map(samples.rows, range(len(SPLITS))):
        y = samples.y[rows]
        digest.update(f"{samples.x.dtype}{(len(y), *samples.shape)}".encode())
        for start in range(rows.start, rows.stop, step):
            digest.update(samples.encoded(slice(start, min(start + step, rows.stop))).x.data)
        digest.update(f"{y.dtype}{y.shape}".encode())
        digest.update(y.data)
    if samples.fold is not None:
        digest.update(samples.fold.data)
    return digest.hexdigest()
