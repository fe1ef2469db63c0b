"""What was loaded, and how to read new input in the same way. Both are stored as JSON."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator

from dctppdc.config.data_options import Kind
from dctppdc.data.dataset import Samples
from dctppdc.data.encoding import Encoding

Label = bool | int | float | str


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Column(_Stored):
    """One feature if numeric, else one per category. `fill` stands in for an empty cell."""

    name: str
    fill: float | str | None = None
    categories: tuple[str, ...] = ()


class Pixels(_Stored):
    """The range of the training images' values, and how the images came."""

    low: float = 0
    high: float = 255
    channels_last: bool = False
    flat: bool = False
    resize: bool = False
    deep: bool = False  # image files of more than 8 bits

    @property
    def scale(self) -> float:
        """What raw values are divided by. Small ranges are taken to be scaled already."""
        peak = max(self.high, -self.low)
        return peak if peak >= 8 else 1.0


class Schema(_Stored):
    """Turns raw input into rows of `shape`, (C, H, W) or (F,), and class indices into names."""

    kind: Kind = "table"
    shape: tuple[int, ...]
    classes: list[Label]
    pixels: Pixels | None = None
    columns: tuple[Column, ...] = ()
    # Every column of the training table in order, for input that can only be matched by position.
    header: tuple[str, ...] = ()
    named: bool = False
    label: str | None = None
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _kind_of_format_1(cls, stored: Any) -> Any:
        has_pixels = isinstance(stored, dict) and stored.get("pixels")
        return {"kind": "image", **stored} if has_pixels else stored

    def encoding(self) -> Encoding | None:
        if self.kind != "table":
            return None
        fill = [
            c.categories.index(c.fill) if isinstance(c.fill, str) else c.fill for c in self.columns
        ]
        categories = np.array([len(column.categories) for column in self.columns])
        return Encoding(categories, np.zeros(len(fill), bool), np.array(fill, np.float32))


class DataInfo(_Stored):
    """`fingerprint` covers the decoded rows, the labels and the split, and no path."""

    source: str
    fallback: str | None = None
    fingerprint: str
    rows: dict[str, int]
    majority_accuracy: float
    notes: list[str]
    schema_: Schema

    def summary(self) -> str:
        shape = self.schema_.shape
        what = f"{shape[0]} features"
        if self.schema_.kind == "image":
            kind = {1: "grey", 3: "colour"}.get(shape[0], f"{shape[0]}-channel")
            what = f"{shape[1]}x{shape[2]} {kind} images"
        rows = ", ".join(f"{count:,} {split}" for split, count in self.rows.items())
        classes = self.schema_.classes
        names = ", ".join(map(str, classes[:4])) + ", ..." * (len(classes) > 4)
        return f"{self.source}: {rows}; {what}; {len(classes):,} classes ({names})"


@dataclass(frozen=True)
class Loaded:
    samples: Samples
    info: DataInfo
