"""The bar that a running trial must be able to clear, kept current as trials finish."""

import bisect
from collections.abc import Sequence

from dctppdc.config.settings import Settings
from dctppdc.config.spec import Spec
from dctppdc.results.front import front, meets
from dctppdc.results.record import Trial
from dctppdc.search.stopping import BINS, Bar, stage_of

_LEAST_TRIALS = 6  # complete ones, before any is stopped
_QUANTILE = 0.1


class Bars:
    def __init__(self, spec: Spec, past: Sequence[Trial]) -> None:
        self.spec = spec
        # What the recommendation goes by counts too, if it is not an objective.
        self.names = tuple(dict.fromkeys([spec.score, *spec.objectives, *spec.costs]))
        self.front: list[Trial] = []
        self.ratios: list[list[float]] = [[] for _ in range(BINS)]  # each sorted
        for trial in past:
            self.add(trial)

    def add(self, trial: Trial) -> bool:
        """Whether the trial is on the front."""
        if trial.status != "complete":
            return False
        errors = [1 - epoch[self.spec.score] for epoch in trial.epochs]
        # The first epoch of each bin: later ones improve less, so this errs towards hope.
        firsts = {stage_of(i / len(errors)): errors[i - 1] for i in range(len(errors) - 1, 0, -1)}
        for stage, error in firsts.items():
            bisect.insort(self.ratios[stage], min(1, errors[-1] / error) if error else 1)
        if meets(trial.metrics, self.spec):
            self.front = front([*self.front, trial], self.names)
        return not self.front or any(each is trial for each in self.front)

    def of(self, settings: Settings) -> Bar | None:
        """Raw trials are the baseline, and are never cut short."""
        spec = self.spec
        raw = settings["preprocessing"] == "raw"
        if raw or spec.search != "auto" or self.names[1:] != spec.costs:
            return None  # the last: a second accuracy would need a hope of its own
        return Bar(
            spec.score,
            spec.costs,
            [{name: trial.metrics[name] for name in self.names} for trial in self.front],
            [r[int(_QUANTILE * len(r))] if len(r) >= _LEAST_TRIALS else 0 for r in self.ratios],
        )
