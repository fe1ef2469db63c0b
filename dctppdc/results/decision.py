"""The choice and its estimate, and the further runs that they call for."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from dctppdc.results.choice import Chooser, best_of, estimates
from dctppdc.results.evidence import Estimate, ScoredRows
from dctppdc.results.record import Record, Trial

_BOOTSTRAPS = 500
_PLAIN_LEAD = 3  # so many margins above guessing are more than any luck of the choice
_LEAST_REPEATED, _TRIALS_PER_REPEATED = 5, 20  # how many trials may get fresh seeds
_BEST_SHARE = 0.08  # of all the trials' seconds, for the repeats of one best trial


class Decision:
    """The choice, and the same choice made again on resampled rows.

    Each bootstrap picks by the rows that it drew, and scores its pick on the others. The mean of
    those scores is free of the winner's luck (Tsamardinos, Greasidou and Borboudakis, 2018).
    As in a `Chooser`, scores are signed so that higher is better.
    """

    def __init__(self, record: Record, options: list[Estimate]) -> None:
        self.options, self.spec = options, record.spec
        self.rows, self.chooser = ScoredRows(record, self.spec.score), Chooser(options, self.spec)
        self.scores = self.chooser.scores
        self._estimates: dict[float, float] = {}
        self.bar = self._bar()
        self.chosen = self.chooser.choose(self.scores, self.bar)

    def _bar(self) -> float:
        """The least score at which the choice's estimate beats guessing and meets `require`."""
        bar, passed = -np.inf, []
        while (index := self.chooser.choose(self.scores, bar)) not in passed:
            if self.beats_guessing(index, bar) and self.keeps_score(index, bar):
                return bar
            passed.append(index)
            bar = np.nextafter(self.scores[index], np.inf)
        # With none that does, the best comes closest to a required score.
        return bar if self.spec.score in self.spec.require else -np.inf

    def beats_guessing(self, index: int, bar: float) -> bool:
        own, influence = self.scores[index], self.rows.mean_influence(self.options[index])
        return self.rows.beats_guessing(own, influence, _PLAIN_LEAD) or (
            self.rows.beats_guessing(own, influence)
            and self.rows.beats_guessing(self.estimate(bar), influence)
        )

    def keeps_score(self, index: int, bar: float) -> bool:
        least = self.chooser.required
        return least == -np.inf or (self.scores[index] >= least and self.estimate(bar) >= least)

    @cached_property
    def influence(self) -> np.ndarray:
        return np.array([self.rows.mean_influence(each) for each in self.options])

    @cached_property
    def _resampled(self) -> tuple[np.ndarray, np.ndarray]:
        """Every trial's score on the rows that each bootstrap drew, and on the others."""
        blocks, generator = self.influence.shape[1], np.random.default_rng(self.spec.seed)
        drawn = generator.multinomial(blocks, np.full(blocks, 1 / blocks), _BOOTSTRAPS)
        left_out = (drawn == 0) / (drawn == 0).mean(1, keepdims=True).clip(1 / blocks)
        out_of_bag = self.scores + left_out @ self.influence.T
        # What the draws happen to add to every trial alike is noise of the bootstrap itself.
        return self.scores + drawn @ self.influence.T, out_of_bag - out_of_bag.mean(0) + self.scores

    def _corrected(self, rule: Callable[[np.ndarray], int]) -> float:
        in_bag, out_of_bag = self._resampled
        corrected = out_of_bag[range(_BOOTSTRAPS), [*map(rule, in_bag)]].mean()
        least = 0 if self.rows.score.is_share else None
        return float(np.clip(corrected, least, self.scores[rule(self.scores)]))

    def estimate(self, bar: float) -> float:
        if bar not in self._estimates:
            self._estimates[bar] = self._corrected(lambda each: self.chooser.choose(each, bar))
        return self._estimates[bar]

    def best(self, among: np.ndarray) -> tuple[int, float]:
        """With its corrected score."""
        return best_of(self.scores, among), self._corrected(lambda each: best_of(each, among))

    def margin(self, first: int, second: int) -> float:
        return self.rows.margin(self.influence[first] - self.influence[second])


def decide(record: Record) -> Decision | None:
    return Decision(record, options) if (options := estimates(record)) else None


def least_accepted(record: Record) -> float:
    decision = Decision(record, estimates(record))
    least = max(decision.bar, decision.chooser.least(decision.scores))
    return float(min(least, decision.scores[decision.chosen]))


def candidates(record: Record, decision: Decision) -> list[Trial]:
    """The trials that are worth fresh seeds as the evidence stands: the choice, and the best.

    If their repeats disappoint, others take their places, up to a limit. The best only sets the
    floor, so it is left out if repeating it would take long.
    """
    options, chooser, spec = decision.options, decision.chooser, record.spec
    trials = [options[decision.chosen].trial]
    best = options[best_of(chooser.scores, chooser.allowed(chooser.scores))].trial
    spent = sum(trial.metrics["total_seconds"] for trial in record.complete)
    quick = len(spec.fresh_seeds) * best.metrics["total_seconds"] <= max(_BEST_SHARE * spent, 1)
    if quick and best is not trials[0] and spec.score not in spec.require:
        trials.append(best)
    repeated = sum(trial.trial in record.repeats for trial in record.current)
    room = _LEAST_REPEATED + len(record.current) // _TRIALS_PER_REPEATED - repeated
    new = [trial for trial in trials if trial.trial not in record.repeats]
    return [trial for trial in trials if trial.trial in record.repeats] + new[: max(0, room)]
