"""The one contract between the readers and what consumes them."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dctppdc.config.data_options import DataSpec, Progress
from dctppdc.data.dataset import TRAIN
from dctppdc.data.schema import VERSION, DataInfo, Schema
from dctppdc.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa

    from dctppdc.data.tables.table import Table

CHUNK_VALUES = 1 << 22
LABEL_NAMES = ("label", "labels", "class", "target", "y")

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
    groups: Sequence[object] | None = None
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


@dataclass
class Reading:
    """One pass over a source."""

    options: DataSpec
    schema: Schema | None = None  # if given, nothing that it holds is inferred again
    streaming: bool = False  # whether the rows are new input, which is not kept
    progress: Progress | None = None
    like: DataInfo | None = None  # what an earlier launch of the sweep found
    notes: list[str] = field(default_factory=list)
    suggested: dict[str, object] = field(default_factory=dict)  # as in `DataInfo`
    header: tuple[str, ...] = ()  # the names by which a later file's header is known
    # The delimiters that were detected, by how often a file's lines hold each possible one.
    delimiters: dict[tuple[int, ...], str] = field(default_factory=dict)
    hint: str = ""  # ends the message if the labels are refused

    def __post_init__(self) -> None:
        self.schema = self.like.schema_ if self.like else self.schema
        if self.schema and self.schema.named:
            self.header = self.schema.header

    @property
    def version(self) -> int:
        return self.schema.version if self.schema else VERSION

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


def tidy(text: object) -> str:
    """Spells accents and spaces one way, and escapes what is not Unicode, as in a file's name."""
    valid = str(text).encode(errors="backslashreplace").decode()
    return " ".join(unicodedata.normalize("NFC", valid).split())


def listed(items: Iterable[object], most: int = 6) -> str:
    shown = [repr(item) if len(repr(item)) <= 60 else f"{item!r:.57}..." for item in items]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


@contextmanager
def read_errors(origin: object, remedy: str = "repair or replace it") -> Iterator[None]:
    """Readers raise all manner of exceptions on a damaged file; each becomes one message."""
    try:
        yield
    except (InputError, ImportError):
        raise
    except Exception as error:
        cause = (str(error).splitlines() or [type(error).__name__])[0][:300].rstrip(".")
        raise InputError(f"{origin} cannot be read ({cause}); {remedy}.") from error
