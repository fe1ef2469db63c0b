"""The forms in which settings and preprocessings are declared.

A declaration is plain arithmetic, so that a sweep can be planned without importing torch.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from dctppdc.config.data_options import Kind

Value = bool | int | float | str
Settings = dict[str, Any]
Shape = tuple[int, ...]
Goal = Literal["time", "bytes", "model", "inputs"]  # what the user wants to save

FLOPS = 7e10  # of one plain core, for estimates of time


@dataclass(frozen=True)
class Profile:
    """What planning knows of the data."""

    kind: Kind
    shape: Shape  # of one row: (F,) for a table, (C, H, W) for an image, (C, T) for a signal
    rows: int  # that a model is trained on
    classes: int
    folds: int  # 1 for a single validation split
    balanced_rows: float  # the rows in equal classes that would measure balanced accuracy as well
    # How many consecutive values each column of a table becomes. Empty if each becomes one.
    widths: tuple[int, ...] = ()
    rate: float | None = None  # a signal's samples per second, where that is known

    @property
    def inputs(self) -> int:
        """The values in a row."""
        return math.prod(self.shape)

    @property
    def channels(self) -> int:
        return 1 if self.kind == "table" else self.shape[0]

    @property
    def axes(self) -> Shape:
        """The shape of one channel."""
        return self.shape if self.kind == "table" else self.shape[1:]

    @property
    def original_inputs(self) -> int:
        """The columns, pixel values or samples that a row is made from."""
        return len(self.widths) or self.inputs


@dataclass(frozen=True)
class Setting:
    kind: type
    meaning: str
    # Left out of a spec, a setting takes `default`: a value, or a function of the data that gives
    # what a spec would write. With no default it follows from the trial's other settings.
    default: Value | Callable[[Profile], Any] | None = None
    derive: Callable[[Settings, Profile], Value] | None = None
    kinds: tuple[Kind, ...] = get_args(Kind)  # of data that it applies to
    when_frozen: bool = True  # whether a compressor's setting applies beside a frozen model too
    suggested: Any = None  # what `init` writes, given like `default`
    # What `init` writes for a goal in place of `suggested`. None leaves the setting out.
    by_goal: Mapping[Goal, Any] = field(default_factory=dict)
    choices: tuple[Value, ...] = ()
    low: float = -math.inf
    high: float = math.inf
    limit: Callable[[Profile], int] | None = None  # an upper bound that depends on the data
    single_split_only: tuple[Value, ...] = ()  # values that look at the validation rows
    label: Callable[[Any], str] | None = None  # its part of a trial's short name


@dataclass(frozen=True)
class Footprint:
    """What a compressor is expected to add to a deployed model."""

    matrix: float = 0  # learned weights, each stored at `weight_bits` and used once
    nbytes: float = 0  # of its other constants
    multiply_adds: float = 0  # with those
    inputs: int | None = None  # that must be measured, if not all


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
    # Settings that it has only where a spec gives them, each with those that it then replaces.
    optional: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # The most that a range of one of its settings is worth offering on this data.
    useful_limits: Callable[[Profile], dict[str, int]] = lambda data: {}
    # For a code whose width is known only after fitting.
    expected_width: Callable[[Settings, Profile], float] | None = None
    # The stages that trials share: each one's name, and the settings or sizes that it depends on.
    stages: Callable[[Settings, Profile], dict[str, object]] = lambda settings, data: {}
    # Its last argument is the code's width.
    footprint: Callable[[Settings, Profile, float], Footprint] = lambda *_: Footprint()
    downsamples: bool = False  # whether its code is the input itself, at a lower resolution
    invertible: bool = True  # whether an input can be estimated from its code
    metrics: tuple[str, ...] = ()  # those that only this preprocessing measures
    # The step that a table goes through first. With None, a signal is not scaled either.
    table_scaling: str | None = "columns:fit"
    # If the code can be laid out as an image or a signal: a function of the settings and a row's
    # shape that returns a `contract.Picture`. The CNN needs one.
    picture: str | None = None
    default_for: tuple[Kind, ...] = ()  # swept if a spec names no preprocessing
    suggested_for: tuple[Kind, ...] = ()  # added to those by `init`
    # The goals for which `init` suggests it, on the kinds of `default_for` and `suggested_for`.
    goals: Callable[[Profile], tuple[Goal, ...]] = lambda data: ("time", "bytes")
