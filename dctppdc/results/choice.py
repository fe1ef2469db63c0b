"""The rule that picks a trial: the cheapest that is within `tolerance` of the best."""

from collections.abc import Sequence

import numpy as np

from dctppdc.config.metrics import METRICS, SAME_SECONDS, TIMES
from dctppdc.config.preprocessings import RAW
from dctppdc.config.spec import Spec
from dctppdc.results.evidence import Estimate, estimate, fresh_runs
from dctppdc.results.front import shortfalls
from dctppdc.results.record import Record, Trial

_SAME_SHARE = 0.1  # times this close count as equal, as do those within `SAME_SECONDS`
_LEAST_REPEATED, _TRIALS_PER_REPEATED = 5, 20  # how many trials may get fresh seeds
_BEST_SHARE = 0.08  # of all the trials' seconds, for the repeats of one best trial


def same_time(least: float, other: float | np.ndarray) -> bool | np.ndarray:
    return other <= least + max(_SAME_SHARE * least, SAME_SECONDS)


class Chooser:
    """Picks among fixed trials by scores that may vary, as they do in a bootstrap."""

    def __init__(self, options: Sequence[Estimate], spec: Spec) -> None:
        self.spec = spec
        self.scores = np.array([each.metrics[spec.score] for each in options])
        self.is_raw = np.array([each.trial.settings["preprocessing"] == RAW for each in options])
        missed = [shortfalls(each.metrics, spec) for each in options]
        self._closest = int(np.argmin([max(each.values(), default=0) for each in missed]))
        self._affordable = np.array(
            [all(m <= 0 for name, m in each.items() if name != spec.score) for each in missed]
        )
        self._costs = {
            name: np.array([METRICS[name].loss(o.metrics.get(name, np.nan)) for o in options])
            for name in spec.costs
        }

    def allowed(self, scores: np.ndarray) -> np.ndarray:
        """Which trials meet the requirements."""
        return self._affordable & (scores >= self.spec.require.get(self.spec.score, -np.inf))

    def choose(self, scores: np.ndarray) -> int:
        """If no trial meets the requirements, the one that comes closest."""
        left = self.allowed(scores)
        if not left.any():
            return self._closest
        if self.spec.score not in self.spec.require:  # a required score replaces the tolerance
            left &= scores >= scores[left].max() - self.spec.tolerance - 1e-12
        for name, losses in self._costs.items():
            losses = np.nan_to_num(losses, nan=np.inf)
            least = losses[left].min()
            left &= same_time(least, losses) if name in TIMES else losses <= least
        return best_of(scores, left)


def best_of(scores: np.ndarray, among: np.ndarray) -> int:
    return int(np.where(among, scores, -np.inf).argmax())


def estimates(record: Record) -> list[Estimate]:
    """Of the complete trials, except any that failed with every fresh seed while others did not."""
    sound = [t for t in record.complete if t.trial not in record.repeats or fresh_runs(record, t)]
    return [estimate(record, trial) for trial in sound or record.complete]


def candidates(record: Record) -> list[Trial]:
    """The trials that are worth fresh seeds as the evidence stands: the choice, and the best.

    If their repeats disappoint, others take their places, up to a limit. The best only sets the
    floor, so it is left out if repeating it would take long.
    """
    options = estimates(record)
    if not options:
        return []
    chooser, spec = Chooser(options, record.spec), record.spec
    trials = [options[chooser.choose(chooser.scores)].trial]
    best = options[best_of(chooser.scores, chooser.allowed(chooser.scores))].trial
    spent = sum(trial.metrics["total_seconds"] for trial in record.complete)
    quick = len(spec.fresh_seeds) * best.metrics["total_seconds"] <= max(_BEST_SHARE * spent, 1)
    if quick and best is not trials[0] and spec.score not in spec.require:
        trials.append(best)
    repeated = sum(trial.trial in record.repeats for trial in record.current)
    room = _LEAST_REPEATED + len(record.current) // _TRIALS_PER_REPEATED - repeated
    new = [trial for trial in trials if trial.trial not in record.repeats]
    return [trial for trial in trials if trial.trial in record.repeats] + new[: max(0, room)]
