"""What a user may say about the data."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, field_validator, model_validator

Kind = Literal["table", "image"]
Progress = Callable[[str, int, int], None]  # what, done, total


class DataSpec(BaseModel):
    """The `data:` mapping of a spec. A bare string stands for `{source: ...}`."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    source: str = Field(
        min_length=1,
        description="A path relative to the spec, a folder in $DCTPPDC_DATA, or a built-in name.",
    )
    fallback: str | None = Field(
        default=None,
        min_length=1,
        description="Used only if `source` is neither on disk nor downloadable.",
    )
    test: str | None = Field(
        default=None,
        min_length=1,
        description="A file or folder of test rows, in place of the source's.",
    )
    test_share: float | None = Field(
        default=None,
        gt=0,
        le=0.5,
        description="Share of rows held out for testing where the source has no test split. "
        "Default: 0.1 from 10,000 rows, 0.2 from 1,000, else none.",
    )
    validation_share: float | None = Field(
        default=None,
        gt=0,
        le=0.5,
        description="Share of the other rows held out for validation, in place of folds.",
    )
    duplicates: Literal["together", "apart"] | None = Field(
        default=None,
        description="Whether identical rows stay on one side of every split. Default: together.",
    )
    label: str | None = Field(
        default=None,
        description="The class column, by name or position (1 is the first, -1 the last). "
        "Default: label, class, target or y, else the last.",
    )
    labels: str | None = Field(
        default=None,
        min_length=1,
        description="A file of labels: one per row, or beside each row's id or file name.",
    )
    force_classes: bool | None = Field(
        default=None, description="Takes the labels as classes although they look like a quantity."
    )
    group: str | None = Field(
        default=None,
        description="A column, such as a patient's id, whose equal values stay in one split.",
    )
    group_pattern: str | None = Field(
        default=None,
        min_length=1,
        description="A regular expression whose first capture is the group: of the `group` "
        "column's value, or else of the file's name.",
    )
    ignore: tuple[str, ...] = Field(default=(), description="Columns that are not features.")
    keep: tuple[str, ...] = Field(
        default=(),
        description="Columns that are features although they look like ids or are constant.",
    )
    header: bool | None = Field(
        default=None,
        description="Whether a table's first row names its columns. Default: detected.",
    )
    skip_rows: int | None = Field(
        default=None, ge=0, le=100, description="Lines above the table. Default: detected."
    )
    delimiter: str | None = Field(
        default=None,
        pattern=r"^[\t -/:-@|]$",
        description="What separates cells. Default: detected.",
    )
    decimal: Literal[".", ","] | None = Field(
        default=None,
        description="The decimal mark, for tables whose numbers leave it open (1,234).",
    )
    sheet: str | None = Field(
        default=None, description="The sheet to read, if a workbook has several."
    )
    shape: tuple[PositiveInt, ...] | None = Field(
        default=None,
        min_length=2,
        max_length=3,
        description="Reads flat rows as images: [H, W], [C, H, W] or [H, W, C].",
    )
    channels: Literal["first", "last"] | None = Field(
        default=None,
        description="The channel axis of image arrays. Default: the one of length 4 or less.",
    )
    size: tuple[PositiveInt, PositiveInt] | None = Field(
        default=None,
        description="Image files are resized to this: one number, or [height, width]. "
        "Default: their median size, scaled down to 64 pixels on the longer side.",
    )
    grey: bool | None = Field(
        default=None, description="Whether image files are read as grey. Default: if they are grey."
    )

    @model_validator(mode="before")
    @classmethod
    def _bare_source(cls, value: Any) -> Any:
        return {"source": value} if isinstance(value, str | PurePath) else value

    @field_validator("source", "fallback", "test", "labels", mode="before")
    @classmethod
    def _path_as_text(cls, value: Any) -> Any:
        return str(value) if isinstance(value, PurePath) else value

    @field_validator("ignore", "keep", mode="before")
    @classmethod
    def _one_column(cls, value: Any) -> Any:
        return (value,) if isinstance(value, str | int) else value

    @field_validator("group_pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"{pattern!r} is no regular expression: {error}.") from None
        return pattern

    @field_validator("size", mode="before")
    @classmethod
    def _square(cls, value: Any) -> Any:
        return (value, value) if isinstance(value, int) else value


@dataclass(frozen=True, eq=False)
class Arrays:
    """Data in memory. `x` is (N, F), (N, H, W), (N, C, H, W), (N, H, W, C) or a data frame."""

    x: Any
    y: Any
    x_test: Any = None
    y_test: Any = None
    groups: Any = None
    options: DataSpec = field(default_factory=lambda: DataSpec(source="arrays"))
