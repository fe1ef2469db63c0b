"""`search: auto`: an Optuna sampler that looks for the best score at each cost."""

import itertools
import math
import random
from dataclasses import dataclass

import numpy as np
from optuna import Study

from dctppdc.config.declarations import Settings
from dctppdc.config.metrics import SAME_SECONDS, SCORES, log_loss
from dctppdc.config.preprocessings import RAW
from dctppdc.config.settings import identity
from dctppdc.config.space import Space
from dctppdc.config.spec import Spec
from dctppdc.program.running import one_thread
from dctppdc.results.front import shortfalls
from dctppdc.search import gain
from dctppdc.search.forecast import Forecast, Point
from dctppdc.search.history import History, Observation
from dctppdc.search.sampler import ConfigurationSampler

# Below the best score: where a trial is worth having, and from where its gain is counted if no
# other fits its budget.
_BAND, _FLOOR = 0.12, 0.25
# A candidate's gain is divided by a power of its seconds, which falls from the first of these to
# the second as the trials are spent: cheap ones show where the dear ones are worth it.
COST_EXPONENTS = 1.4, 0.3
_OVERHEAD_SECONDS = 0.1  # what a trial costs besides its fits
_OWN_CURVE_WEIGHT = 0.02  # of a gain on its preprocessing's curve, to one on the curve of all
_FAILURE_EXPONENT = 4
_MOST_FITTED, _MOST_FROM_CURVES = 100, 66  # trials that the forecast is fitted on
# Candidates per trial: new ones, and the best of the trial before. Fewer are drawn where many
# trials run at once or a sweep is long, as the search's own time then counts.
_DRAWN, _DRAWN_IN_HASTE, _KEPT = 160, 32, 32
_HASTE_RUNNING, _HASTE_TRIALS = 8, 150
_MUTATION_RATE, _RANDOM_ONE_IN = 0.35, 4
_STARTUP_DRAWS, _STARTUP_WIDTH_EXPONENT = 24, 0.42  # a first code has the inputs to this power
_USUAL_TRIALS = 60  # a longer sweep keeps the pace of one of this length
# Once this share of the trials is spent, each cycle has one that looks for the best score, one for
# raw's best, and one for a preprocessing that has too few trials to show its place.
_FIRST_TURNS, _CYCLE, _TOP_TURN, _RAW_TURN, _CONTROL_TURN = 0.6, 10, 2, 0, 7
_LEAST_TRIALS = 3


@dataclass(frozen=True)
class _Prospects:
    """Candidates, and what they are up against. The columns are the objectives' `log_loss`."""

    points: list[Point]
    mean: np.ndarray
    deviation: np.ndarray
    chance: np.ndarray  # of completing, and meeting the requirements
    seconds: np.ndarray
    reached: np.ndarray  # by the trials on the curves, and as forecast by those that run
    reached_by: np.ndarray  # their preprocessings

    def best(self, gains: np.ndarray, cost_exponent: float) -> list[Point]:
        worth = (gains + 1e-12) * self.chance / self.seconds**cost_exponent
        return [self.points[i] for i in np.argsort(-worth, kind="stable")]


class CostAwareSampler(ConfigurationSampler):
    """The study's objectives must be the spec's, and its constraints `front.shortfalls`."""

    def __init__(self, spec: Spec, space: Space, seed: int) -> None:
        super().__init__(space)
        self.spec, self._draw = spec, random.Random(seed)
        self._objectives = list(dict.fromkeys([spec.score, *spec.objectives]))
        self._names = list(dict.fromkeys([*self._objectives, *spec.require, "total_seconds"]))
        self._forecast = Forecast(space, self._names)
        self._history = History(spec, self._forecast)
        self._kept: list[Point] = []

    def choose(self, study: Study) -> Settings:
        self._history.update(study)
        with one_thread():  # idle BLAS threads would spin on the trials' cores
            point = self._at_start()
            if point is None and self._history.observations:
                point = self._in_turn() or self._best()
        return point.settings if point else self.space.vary({}, self._draw, 1)

    def _progress(self) -> float:
        return len(self._history.tried) / min(self.spec.total_trials, _USUAL_TRIALS)

    def _least_tried(self) -> str:
        return min(self.space.preprocessings, key=self._history.counts.__getitem__)

    def _at_start(self) -> Point | None:
        """Until each preprocessing has a trial and the forecast can be fitted: a cheap one with a
        middling code and classifier, which shows where the band lies."""
        history, name = self._history, self._least_tried()
        if history.counts[name] and len(history.observations) >= 2:
            return None
        middling = _STARTUP_WIDTH_EXPONENT * math.log(self.space.data.inputs)

        def unfitness(point: Point) -> float:
            missed = [m for m in shortfalls(point.estimates, self.spec).values() if m > 0]
            aside = np.square(np.subtract(point.place, 0.5)).sum()
            seconds = math.log(point.estimates["total_seconds"] + SAME_SECONDS)
            return abs(math.log(point.width) - middling) + aside + seconds + 10 * sum(missed)

        return min(self._candidates([], _STARTUP_DRAWS, name), key=unfitness, default=None)

    def _in_turn(self) -> Point | None:
        """The best score, which the recommendation is measured from, adds little to a curve. So
        does raw's best, which every saving is measured against."""
        history, name = self._history, None
        turn = len(history.tried) % _CYCLE
        if self._progress() < _FIRST_TURNS:
            return None
        if turn == _RAW_TURN and RAW in self.space.preprocessings:
            name = RAW
        elif turn == _CONTROL_TURN and history.counts[self._least_tried()] < _LEAST_TRIALS:
            name = self._least_tried()
        elif turn != _TOP_TURN:
            return None
        if not (found := self._prospects(name)):
            return None
        rivals = np.equal(found.reached_by, found.points[0].preprocessing) | (name is None)
        score = SCORES[self.spec.score]
        floor = log_loss(
            self.spec.score, 0 if score.is_share else score.worse(self._best_score(), 1)
        )
        (gains,) = gain.on_top(found.mean, found.deviation, found.reached, rivals[None], floor)
        return found.best(gains, COST_EXPONENTS[turn != _CONTROL_TURN])[0]

    def _best(self) -> Point | None:
        if not (found := self._prospects(None)):
            return None
        groups = np.arange(len(self.space.preprocessings))[:, None] == found.reached_by
        rivals = np.vstack([groups, groups.any(0)])
        band = self._band()
        gains = gain.on_curves(found.mean, found.deviation, found.reached, rivals, band)
        own = gains[[point.preprocessing for point in found.points], range(len(found.points))]
        wanted = gain.chance_within(band.edge, found.mean[:, 0], found.deviation[:, 0])
        exponent = float(np.interp(self._progress(), (0, 1), COST_EXPONENTS))
        ranked = found.best(wanted * (gains[-1] + _OWN_CURVE_WEIGHT * own), exponent)
        best, *self._kept = ranked[:_KEPT]
        return best

    def _best_score(self) -> float:
        name, history = self.spec.score, self._history
        seen = history.curves or history.observations
        return max((each.metrics[name] for each in seen), key=SCORES[name].merit)

    def _band(self) -> gain.Band:
        spec, score, best = self.spec, SCORES[self.spec.score], self._best_score()
        wanted = spec.require.get(spec.score, score.worse(best, spec.tolerance))
        edge = min(score.worse(best, _BAND), score.worse(wanted, spec.tolerance), key=score.merit)
        levels = wanted, edge, score.worse(edge, _FLOOR - _BAND)
        return gain.Band(*(log_loss(spec.score, each) for each in levels))

    def _candidates(self, parents: list[Point], count: int, name: str | None) -> list[Point]:
        """Untried configurations: mutations of `parents`, and some drawn at random."""
        fixed, found = {"preprocessing": name} if name else {}, {}
        for i in range(count):
            parent = self._draw.choice(parents).settings if parents and i % _RANDOM_ONE_IN else {}
            settings = self.space.vary(parent, self._draw, _MUTATION_RATE, **fixed)
            if (key := identity(settings)) not in self._history.tried and key not in found:
                found[key] = self._forecast.point(settings)
        # A code narrower than was asked for is the same as one that was asked to be so narrow.
        whole = [p for p in found.values() if p.width >= p.settings.get("code_width", 0)]
        return whole or list(found.values())

    def _prospects(self, name: str | None) -> _Prospects | None:
        history, edge, score = self._history, self._band().edge, self.spec.score
        parents = [o.point for o in history.curves if log_loss(score, o.metrics[score]) <= edge]
        kept = [] if name else [p for p in self._kept if identity(p.settings) not in history.tried]
        haste = len(history.running) > _HASTE_RUNNING or len(history.tried) > _HASTE_TRIALS
        count = _DRAWN_IN_HASTE if haste else _DRAWN
        if not (points := kept + self._candidates(parents + kept, count, name)):
            return None
        leading = self._draw.sample(history.curves, min(len(history.curves), _MOST_FROM_CURVES))
        recent = itertools.islice(reversed(history.observations), _MOST_FITTED)
        fitted = list(dict.fromkeys([*leading, *recent]))[:_MOST_FITTED]
        asked, n, k = [*points, *history.running.values()], len(points), len(self._objectives)
        mean, deviation = self._forecast.predict(
            [each.point for each in fitted], [each.metrics for each in fitted], asked
        )
        feasible = np.ones(len(asked))
        for required, bound in self.spec.require.items():
            column = self._names.index(required)
            bounded = log_loss(required, bound), mean[:, column], deviation[:, column]
            feasible *= gain.chance_within(*bounded) + 1e-9
        running = [i for i in range(n, len(asked)) if feasible[i] > 0.5]
        rivals = [each.point for each in history.curves] + [asked[i] for i in running]
        one_fit = (np.exp(mean[:n, self._names.index("total_seconds")]) - SAME_SECONDS).clip(min=0)
        return _Prospects(
            points,
            mean[:n, :k],
            deviation[:n, :k],
            feasible[:n] * self._chance_of_not_failing(points),
            _OVERHEAD_SECONDS + self.space.data.folds * one_fit,
            np.vstack([self._losses(history.curves), mean[running, :k]]),
            np.array([point.preprocessing for point in rivals], int),
        )

    def _losses(self, observations: list[Observation]) -> np.ndarray:
        names = self._objectives
        rows = [[log_loss(name, each.metrics[name]) for name in names] for each in observations]
        return np.reshape(rows, (-1, len(names)))

    def _chance_of_not_failing(self, candidates: list[Point]) -> np.ndarray:
        """It compares the distances to the nearest failed trial and the nearest sound one."""
        if not self._history.failed:
            return np.ones(len(candidates))

        def places(points: list[Point]) -> np.ndarray:
            return np.array([[point.preprocessing, *point.place] for point in points])

        def nearest(points: list[Point]) -> np.ndarray:
            return np.square(places(candidates)[:, None] - places(points)).sum(2).min(1) + 1e-6

        failed = nearest(self._history.failed[-_MOST_FITTED:])
        sound = nearest([each.point for each in self._history.observations[-_MOST_FITTED:]])
        return (failed / (failed + sound)) ** _FAILURE_EXPONENT
