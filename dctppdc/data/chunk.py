"""The one contract between the readers and what consumes them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dctppdc.config.data_options import DataSpec, Progress
from dctppdc.data.dataset import TRAIN
from dctppdc.data.schema import DataInfo, Rule, Schema
from dctppdc.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa

    from dctppdc.data.tables.table import Table

CHUNK_VALUES = 1 << 22

Where = Callable[[int], str]  # names a row in messages


@dataclass
class Chunk:
    """Consecutive raw rows of one input: an array, images, signals, or else a table's columns."""

    origin: str
    split: int = TRAIN
    array: np.ndarray | None = None
    images: list[str] | list[bytes] | None = None  # paths, or the files' content
    signals: list[np.ndarray] | None = None  # each (channels, its own length)
    rates: list[int] | None = None  # of the signals, if they are sound files
    table: Table | None = None
    typed: dict[str, pa.Array] | None = None  # new input's Arrow columns, where its file has types
    names: list[str] | None = None  # of the image or sound files
    labels: Sequence[object] | None = None
    groups: Sequence[object] | None = None  # that came as an array
    about: Table | None = None  # columns that describe the rows, and are no inputs
    bouts: Sequence[str] | None = None  # of a recording's windows
    file: str | None = None  # within the source, if that is a folder
    are_samples: bool = True  # rows of units or totals in new input are not
    label_column: str | None = None  # where the file itself says which it is
    file_class: str | None = None  # the class, should this be a folder with one table per class
    numbers: np.ndarray | None = None  # each row's number in its file, from 1

    def __len__(self) -> int:
        every = (self.array, self.images, self.signals, self.table)
        return next(len(rows) for rows in every if rows is not None)

    def where(self, row: int) -> str:
        if self.rates and self.names:
            return f"{self.origin}/{self.names[row]}"
        return f"{self.origin}, row {row + 1 if self.numbers is None else self.numbers[row]}"

    def take(self, rows: np.ndarray) -> Chunk:
        """Those rows of a table or an array."""
        return replace(
            self,
            array=None if self.array is None else self.array[rows],
            table=self.table and self.table.take(rows),
            about=self.about and self.about.take(rows),
            typed=self.typed and {name: column.take(rows) for name, column in self.typed.items()},
            labels=self.labels and [self.labels[row] for row in rows.tolist()],
            groups=self.groups and [self.groups[row] for row in rows.tolist()],
            numbers=rows + 1 if self.numbers is None else self.numbers[rows],
        )


def whole_file(parts: list[Chunk]) -> Chunk:
    """The consecutive chunks of one table as one."""
    if len(parts) == 1:
        return parts[0]
    import pyarrow as pa

    from dctppdc.data.tables.table import join

    first, typed = parts[0], [part.typed for part in parts if part.typed]
    return replace(
        first,
        table=join([part.table for part in parts if part.table is not None]),
        about=first.about and join([part.about for part in parts if part.about is not None]),
        typed=first.typed and {n: pa.concat_arrays([t[n] for t in typed]) for n in first.typed},
        labels=[*chain(*(part.labels or () for part in parts))] or None,
        numbers=np.concatenate([part.numbers for part in parts if part.numbers is not None]),
    )


@dataclass
class Reading:
    """One pass over a source."""

    options: DataSpec
    schema: Schema | None = None  # if given, nothing that it holds is inferred again
    streaming: bool = False  # whether the rows are new input, which is not kept
    progress: Progress | None = None
    like: DataInfo | None = None  # what an earlier launch of the sweep found
    notes: list[str] = field(default_factory=list)
    found: dict[str, object] = field(default_factory=dict)  # this and the next as in `DataInfo`
    unstated: set[str] = field(default_factory=set)
    described: bool = False  # whether another file gave the labels
    recorded_once: list[object] = field(default_factory=list)  # the classes that have one bout
    header: tuple[str, ...] = ()  # the names by which a later file's header is known
    # The delimiters that were detected, by how often a file's lines hold each possible one.
    delimiters: dict[tuple[int, ...], str] = field(default_factory=dict)
    verbatim: tuple[str, ...] = ()  # the columns whose text is needed as written, in lower case
    hint: str = ""  # ends the message if the labels are refused

    def __post_init__(self) -> None:
        self.schema = self.like.schema_ if self.like else self.schema
        if self.like:
            given = self.options.model_dump(exclude_defaults=True)
            self.find(True, **{k: v for k, v in self.like.found.items() if k not in given})
        if self.schema and self.schema.named:
            self.header = self.schema.header

    def lacks(self, rule: Rule) -> bool:
        return self.schema is not None and rule in self.schema.lacks

    def find(self, stated: bool = True, **options: object) -> None:
        """From here on, the data is read as if the spec gave these options."""
        new = {k: v for k, v in options.items() if v not in (None, getattr(self.options, k))}
        self.options = DataSpec.model_validate(self.options.model_dump() | new)
        self.found |= new
        self.unstated.update(() if stated else new)

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

    def report(self, what: str, done: int, total: int) -> None:
        if self.progress:
            self.progress(what, done, total)

    def reserve(self, size: int, origin: object) -> None:
        """Refuses data that is to be kept and would not fit."""
        if not self.streaming:
            check_size(size, origin)


@cache
def memory_bytes() -> int:
    import psutil  # serving never needs it

    total = psutil.virtual_memory().total
    for limit in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            total = min(total, int(Path("/sys/fs/cgroup", limit).read_text()))
    return total


def check_size(size: int, origin: object) -> None:
    # Loading holds the raw rows, the decoded rows and their splits at the same time.
    limit = memory_bytes() // 4
    if size > limit:
        raise InputError(
            f"{origin} needs {size / 1e9:,.1f} GB once decoded, and the limit is {limit / 1e9:.1f} "
            "GB, a quarter of this machine's memory; use fewer rows, a smaller image `size`, or "
            "shorter signals."
        )


def sample_shape(x: np.ndarray, options: DataSpec) -> tuple[int, ...]:
    """That of one row of `x`, unless the option `shape` lays the same values out otherwise."""
    sample = options.shape or x.shape[1:]
    if math.prod(sample) != math.prod(x.shape[1:]):
        raise InputError(
            f"{options.source}: `shape` {list(sample)} takes {math.prod(sample):,} values, but a "
            f"row has {math.prod(x.shape[1:]):,}; correct it, or `ignore` the other columns."
        )
    return sample
