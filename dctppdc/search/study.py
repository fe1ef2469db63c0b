"""The Optuna study of a sweep. It lives in memory, and each launch rebuilds it from the record."""

import random
import warnings
from collections.abc import Sequence

import optuna
from optuna.exceptions import ExperimentalWarning
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from optuna.study import StudyDirection
from optuna.trial import TrialState

from dctppdc.config.declarations import Settings
from dctppdc.config.metrics import METRICS
from dctppdc.config.settings import identity
from dctppdc.config.space import Space
from dctppdc.config.spec import MAX_TRIALS, Spec
from dctppdc.results.front import shortfalls
from dctppdc.results.record import Trial
from dctppdc.search import parameters
from dctppdc.search.auto import CostAwareSampler
from dctppdc.search.genetic import GeneticSampler
from dctppdc.search.grid import GridSampler

_STATES = {"complete": TrialState.COMPLETE, "stopped": TrialState.PRUNED, "failed": TrialState.FAIL}
_DIRECTIONS = {True: StudyDirection.MAXIMIZE, False: StudyDirection.MINIMIZE}
_ATTEMPTS = 8  # to breed an untried configuration; another sampler would only repeat itself
_RANDOM_DRAWS = 60  # attempts at an untried configuration, before a finite space is listed instead


def _sampler(spec: Spec, space: Space, seed: int) -> BaseSampler:
    match spec.search:
        case "auto":
            return CostAwareSampler(spec, space, seed)
        case "grid":
            return GridSampler(spec, space)
        case "tpe":
            with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
                return TPESampler(seed=seed, multivariate=True, group=True)
        case "nsga2":
            return GeneticSampler(spec, space, seed)
    return RandomSampler(seed=seed)


def _seed(spec: Spec, past: Sequence[Trial]) -> int:
    """A launch that carries on needs a seed of its own, or it would repeat the first draws."""
    return random.Random(f"{spec.seed} {len(past)}").getrandbits(31)


def _result(trial: Trial, spec: Spec) -> dict:
    """A trial's result under the names of `optuna.create_trial`."""
    metrics, values, constraints = trial.metrics, None, {}
    if trial.status == "complete":
        values, constraints = [metrics[name] for name in spec.objectives], shortfalls(metrics, spec)
    return {
        "state": _STATES[trial.status],
        "values": values,
        "constraints": constraints,
        "user_attrs": {"trial": trial.trial, **metrics},
    }


def create_study(spec: Spec, space: Space, past: Sequence[Trial]) -> optuna.Study:
    """A study with the spec's sampler, and those of the trials that lie in the space."""
    sampler = _sampler(spec, space, _seed(spec, past))
    directions = [_DIRECTIONS[METRICS[name].maximize] for name in spec.objectives]
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
        study = optuna.create_study(study_name=spec.name, directions=directions, sampler=sampler)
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

    def __init__(
        self, spec: Spec, space: Space, past: Sequence[Trial], first: Sequence[Settings] = ()
    ) -> None:
        """The configurations in `first` are offered before any that the sampler chooses."""
        self.spec, self.space = spec, space
        self.study = create_study(spec, space, past)
        self._random = random.Random(spec.seed + len(past))
        self._tried = {identity(trial.settings) for trial in past if trial.settings in space}
        self._first = list(first)
        self._running: dict[tuple, optuna.Trial] = {}
        self._untried: list[Settings] | None = None

    def ask(self) -> Settings | None:
        """None once the space has run out. Several may be asked before any is told."""
        if len(self._tried) >= self.space.size:
            return None
        for _ in range(0 if self._first else _ATTEMPTS if self.spec.search == "nsga2" else 1):
            if settings := self._suggested():
                return settings
        if not (settings := self._first.pop(0) if self._first else self._any_untried()):
            return None
        self.study.enqueue_trial(parameters.from_settings(self.space, settings)[0])
        return self._suggested()

    def _suggested(self) -> Settings | None:
        """The study's next trial, unless it is a repeat."""
        trial = self.study.ask()
        settings = parameters.suggest(self.space, trial)
        if identity(settings) in self._tried:
            self.study.tell(trial, state=TrialState.FAIL)
            return None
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

    def _any_untried(self) -> Settings | None:
        """Draw at random. When a small space is nearly spent, list the rest."""
        listable = self.space.size <= MAX_TRIALS
        if self._untried is None:
            for _ in range(_RANDOM_DRAWS if listable else MAX_TRIALS):
                if identity(drawn := self.space.vary({}, self._random, 1)) not in self._tried:
                    return drawn
            self._untried = list(self.space.grid()) if listable else []
            self._random.shuffle(self._untried)
        while self._untried:
            if identity(candidate := self._untried.pop()) not in self._tried:
                return candidate
        return None
