"""What the record knows of each trial's score, and of that score's sampling error.

A score is a mean over rows, so its error is a sum of one term per row, the row's influence. The
influences of two trials on the same rows give the error of their difference. Rows of one group are
not independent, so their influences are added up first.
"""

import math
import statistics
from dataclasses import dataclass

import numpy as np

from dctppdc.config.metrics import SCORES, TIMES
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
    runs, score = fresh_runs(record, trial), record.spec.score
    if not runs:
        return Estimate(trial, trial.metrics, [trial])
    noisy = [name for name in (*SCORES, *TIMES) if all(name in run.metrics for run in runs)]
    means = {name: statistics.fmean(run.metrics[name] for run in runs) for name in noisy}
    if record.profile.folds == 1 and trial.metrics[score] < means[score] - _ROUNDING:
        return Estimate(trial, trial.metrics | {n: means[n] for n in TIMES if n in means}, [trial])
    return Estimate(trial, trial.metrics | means, runs)


class ScoredRows:
    """The validation or out-of-fold rows, in blocks that are independent of each other."""

    def __init__(self, record: Record, score: str) -> None:
        launch, self.score = record.launches[-1], score
        self.classes, folds = launch.profile.classes, launch.profile.folds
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
        chance = 0.5 if score == "roc_auc" else 1 / self.classes
        self._worst = chance if launch.data.held_out == "blocks" else 0
        self.counts = np.bincount(self.labels, minlength=self.classes)
        self._weights = np.full(len(self.labels), 1 / len(self.labels))
        if self.score != "accuracy":
            self._weights = 1 / (np.count_nonzero(self.counts) * self.counts[self.labels])

    def worth(self, counts: np.ndarray) -> float:
        """How many rows of equal weight the score has, given the rows of each class."""
        return float(counts.sum()) if self.score == "accuracy" else balanced_count(counts)

    def influence(self, run: Trial | Reference) -> np.ndarray:
        """Per block. They add up to 0."""
        if self.score == "roc_auc" and run.auc_influence:
            return np.bincount(self._blocks, unpack(run.auc_influence))
        if self.score != "roc_auc" and run.errors:
            return self._influence_of(unpack(run.errors) == 0)
        # The run kept only its score. Taking its errors to be its own is the cautious view.
        generator = np.random.default_rng(round(1e6 * run.started))
        right = generator.permutation(len(self.labels)) < run.metrics[self.score] * len(self.labels)
        return self._influence_of(right)

    def mean_influence(self, estimate: Estimate) -> np.ndarray:
        return np.mean([self.influence(run) for run in estimate.runs], 0)

    def guessing(self) -> tuple[float, np.ndarray]:
        """The score of always answering with the commonest class, and its influence."""
        right = self.labels == self.counts.argmax()
        score = 0.5 if self.score == "roc_auc" else float(self._weights @ right)
        return score, self._influence_of(right)

    def beats_guessing(self, score: float, influence: np.ndarray, margins: float = 1) -> bool:
        guess, of_guess = self.guessing()
        margin = self.margin(influence - of_guess)
        if self._has_groups:  # where each has one class, guessing seems to vary more than it can
            margin = min(margin, self.margin(influence))
        return score - guess > margins * margin

    def _influence_of(self, right: np.ndarray) -> np.ndarray:
        mean = right.mean()
        if self.score != "accuracy":
            mean = (np.bincount(self.labels, right, self.classes) / self.counts.clip(1))[
                self.labels
            ]
        return np.bincount(self._blocks, self._weights * (right - mean))

    def error(self, influence: np.ndarray) -> float:
        """The standard error of a score, or of a difference."""
        if (freedom := len(influence) - 1) == 0:
            return _UNKNOWN_ERROR
        # Student's t over Z, by Fisher's expansion, which matters for a few groups.
        student = 1 + (Z**2 + 1) / (4 * freedom) + (5 * Z**4 + 16 * Z**2 + 3) / (96 * freedom**2)
        unbiased = math.sqrt(len(influence) / freedom)
        return self._inflation * student * unbiased * float(np.linalg.norm(influence))

    def margin(self, influence: np.ndarray) -> float:
        """Half the 95% interval of a difference. It is not 0 even if no row differs."""
        return Z * math.hypot(self.error(influence), 1 / self.worth(self.counts))

    def interval(self, score: float, observed: float, error: float) -> tuple[float, float]:
        """Wilson's interval around `score`, for as many rows as would give that standard error.

        A few groups may all do well although some that were not seen would not. So the interval
        also allows for as large a share of those as could have gone unseen.
        """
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
