"""What a user may say about the data."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, field_validator, model_validator

Kind = Literal["table", "image", "signal"]
Progress = Callable[[str, int, int], None]  # what, done, total
_Text = Annotated[str, Field(min_length=1)]


class DataSpec(BaseModel):
    """The `data:` mapping of a spec. A bare string stands for `{source: ...}`.

    docs/data.md describes each option and what is done where it is None.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    source: _Text
    kind: Kind | None = None
    fallback: _Text | None = None
    test: _Text | None = None
    test_share: float | None = Field(default=None, gt=0, le=0.5)
    validation_share: float | None = Field(default=None, gt=0, le=0.5)
    duplicates: Literal["together", "apart"] | None = None
    split: Literal["random", "blocks"] | None = None
    time: Literal[False] | str | None = None
    label: str | None = None
    label_pattern: _Text | None = None
    labels: _Text | None = None
    force_classes: bool | None = None
    group: Literal[False] | str | None = None
    group_pattern: _Text | None = None
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    header: bool | None = None
    skip_rows: int | None = Field(default=None, ge=0, le=100)
    delimiter: str | None = Field(default=None, pattern=r"^[\t -/:-@|]$")
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None
    shape: tuple[PositiveInt, ...] | None = Field(default=None, min_length=2, max_length=3)
    channels: Literal["first", "last"] | None = None
    size: tuple[PositiveInt, PositiveInt] | None = None
    grey: bool | None = None
    window: int | None = Field(default=None, ge=2)
    length: int | None = Field(default=None, ge=2)
    unequal: Literal["pad", "stretch"] | None = None
    rate: float | None = Field(default=None, gt=0, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _bare_source(cls, value: object) -> object:
        return {"source": value} if isinstance(value, str | PurePath) else value

    @field_validator("source", "fallback", "test", "labels", mode="before")
    @classmethod
    def _path_as_text(cls, value: object) -> object:
        return str(value) if isinstance(value, PurePath) else value

    @field_validator("group", "time", mode="before")
    @classmethod
    def _column_or_false(cls, value: object) -> object:
        if value is True:
            raise ValueError("give a column's name, or false to turn it off.")
        return str(value) if isinstance(value, int) and value is not False else value

    @field_validator("ignore", "keep", mode="before")
    @classmethod
    def _one_column(cls, value: object) -> object:
        return (value,) if isinstance(value, str | int) else value

    @field_validator("group_pattern", "label_pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"{pattern!r} is no regular expression: {error}.") from None
        return pattern

    @field_validator("size", mode="before")
    @classmethod
    def _square(cls, value: object) -> object:
        return (value, value) if isinstance(value, int) else value


@dataclass(frozen=True, eq=False)
class Arrays:
    """Data in memory. `x` is an array of rows, images or signals, a list of signals or a frame."""

    x: Any
    y: Any
    x_test: Any = None
    y_test: Any = None
    groups: Any = None
    options: DataSpec = field(default_factory=lambda: DataSpec(source="arrays"))
