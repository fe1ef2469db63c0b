"""`search: nsga2`: Optuna's NSGA-II picks the parents, and their children are bred here.

Optuna breeds only the parameters that every trial has, and here the preprocessing decides which
exist. It also keeps a trial's generation where a study rebuilt from the record has none.
"""

import random

from optuna import Study
from optuna.samplers import NSGAIISampler
from optuna.trial import FrozenTrial, TrialState

from dctppdc.config import domains
from dctppdc.config.declarations import Settings, Value
from dctppdc.config.space import Space
from dctppdc.config.spec import Spec
from dctppdc.search import parameters
from dctppdc.search.sampler import ConfigurationSampler

# Optuna's population of 50 would leave a short sweep in its first, random generation.
_GENERATIONS, _LEAST_POPULATION, _MOST_POPULATION = 6, 6, 50
_MUTATIONS = 0.6  # per child


def _complete(study: Study) -> list[FrozenTrial]:
    return study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])


class _Selection(NSGAIISampler):
    """A generation is the next so many trials to complete, whichever launch they ran in."""

    def get_population(self, study: Study, generation: int) -> list[FrozenTrial]:
        size = self.population_size or 0
        trials = sorted(_complete(study), key=lambda trial: trial.datetime_complete or 0)
        return trials[generation * size : (generation + 1) * size]


class GeneticSampler(ConfigurationSampler):
    def __init__(self, spec: Spec, space: Space, seed: int) -> None:
        super().__init__(space)
        self._size = min(
            max(spec.total_trials // _GENERATIONS, _LEAST_POPULATION), _MOST_POPULATION
        )
        self._selection = _Selection(population_size=self._size, seed=seed)
        self._draw, self._parents = random.Random(seed), list[Settings]()
        varied = sum(domains.count(each) > 1 for each in space.domains.values())
        self._rate = _MUTATIONS / max(1, varied)
        self.generation = 0

    def choose(self, study: Study) -> Settings:
        """Uniform crossover, then a move of some settings to nearby values."""
        while self.generation < len(_complete(study)) // self._size:
            self.generation += 1
            chosen = self._selection.get_parent_population(study, self.generation)
            self._parents = [parameters.to_settings(self.space, each.params) for each in chosen]
        if not self._parents:
            return self.space.vary({}, self._draw, 1)
        # The parents come best first, so the lower of two places wins a tournament.
        places = range(len(self._parents))
        pair = [self._parents[min(self._draw.sample(places, 2))] for _ in range(2)]
        genes: dict[str, Value] = {
            name: self._draw.choice([parent[name] for parent in pair if name in parent])
            for name in pair[0] | pair[1]
        }
        return self.space.vary(genes, self._draw, self._rate)
