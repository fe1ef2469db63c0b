"""A spec checked against its data and its model code. Making a plan starts and writes nothing."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dctppdc import data
from dctppdc.config import domains
from dctppdc.config.learners import is_own
from dctppdc.config.metrics import SCORES
from dctppdc.config.settings import SETTINGS, with_derived
from dctppdc.config.space import Space
from dctppdc.config.spec import MAX_TRIALS, Request, Spec
from dctppdc.errors import InputError
from dctppdc.model import usercode
from dctppdc.results.record import Launch, Record
from dctppdc.search import cost

BALANCED = "balanced_accuracy"  # the default score where a class is rare
RESULTS = Path("results")
_OVERRULED = {"ignore", "keep", "decimal", "shape", "channels", "size", "grey", "duplicates"}
_OVERRULED |= {"kind", "window", "length", "unequal", "rate", "split", "time", "label_pattern"}


@dataclass(frozen=True)
class Plan:
    name: str
    spec: Spec  # with every default of `space` filled in
    base: Path
    loaded: data.Loaded
    space: Space
    code: dict[str, usercode.Sources]  # by model

    @property
    def folder(self) -> Path:
        return RESULTS / self.name

    @property
    def trials(self) -> int | None:
        """How many there will be. None if only the time limits them."""
        total = int(min(self.spec.total_trials, self.space.size))
        return total if total < MAX_TRIALS else None

    @property
    def memory(self) -> float:
        """Bytes that the largest trial may need."""
        data, largest = self.space.data, []
        for branch in self.space.branches:
            settings = {k: domains.largest(v) for k, v in branch.items() if k in SETTINGS}
            largest.append(cost.memory(with_derived(settings, data), data))
        return max(largest)


def plan(request: Request, progress: data.Progress | None = None, fresh: bool = False) -> Plan:
    """Unless `fresh`, a sweep that has begun keeps its reading of the data and its defaults."""
    spec = request.spec
    loaded, begun = (None if fresh else _as_begun(request, progress)) or (
        data.load(request.data, request.base, spec.seed, progress, folds=spec.folds),
        None,
    )
    if not spec.names_score and (
        begun.spec.score == BALANCED if begun else loaded.samples.is_imbalanced
    ):
        costs = (name for name in spec.objectives if name not in SCORES)
        spec = spec.model_copy(update={"objectives": (BALANCED, *costs)})
    space = Space(spec, loaded.samples.profile, begun.defaults if begun else {})
    space.check(spec, request.where)
    frozen = {b["model"][0] for b in space.branches if b.get("frozen") == (True,)}
    code = {
        model: usercode.gather(model, request.base, space.data, model in frozen)
        for model in space.listed("model")
        if is_own(model)
    }
    return Plan(
        _name(spec, loaded.info.fallback),
        spec.model_copy(update={"space": space.written, "folds": loaded.info.folds}),
        request.base,
        loaded,
        space,
        code,
    )


def _name(spec: Spec, fallback: str | None) -> str:
    return f"{spec.name}-{Path(fallback).name}" if fallback else spec.name


def _as_begun(
    request: Request, progress: data.Progress | None
) -> tuple[data.Loaded, Launch] | None:
    """The data and the last launch of this sweep, if it has begun and the data is the same."""
    spec = request.spec
    for name in dict.fromkeys([spec.name, _name(spec, spec.data.fallback)]):
        with suppress(InputError):  # a damaged record or other data is reported when resuming
            record = Record(RESULTS / name)
            if record.ever_complete and _choices(record.spec) == _choices(spec):
                loaded = data.load(
                    request.data, request.base, spec.seed, progress, record.data, spec.folds
                )
                if loaded.info.fingerprint == record.data.fingerprint:
                    return loaded, record.launches[-1]
    return None


def _choices(spec: Spec) -> dict[str, Any]:
    """The data options that a stored schema or split would overrule, and so hide a change in."""
    return spec.data.model_dump(include=_OVERRULED)
