"""The Optuna adapter. The study lives in memory, and each launch rebuilds it from the record."""

import random
import warnings
from collections.abc import Sequence
from typing import Any

import optuna
from optuna.trial import TrialState

from dctppdc.config import domains
from dctppdc.config.domains import Domain, Range
from dctppdc.config.metrics import METRICS
from dctppdc.config.settings import Settings, Value, identity
from dctppdc.config.space import Space
from dctppdc.config.spec import MAX_TRIALS, Spec
from dctppdc.results.front import shortfalls
from dctppdc.results.record import Trial
from dctppdc.search.cost import Cost
from dctppdc.search.sampler import CostAwareSampler
from dctppdc.tune.parcel import Parcel

_STATES = {"complete": TrialState.COMPLETE, "stopped": TrialState.PRUNED, "failed": TrialState.FAIL}


def _sampler(spec: Spec, space: Space, cost: Cost, seed: int) -> optuna.samplers.BaseSampler:
    match spec.search:
        case "auto":
            return CostAwareSampler(spec, space, cost, seed)
        case "tpe":
            return optuna.samplers.TPESampler(seed=seed, multivariate=True, group=True)
        case "nsga2":
            # Optuna's 50 would leave a short sweep in its first, random generation.
            size = min(50, max(6, spec.total_trials // 6))
            return optuna.samplers.NSGAIISampler(seed=seed, population_size=size)
    return optuna.samplers.RandomSampler(seed=seed)


class Study:
    def __init__(
        self,
        spec: Spec,
        space: Space,
        cost: Cost,
        past: Sequence[Trial],
        sampler: optuna.samplers.BaseSampler | None = None,
    ) -> None:
        self.spec, self.space = spec, space
        seed = (spec.seed + 7919 * len(past)) % 2**31  # the same seed would repeat its first draws
        self.random = random.Random(seed)
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        with warnings.catch_warnings(action="ignore"):
            self.study = optuna.create_study(
                directions=[("minimize", "maximize")[METRICS[n].maximize] for n in spec.objectives],
                sampler=sampler or _sampler(spec, space, cost, seed),
            )
        optuna.logging.set_verbosity(verbosity)
        self.seen = {identity(trial.settings) for trial in past}
        self.asked: dict[tuple, optuna.Trial] = {}
        self.unseen: list[Settings] | None = None
        for trial in past:
            if trial.settings in space:
                self._start(trial.settings)
                self.tell(trial)

    def ask(self) -> Settings | None:
        trial = self.study.ask()
        settings = self.space.build(lambda name, domain: self._suggest(trial, name, domain))
        if identity(settings) not in self.seen:
            return self._note(trial, settings)
        self.study.tell(trial, state=TrialState.FAIL)  # samplers repeat themselves
        fresh = self._unseen_near(settings)
        return fresh and self._start(fresh)

    def tell(self, trial: Trial) -> None:
        asked = self.asked.pop(identity(trial.settings))
        asked.set_user_attr("result", Parcel(trial))
        values = None
        if trial.status == "complete":
            values = [trial.metrics[name] for name in self.spec.objectives]
            for name, missed in shortfalls(trial.metrics, self.spec).items():
                asked.set_constraint(name, missed)
        self.study.tell(asked, values, _STATES[trial.status])

    def _name(self, name: str, domain: Domain) -> str:
        """Optuna allows a parameter one list of choices; a narrowed list is another parameter."""
        return name if domain == self.space.domains[name] else f"{name} {domain}"

    def _suggest(self, trial: optuna.Trial, name: str, domain: Domain) -> Any:
        name = self._name(name, domain)
        if not isinstance(domain, Range):
            return trial.suggest_categorical(name, domain)
        low, high, log, step = domain.low, domain.high, domain.log, domain.step
        if isinstance(low, int):
            return trial.suggest_int(name, low, int(high), step=int(step or 1), log=log)
        return domains.snap(domain, trial.suggest_float(name, low, high, step=step, log=log))

    def _start(self, settings: Settings) -> Settings:
        """Open an Optuna trial with these very settings."""
        params = {}

        def note(name: str, domain: Domain) -> Value:
            params[self._name(name, domain)] = settings[name]
            return settings[name]

        self.space.build(note)
        self.study.enqueue_trial(params, user_attrs={"settings": settings})
        trial = self.study.ask()
        self.space.build(lambda name, domain: self._suggest(trial, name, domain))
        return self._note(trial, settings)

    def _note(self, trial: optuna.Trial, settings: Settings) -> Settings:
        self.seen.add(identity(settings))
        self.asked[identity(settings)] = trial
        return settings

    def _unseen_near(self, settings: Settings) -> Settings | None:
        """Redraw ever more of the settings; when a small space is nearly spent, list the rest."""
        if self.unseen is None:
            for attempt in range(60 if self.space.size <= MAX_TRIALS else 10_000):
                near = self.space.vary(settings, self.random, 0.2 + attempt / 30)
                if identity(near) not in self.seen:
                    return near
            self.unseen = list(self.space.grid()) if self.space.size <= MAX_TRIALS else []
            self.random.shuffle(self.unseen)
        while self.unseen:
            if identity(candidate := self.unseen.pop()) not in self.seen:
                return candidate
        return None
