"""The Pareto front, and the spec's requirements. Both go by validation metrics only."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

import moocore
import numpy as np

from dctppdc.config.metrics import METRICS
from dctppdc.config.spec import Spec
from dctppdc.results.record import Trial


class _Measured(Protocol):
    @property
    def metrics(self) -> dict[str, float]: ...


T = TypeVar("T", bound=_Measured)


def nondominated(items: Sequence[T], objectives: Sequence[str]) -> list[T]:
    """Those that no other beats, best first by the first objective.

    To keep a front current, pass it in again with the new items.
    """
    items = [each for each in items if all(name in each.metrics for name in objectives)]
    if not items:
        return []
    # The constant column is there because moocore wants two or more.
    losses = [[*(METRICS[n].loss(each.metrics[n]) for n in objectives), 0.0] for each in items]
    kept = np.flatnonzero(moocore.is_nondominated(losses, keep_weakly=True))
    return [items[i] for i in sorted(kept, key=losses.__getitem__)]


def on_curves(items: Sequence[T], spec: Spec) -> list[T]:
    """Those that have the best score at their cost, for some one of the objectives."""
    others = [name for name in spec.objectives if name != spec.score] or [spec.score]
    kept = {id(each) for name in others for each in nondominated(items, (spec.score, name))}
    return [each for each in items if id(each) in kept]


def front(trials: Sequence[Trial], objectives: Sequence[str]) -> list[Trial]:
    return nondominated([trial for trial in trials if trial.status == "complete"], objectives)


def spread(trials: list[Trial], most: int) -> list[Trial]:
    """At most so many, evenly spaced from the first to the last."""
    places = np.linspace(0, len(trials) - 1, min(most, len(trials)))
    return [trials[round(place)] for place in places]


def shortfalls(metrics: dict[str, float], spec: Spec) -> dict[str, float]:
    """Per requirement, how far it is missed, as a share of its bound; met at 0 or below."""
    return {
        name: METRICS[name].loss(metrics.get(name, np.nan) - bound) / (abs(bound) or 1)
        for name, bound in spec.require.items()
    }


def meets(metrics: dict[str, float], spec: Spec) -> bool:
    return all(missed <= 0 for missed in shortfalls(metrics, spec).values())
