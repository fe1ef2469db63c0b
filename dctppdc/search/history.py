"""What a study's trials say, in the terms of the forecast."""

from collections import Counter
from dataclasses import dataclass

from optuna import Study
from optuna.trial import FrozenTrial, TrialState

from dctppdc.config.metrics import METRICS
from dctppdc.config.settings import identity
from dctppdc.config.spec import Spec
from dctppdc.results.front import on_curves
from dctppdc.search import cost, parameters
from dctppdc.search.forecast import Forecast, Point


@dataclass(frozen=True, eq=False)
class Observation:
    point: Point
    metrics: dict[str, float]


class History:
    """Follows a study, and reads each finished trial once.

    A trial's values and constraints are enough. Further metrics in its user attributes, such as a
    learned code's width, sharpen the forecast.
    """

    def __init__(self, spec: Spec, forecast: Forecast) -> None:
        self.spec, self.forecast = spec, forecast
        self.observations: list[Observation] = []
        # Of the complete trials that meet the requirements, those on a preprocessing's own curve
        # for some cost.
        self.curves: list[Observation] = []
        self.failed: list[Point] = []
        self.running: dict[int, Point] = {}
        self.tried: set[tuple] = set()
        self.counts: Counter[str] = Counter()  # of trials, by preprocessing
        self._unfinished: list[int] = []
        self._length = 0

    def update(self, study: Study) -> None:
        trials = study.get_trials(deepcopy=False)
        numbers = [*self._unfinished, *range(self._length, len(trials))]
        self._length = len(trials)
        self._unfinished = [number for number in numbers if not trials[number].state.is_finished()]
        for number in numbers:
            if number not in self.running:
                self._start(trials[number])
            if number in self.running and trials[number].state.is_finished():
                self._finish(trials[number], self.running.pop(number))

    def _start(self, trial: FrozenTrial) -> None:
        try:
            settings = parameters.to_settings(self.forecast.space, trial.params)
        except KeyError:  # its parameters are still to be suggested
            return
        if identity(settings) not in self.tried:
            self.tried.add(identity(settings))
            self.counts[settings["preprocessing"]] += 1
            self.running[trial.number] = self.forecast.point(settings)

    def _finish(self, trial: FrozenTrial, point: Point) -> None:
        spec = self.spec
        metrics = {name: value for name, value in trial.user_attrs.items() if name in METRICS}
        if trial.state != TrialState.COMPLETE:
            if trial.state == TrialState.FAIL:
                self.failed.append(point)
            return
        for name, missed in trial.constraints.items():
            bound = spec.require[name]
            metrics.setdefault(name, bound + METRICS[name].loss(missed) * (abs(bound) or 1))
        metrics |= zip(spec.objectives, trial.values, strict=True)
        data = self.forecast.space.data
        metrics |= cost.steady_times(point.settings, data, spec, metrics.get("features"))
        metrics.setdefault(spec.score, 0)  # a study of costs alone may not report it
        self.observations.append(found := Observation(point, metrics))
        too_costly = any(
            missed > 0 for name, missed in trial.constraints.items() if name != spec.score
        )
        if not too_costly:
            own = [each for each in self.curves if each.point.preprocessing == point.preprocessing]
            others = [each for each in self.curves if each not in own]
            self.curves = others + on_curves([*own, found], spec)
