"""`search: grid`: an Optuna sampler that goes through a finite space in a useful order."""

import random
from collections.abc import Iterator

from optuna import Study

from dctppdc.config.declarations import Settings
from dctppdc.config.settings import identity
from dctppdc.config.space import Space
from dctppdc.config.spec import Spec
from dctppdc.search import cost, parameters
from dctppdc.search.sampler import ConfigurationSampler


class GridSampler(ConfigurationSampler):
    """The cheapest trial of each kind goes first, for early results and shared stages. The rest go
    longest first, so that the cores finish together. Under a time limit the order is random.

    Optuna's own grid sampler has no order, and no settings that apply only sometimes.
    """

    def __init__(self, spec: Spec, space: Space) -> None:
        super().__init__(space)
        self.spec = spec
        self._left: Iterator[Settings] | None = None

    def choose(self, study: Study) -> Settings:
        self._left = self._left or iter(self._ordered(study))
        return next(self._left, None) or next(self.space.grid())

    def _ordered(self, study: Study) -> list[Settings]:
        done = study.get_trials(deepcopy=False)[:-1]  # the last is the one that is being chosen
        tried = {identity(parameters.to_settings(self.space, each.params)) for each in done}
        every = list(self.space.grid())
        random.Random(self.spec.seed).shuffle(every)  # `trials` may cut the grid short
        left = [settings for settings in every if identity(settings) not in tried]
        del left[max(0, self.spec.total_trials - len(done)) :]
        if self.spec.minutes is not None:
            return left
        left.sort(key=lambda settings: cost.seconds(settings, self.space.data))
        cheapest: dict[tuple[str, str], Settings] = {}
        rest = []
        for settings in left:
            kind = (settings["preprocessing"], settings["model"])
            if cheapest.setdefault(kind, settings) is not settings:
                rest.append(settings)
        return [*cheapest.values(), *reversed(rest)]
