"""How far a set of trials lies from a dense grid's curves, in the band that users read."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.common import ROOT, kept_sweep
from dctppdc.config import spec as specs
from dctppdc.config.metrics import log_loss
from dctppdc.results.record import Record

BAND, BUDGETS = 0.1, 200
Metrics = dict[str, float]


def grid(name: str) -> Record:
    """The measured grid of benchmarks/grids/NAME.yaml. Files are found under $DCTPPDC_DATA."""
    spec = ROOT / "benchmarks/grids" / f"{name.removeprefix('fashion-')}.yaml"
    source = specs.read(spec).spec.data.source
    source = Path(os.environ.get("DCTPPDC_DATA", ""), source) if "/" in source else name
    return kept_sweep(spec, f"grid-{name}", f"data.source={source}")


class Distance:
    """Per cost, budgets are spread evenly over the logarithm of the range in which the grid's curve
    is within ten points of its top, up to twice the cost of the top. At each, the gap is the
    grid's best score less the trials' best, and ten points at most. The result is the mean gap."""

    def __init__(self, trials: Sequence[Metrics], score: str, costs: Sequence[str]) -> None:
        self.score, self.costs = score, costs
        scores, costs = self._columns(trials)
        self.top = scores.max()
        lowest, top = costs[scores >= self.top - BAND].min(0), costs[scores.argmax()]
        self.budgets = np.linspace(lowest, top + np.log(2), BUDGETS)
        self.curves = self._best(scores, costs)

    def _columns(self, trials: Sequence[Metrics]) -> tuple[np.ndarray, np.ndarray]:
        costs = [[log_loss(n, each[n]) for n in self.costs] for each in trials]
        scores = np.array([each[self.score] for each in trials])
        return scores, np.reshape(costs, (-1, len(self.costs)))

    def _best(self, scores: np.ndarray, costs: np.ndarray) -> np.ndarray:
        within = costs[:, None] <= self.budgets + 1e-9
        return np.where(within, scores[:, None, None], 0).max(0, initial=0)

    def __call__(self, trials: Sequence[Metrics]) -> float:
        """In points. It is negative if the trials beat the grid."""
        gaps = self.curves - self._best(*self._columns(trials))
        return 100 * float(gaps.clip(max=BAND).mean())
