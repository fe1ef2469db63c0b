"""`search: auto`: an Optuna sampler that buys the most hypervolume per second of trial."""

import itertools
import math
import random

import numpy as np
from optuna import Study
from threadpoolctl import ThreadpoolController

from dctppdc.config.declarations import Settings
from dctppdc.config.metrics import SAME_SECONDS, log_loss
from dctppdc.config.preprocessings import RAW
from dctppdc.config.settings import COMPRESSOR_SETTINGS, identity
from dctppdc.config.space import Space
from dctppdc.config.spec import Spec
from dctppdc.search import cost
from dctppdc.search.forecast import Forecast, Point
from dctppdc.search.history import History, Observation
from dctppdc.search.sampler import ConfigurationSampler

_MOST_FITTED, _MOST_FROM_FRONT = (
    100,
    66,
)  # trials that the forecast is fitted on; the rest are recent
_STARTUP_DRAWS = 4  # before there is a forecast, the cheapest of this many random ones is taken
_DRAWN, _KEPT = 48, 48  # candidates: new ones per trial, and the best from the trial before
_KEPT_PARENTS, _MUTATION_RATE, _RANDOM_ONE_IN = 8, 0.4, 3
_COST_SAMPLES = 192  # Monte Carlo points of the hypervolume's integral
_REFERENCE_SHARE, _MARGIN = 0.1, 0.05  # how far the integral reaches past the trials' log losses
_BAND = 0.1  # below the best score
_REQUIREMENT_SLACK = 0.02  # so that a size exactly at its bound counts as met
# A candidate's gain is divided by this power of its seconds.
_COST_EXPONENT, _SCORE_ONLY_COST_EXPONENT = 1.0, 0.4
_OVERHEAD_SECONDS = 0.1  # what a trial costs besides its fits
_FAILURE_EXPONENT = 4
# Of this many trials, the last goes to the least tried preprocessing, and some to the score alone.
_CYCLE, _SCORE_ONLY_TURNS = 10, (1, 4, 7)
_FIRST_BASELINE, _FIRST_TIMED_BASELINE = 45, 15  # trials before raw gets the best classifier


def _normal_cdf(z: np.ndarray) -> np.ndarray:
    """Page's approximation (1977), which spares the launcher SciPy's import."""
    return 0.5 + 0.5 * np.tanh(math.sqrt(2 / math.pi) * (z + 0.044715 * z * z * z))


def _expected_improvement(gap: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    z = gap / deviation
    density = np.exp(-0.5 * z * z) / math.sqrt(2 * math.pi)
    return deviation * (z * _normal_cdf(z) + density).clip(min=0)


class CostAwareSampler(ConfigurationSampler):
    """The study's objectives must be the spec's, and its constraints `front.shortfalls`."""

    def __init__(self, spec: Spec, space: Space, seed: int) -> None:
        super().__init__(space)
        self.spec = spec
        self._draw, self._generator = random.Random(seed), np.random.default_rng(seed)
        self._objectives = sorted(spec.objectives, key=lambda name: name != spec.score)
        self._names = list(dict.fromkeys([*self._objectives, *spec.require, "total_seconds"]))
        self._forecast = Forecast(space, self._names)
        self._history = History(spec, self._forecast)
        self._kept: list[Point] = []
        self._blas = ThreadpoolController()
        first = _FIRST_TIMED_BASELINE if spec.minutes else _FIRST_BASELINE
        self._next_baseline = min(first, 3 * spec.total_trials // 4)

    def choose(self, study: Study) -> Settings:
        self._history.update(study)
        with self._blas.limit(limits=1):  # idle BLAS threads would spin on the trials' cores
            return self._at_start() or self._baseline() or self._least_tried() or self._best()

    def _by_fewest_trials(self) -> list[str]:
        return sorted(self.space.preprocessings, key=self._history.counts.__getitem__)

    def _at_start(self) -> Settings | None:
        """A cheap random trial, until each preprocessing has one and the forecast can be fitted."""
        history, name = self._history, self._by_fewest_trials()[0]
        if history.counts[name] and len(history.observations) >= 2:
            return None
        drawn = [
            self.space.vary({}, self._draw, 1, preprocessing=name) for _ in range(_STARTUP_DRAWS)
        ]
        untried = [each for each in drawn if identity(each) not in history.tried]
        return min(untried or drawn, key=lambda each: cost.seconds(each, self.space.data))

    def _baseline(self) -> Settings | None:
        """Now and then, raw inputs under the best classifier, so that "against raw" is fair."""
        history, count = self._history, len(self._history.tried)
        if count < self._next_baseline or RAW not in self.space.preprocessings:
            return None
        near_the_end = self.spec.total_trials - 2
        self._next_baseline = min(2 * count, near_the_end) if count < near_the_end else 2 * count
        best = max(history.observations, key=lambda each: each.metrics.get(self.spec.score, 0))
        classifier = {k: v for k, v in best.point.settings.items() if k not in COMPRESSOR_SETTINGS}
        settings = self.space.vary(classifier, self._draw, 0, preprocessing=RAW)
        return None if identity(settings) in history.tried else settings

    def _least_tried(self) -> Settings | None:
        """Once a cycle, the trial that adds most to the least tried preprocessing's own curve."""
        if len(self._history.tried) % _CYCLE != _CYCLE - 1:
            return None
        for name in self._by_fewest_trials():
            if candidates := self._candidates(name):
                every = self._history.observations
                rivals = [each for each in every if each.point.settings["preprocessing"] == name]
                gains = self._acquisition(candidates, rivals, len(self._objectives))
                return candidates[int(gains.argmax())].settings
        return None

    def _best(self) -> Settings:
        count, front = len(self._history.tried), self._history.front
        if not (candidates := self._candidates(None)):
            return self.space.vary({}, self._draw, 1)
        if count % _CYCLE in _SCORE_ONLY_TURNS and count > _CYCLE:
            # The top adds little hypervolume, but the recommendation is measured from it.
            return candidates[int(self._acquisition(candidates, front, 1).argmax())].settings
        gains = self._acquisition(candidates, front, len(self._objectives))
        best, *self._kept = (candidates[i] for i in np.argsort(-gains, kind="stable")[: _KEPT + 1])
        return best.settings

    def _candidates(self, preprocessing: str | None) -> list[Point]:
        """Untried configurations: mutations of good ones, and some drawn at random."""
        fixed, tried = (
            {"preprocessing": preprocessing} if preprocessing else {},
            self._history.tried,
        )
        parents = [each.point for each in self._history.front] + self._kept[:_KEPT_PARENTS]
        found = {} if preprocessing else {identity(point.settings): point for point in self._kept}
        for i in range(_DRAWN):
            parent = self._draw.choice(parents).settings if parents and i % _RANDOM_ONE_IN else {}
            settings = self.space.vary(parent, self._draw, _MUTATION_RATE, **fixed)
            if (key := identity(settings)) not in tried and key not in found:
                found[key] = self._forecast.point(settings)
        return [point for key, point in found.items() if key not in tried]

    def _acquisition(
        self, candidates: list[Point], rivals: list[Observation], k: int
    ) -> np.ndarray:
        """Each candidate's expected gain over `rivals` and the running trials, for its cost.

        The gain is in the hypervolume of the first `k` objectives.
        """
        history, n = self._history, len(candidates)
        leading = self._draw.sample(rivals, min(len(rivals), _MOST_FROM_FRONT))
        recent = itertools.islice(reversed(history.observations), _MOST_FITTED)
        fitted = list(dict.fromkeys([*leading, *recent]))[:_MOST_FITTED]
        mean, deviation = self._forecast.predict(
            [each.point for each in fitted],
            [each.metrics for each in fitted],
            [*candidates, *history.running.values()],
        )
        feasible = self._chance_of_meeting_requirements(mean, deviation)
        reached = np.vstack([self._losses(rivals, k), mean[n:, :k][feasible[n:] > 0.5]])
        extent = np.vstack([self._losses(fitted, k), reached, mean[:, :k]])
        gain = self._hypervolume_gain(mean[:n, :k], deviation[:n, :k], reached, extent)
        one_fit = (np.exp(mean[:n, self._names.index("total_seconds")]) - SAME_SECONDS).clip(min=0)
        seconds = _OVERHEAD_SECONDS + self.space.data.folds * one_fit
        price = seconds ** (_COST_EXPONENT if k > 1 else _SCORE_ONLY_COST_EXPONENT)
        return (gain + 1e-12) * feasible[:n] * self._chance_of_not_failing(candidates) / price

    def _band_floor(self) -> float:
        """Nobody deploys a trial far below the best, so what lies below this loss gains nothing."""
        score, front = self.spec.score, self._history.front
        if self._objectives[0] != score or not front:
            return math.inf
        best = max(each.metrics[score] for each in front)
        return log_loss(score, min(best - _BAND, self.spec.require.get(score, 1)))

    def _losses(self, observations: list[Observation], k: int) -> np.ndarray:
        names = self._objectives[:k]
        rows = [[log_loss(name, each.metrics[name]) for name in names] for each in observations]
        return np.reshape(rows, (-1, k))

    def _hypervolume_gain(
        self, mean: np.ndarray, deviation: np.ndarray, reached: np.ndarray, extent: np.ndarray
    ) -> np.ndarray:
        """The hypervolume is an integral, over budgets for the costs, of the best first objective
        within each budget. A candidate gains at the budgets that it fits and whose best it beats.
        """
        low, high = extent.min(0), extent.max(0)
        high += _REFERENCE_SHARE * (high - low) + _MARGIN
        high[0] = min(high[0], self._band_floor())
        budgets = self._generator.uniform(
            low[1:] - _MARGIN, high[1:], (_COST_SAMPLES, len(low) - 1)
        )
        within = (reached[:, None, 1:] <= budgets).all(2)
        best = np.where(within, reached[:, :1], high[0]).min(0, initial=high[0])
        mean, deviation, budgets, best = map(np.float32, (mean, deviation, budgets, best))  # type: ignore[assignment]
        gain = _expected_improvement(best - mean[:, :1], deviation[:, :1])
        for j, budget in enumerate(budgets.T, 1):
            gain *= _normal_cdf((budget - mean[:, j, None]) / deviation[:, j, None])
        return gain.mean(1)

    def _chance_of_meeting_requirements(
        self, mean: np.ndarray, deviation: np.ndarray
    ) -> np.ndarray:
        chance = np.ones(len(mean))
        for name, bound in self.spec.require.items():
            column = self._names.index(name)
            margin = log_loss(name, bound) + _REQUIREMENT_SLACK - mean[:, column]
            chance *= _normal_cdf(margin / deviation[:, column]) + 1e-9
        return chance

    def _chance_of_not_failing(self, candidates: list[Point]) -> np.ndarray:
        """It compares the distances to the nearest failed trial and the nearest sound one."""
        if not self._history.failed:
            return np.ones(len(candidates))

        def places(points: list[Point]) -> np.ndarray:
            return np.array([[p.preprocessing, *p.compressor, *p.classifier] for p in points])

        def nearest(points: list[Point]) -> np.ndarray:
            return np.square(places(candidates)[:, None] - places(points)).sum(2).min(1) + 1e-6

        failed = nearest(self._history.failed[-_MOST_FITTED:])
        sound = nearest([each.point for each in self._history.observations[-_MOST_FITTED:]])
        return (failed / (failed + sound)) ** _FAILURE_EXPONENT
