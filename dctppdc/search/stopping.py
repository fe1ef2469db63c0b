"""Ending a trial that cannot reach the front. The launcher makes the rule; a worker applies it."""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass

from dctppdc.config.metrics import METRICS, TIMES
from dctppdc.config.spec import Spec

_PHASES = 10  # training is cut into this many equal parts
_LEAST_TRIALS = 6  # complete ones, before any is stopped
_QUANTILE = 0.1  # a running trial is assumed to improve like the most improved tenth
_TIME_MARGIN = 0.9  # measured times may be a tenth too high


def _phase(done: float) -> int:
    return min(_PHASES - 1, int(done * _PHASES + 1e-9))


@dataclass(frozen=True)
class StoppingRule:
    score: str
    costs: tuple[str, ...]
    front: list[dict[str, float]]
    # Per phase, the error that a trial could end with, as a share of its error then.
    error_ratios: list[float]

    def stops(self, done: float, metrics: dict[str, float], time_scale: float = 1.0) -> bool:
        """Whether a trial of the front would beat this one even if it improved that much.

        `done` is the share of its training, and `metrics` has the times projected to the end.
        """
        best = 1 - self.error_ratios[_phase(done)] * (1 - metrics[self.score])
        ours = metrics | {name: _TIME_MARGIN * time_scale * metrics[name] for name in TIMES}
        return any(
            rival[self.score] > best
            and all(METRICS[n].loss(rival[n]) <= METRICS[n].loss(ours[n]) for n in self.costs)
            for rival in self.front
        )


class LearningCurves:
    """How far the errors of complete trials fell after each phase of their training."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self._ratios: list[list[float]] = [[] for _ in range(_PHASES)]  # each is sorted

    def add(self, epochs: Sequence[dict[str, float]]) -> None:
        if self.spec.score not in epochs[-1]:
            return
        errors = {each["epoch"] / epochs[-1]["epoch"]: 1 - each[self.spec.score] for each in epochs}
        last = errors.pop(1)
        # A phase is judged by its first checkpoint, which has the most improvement ahead of it.
        firsts = {_phase(done): error for done, error in reversed(errors.items())}
        for phase, error in firsts.items():
            if phase > 0:  # the first tells too little
                bisect.insort(self._ratios[phase], min(1, last / error) if error else 1)

    def rule(self, front: list[dict[str, float]]) -> StoppingRule:
        ratios = [
            r[int(_QUANTILE * len(r))] if len(r) >= _LEAST_TRIALS else 0 for r in self._ratios
        ]
        return StoppingRule(self.spec.score, self.spec.costs, front, ratios)
