"""Which configuration to try next: a grid, or Optuna's ask and tell. None is offered twice."""

import random
from collections.abc import Sequence
from typing import Protocol

from dctppdc.config.settings import Settings, identity
from dctppdc.config.space import Space
from dctppdc.config.spec import Spec
from dctppdc.results.record import Trial
from dctppdc.search.cost import Cost


class Search(Protocol):
    def ask(self) -> Settings | None:
        """None once the space has run out. Several may be asked before any is told."""

    def tell(self, trial: Trial) -> None:
        """The result of a configuration that was asked."""


def search(spec: Spec, space: Space, cost: Cost, past: Sequence[Trial]) -> Search:
    if spec.search == "grid":
        return Grid(spec, space, cost, past)
    from dctppdc.search.study import Study

    return Study(spec, space, cost, past)


class Grid:
    """First the cheapest trial of each kind, for early results and shared stages; then the
    longest first, so that the cores finish together. Under a time limit the order is random.
    """

    def __init__(self, spec: Spec, space: Space, cost: Cost, past: Sequence[Trial]) -> None:
        seen = {identity(trial.settings) for trial in past}
        every = list(space.grid())
        random.Random(spec.seed).shuffle(every)  # `trials` may cut the grid short
        left = [settings for settings in every if identity(settings) not in seen]
        del left[max(0, spec.total_trials - len(past)) :]
        if spec.minutes is None:
            left.sort(key=lambda settings: cost.metrics(settings)["total_seconds"])
            kinds = {
                (s["preprocessing"], s["model"]): i for i, s in reversed(list(enumerate(left)))
            }
            left += [left.pop(i) for i in sorted(kinds.values(), reverse=True)]
        self.left = left

    def ask(self) -> Settings | None:
        return self.left.pop() if self.left else None

    def tell(self, trial: Trial) -> None:
        pass
