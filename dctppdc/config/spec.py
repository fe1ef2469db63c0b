"""YAML or a dict to a frozen, validated spec. What depends on the data is checked in `space`."""

import copy
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
)
from ruamel.yaml import YAML, YAMLError, events
from ruamel.yaml.constructor import DuplicateKeyError, SafeConstructor

from dctppdc.config import domains
from dctppdc.config.data_options import Arrays, DataSpec
from dctppdc.config.learners import is_own
from dctppdc.config.metrics import METRICS, SCORES
from dctppdc.config.settings import SETTINGS
from dctppdc.errors import InputError

MAX_BYTES, MAX_DEPTH, MAX_ALIASES = 32_768, 8, 16
MAX_TRIALS, MAX_FOLDS = 100_000, 20
DEFAULT_TRIALS = 60
RESERVED = {"trial", "status", "error", "host", "current", "pareto", "repeats", *METRICS}
# YAML would take these options' values for its own syntax, so --set takes them as they are typed.
_PUNCTUATION = ("data.decimal", "data.delimiter", "data.group_pattern", "data.label_pattern")


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _plain(value: Any, depth: int) -> Any:
    """NumPy's arrays and numbers as Python's, for a spec given as a dict."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if depth and isinstance(value, dict):
        return {key: _plain(each, depth - 1) for key, each in value.items()}
    if depth and isinstance(value, list | tuple):
        return [_plain(each, depth - 1) for each in value]
    return value


def _metric(name: Any) -> str:
    valid = [key for key, metric in METRICS.items() if metric.choosable]
    name = _lower(name)
    if name in valid:
        return name
    if isinstance(name, str) and name in METRICS:
        raise ValueError(f"nothing may be chosen on test data; use {name.removeprefix('test_')}.")
    raise ValueError(f"unknown metric {name!r:.60}; {domains.nearest(name, valid)}")


MetricName = Annotated[str, BeforeValidator(_metric)]
Search = Annotated[Literal["auto", "tpe", "nsga2", "random", "grid"], BeforeValidator(_lower)]


class Spec(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )

    name: str = Field(
        "sweep", description="The name of the results folder and of the MLflow experiment"
    )
    data: DataSpec = Field(description="A source, or a mapping of [data options](data.md)")
    space: dict[str, Any] = Field(
        {}, description="The [settings](#settings), each as a value, a list or a range"
    )
    objectives: tuple[MetricName, ...] = Field(
        ("accuracy", "total_seconds", "compression_ratio"),
        min_length=1,
        description="The [metrics](#metrics) to trade off: a score, then the costs in order of "
        "importance. If the spec names no score and the classes are imbalanced, it is "
        "`balanced_accuracy`",
    )
    search: Search = Field(
        "auto", description="[The search](search.md): `auto`, `tpe`, `nsga2`, `random` or `grid`"
    )
    trials: int | None = Field(
        None,
        ge=1,
        le=MAX_TRIALS,
        strict=True,
        description="The number of trials, counted over all launches. The default is "
        f"{DEFAULT_TRIALS}, unless the search is a grid or `minutes` is set",
    )
    minutes: float | None = Field(None, gt=0, description="The time limit for one launch")
    trial_minutes: float | None = Field(
        None,
        gt=0,
        le=100_000,
        description="The time limit for one trial. A trial that exceeds it fails",
    )
    seed: int = Field(
        0,
        ge=0,
        lt=2**31,
        strict=True,
        description="The seed of the split, the search and every trial",
    )
    folds: int | None = Field(
        None,
        ge=1,
        le=MAX_FOLDS,
        strict=True,
        description="The number of cross-validation folds; 1 means a single validation split. The "
        "default [depends on the data](answer.md#folds)",
    )
    cpus_per_trial: int = Field(
        1, ge=1, le=1024, strict=True, description="The threads that each trial uses"
    )
    tolerance: float = Field(
        0.01,
        ge=0,
        lt=1,
        description="How far below the best score the recommended trial may be; 0.01 is one "
        "percentage point",
    )
    require: dict[MetricName, float] = Field(
        {},
        description="Bounds that the recommended trial and its estimate must meet, which also "
        "steer the search. `{accuracy: 0.97, features: 50}` means at least 0.97 and at most 50",
    )
    repeats: int | None = Field(
        None,
        ge=0,
        le=20,
        strict=True,
        description="How often each leading trial is [trained again](answer.md#repeats) with a "
        "new seed. The default is 3, or 0 in a grid",
    )

    @field_validator("name")
    @classmethod
    def _plain_name(cls, name: str) -> str:
        if len(name.encode()) > 150 or not re.fullmatch(r"[^./\\\0-\x1f][^/\\\0-\x1f]*", name):
            raise ValueError(
                f"{name!r:.60} cannot name a folder in results/; use up to 150 characters, "
                "with no slash and no leading dot."
            )
        return name

    @field_validator("space")
    @classmethod
    def _plain_space(cls, written: Any) -> Any:
        return _plain(written, 2)

    @field_validator("objectives", mode="before")
    @classmethod
    def _one_or_many(cls, written: Any) -> Any:
        return [written] if isinstance(written, str) else written

    @field_validator("objectives")
    @classmethod
    def _distinct(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(names))

    @field_validator("require")
    @classmethod
    def _shares(cls, bounds: dict[str, float]) -> dict[str, float]:
        for name, score in SCORES.items():
            if score.is_share and bounds.get(name, 0) > 1:
                raise ValueError(f"{name} is {bounds[name]:g}; give a share, such as 0.97.")
        return bounds

    @property
    def score(self) -> str:
        """The score that search and recommendation go by."""
        return next((name for name in self.objectives if name in SCORES), "accuracy")

    def merit(self, metrics: Mapping[str, float]) -> float:
        """Their score, signed so that higher is better."""
        return SCORES[self.score].merit(metrics[self.score])

    @property
    def names_score(self) -> bool:
        written = self.objectives if "objectives" in self.model_fields_set else ()
        return "accuracy" in self.require or any(name in SCORES for name in written)

    @property
    def costs(self) -> tuple[str, ...]:
        """What "cheapest" means, in order of precedence."""
        return tuple(n for n in self.objectives if n not in SCORES) or ("total_seconds",)

    @property
    def total_trials(self) -> int:
        open_ended = self.search == "grid" or self.minutes is not None
        return self.trials or (MAX_TRIALS if open_ended else DEFAULT_TRIALS)

    @property
    def fresh_seeds(self) -> range:
        default = 0 if self.search == "grid" else 3
        count = default if self.repeats is None else self.repeats
        return range(self.seed + 1, self.seed + 1 + count)


@dataclass(frozen=True)
class Request:
    """A spec, with where it came from."""

    spec: Spec
    data: DataSpec | Arrays
    base: Path  # relative paths and the user's modules are found from here
    where: str  # how errors name it


def read(source: str | Path | Mapping[str, Any], overrides: Sequence[str] = ()) -> Request:
    """`overrides` are `dotted.key=YAML` texts."""
    if isinstance(source, Mapping):
        written, base, where = dict(source), Path.cwd(), "spec"
    else:
        path = Path(source).expanduser()
        written, base, where = _read_file(path), path.resolve().parent, str(source)
        if written.get("name") is None:
            written["name"] = path.stem
    for override in overrides:
        written = _override(written, override)
    arrays = None
    if isinstance(written.get("data"), Mapping) and "x" in written["data"]:
        options = dict(written["data"])
        arrays = {k: options.pop(k, None) for k in ("x", "y", "x_test", "y_test", "groups")}
        files = [key for key in ("source", "fallback", "test", "labels", "label") if key in options]
        if files or arrays["y"] is None:
            fault = f"`{files[0]}` is for files" if files else "`y` is missing"
            raise InputError(f"{where}: data: {fault}; give the rows as x and their labels as y.")
        written["data"] = options | {"source": "arrays"}
    try:
        spec = Spec.model_validate({k: v for k, v in written.items() if v is not None})
    except ValidationError as error:
        raise InputError(f"{where}: {_explain(error)}") from None
    _check_space(spec, where)
    return Request(spec, Arrays(**arrays, options=spec.data) if arrays else spec.data, base, where)


def _read_file(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read the spec: {error.strerror}.") from None
    written = _parse_yaml(text, str(path))
    if not isinstance(written, dict):
        raise InputError(f"{path}: a spec is a mapping of keys; the shortest is 'data: mnist'.")
    return written


class _Constructor(SafeConstructor):
    """YAML 1.2 has no dates: `name: 2027-01-02` is text."""


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def _parse_yaml(text: str | bytes, where: str) -> Any:
    if len(text) > MAX_BYTES:
        raise InputError(f"{where}: a spec may hold {MAX_BYTES // 1024} KB at most.")
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    try:
        depth = aliases = 0
        for event in YAML(typ="safe", pure=True).parse(text):
            depth += isinstance(event, events.CollectionStartEvent)
            depth -= isinstance(event, events.CollectionEndEvent)
            aliases += isinstance(event, events.AliasEvent)
            if depth > MAX_DEPTH or aliases > MAX_ALIASES:
                raise ValueError(
                    f"a spec may nest {MAX_DEPTH} deep and use {MAX_ALIASES} aliases at most"
                )
        with warnings.catch_warnings(action="ignore"):
            return yaml.load(text)
    except (YAMLError, ValueError, TypeError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        if isinstance(error, DuplicateKeyError):
            problem = problem.partition(" with value")[0] + "; keep one"
        line = f", line {mark.line + 1}" if mark else ""
        raise InputError(f"{where}{line}: {problem}.") from None


def _override(written: dict[str, Any], override: str) -> dict[str, Any]:
    key, equals, text = override.partition("=")
    if not (key and equals):
        raise InputError(f"--set {override}: write KEY=VALUE, as in --set space.epochs=3.")
    *parents, leaf = key.split(".")
    node = written = copy.deepcopy(written)
    for parent in parents:
        if parent == "data" and isinstance(node.get(parent), str):
            node[parent] = {"source": node[parent]}
        if not isinstance(node.get(parent), dict):
            node[parent] = {}
        node = node[parent]
    if key in _PUNCTUATION and not text.startswith(("'", '"')) and text not in ("", "null"):
        node[leaf] = "\t" if text == r"\t" else text
    else:
        node[leaf] = _parse_yaml(text, f"--set {key}")
    return written


def _explain(error: ValidationError) -> str:
    """One problem. An unknown key goes first, as it is often why another is missing."""
    problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    path = [part for part in problem["loc"] if isinstance(part, str) and part != "[key]"]
    key = ".".join(path)
    match problem["type"]:
        case "extra_forbidden" if len(path) == 1 and path[0] in SETTINGS:
            return f"unknown key '{key}'; did you mean 'space.{key}'?"
        case "extra_forbidden":
            valid = (DataSpec if len(path) > 1 else Spec).model_fields
            return f"unknown key '{key}'; {domains.nearest(path[-1], valid)}"
        case "missing":
            return f"'{key}' is missing; the shortest spec is 'data: mnist'."
        case "value_error":
            return f"{key}: {problem['ctx']['error']}"
    return f"{key} is {problem['input']!r:.60}: {problem['msg'][0].lower()}{problem['msg'][1:]}."


def _check_space(spec: Spec, where: str) -> None:
    parsed = {}
    for name, written in spec.space.items():
        try:
            parsed[name] = domains.parse(name, written)
        except (ValueError, OverflowError) as error:
            raise InputError(f"{where}: space.{name}: {error}") from None
    own_model = any(is_own(str(model)) for model in domains.values(parsed.get("model", ())))
    for name in parsed:
        if name not in SETTINGS and not own_model:
            raise InputError(
                f"{where}: unknown key 'space.{name}'; {domains.nearest(name, SETTINGS)}"
            )
        if name in RESERVED or not name.isidentifier():
            raise InputError(
                f"{where}: space.{name}: a setting of your own needs a name of letters, digits "
                "and _ that is not a column of the results already."
            )
