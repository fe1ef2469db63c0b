"""What the record knows of each trial's score, and of that score's sampling error.

A score is a mean over rows, so its error is a sum of one term per row, the row's influence. The
influences of two trials on the same rows give the error of their difference. Rows of one group are
not independent, so their influences are added up first.

What is compared is the merit: the score, signed so that higher is better.
"""

import math
import statistics
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dctppdc.config.metrics import SCORES, TIMES
from dctppdc.config.tasks import TASKS, outputs
from dctppdc.data.dataset import balanced_count
from dctppdc.results.packing import unpack
from dctppdc.results.record import Record, Reference, Trial

Z, _TAIL = 1.96, 0.025  # for 95% intervals
_ROUNDING = 1e-9
_UNKNOWN_ERROR = 0.5  # of a score on a single group
_MOST_BLOCKS = 1000  # more groups or rows than this are pooled, which keeps them independent


@dataclass(frozen=True)
class Estimate:
    """A trial's scores and times: the means of `runs`."""

    trial: Trial
    metrics: dict[str, float]
    runs: list[Trial]

    @property
    def is_repeated(self) -> bool:
        """Whether its scores are those of fresh seeds."""
        return self.runs[0] is not self.trial


def fresh_runs(record: Record, trial: Trial) -> list[Trial]:
    return [run for run in record.repeats.get(trial.trial, []) if run.status == "complete"]


def estimate(record: Record, trial: Trial) -> Estimate:
    """Fresh seeds replace the first run, which is lucky if the trial was picked for it.

    On a single split the first run scored the delivered model itself, so it stands if it is worse.
    """
    runs, merit = fresh_runs(record, trial), record.spec.merit
    if not runs:
        return Estimate(trial, trial.metrics, [trial])
    noisy = [name for name in (*SCORES, *TIMES) if all(name in run.metrics for run in runs)]
    means = {name: statistics.fmean(run.metrics[name] for run in runs) for name in noisy}
    if record.profile.folds == 1 and merit(trial.metrics) < merit(means) - _ROUNDING:
        return Estimate(trial, trial.metrics | {n: means[n] for n in TIMES if n in means}, [trial])
    return Estimate(trial, trial.metrics | means, runs)


class ScoredRows:
    """The validation or out-of-fold rows, in blocks that are independent of each other."""

    def __init__(self, record: Record, score: str) -> None:
        launch, self.name, self.score = record.launches[-1], score, SCORES[score]
        self._task, self._outputs = TASKS[launch.profile.task], outputs(launch.profile)
        folds = launch.profile.folds
        # Folds share most of their training rows, so their errors are correlated. This is Nadeau
        # and Bengio's correction (2003).
        self._inflation = math.sqrt(1 + folds / (folds - 1)) if folds > 1 else 1
        self.labels = unpack(launch.labels) if launch.labels else _assumed_labels(record)
        units = unpack(launch.units) if launch.units else np.arange(len(self.labels))
        units = np.unique(units, return_inverse=True)[1]
        # At random, since every so-manyth row of sorted data would vary too little.
        self._blocks = np.random.default_rng(0).permutation(units.max() + 1)[units] % _MOST_BLOCKS
        self._has_groups = bool(launch.units) and units.max() < _MOST_BLOCKS
        # A new person's rows may all be wrong. A long stretch of time does no worse than chance.
        chance = self.guessing[0] if self.score.balanced else 1 / self._outputs
        self._worst = chance if launch.data.held_out == "blocks" else 0
        strata = self._task.strata(self.labels)
        self.counts = np.bincount(strata, minlength=self._outputs)
        self._weights = 1 / self.counts[strata] if self.score.balanced else np.ones(len(strata))
        self._weights /= self._weights.sum()

    def worth(self, counts: np.ndarray) -> float:
        """How many rows of equal weight the score has, given the rows of each stratum."""
        return balanced_count(counts) if self.score.balanced else float(counts.sum())

    def _by_block(self, influence: np.ndarray) -> np.ndarray:
        return np.bincount(self._blocks, self.score.merit(influence))

    def influence(self, run: Trial | Reference) -> np.ndarray:
        """Of the merit, per block. They add up to 0."""
        if self.score.of_outputs and run.influence:
            return self._by_block(unpack(run.influence))
        if run.errors and not self.score.of_outputs:
            return self._by_block(self.score.measure(unpack(run.errors), self.labels)[1])
        # The run kept only its score. Taking its errors to be its own is the cautious view.
        generator = np.random.default_rng(round(1e6 * run.started))
        right = generator.permutation(len(self.labels)) < run.metrics[self.name] * len(self.labels)
        return self._by_block(self._weights * (right - self._weights @ right))

    def mean_influence(self, estimate: Estimate) -> np.ndarray:
        return np.mean([self.influence(run) for run in estimate.runs], 0)

    @cached_property
    def guessing(self) -> tuple[float, np.ndarray]:
        """The merit of giving every row the same answer, and its influence."""
        guess = self._task.guess(self.labels, self._outputs).astype(float)
        found = np.broadcast_to(guess, (len(self.labels), self._outputs))
        found = found if self.score.of_outputs else self._task.errors(found, self.labels)
        value, influence = self.score.measure(found, self.labels)
        return self.score.merit(value), self._by_block(influence)

    def beats_guessing(self, merit: float, influence: np.ndarray, margins: float = 1) -> bool:
        guess, of_guess = self.guessing
        margin = self.margin(influence - of_guess)
        if self._has_groups:  # where each has one class, guessing seems to vary more than it can
            margin = min(margin, self.margin(influence))
        return merit - guess > margins * margin

    @property
    def _unit(self) -> float:
        return self.score.unit(self.score.merit(self.guessing[0]))

    def error(self, influence: np.ndarray) -> float:
        """The standard error of a score, or of a difference."""
        if (freedom := len(influence) - 1) == 0:
            return _UNKNOWN_ERROR * self._unit
        # Student's t over Z, by Fisher's expansion, which matters for a few groups.
        student = 1 + (Z**2 + 1) / (4 * freedom) + (5 * Z**4 + 16 * Z**2 + 3) / (96 * freedom**2)
        unbiased = math.sqrt(len(influence) / freedom)
        return self._inflation * student * unbiased * float(np.linalg.norm(influence))

    def margin(self, influence: np.ndarray) -> float:
        """Half the 95% interval of a difference. It is not 0 even if no row differs."""
        return Z * math.hypot(self.error(influence), self._unit / self.worth(self.counts))

    def interval(self, score: float, observed: float, error: float) -> tuple[float, float]:
        """Around `score`. For a share it is Wilson's, for the rows that would give that error.

        A few groups may all do well although some that were not seen would not. So the interval
        also allows for as large a share of those as could have gone unseen.
        """
        if not self.score.is_share:
            return score - Z * error, score + Z * error
        rows = groups = 1 / np.square(np.bincount(self._blocks, self._weights)).sum()
        if error > _ROUNDING and 0 < observed < 1:
            rows = min(observed * (1 - observed) / error**2, 2 * self.worth(self.counts))
        elif self._has_groups:
            rows = self.worth(self.counts)
        pull = Z**2 / rows
        centre = (score + pull / 2) / (1 + pull)
        half = Z * math.sqrt(score * (1 - score) / rows + pull / (4 * rows)) / (1 + pull)
        unseen = 1 - _TAIL ** (1 / groups) if self._has_groups else 0
        low = min(centre - half, score - unseen * max(0, score - self._worst))
        return max(0.0, low), min(1.0, max(centre + half, score + unseen * (1 - score)))


def _assumed_labels(record: Record) -> np.ndarray:
    """Format 1 kept only the commonest class's share. The others are taken to be of equal size."""
    rows, classes = record.data.rows["validation"], record.profile.classes
    others = rows - round(record.data.majority_accuracy * rows)
    return np.concatenate([np.zeros(rows - others, int), 1 + np.arange(others) % (classes - 1)])
