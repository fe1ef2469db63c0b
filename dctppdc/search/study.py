"""The Optuna study of a sweep. It lives in memory, and each launch rebuilds it from the record."""

import random
import warnings
from collections.abc import Sequence

import optuna
from optuna.samplers import BaseSampler
from optuna.study import StudyDirection
from optuna.trial import TrialState

from dctppdc.config.declarations import Settings
from dctppdc.config.metrics import METRICS, projected
from dctppdc.config.settings import identity
from dctppdc.config.space import Space
from dctppdc.config.spec import MAX_TRIALS, Spec
from dctppdc.results.front import shortfalls
from dctppdc.results.record import Trial
from dctppdc.search import parameters
from dctppdc.search.auto import CostAwareSampler
from dctppdc.search.grid import GridSampler

_STATES = {"complete": TrialState.COMPLETE, "stopped": TrialState.PRUNED, "failed": TrialState.FAIL}
_DIRECTIONS = {True: StudyDirection.MAXIMIZE, False: StudyDirection.MINIMIZE}
# Optuna's population of 50 would leave a short sweep in its first, random generation.
_GENERATIONS, _LEAST_POPULATION, _MOST_POPULATION = 6, 6, 50
_REDRAWS = 60  # attempts at an untried neighbour, before a finite space is listed instead


def _sampler(spec: Spec, space: Space, seed: int) -> BaseSampler:
    match spec.search:
        case "auto":
            return CostAwareSampler(spec, space, seed)
        case "grid":
            return GridSampler(spec, space)
        case "tpe":
            return optuna.samplers.TPESampler(seed=seed, multivariate=True, group=True)
        case "nsga2":
            size = min(max(spec.total_trials // _GENERATIONS, _LEAST_POPULATION), _MOST_POPULATION)
            return optuna.samplers.NSGAIISampler(seed=seed, population_size=size)
    return optuna.samplers.RandomSampler(seed=seed)


def _result(trial: Trial, spec: Spec) -> dict:
    """A trial's result under the names of `optuna.create_trial`."""
    metrics, values, constraints = trial.metrics, None, {}
    if trial.status == "complete":
        values, constraints = [metrics[name] for name in spec.objectives], shortfalls(metrics, spec)
    elif trial.status == "stopped":
        metrics = projected(metrics, trial.epochs, trial.settings["epochs"])
    return {
        "state": _STATES[trial.status],
        "values": values,
        "constraints": constraints,
        "user_attrs": {"trial": trial.trial, **metrics},
    }


def create_study(spec: Spec, space: Space, past: Sequence[Trial]) -> optuna.Study:
    """A study with the spec's sampler, and those of the trials that lie in the space."""
    # A launch that carries on needs a seed of its own, or it would repeat the first draws.
    seed = random.Random(f"{spec.seed} {len(past)}").getrandbits(31)
    directions = [_DIRECTIONS[METRICS[name].maximize] for name in spec.objectives]
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        study = optuna.create_study(
            study_name=spec.name, directions=directions, sampler=_sampler(spec, space, seed)
        )
        study.set_metric_names(list(spec.objectives))
    optuna.logging.set_verbosity(verbosity)
    for trial in past:
        if trial.settings in space:
            params, distributions = parameters.from_settings(space, trial.settings)
            result = _result(trial, spec)
            study.add_trial(
                optuna.create_trial(params=params, distributions=distributions, **result)
            )
    return study


class Search:
    """Optuna's ask and tell, such that no configuration is offered twice."""

    def __init__(self, spec: Spec, space: Space, past: Sequence[Trial]) -> None:
        self.spec, self.space = spec, space
        self.study = create_study(spec, space, past)
        self._random = random.Random(spec.seed + len(past))
        self._tried = {identity(trial.settings) for trial in past if trial.settings in space}
        self._running: dict[tuple, optuna.Trial] = {}
        self._untried: list[Settings] | None = None

    def ask(self) -> Settings | None:
        """None once the space has run out. Several may be asked before any is told."""
        if len(self._tried) >= self.space.size:
            return None
        trial = self.study.ask()
        settings = parameters.suggest(self.space, trial)
        if identity(settings) in self._tried:  # Optuna's samplers repeat themselves
            self.study.tell(trial, state=TrialState.FAIL)
            if (settings := self._untried_near(settings)) is None:  # type: ignore[assignment]
                return None
            self.study.enqueue_trial(parameters.from_settings(self.space, settings)[0])
            trial = self.study.ask()
            parameters.suggest(self.space, trial)
        self._tried.add(identity(settings))
        self._running[identity(settings)] = trial
        return settings

    def tell(self, trial: Trial) -> None:
        asked, result = self._running.pop(identity(trial.settings)), _result(trial, self.spec)
        for name, value in result["user_attrs"].items():
            asked.set_user_attr(name, value)
        for name, missed in result["constraints"].items():
            asked.set_constraint(name, missed)
        self.study.tell(asked, result["values"], result["state"])

    def _untried_near(self, settings: Settings) -> Settings | None:
        """Redraw ever more of the settings. When a small space is nearly spent, list the rest."""
        listable = self.space.size <= MAX_TRIALS
        if self._untried is None:
            for attempt in range(_REDRAWS if listable else MAX_TRIALS):
                near = self.space.vary(settings, self._random, 0.2 + 2 * attempt / _REDRAWS)
                if identity(near) not in self._tried:
                    return near
            self._untried = list(self.space.grid()) if listable else []
            self._random.shuffle(self._untried)
        while self._untried:
            if identity(candidate := self._untried.pop()) not in self._tried:
                return candidate
        return None
