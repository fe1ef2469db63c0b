"""`search: auto`: an Optuna sampler that buys the most hypervolume per second of trial."""

import itertools
import random
from collections import Counter
from typing import Any

import moocore
import numpy as np
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.study import Study
from optuna.trial import FrozenTrial, TrialState
from threadpoolctl import ThreadpoolController

from dctppdc.config.metrics import projected
from dctppdc.config.settings import SETTINGS, Settings, identity
from dctppdc.config.space import Space
from dctppdc.config.spec import Spec
from dctppdc.results.front import meets
from dctppdc.results.record import Trial
from dctppdc.search.cost import Cost
from dctppdc.search.forecast import Forecast, Point, log_loss

_MOST_KNOWN = 100  # trials that the forecast is fitted on: the front, then the latest
_DRAWN, _KEPT = 48, 48  # candidates: new ones per trial, and the best from the trial before
_PROBES = 192  # places in the cost objectives at which the gain in the first is taken
# The power of its seconds that a candidate's gain is divided by: in all objectives, and in one.
_THRIFT, _TOP_THRIFT = 1.0, 0.3
_TURN = 10  # every so many trials, one goes to the least tried preprocessing, one to the top


def _normal_cdf(z: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.8 * z + 0.035 * z * z * z)


def _expected_gain(gap: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    z = gap / deviation
    return deviation * (z * _normal_cdf(z) + 0.4 * np.exp(-0.5 * z * z)).clip(min=0)


class CostAwareSampler(BaseSampler):
    """Plans a whole configuration before each trial, then hands it out a parameter at a time.

    It reads two user attributes: `settings` of an enqueued trial, and `result` of a finished one.
    """

    def __init__(self, spec: Spec, space: Space, cost: Cost, seed: int) -> None:
        self.spec, self.space, self.cost = spec, space, cost
        self.draw, self.generator = random.Random(seed), np.random.default_rng(seed)
        first = [name for name in spec.objectives if name == spec.score] or [spec.objectives[0]]
        self.objectives = list(dict.fromkeys([*first, *spec.objectives]))
        self.names = list(dict.fromkeys([*self.objectives, *spec.require, "total_seconds"]))
        self.forecast = Forecast(space, cost, self.names)
        self.methods = space.listed("preprocessing")
        self.known: list[tuple[Point, dict[str, float]]] = []
        self.failed: list[Point] = []
        self.losses = np.empty((0, len(self.objectives)))
        self.front: list[int] = []  # into `known`; only those that meet the requirements
        self.pending: dict[int, Point] = {}
        self.seen: set[tuple] = set()
        self.tried: Counter[str] = Counter()
        self.kept: list[Point] = []
        self.plan: Settings = {}
        self.blas = ThreadpoolController()
        self.twin_at = min(15 if spec.minutes else 45, 3 * spec.total_trials // 4)

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict:
        return {}

    def sample_relative(self, study: Study, trial: FrozenTrial, search_space: dict) -> dict:
        return {}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, distribution: BaseDistribution
    ) -> Any:
        return self.plan[param_name.partition(" ")[0]]

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        if "settings" in trial.user_attrs:
            self.plan = trial.user_attrs["settings"]
        else:
            with self.blas.limit(limits=1):  # idle BLAS threads would spin on the trials' cores
                self.plan = self._choose()
        if identity(self.plan) not in self.seen:
            self.seen.add(identity(self.plan))
            self.tried[self.plan["preprocessing"]] += 1
            self.pending[trial.number] = self.forecast.point(self.plan)

    def after_trial(self, study: Study, trial: FrozenTrial, state: TrialState, values: Any) -> None:
        point = self.pending.pop(trial.number, None)
        if point is None or "result" not in trial.user_attrs:
            return
        result: Trial = trial.user_attrs["result"].content
        if state == TrialState.FAIL:
            self.failed.append(point)
            return
        metrics = result.metrics
        if state == TrialState.PRUNED:
            metrics = projected(metrics, result.epochs, result.settings["epochs"])
            metrics[self.spec.score] += 0.15 * (1 - metrics[self.spec.score])  # a typical gain
        self.known.append((point, metrics))
        losses = [log_loss(name, metrics[name]) for name in self.objectives]
        self.losses = np.vstack([self.losses, losses])
        if state == TrialState.COMPLETE and meets(metrics, self.spec):
            rivals = [*self.front, len(self.known) - 1]
            best = moocore.is_nondominated(np.pad(self.losses[rivals], ((0, 0), (0, 1))))
            self.front = list(itertools.compress(rivals, best))

    def _choose(self) -> Settings:
        count = len(self.seen)
        neglected = min(self.methods, key=self.tried.__getitem__)
        if self.tried[neglected] < 1 or len(self.known) < 2:
            # A cheap one of a few random ones: the forecast has nothing to go on yet.
            drawn = [self.space.vary({}, self.draw, 1, preprocessing=neglected) for _ in range(4)]
            fresh = [each for each in drawn if identity(each) not in self.seen] or drawn
            return min(fresh, key=lambda each: self.cost.metrics(each)["total_seconds"])
        if count >= self.twin_at and "raw" in self.methods:
            last = self.spec.total_trials - 2
            self.twin_at = min(2 * count, last) if count < last else 2 * count
            if identity(twin := self._raw_twin()) not in self.seen:
                return twin
        turns = map(self._candidates, sorted(self.methods, key=self.tried.__getitem__))
        if count % _TURN == _TURN - 1 and (candidates := next(filter(None, turns), [])):
            rivals = [i for i, (p, _) in enumerate(self.known) if p.method == candidates[0].method]
            return candidates[int(self._worth(candidates, rivals).argmax())].settings
        candidates = self._candidates(None)
        if not candidates:
            return self.space.vary({}, self.draw, 1)
        if count % _TURN == _TURN // 2 and count > _TURN:
            # The top adds little hypervolume, but the recommendation is measured from it.
            return candidates[int(self._worth(candidates, self.front, 1).argmax())].settings
        ranked = np.argsort(-self._worth(candidates, self.front), kind="stable")
        self.kept = [candidates[i] for i in ranked[1 : _KEPT + 1]]
        return candidates[ranked[0]].settings

    def _raw_twin(self) -> Settings:
        """Raw inputs under the best classifier so far, so that "against raw" is a fair fight."""
        best, _ = max(self.known, key=lambda known: known[1][self.spec.score])
        same = {
            k: v for k, v in best.settings.items() if not (k in SETTINGS and SETTINGS[k].compressor)
        }
        return self.space.vary(same, self.draw, 0, preprocessing="raw")

    def _candidates(self, method: str | None) -> list[Point]:
        fixed = {"preprocessing": method} if method else {}
        parents = [self.known[i][0] for i in self.front] + self.kept[:8]
        found = {} if method else {identity(point.settings): point for point in self.kept}
        for i in range(_DRAWN):
            parent = self.draw.choice(parents).settings if parents and i % 3 else {}
            settings = self.space.vary(parent, self.draw, 0.4, **fixed)
            if (key := identity(settings)) not in self.seen and key not in found:
                found[key] = self.forecast.point(settings)
        return [point for key, point in found.items() if key not in self.seen]

    def _worth(self, candidates: list[Point], rivals: list[int], k: int = 0) -> np.ndarray:
        """Expected hypervolume gained over `rivals` and the running trials, for its cost.

        It is taken in the first `k` objectives, or in all.
        """
        recent = range(len(self.known) - 1, -1, -1)
        leading = self.draw.sample(rivals, min(len(rivals), _MOST_KNOWN * 2 // 3))
        chosen = list(itertools.islice(dict.fromkeys([*leading, *recent]), _MOST_KNOWN))
        points, measured = zip(*(self.known[i] for i in chosen), strict=True)
        mean, deviation = self.forecast.predict(
            points, measured, [*candidates, *self.pending.values()]
        )
        n, k = len(candidates), k or len(self.objectives)
        chance = np.ones(len(mean))
        for name, bound in self.spec.require.items():
            column = self.names.index(name)
            margin = log_loss(name, bound) + 0.02 - mean[:, column]
            chance *= _normal_cdf(margin / deviation[:, column]) + 1e-9
        held = np.vstack([self.losses[rivals, :k], mean[n:, :k][chance[n:] > 0.5]])
        every = np.vstack([self.losses[:, :k], mean[:, :k]])
        low, high = every.min(0), every.max(0)
        high = high + 0.1 * (high - low) + 0.05
        # The hypervolume is an integral over the cost objectives of the best first objective
        # that is within them. A candidate gains where it fits those costs and beats that best.
        probes = self.generator.uniform(low[1:] - 0.05, high[1:], (_PROBES, k - 1))
        within = np.ones((len(held), _PROBES), bool)
        for j in range(1, k):
            within &= held[:, j, None] <= probes[:, j - 1]
        best = np.where(within, held[:, :1], high[0]).min(0, initial=high[0])
        mean32, deviation32 = mean[:n].astype(np.float32), deviation[:n].astype(np.float32)
        gain = _expected_gain(best.astype(np.float32) - mean32[:, :1], deviation32[:, :1])
        for j in range(1, k):
            gap = probes[:, j - 1].astype(np.float32) - mean32[:, j, None]
            gain *= _normal_cdf(gap / deviation32[:, j, None])
        seconds = np.exp(mean[:n, self.names.index("total_seconds")])
        price = seconds ** (_THRIFT if k > 1 else _TOP_THRIFT)
        return (gain.mean(1) + 1e-12) * chance[:n] * self._survival(candidates) / price

    def _survival(self, candidates: list[Point]) -> np.ndarray:
        """The chance of not failing, by how the nearest trials fared."""
        if not self.failed:
            return np.ones(len(candidates))
        failed, sound = self.failed[-_MOST_KNOWN:], [p for p, _ in self.known[-_MOST_KNOWN:]]

        def places(points: list[Point]) -> np.ndarray:
            return np.array([[p.method, *p.compressor, *p.classifier] for p in points])

        def nearest(points: list[Point]) -> np.ndarray:
            return np.square(places(candidates)[:, None] - places(points)).sum(2).min(1) + 1e-6

        return (nearest(failed) / (nearest(failed) + nearest(sound))) ** 4
