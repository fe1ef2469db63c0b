"""The configurations that a spec allows on its data. A setting exists only where it applies."""

import itertools
import math
import random
from collections.abc import Callable, Iterator
from typing import Any

from dctppdc.config import domains
from dctppdc.config.domains import Domain
from dctppdc.config.settings import (
    BUILT_IN_MODELS,
    PREPROCESSINGS,
    SETTINGS,
    Settings,
    Shape,
    Value,
    default_perceptual,
)
from dctppdc.config.spec import MAX_TRIALS, Request
from dctppdc.errors import InputError


def most_truncation(shape: Shape) -> int:
    return min(shape[-2:])


def defaults(shape: Shape, train_rows: int) -> dict[str, Any]:
    """Each setting as it stands when the spec leaves it out."""
    side = most_truncation(shape)
    steps_per_epoch = math.ceil(train_rows / 128)
    fitted = {
        "preprocessing": ["raw", "dct", "pca"] if len(shape) > 1 else ["raw", "pca"],
        "truncation": {"low": 1, "high": max(1, min(side * 3 // 4, 24 if shape[1:] else 256))},
        # Small data needs many passes to get its few hundred steps.
        "epochs": min(200, max(5, math.ceil(400 / steps_per_epoch))),
    }
    return {name: fitted.get(name, setting.default) for name, setting in SETTINGS.items()}


def suggested(shape: Shape, train_rows: int) -> dict[str, Any]:
    """The `space` of a first sweep."""
    fitted = defaults(shape, train_rows)
    return {
        "preprocessing": [*fitted["preprocessing"], "dct_ppdc" if len(shape) > 1 else "ppdc"],
        "truncation": fitted["truncation"],
        "hidden_width": {"low": 16, "high": 512, "log": True},
        "ppdc_epochs": {"low": 1, "high": 4},
        "cosine_threshold": {"low": 0.25, "high": 0.9},
        "learning_rate": {"low": 0.0005, "high": 0.01, "log": True},
        "epochs": fitted["epochs"],
    }


class Space:
    """A union of branches: one per preprocessing, model and recipe, each a product of domains."""

    def __init__(self, request: Request, shape: Shape, train_rows: int) -> None:
        self.shape, self.train_rows = shape, train_rows
        given = request.domains
        self.domains = {
            name: domains.parse(name, default)
            for name, default in defaults(shape, train_rows).items()
        } | given
        self.branches = list(self._branches(paired_perceptual="perceptual" not in given))
        methods = (name for b in self.branches for name in domains.values(b["preprocessing"]))
        self.domains["preprocessing"] = tuple(dict.fromkeys(methods))
        used = {name for branch in self.branches for name in branch}
        self.domains = {name: domain for name, domain in self.domains.items() if name in used}
        self.size = sum(math.prod(map(domains.count, b.values())) for b in self.branches)
        if problem := self._problem(request):
            raise InputError(f"{request.where}: {problem}")

    def _branches(self, paired_perceptual: bool) -> Iterator[dict[str, Domain]]:
        for method, model in itertools.product(self.listed("preprocessing"), self.listed("model")):
            if model == "cnn" and not (len(self.shape) > 1 and PREPROCESSINGS[method].spatial):
                continue
            own_model = model not in BUILT_IN_MODELS
            branch = {
                name: domain
                for name, domain in self.domains.items()
                if (method in SETTINGS[name].applies if name in SETTINGS else own_model)
            } | {"preprocessing": (method,), "model": (model,)}
            if "ppdc_recipe" not in branch:
                yield branch
                continue
            for recipe in self.listed("ppdc_recipe"):
                term = (default_perceptual(recipe),) if paired_perceptual else branch["perceptual"]
                yield branch | {"ppdc_recipe": (recipe,), "perceptual": term}

    def _problem(self, request: Request) -> str | None:
        spec = request.spec
        if not self.branches:
            return (
                "space.model is cnn, which needs images that are raw or cut by dct or dct_end; "
                "add mlp to it, or change the preprocessing."
            )
        most = most_truncation(self.shape)
        if (reach := domains.largest(self.domains.get("truncation", (0,)))) > most:
            has = "the images are {1}x{2}" if len(self.shape) > 1 else "the rows have {0} values"
            return (
                f"space.truncation reaches {reach}, but {has.format(*self.shape)}; "
                f"use {most} or less."
            )
        learned = all(PREPROCESSINGS[name].learned for name in self.listed("preprocessing"))
        if "perceptual_loss" in (*spec.objectives, *spec.require) and not learned:
            return "only ppdc and dct_ppdc have a perceptual_loss; list no other preprocessing."
        if spec.search == "grid" and self.size > MAX_TRIALS:
            for name, domain in self.domains.items():
                if domains.count(domain) == math.inf:
                    return f"space.{name}: a grid needs a list, or a range with a step."
            return (
                f"the grid has {self.size:,} configurations, and the limit is {MAX_TRIALS:,}; "
                "shorten its lists, or use search: auto."
            )
        return None

    def listed(self, name: str) -> list[Any]:
        return list(domains.values(self.domains[name]))

    def build(self, pick: Callable[[str, Domain], Value]) -> Settings:
        """One configuration. `pick` is asked for each setting that applies and is not fixed."""

        def choose(name: str, domain: Domain) -> Value:
            return (
                domain[0] if isinstance(domain, tuple) and len(domain) == 1 else pick(name, domain)
            )

        branches: Any = self.branches
        forks: Settings = {}
        for name in ("preprocessing", "model", "ppdc_recipe"):
            if name in branches[0]:
                forks[name] = choose(name, tuple(dict.fromkeys(b[name][0] for b in branches)))
                branches = [branch for branch in branches if branch[name][0] == forks[name]]
        return {n: forks[n] if n in forks else choose(n, each) for n, each in branches[0].items()}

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
                yield dict(zip(branch, values, strict=True))

    def __contains__(self, settings: Settings) -> bool:
        return any(
            branch.keys() == settings.keys()
            and all(domains.contains(branch[name], settings[name]) for name in branch)
            for branch in self.branches
        )
