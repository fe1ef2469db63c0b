"""The bar that a running trial must be able to clear, kept current as trials finish."""

import bisect
from collections.abc import Sequence

from dctppdc.report.front import front, meets
from dctppdc.settings import Settings
from dctppdc.spec import Spec
from dctppdc.sweep.record import Trial
from dctppdc.sweep.stopping import BINS, Bar, stage_of

_LEAST_TRIALS = 6  # complete ones, before any is stopped
_QUANTILE = 0.1


class Bars:
    def __init__(self, spec: Spec, past: Sequence[Trial]) -> None:
        self.spec = spec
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
            self.front = front([*self.front, trial], self.spec.objectives)
        return not self.front or any(each is trial for each in self.front)

    def of(self, settings: Settings) -> Bar | None:
        """Raw trials are the baseline, and are never cut short."""
        spec = self.spec
        raw = settings["preprocessing"] == "raw"
        if raw or spec.search != "auto" or spec.score not in spec.objectives:
            return None
        costs = tuple(name for name in spec.objectives if name != spec.score)
        return Bar(
            spec.score,
            costs,
            [{name: trial.metrics[name] for name in spec.objectives} for trial in self.front],
            [r[int(_QUANTILE * len(r))] if len(r) >= _LEAST_TRIALS else 0 for r in self.ratios],
        )
