"""The configurations that a spec allows on its data. A setting exists only where it applies."""

import itertools
import math
import random
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from dctppdc.config import domains
from dctppdc.config.declarations import Profile, Settings, Value
from dctppdc.config.domains import Domain, Range
from dctppdc.config.learners import DEFAULT, learner_of
from dctppdc.config.metrics import SCORES
from dctppdc.config.preprocessings import PREPROCESSINGS
from dctppdc.config.settings import BRANCHING, SETTINGS, applies, defaults, with_derived
from dctppdc.config.spec import MAX_TRIALS, Spec
from dctppdc.config.tasks import task_of
from dctppdc.errors import InputError

Branch = dict[str, Any]  # a setting's name -> its domain
_SIZES = {
    "table": "the rows have {0} values",
    "image": "the images are {1}x{2}",
    "signal": "the signals are {0} x {1} samples",
}


class Space:
    """A union of branches, one per preprocessing, model and depth. Each is a product of domains.

    A derived setting that the spec leaves out has no domain: each configuration computes it.
    `kept` holds the defaults with which a sweep began, and overrules today's. Under a
    preprocessing's name, it holds the value of each setting that this has gained since.
    """

    def __init__(self, spec: Spec, data: Profile, kept: dict[str, Any] | None = None) -> None:
        self.data = data = replace(data, task=task_of(spec.score))
        # What a score has a default for is not kept, so that it follows a change of the objective.
        by_score, usual = {n for each in SCORES.values() for n in each.settings}, defaults(data)
        self.defaults = {name: usual[name] for name in usual if name not in by_score} | (kept or {})
        begun_with = [name for name in self.defaults["preprocessing"] if name in PREPROCESSINGS]
        self.defaults["preprocessing"] = begun_with  # a release may have removed one
        written = {name: usual[name] for name in sorted(by_score)} | {**SCORES[spec.score].settings}
        written |= {n: v for n, v in self.defaults.items() if n in SETTINGS} | spec.space
        self.domains = {name: domains.parse(name, each) for name, each in written.items()}
        self.domains |= {name: tuple(self.listed(name)) for name in BRANCHING}
        self._wanted = {name: self.listed(name) for name in BRANCHING}
        self.branches = list(self._branches(dict.fromkeys(spec.space)))
        self.preprocessings = list(dict.fromkeys(b["preprocessing"][0] for b in self.branches))
        self.domains["preprocessing"] = tuple(self.preprocessings)
        used = {name for branch in self.branches for name in branch}
        self.domains = {name: domain for name, domain in self.domains.items() if name in used}
        # Once written out, an optional setting's default would count as given.
        every = [pair for each in PREPROCESSINGS.values() for pair in each.settings.items()]
        unsaid = {name for name, setting in every if setting.optional} - set(spec.space)
        self.written = {name: written[name] for name in self.domains if name not in unsaid}
        self.size = sum(math.prod(map(domains.count, b.values())) for b in self.branches)

    def _choices(self) -> list[Settings]:
        """Each combination of those `BRANCHING` settings that apply."""
        choices: list[Settings] = [
            {"preprocessing": name} for name in self._wanted["preprocessing"]
        ]
        for name in BRANCHING[1:]:
            options = [{name: value} for value in self.listed(name)]
            choices = [
                chosen | option
                for chosen in choices
                for option in (options if applies(name, chosen, self.data.kind) else [{}])
            ]
        return choices

    def _branches(self, given: Settings) -> Iterator[Branch]:
        for chosen in self._choices():
            method = PREPROCESSINGS[chosen["preprocessing"]]
            if not learner_of(chosen).takes(method, self.data):
                continue
            branch = {
                n: d for n, d in self.domains.items() if applies(n, given | chosen, self.data.kind)
            }
            for name, most in method.useful_limits(self.data).items():
                if (
                    isinstance(domain := branch.get(name), Range)
                    and domain.low <= most < domain.high
                ):
                    branch[name] = domains.up_to(domain, most)
            fixed = chosen | self.defaults.get(chosen["preprocessing"], {})
            yield branch | {name: (value,) for name, value in fixed.items()}

    def check(self, spec: Spec, where: str) -> None:
        """Refuse a space that does not fit the data, the objectives or the search."""
        if problem := next(self._problems(spec), None):
            raise InputError(f"{where}: {problem}")

    def _problems(self, spec: Spec) -> Iterator[str]:
        kind, shape = self.data.kind, self.data.shape
        for name in self._wanted["preprocessing"]:
            if kind not in PREPROCESSINGS[name].kinds:
                yield f"space.preprocessing: {name} does not take {kind}s; remove it."
        for name in (f"{score}_{figure}" for score in SCORES for figure in ("mean", "std")):
            if name in self.domains:
                yield f"space.{name}: that is a column of the results already; rename the setting."
        if True in self._wanted["frozen"] and (True,) not in (
            b.get("frozen") for b in self.branches
        ):
            yield (
                "space.frozen needs a model of your own, such as nets:pretrained, and a "
                "preprocessing that has an inverse."
            )
        if not self.branches:
            model = self._wanted["model"][0]
            yield (
                f"space.model is {model}, which needs {learner_of({'model': model}).needs}; add "
                f"{DEFAULT} to it, or change the preprocessing."
            )
        for name, domain in self.domains.items():
            limit = SETTINGS[name].limit if name in SETTINGS else None
            if limit and (reach := domains.largest(domain)) > limit(self.data):
                size = _SIZES[kind]
                yield (
                    f"space.{name} reaches {reach}, but {size.format(*shape)}; "
                    f"use {limit(self.data)} or less."
                )
        for name, setting in SETTINGS.items():
            for value in setting.single_split_only if self.data.folds > 1 else ():
                if name in self.domains and domains.contains(self.domains[name], value):
                    yield f"space.{name}: {value} needs a validation split; set `folds: 1`."
        for metric in (*spec.objectives, *spec.require):
            if metric in SCORES and task_of(metric) != self.data.task:
                yield f"{metric} and {spec.score} are scores of different tasks; remove one."
            having = [name for name, each in PREPROCESSINGS.items() if metric in each.metrics]
            if having and not set(self.preprocessings) <= set(having):
                yield f"only {' and '.join(having)} have a {metric}; list no other preprocessing."
        for name in self.preprocessings:
            wanted = "reconstruction_mse" in (*spec.objectives, *spec.require)
            if wanted and not PREPROCESSINGS[name].invertible:
                yield f"{name} has no inverse, and so no reconstruction_mse; remove one of them."
        if spec.search == "grid" and self.size > MAX_TRIALS:
            for name, domain in self.domains.items():
                if domains.count(domain) == math.inf:
                    yield f"space.{name}: a grid needs a list, or a range with a step."
            yield (
                f"the grid has {self.size:,} configurations, and the limit is {MAX_TRIALS:,}; "
                "shorten its lists, or use search: auto."
            )

    def listed(self, name: str) -> list[Any]:
        return list(domains.values(self.domains[name]))

    def build(self, pick: Callable[[str, Domain], Value]) -> Settings:
        """One configuration. `pick` is asked for each setting that applies and is not fixed."""

        def choose(name: str, domain: Domain) -> Value:
            return domains.values(domain)[0] if domains.count(domain) == 1 else pick(name, domain)

        branches = self.branches
        chosen: Settings = {}
        for name in BRANCHING:
            if name not in branches[0]:
                continue
            chosen[name] = choose(name, tuple(dict.fromkeys(b[name][0] for b in branches)))
            branches = [branch for branch in branches if branch[name][0] == chosen[name]]
        settings = {n: chosen[n] if n in chosen else choose(n, d) for n, d in branches[0].items()}
        return with_derived(settings, self.data)

    def vary(
        self, settings: Settings, draw: random.Random, rate: float, **fixed: Value
    ) -> Settings:
        """Move each setting with probability `rate`. Those that `settings` lacks are drawn."""

        def pick(name: str, domain: Domain) -> Value:
            value: Any = fixed.get(name, settings.get(name))
            if not domains.contains(domain, value) or (rate >= 1 and name not in fixed):
                return domains.anywhere(domain, draw)
            moves = name not in fixed and draw.random() < rate
            return domains.near(domain, value, draw) if moves else value

        return self.build(pick)

    def grid(self) -> Iterator[Settings]:
        """Every configuration of a finite space."""
        for branch in self.branches:
            for values in itertools.product(*map(domains.values, branch.values())):
                yield with_derived(dict(zip(branch, values, strict=True)), self.data)

    def __contains__(self, settings: Settings) -> bool:
        return any(
            all(domains.contains(domain, settings.get(name)) for name, domain in branch.items())
            and with_derived({name: settings[name] for name in branch}, self.data) == settings
            for branch in self.branches
        )
