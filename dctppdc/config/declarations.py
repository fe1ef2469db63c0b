"""The forms in which settings, preprocessings, learners, scores and tasks are declared.

A declaration is plain arithmetic, so that a sweep can be planned without importing torch.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import numpy as np

from dctppdc.config.data_options import Kind
from dctppdc.program.operations import Operation

Value = bool | int | float | str
Settings = dict[str, Any]
Shape = tuple[int, ...]
Goal = Literal["time", "bytes", "model", "inputs"]  # what the user wants to save
Operations = list[Operation]
Picture = tuple[Operations, Shape]  # what lays flat codes out as images or signals, and their shape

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
    task: str = "classification"  # as the spec's score has it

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
    optional: bool = False  # whether a trial has it only where the spec gives it
    # Whether a trial has it, by the `branching` and `optional` settings. Another preprocessing or
    # learner may declare the same name with another `optional`, `when` or `derive`.
    when: Callable[[Settings], bool] = lambda settings: True
    shapes: bool = True  # whether an `outline` may go by it; without it, more of them are alike
    branching: bool = False  # whether it decides which later settings a trial has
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
class Preprocessing:
    """All that the rest of the package knows of a compressor."""

    # "module:function" in `core.compress`, fitted in this order. Each takes a `contract.Job`.
    steps: tuple[str, ...]
    settings: Mapping[str, Setting]
    width: Callable[[Settings, Profile], int]  # values in the code, at most
    # Its encoder from shapes alone, for a code of that width. The search's estimates come from it.
    outline: Callable[[Settings, Profile, int], Operations]
    seconds: Callable[[Settings, Profile], float]  # to fit it and encode the training rows
    memory: Callable[[Settings, Profile], float]  # float32 values held meanwhile
    kinds: tuple[Kind, ...] = get_args(Kind)
    # The most that a range of one of its settings is worth offering on this data.
    useful_limits: Callable[[Profile], dict[str, int]] = lambda data: {}
    # For a code whose width is known only after fitting.
    expected_width: Callable[[Settings, Profile], float] | None = None
    # The stages that trials share: each one's name, and the settings or sizes that it depends on.
    stages: Callable[[Settings, Profile], dict[str, object]] = lambda settings, data: {}
    invertible: bool = True  # whether it has a decoder
    metrics: tuple[str, ...] = ()  # those that only this preprocessing measures
    picture: Callable[[Settings, Profile], Picture] | None = None  # of an image's or signal's code
    default_for: tuple[Kind, ...] = ()  # swept if a spec names no preprocessing
    goals: Callable[[Profile], tuple[Goal, ...]] = lambda data: ()  # for which `init` suggests it


@dataclass(frozen=True)
class Learner:
    """All that the rest of the package knows of a kind of model."""

    fit: str  # "module:function" in `core.train`, as `contract.Fit` describes it
    settings: Mapping[str, Setting]
    # The head that follows that encoder, from shapes alone.
    outline: Callable[[Settings, Profile, Operations], Operations] = lambda *_: []
    # For a code of that width: the time of one fit, and the float32 values held meanwhile.
    seconds: Callable[[Settings, Profile, float], float] = lambda *_: 0
    memory: Callable[[Settings, Profile, float], float] = lambda *_: 0
    label: Callable[[Settings], str] = lambda settings: settings["model"]
    # Whether it can follow that preprocessing, and in words what it needs.
    takes: Callable[[Preprocessing, Profile], bool] = lambda method, data: True
    needs: str = ""
    # If it is trained already, "module:function" for its torch module. Compressors may consult it.
    pretrained: str | None = None


@dataclass(frozen=True)
class Metric:
    meaning: str
    maximize: bool = False
    text: str = "{:.3g}"  # how a value is shown
    choosable: bool = True  # whether search and recommendation may see it

    def loss(self, value: Any) -> Any:
        """The value, signed so that less is better. It is its own inverse, as is `merit`."""
        return -value if self.maximize else value

    def merit(self, value: Any) -> Any:
        return -self.loss(value)


# A score's value, and each row's part in its sampling error. Those add up to 0.
Measured = tuple[float, np.ndarray]


@dataclass(frozen=True, kw_only=True)
class Score(Metric):
    """How well a task's outputs match the labels."""

    measure: Callable[[np.ndarray, np.ndarray], Measured]  # of the task's `errors` and the labels
    of_outputs: bool = False  # whether `measure` needs the outputs instead, which are not recorded
    perfect: float = 0
    is_share: bool = False  # from 0 to 1, and so shown in percent and compared in points
    balanced: bool = False  # whether every stratum weighs the same in it
    settings: Mapping[str, Value] = field(default_factory=dict)  # defaults that suit it

    def shortfall(self, value: float) -> float:
        return max(0.0, self.loss(value - self.perfect))

    def unit(self, value: float) -> float:
        """What a tolerance near this value is a share of."""
        return 1 if self.is_share else self.shortfall(value)

    def worse(self, value: float, share: float) -> float:
        return value + self.loss(share * self.unit(value))

    def reaches(self, value: float, floor: float) -> bool:
        return self.merit(value) >= self.merit(floor)

    def brief(self, value: float) -> str:
        return f"{value:.1%}" if self.is_share else self.text.format(value)

    def gap(self, difference: float, sign: str = "") -> str:
        return f"{100 * difference:{sign}z.1f}" if self.is_share else f"{difference:{sign}z.2g}"

    @property
    def points(self) -> str:
        """What follows a `gap`."""
        return " points" * self.is_share


@dataclass(frozen=True)
class Task:
    """What a model's outputs mean. They are (N, outputs), and the labels `y` are (N,)."""

    scores: Mapping[str, Score]  # the first is the one that a spec need not name
    outputs: Callable[[int], int]  # how many, for so many different labels
    loss: str  # "module:name" in `core.train` of the `losses.Loss` that networks minimise
    strata: Callable[[np.ndarray], np.ndarray]  # each label's, counted from 0
    guess: Callable[[np.ndarray, int], np.ndarray]  # the outputs that suit y best, whatever the row
    decide: Callable[[np.ndarray], np.ndarray]  # the outputs as one number for each row
    errors: Callable[[np.ndarray, np.ndarray], np.ndarray]  # by which outputs miss y, for each row
    named: Callable[
        [np.ndarray, np.ndarray], np.ndarray
    ]  # a decision, in terms of the labels' names
    c: tuple[str, str]  # the type that `decide` gives in C, and its statements, of `scores[n]`
    onnx: tuple[str, str]  # the name of a file's output, and the node that makes it of the outputs
    probabilities: Callable[[np.ndarray], np.ndarray] | None = None  # of each class, if it has any
    references: tuple[str, ...] = ()  # the learners that trials are compared with

    def measure(
        self, outputs: np.ndarray, y: np.ndarray, cheap: bool = False
    ) -> dict[str, Measured]:
        """Each score, or just those that the errors give."""
        errors = self.errors(outputs, y)
        return {
            name: score.measure(outputs if score.of_outputs else errors, y)
            for name, score in self.scores.items()
            if not (cheap and score.of_outputs)
        }
