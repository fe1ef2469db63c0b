"""The base of the samplers that choose a whole configuration at once."""

import abc
from typing import Any

from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial

from dctppdc.config.declarations import Settings
from dctppdc.config.space import Space
from dctppdc.search import parameters


class ConfigurationSampler(BaseSampler):
    """Calls `choose` at a trial's first parameter, and answers the others from that choice.

    Optuna's relative sampling needs one fixed set of parameters, but here the preprocessing decides
    which exist.
    """

    def __init__(self, space: Space) -> None:
        self.space = space
        self._number, self._params = -1, dict[str, Any]()

    @abc.abstractmethod
    def choose(self, study: Study) -> Settings: ...

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict:
        return {}

    def sample_relative(self, study: Study, trial: FrozenTrial, search_space: dict) -> dict:
        return {}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, distribution: BaseDistribution
    ) -> Any:
        if trial.number != self._number:
            self._params, _ = parameters.from_settings(self.space, self.choose(study))
            self._number = trial.number
        return self._params[param_name]
