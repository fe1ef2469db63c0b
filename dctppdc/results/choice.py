"""The rule that picks a trial: the cheapest that is within `tolerance` of the best."""

from collections.abc import Sequence

import numpy as np

from dctppdc.config.metrics import METRICS, SAME_SECONDS, SCORES, TIMES
from dctppdc.config.preprocessings import RAW
from dctppdc.config.spec import Spec
from dctppdc.results.evidence import Estimate, estimate, fresh_runs
from dctppdc.results.front import nondominated, shortfalls
from dctppdc.results.record import Record

_SAME_SHARE = 0.1  # times this close count as equal, as do those within `SAME_SECONDS`


def same_time(least: float, other: float | np.ndarray) -> bool | np.ndarray:
    return other <= least + max(_SAME_SHARE * least, SAME_SECONDS)


class Chooser:
    """Picks among fixed trials by scores that may vary, as they do in a bootstrap.

    Here, scores are signed so that higher is better.
    """

    def __init__(self, options: Sequence[Estimate], spec: Spec, costs: Sequence[str] = ()) -> None:
        """`costs` take precedence over the spec's own."""
        self.spec, self.score = spec, SCORES[spec.score]
        self.required = spec.merit(spec.require) if spec.score in spec.require else -np.inf
        self.scores = np.array([spec.merit(each.metrics) for each in options])
        self.is_raw = np.array([each.trial.settings["preprocessing"] == RAW for each in options])
        missed = [shortfalls(each.metrics, spec) for each in options]
        self._closest = int(np.argmin([max(each.values(), default=0) for each in missed]))
        self.affordable = np.array(
            [all(m <= 0 for name, m in each.items() if name != spec.score) for each in missed]
        )
        self._costs = {
            name: np.nan_to_num(
                [METRICS[name].loss(each.metrics.get(name, np.nan)) for each in options], nan=np.inf
            )
            for name in (*costs, *spec.costs)
        }

    def allowed(self, scores: np.ndarray) -> np.ndarray:
        """Which trials meet the requirements, by their own scores."""
        return self.affordable & (scores >= self.required)

    def choose(self, scores: np.ndarray, bar: float = -np.inf) -> int:
        """`bar` raises the lowest score that will do. If none does, the closest trial."""
        if not self.affordable.any():
            return self._closest
        among = self.affordable & (scores >= max(bar, self.least(scores)))
        return self.cheapest(scores, among) if among.any() else best_of(scores, self.affordable)

    def least(self, scores: np.ndarray) -> float:
        """The lowest score that will do. A required score replaces the tolerance."""
        if self.required > -np.inf:
            return self.required
        best = float(scores.max(where=self.affordable, initial=scores.min()))
        return best - self.spec.tolerance * self.score.unit(self.score.merit(best)) - 1e-12

    def cheapest(self, scores: np.ndarray, among: np.ndarray) -> int:
        """Each cost settles the ties of the one before it, and the score settles the last."""
        for name, losses in self._costs.items():
            least = losses[among].min()
            among = among & (same_time(least, losses) if name in TIMES else losses <= least)
        return best_of(scores, among)


def best_of(scores: np.ndarray, among: np.ndarray) -> int:
    return int(np.where(among, scores, -np.inf).argmax())


def estimates(record: Record) -> list[Estimate]:
    """Of the complete trials, except any that failed with every fresh seed while others did not."""
    sound = [t for t in record.complete if t.trial not in record.repeats or fresh_runs(record, t)]
    return [estimate(record, trial) for trial in sound or record.complete]


def staircase(options: Sequence[Estimate], spec: Spec, cost: str) -> list[tuple[float, Estimate]]:
    """Rising merits, each with the cheapest trial that keeps at least that score.

    The rule is the recommendation's, so a trial must meet the requirements on its costs.
    """
    chooser = Chooser(options, spec, [cost])
    able = [each for each, ok in zip(options, chooser.affordable, strict=True) if ok]
    best = nondominated(able, list(dict.fromkeys([spec.score, cost, *spec.costs])))
    picks = {
        score: chooser.cheapest(chooser.scores, chooser.affordable & (chooser.scores >= score))
        for score in sorted({spec.merit(each.metrics) for each in best})
    }
    return [(score, options[pick]) for score, pick in picks.items()]
