"""A spec checked against its data and its model code. Making a plan starts and writes nothing."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from dctppdc import data
from dctppdc.config import domains
from dctppdc.config.settings import BUILT_IN_MODELS, SETTINGS
from dctppdc.config.space import Space, defaults
from dctppdc.config.spec import Request, Spec
from dctppdc.model import usercode
from dctppdc.search.cost import Cost


@dataclass(frozen=True)
class Plan:
    name: str
    spec: Spec  # with every default of `space` filled in
    base: Path
    loaded: data.Loaded
    space: Space
    cost: Cost
    code: dict[str, usercode.Sources]  # by model

    @property
    def folder(self) -> Path:
        return Path("results") / self.name

    @property
    def memory(self) -> float:
        """Bytes that the hungriest trial may need."""
        return max(
            self.cost.memory({k: domains.largest(v) for k, v in branch.items() if k in SETTINGS})
            for branch in self.space.branches
        )


def plan(request: Request, progress: data.Progress | None = None) -> Plan:
    spec = request.spec
    loaded = data.load(request.data, request.base, spec.seed, progress)
    samples, fallback = loaded.samples, loaded.info.fallback
    rows = loaded.info.rows["train"]
    space = Space(request, samples.shape, rows)
    code = {
        model: usercode.collect(model, request.base)
        for model in space.listed("model")
        if model not in BUILT_IN_MODELS
    }
    for model, sources in code.items():
        with tempfile.TemporaryDirectory() as folder:
            usercode.write(sources, Path(folder))
            usercode.check(model, Path(folder))
    written = defaults(samples.shape, rows) | spec.space
    if "perceptual" not in spec.space:  # its default goes by the recipe
        del written["perceptual"]
    resolved = {name: domain for name, domain in written.items() if name in space.domains}
    return Plan(
        f"{spec.name}-{Path(fallback).name}" if fallback else spec.name,
        spec.model_copy(update={"space": resolved}),
        request.base,
        loaded,
        space,
        Cost(samples.shape, rows, samples.n_classes),
        code,
    )
