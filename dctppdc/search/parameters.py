"""A configuration as Optuna's parameters. Only settings that vary are parameters."""

from collections.abc import Mapping
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from dctppdc.config import domains
from dctppdc.config.declarations import Settings, Value
from dctppdc.config.domains import Domain, Range
from dctppdc.config.space import Space


def _name(space: Space, setting: str, domain: Domain) -> str:
    """Optuna allows a parameter one list of choices, so a shorter list is another parameter."""
    same = isinstance(domain, Range) or domain == space.domains[setting]
    return setting if same else f"{setting} ({domains.describe(domain)})"


def _distribution(domain: Domain) -> BaseDistribution:
    if not isinstance(domain, Range):
        return CategoricalDistribution(domain)
    if isinstance(domain.low, int):
        return IntDistribution(domain.low, int(domain.high), domain.log, int(domain.step or 1))
    return FloatDistribution(domain.low, domain.high, domain.log, domain.step)


def _exact(domain: Domain, value: Any) -> Value:
    """Optuna's stepped fractions are off by rounding errors."""
    return domains.snap(domain, value) if isinstance(domain, Range) else value


def suggest(space: Space, trial: optuna.Trial) -> Settings:
    def pick(setting: str, domain: Domain) -> Value:
        name, asked = _name(space, setting, domain), _distribution(domain)
        match asked:
            case CategoricalDistribution():
                return _exact(domain, trial.suggest_categorical(name, asked.choices))
            case IntDistribution():
                return trial.suggest_int(name, **vars(asked))
        return _exact(domain, trial.suggest_float(name, **vars(asked)))

    return space.build(pick)


def to_settings(space: Space, params: Mapping[str, Any]) -> Settings:
    """Raises KeyError if a parameter is missing."""
    return space.build(
        lambda setting, domain: _exact(domain, params[_name(space, setting, domain)])
    )


def from_settings(
    space: Space, settings: Settings
) -> tuple[dict[str, Any], dict[str, BaseDistribution]]:
    """The parameters of a configuration that is in the space, and their distributions."""
    params, distributions = {}, {}

    def note(setting: str, domain: Domain) -> Value:
        name = _name(space, setting, domain)
        params[name], distributions[name] = settings[setting], _distribution(domain)
        return settings[setting]

    space.build(note)
    return params, distributions
