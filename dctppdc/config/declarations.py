"""The forms in which settings and preprocessings are declared.

A declaration is plain arithmetic, so that a sweep can be planned without importing torch.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, get_args

from dctppdc.config.data_options import Kind

Value = bool | int | float | str
Settings = dict[str, Any]
Shape = tuple[int, ...]

FLOPS = 7e10  # of one plain core, for estimates of time


@dataclass(frozen=True)
class Profile:
    """What planning knows of the data."""

    kind: Kind
    shape: Shape  # of one row: (F,) for a table, (C, H, W) for an image
    rows: int  # that a model is trained on
    classes: int
    folds: int  # 1 for a single validation split
    balanced_rows: float  # `rows`, or fewer: what they are worth when every class counts alike

    @property
    def inputs(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Setting:
    kind: type
    meaning: str
    # Left out of a spec, a setting takes `default`: a value, or a function of the data that gives
    # what a spec would write. With no default it follows from the trial's other settings.
    default: Value | Callable[[Profile], Any] | None = None
    derive: Callable[[Settings, Profile], Value] | None = None
    kinds: tuple[Kind, ...] = get_args(Kind)  # of data that it applies to
    suggested: Any = None  # what `init` writes, given like `default`
    choices: tuple[Value, ...] = ()
    low: float = -math.inf
    high: float = math.inf
    limit: Callable[[Profile], int] | None = None  # an upper bound that depends on the data
    single_split_only: tuple[Value, ...] = ()  # values that look at the validation rows
    label: Callable[[Any], str] | None = None  # its part of a trial's short name


@dataclass(frozen=True)
class Preprocessing:
    """All that the rest of the package knows of a compressor.

    Functions in `dctppdc.core.compress` are named as "module:function". Each step takes a
    `contract.Job` and returns a `contract.Fitted`.
    """

    steps: tuple[str, ...]  # fitted in this order
    settings: Mapping[str, Setting]
    width: Callable[[Settings, Profile], int]  # values in the code, at most
    seconds: Callable[[Settings, Profile], float]  # to fit it and encode the training rows
    memory: Callable[[Settings, Profile], float]  # float32 values held meanwhile
    kinds: tuple[Kind, ...] = get_args(Kind)
    # The most that a range of one of its settings is worth offering on this data.
    useful_limits: Callable[[Profile], dict[str, int]] = lambda data: {}
    # For a code whose width is known only after fitting.
    expected_width: Callable[[Settings, Profile], float] | None = None
    # The stages that trials share: each one's name, and the settings or sizes that it depends on.
    stages: Callable[[Settings, Profile], dict[str, object]] = lambda settings, data: {}
    metrics: tuple[str, ...] = ()  # those that only this preprocessing measures
    table_scaling: str | None = "columns:fit"  # the step that a table goes through first
    # If an image's code can be laid out as a picture: a function of the settings and the image's
    # shape that returns a `contract.Picture`. The CNN needs one.
    picture: str | None = None
    default_for: tuple[Kind, ...] = ()  # swept if a spec names no preprocessing
    suggested_for: tuple[Kind, ...] = ()  # added to those by `init`
