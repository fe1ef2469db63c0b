"""Ending a trial that cannot reach a curve. The launcher makes the rule; a worker applies it."""

from dataclasses import dataclass

from dctppdc.config.declarations import Profile, Settings
from dctppdc.config.metrics import METRICS, TIMES
from dctppdc.config.preprocessings import RAW
from dctppdc.config.spec import Spec
from dctppdc.results.front import meets, on_curves
from dctppdc.results.record import Trial
from dctppdc.search import cost

_PHASES = 10  # training is cut into this many equal parts
_LEAST_TRIALS = 6  # complete ones, before any is stopped
# A running trial may end with this share of the error that the most improved trial would leave it.
# Wide networks improve late, and the curve loses more by one stopped wrongly than many save.
_CAUTION = 0.7
_TIME_MARGIN = 0.9  # measured times may be a tenth too high


def _phase(done: float) -> int:
    return min(_PHASES - 1, int(done * _PHASES + 1e-9))


@dataclass(frozen=True)
class StoppingRule:
    score: str
    costs: tuple[str, ...]
    # The score and costs of the trials on its preprocessing's curves.
    rivals: list[dict[str, float]]
    # Per phase, the error that a trial could end with, as a share of its error then.
    error_ratios: list[float]
    times: dict[str, float]  # to go by, in place of those that it measures

    def stops(self, done: float, metrics: dict[str, float], time_scale: float = 1.0) -> bool:
        """Whether at each of its costs a rival would beat this trial even if it improved that much.

        `done` is the share of its training, and `metrics` has the times projected to the end.
        """
        best = 1 - self.error_ratios[_phase(done)] * (1 - metrics[self.score])
        ours = metrics | {name: _TIME_MARGIN * time_scale * metrics[name] for name in TIMES}
        ours |= self.times
        better = [rival for rival in self.rivals if rival[self.score] > best]
        return all(
            any(
                METRICS[name].loss(rival[name]) <= METRICS[name].loss(ours[name])
                for rival in better
            )
            for name in self.costs
        )


class Stopping:
    """Learns from complete trials how far errors fall after each phase of training."""

    def __init__(self, spec: Spec, data: Profile) -> None:
        self.spec, self.data = spec, data
        self._ratios: list[list[float]] = [[] for _ in range(_PHASES)]
        self._curves: dict[str, list[Trial]] = {}  # by preprocessing

    def add(self, trial: Trial) -> None:
        spec, epochs = self.spec, trial.epochs
        if meets(trial.metrics, spec):
            times = cost.steady_times(trial.settings, self.data, spec, trial.metrics["features"])
            steady = trial.model_copy(update={"metrics": trial.metrics | times})
            curves = self._curves.setdefault(trial.settings["preprocessing"], [])
            curves[:] = on_curves([*curves, steady], spec)
        if not epochs or spec.score not in epochs[-1]:
            return
        errors = {each["epoch"] / epochs[-1]["epoch"]: 1 - each[spec.score] for each in epochs}
        last = errors.pop(1)
        # A phase is judged by its first checkpoint, which has the most improvement ahead of it.
        firsts = {_phase(done): error for done, error in reversed(errors.items())}
        for phase, error in firsts.items():
            if phase > 0:  # the first tells too little
                self._ratios[phase].append(min(1, last / error) if error else 1)

    def rule(self, settings: Settings) -> StoppingRule | None:
        """Raw trials are the baseline, so they are never cut short."""
        spec, name = self.spec, settings["preprocessing"]
        one_score = set(spec.objectives) <= {spec.score, *spec.costs}  # the rule forecasts one
        if spec.search != "auto" or not one_score or spec.score == "roc_auc" or name == RAW:
            return None
        ratios = [_CAUTION * min(r) if len(r) >= _LEAST_TRIALS else 0 for r in self._ratios]
        compared = (spec.score, *spec.costs)
        rivals = [{k: each.metrics[k] for k in compared} for each in self._curves.get(name, [])]
        times = cost.steady_times(settings, self.data, spec)
        return StoppingRule(spec.score, spec.costs, rivals, ratios, times)
