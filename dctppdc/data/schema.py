"""What was loaded, and how to read new input in the same way. Both are stored as JSON."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator

from dctppdc.config.data_options import DataSpec, Kind
from dctppdc.data.dataset import Samples
from dctppdc.data.encoding import Encoding

# Fields that earlier versions lack default to what they did. `version` selects their other rules.
VERSION = 3
_LEAST_UNSCALED = 8  # standardised pixels stay below this
Ending = Literal["file", "blank line"]
Label = bool | int | float | str


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Column(_Stored):
    """One feature if numeric, else one per category. `fill` stands in for an empty cell."""

    name: str
    fill: float | str | None = None
    categories: tuple[str, ...] = ()
    gap: bool = False  # whether one more feature marks an empty cell
    # These three decide what a cell such as 1,234 is.
    decimal: Literal[".", ","] | None = None
    largest: float | None = None  # training magnitude, or None if training had thousands marks
    whole: bool = False

    @property
    def width(self) -> int:
        return (len(self.categories) or 1) + self.gap


def _encoding(columns: tuple[Column, ...]) -> Encoding:
    fill = [c.categories.index(c.fill) if isinstance(c.fill, str) else c.fill for c in columns]
    categories = np.array([len(column.categories) for column in columns])
    return Encoding(categories, np.array([c.gap for c in columns]), np.array(fill, np.float32))


class Pixels(_Stored):
    """The range of the training images' values, and how the images came."""

    low: float = 0
    high: float = 255
    channels_last: bool = False
    flat: bool = False
    resize: bool = False
    deep: bool = False  # image files of more than 8 bits
    whole: bool = True  # whether training had whole numbers alone
    unsigned_share: float = 1  # of the training images, that have no negative value

    @property
    def scale(self) -> float:
        """What raw values are divided by. Small ranges are taken to be scaled already."""
        peak = max(self.high, -self.low)
        return peak if peak >= _LEAST_UNSCALED else 1.0


class Signal(_Stored):
    """How the training signals came."""

    rate: float | None = None  # samples per second
    unequal: Literal["pad", "stretch"] | None = None  # what another length gets; None refuses it
    channels_last: bool = False  # in a flat row, the channels then take turns
    sound: bool = False  # from sound files, whose samples run from -1 to 1
    recording: bool = False  # from a table whose columns are the channels
    # What ends a recording's signal. With None, a recording is cut into windows.
    ends_at: Ending | None = None
    clock: str | None = None  # the column that orders a recording's rows


class Schema(_Stored):
    """Turns raw input into rows of `shape`, and class indices into names."""

    version: int = 1
    kind: Kind = "table"
    shape: tuple[int, ...]
    classes: list[Label]
    pixels: Pixels | None = None
    signal: Signal | None = None
    dtype: str | None = None  # NumPy's name for the type of the raw images or signals
    columns: tuple[Column, ...] = ()
    # Every column of the training table in order, for input that can only be matched by position.
    header: tuple[str, ...] = ()
    named: bool = False
    label: str | None = None
    one_hot: tuple[str, ...] = ()  # the class columns, if each class has its own
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None
    # Per column or channel: the least and the greatest usual size of its training values.
    magnitudes: tuple[tuple[float, float], ...] = ()
    # If a model reads only some of a row: the columns, or else the flat values, in ascending order.
    needed: tuple[int, ...] | None = None

    @model_validator(mode="before")
    @classmethod
    def _kind_of_format_1(cls, stored: object) -> object:
        if isinstance(stored, dict) and stored.get("pixels"):
            return {"kind": "image", **stored}
        return stored

    @cached_property
    def encoding(self) -> Encoding | None:
        return _encoding(self.columns) if self.kind == "table" else None

    @cached_property
    def magnitude_bounds(self) -> np.ndarray:
        return np.array(self.magnitudes).T

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def text_columns(self) -> list[int]:
        return [i for i, column in enumerate(self.columns) if column.categories]

    @cached_property
    def narrowed(self) -> "Schema":
        """For reading a table of just the columns that hold what is `needed`."""
        if self.needed is None or (found := self.columns_of(np.array(self.needed))) is None:
            return self
        return self.updated(columns=[self.columns[i] for i in np.unique(found)], needed=None)

    def columns_of(self, positions: np.ndarray) -> np.ndarray | None:
        """The table's column for each position in a row, or None if no fixed one holds it."""
        if not self.columns or (self.signal and self.signal.unequal and not self.signal.recording):
            return None
        layout = self.signal or self.pixels
        channel, place = np.divmod(positions, math.prod(self.shape[1:]))
        if self.signal and self.signal.recording:
            return channel
        return place * self.shape[0] + channel if layout and layout.channels_last else positions

    def updated(self, **fields: object) -> "Schema":
        """Unlike `model_copy`, this validates the fields and drops the cached properties."""
        current = {name: getattr(self, name) for name in Schema.model_fields}
        return Schema.model_validate(current | fields)

    def samples(
        self,
        x: np.ndarray,
        y: np.ndarray,
        split: np.ndarray,
        units: np.ndarray,
        position: np.ndarray,
        fold: np.ndarray | None = None,
    ) -> Samples:
        classes, rate = len(self.classes), self.signal.rate if self.signal else None
        return Samples(x, y, split, fold, units, position, classes, self.kind, self.encoding, rate)

    def with_columns(
        self, columns: tuple[Column, ...], named: bool, delimiter: str | None, options: DataSpec
    ) -> "Schema":
        """With these columns of the training table, and the way in which it was written."""
        return self.updated(
            columns=columns,
            named=named,
            delimiter=delimiter,
            decimal=options.decimal,
            sheet=options.sheet,
        )

    def with_fills(self, train: np.ndarray) -> "Schema":
        """A table's schema with the fill values of these decoded rows."""
        fills = zip(self.columns, _encoding(self.columns).fit(train).fill.tolist(), strict=True)
        columns = [c if c.categories else c.model_copy(update={"fill": fill}) for c, fill in fills]
        return self.updated(columns=columns)

    def orders(self) -> list[tuple[str, ...]]:
        """The columns that input without names may hold.

        These are the features, all but the class, all of them, or just those that a model needs.
        """
        unlabelled = tuple(name for name in self.header if name not in (self.label, *self.one_hot))
        return [self.names, unlabelled, self.header, self.narrowed.names]


class DataInfo(_Stored):
    """`fingerprint` covers the decoded rows, the labels and the split, and no path."""

    model_config = ConfigDict(extra="ignore")

    source: str
    fallback: str | None = None
    fingerprint: str
    rows: dict[str, int]
    folds: int = 1
    copies_together: bool = False  # whether identical rows were kept on one side
    majority_accuracy: float
    notes: list[str]
    found: dict[str, Any] = {}  # the data options that loading found, and applied
    unstated: tuple[str, ...] = ()  # those of them that a spec could not give
    held_out: Literal["rows", "groups", "blocks"] = "rows"  # what the split keeps whole
    estimate_for: str = "new rows"  # what the held-out rows stand for
    no_estimate: str | None = None  # why they stand for no new data
    caveat: str | None = None  # a sentence on what the split could not keep apart
    schema_: Schema

    @property
    def related(self) -> bool:
        return self.held_out != "rows"

    def summary(self) -> str:
        shape = self.schema_.shape
        what = f"{shape[0]} features"
        if self.schema_.kind == "image":
            kind = {1: "grey", 3: "colour"}.get(shape[0], f"{shape[0]}-channel")
            what = f"{shape[1]}x{shape[2]} {kind} images"
        elif signal := self.schema_.signal:
            channels = f"{shape[0]:,} channels x " if shape[0] > 1 else ""
            rate = f" at {signal.rate:,g} Hz" if signal.rate else ""
            what = f"signals of {channels}{shape[1]:,} samples{rate}"
        parts = [f"{count:,} {split}" for split, count in self.rows.items() if count]
        if self.folds > 1:
            parts[0] = f"{self.rows['train']:,} rows in {self.folds} folds"
        rows = ", ".join(parts)
        classes = self.schema_.classes
        names = ", ".join(map(str, classes[:4])) + (", ..." if len(classes) > 4 else "")
        return f"{self.source}: {rows}; {what}; {len(classes):,} classes ({names})"


@dataclass(frozen=True)
class Loaded:
    samples: Samples
    info: DataInfo
