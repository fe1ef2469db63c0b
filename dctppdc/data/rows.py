"""The labelled rows of a source's chunks, and the options that suit them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from dctppdc.config.data_options import DataSpec, Kind
from dctppdc.data.chunk import Chunk, Reading
from dctppdc.data.dataset import TEST, TRAIN
from dctppdc.data.signals.samples import LEAST_LENGTH
from dctppdc.data.wording import counted
from dctppdc.errors import InputError

if TYPE_CHECKING:
    from dctppdc.data.tables.table import Table

_ROLE_OPTIONS = ("label", "group", "time", "ignore", "keep")
_LAYOUT_OPTIONS = ("header", "skip_rows", "delimiter", "sheet")
SIGNAL_OPTIONS = ("window", "length", "unequal", "rate")

T = TypeVar("T")


@dataclass(frozen=True)
class Rows:
    chunks: list[Chunk]
    used: np.ndarray  # the labelled rows' indices among all rows

    def where(self, row: int) -> str:
        starts = np.cumsum([0, *map(len, self.chunks)])
        index = int(np.searchsorted(starts, self.used[row], "right")) - 1
        return self.chunks[index].where(self.used[row] - starts[index])

    def each(self, of: Callable[[Chunk], Sequence[T]]) -> list[T]:
        """One value per row, from a list per chunk."""
        every = [value for chunk in self.chunks for value in of(chunk)]
        return every if len(every) == len(self.used) else [every[i] for i in self.used]

    @property
    def index(self) -> np.ndarray | slice:
        """`used`, as a slice where that saves a copy."""
        return slice(None) if len(self.used) == sum(map(len, self.chunks)) else self.used

    @cached_property
    def given(self) -> np.ndarray:
        """The source's own split."""
        return np.repeat([c.split for c in self.chunks], [*map(len, self.chunks)])[self.used]

    def array(self) -> np.ndarray:
        """It may be the caller's own, so it must not be written to."""
        arrays = [chunk.array for chunk in self.chunks if chunk.array is not None]
        return (arrays[0] if len(arrays) == 1 else np.concatenate(arrays))[self.index]

    @cached_property
    def files(self) -> tuple[list[str], np.ndarray]:
        """The files' paths, and each row's index into them."""
        paths = [path for c in self.chunks for path in c.names or [c.file or c.origin]]
        sizes = [n for c in self.chunks for n in ([1] * len(c) if c.names else [len(c)])]
        return paths, np.repeat(np.arange(len(paths)), sizes)[self.used]

    @cached_property
    def table(self) -> Table | None:
        return self._joined([chunk.table for chunk in self.chunks])

    @cached_property
    def tables(self) -> list[Table]:
        """The columns that may be inputs, and those that only describe the rows."""
        both = self.table, self._joined([chunk.about for chunk in self.chunks])
        return [table for table in both if table is not None and table.names]

    def _joined(self, tables: list[Table | None]) -> Table | None:
        if (first := tables[0]) is None:
            return None
        from dctppdc.data.tables.table import empty, join

        alike = [
            table if table and len(table.names) == len(first.names) else empty(len(chunk), first)
            for table, chunk in zip(tables, self.chunks, strict=True)
        ]
        return join(alike).take(self.index)

    def column(self, name: str, option: str) -> Table:
        """The one that this option names."""
        from dctppdc.data.tables.roles import find_column

        names = tuple(each for table in self.tables for each in table.names)
        name = find_column(name, names, option, self.chunks[0].origin)
        return next(t.select([t.names.index(name)]) for t in self.tables if name in t.names)


def check_alike(chunks: list[Chunk], options: DataSpec) -> None:
    """Refuses chunks of different kinds or shapes, and options that are for another kind."""

    def kind(chunk: Chunk) -> str:
        if chunk.signals:
            return "sound files" if chunk.rates else "signals"
        return "image files" if chunk.images else "tables" if chunk.array is None else "arrays"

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
    if first.images and options.kind not in (None, "image"):
        raise InputError(f"{options.source} holds image files; remove `kind: {options.kind}`.")
    unused = ["shape", "channels"] if first.images or first.signals else []
    unused += [] if first.images else ["size", "grey"]
    if first.table is None and not holds_flat_rows(first, options):
        unused[:0] = _LAYOUT_OPTIONS if first.about else (*_ROLE_OPTIONS, *_LAYOUT_OPTIONS)
        unused.append("window")
    elif options.window:
        unused.append("length")
    if given := _given(options, unused):
        raise InputError(
            f"{options.source} holds {kind(first)}, to which `{given[0]}` does not apply; "
            "remove it."
        )
    _check_kind(first, options)


def _given(options: DataSpec, names: Iterable[str]) -> list[str]:
    return [
        name
        for name in names
        if getattr(options, name) not in (None, ())
        and not (name in _ROLE_OPTIONS and getattr(options, name) is False)
    ]


def _check_kind(first: Chunk, options: DataSpec) -> None:
    source, kind = options.source, options.kind
    if not holds_signals(first, options) and (given := _given(options, SIGNAL_OPTIONS)):
        raise InputError(
            f"{source}: `{given[0]}` is for signals; set `kind: signal`, or remove it."
        )
    if options.window and (given := _given(options, ("shape", "channels", "unequal"))):
        raise InputError(f"{source}: `{given[0]}` does not apply to windows; remove it.")
    if kind == "table" and options.shape:
        raise InputError(f"{source}: a table's rows have no `shape`; remove it, or change `kind`.")
    is_flat = not first.images and (first.array is None or first.array.ndim == 2)
    if kind == "image" and is_flat and not options.shape:
        raise InputError(f"{source} has flat rows; to read them as images, set `shape: [H, W]`.")


def holds_signals(chunk: Chunk, options: DataSpec) -> bool:
    return options.kind == "signal" or (bool(chunk.signals) and not options.kind)


def as_kind(chunk: Chunk, kind: Kind | None) -> Chunk:
    """Signals as an array where they are to be images, and any array flat for a table."""
    if chunk.signals and kind in ("table", "image"):
        if len({signal.shape for signal in chunk.signals}) > 1:
            raise InputError(
                f"{chunk.origin} holds signals of several lengths, which make no {kind} rows; "
                "make them alike."
            )
        chunk = replace(chunk, array=np.stack(chunk.signals), signals=None, rates=None)
    if kind == "table" and chunk.array is not None and chunk.array.ndim > 2:
        return replace(chunk, array=chunk.array.reshape(len(chunk), -1))
    return chunk


def holds_flat_rows(chunk: Chunk, options: DataSpec) -> bool:
    """Whether it is a bare array whose rows are read as a table's."""
    if chunk.array is None or chunk.array.ndim != 2 or chunk.table is not None or options.shape:
        return False
    has_columns = options.window or options.ignore or options.group or options.time
    return options.kind != "signal" or bool(has_columns) or chunk.array.shape[1] < LEAST_LENGTH


def labelled(chunks: list[Chunk], reading: Reading) -> Rows:
    options, total = reading.options, sum(map(len, chunks))
    has_test = any(chunk.split == TEST for chunk in chunks)
    chunks = [c for c in chunks if any(label is not None for label in c.labels or ())]
    if not chunks or (options.test and has_test and chunks[-1].split != TEST):
        raise InputError(
            f"{options.test if chunks else options.source} has no labels. Images and sounds "
            "need a folder per class, tables a class column, and arrays their y; or name a "
            f"file with `labels`.{reading.hint}"
        )
    if chunks[0].split != TRAIN:
        raise InputError(f"{options.source} has no labelled training rows; add some.")
    used = np.flatnonzero([label is not None for chunk in chunks for label in chunk.labels or ()])
    if len(used) < total:
        reading.note(f"Left out {counted(total - len(used), 'row')} without a label.")
    return Rows(chunks, used)
