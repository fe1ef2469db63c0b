"""A spec checked against its data and its model code. Making a plan starts and writes nothing."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from dctppdc import data
from dctppdc.config import domains
from dctppdc.config.settings import BUILT_IN_MODELS, SETTINGS, with_derived
from dctppdc.config.space import Space
from dctppdc.config.spec import Request, Spec
from dctppdc.model import usercode
from dctppdc.search import cost


@dataclass(frozen=True)
class Plan:
    name: str
    spec: Spec  # with every default of `space` filled in
    base: Path
    loaded: data.Loaded
    space: Space
    code: dict[str, usercode.Sources]  # by model

    @property
    def folder(self) -> Path:
        return Path("results") / self.name

    @property
    def memory(self) -> float:
        """Bytes that the largest trial may need."""
        data, largest = self.space.data, []
        for branch in self.space.branches:
            settings = {k: domains.largest(v) for k, v in branch.items() if k in SETTINGS}
            largest.append(cost.memory(with_derived(settings, data), data))
        return max(largest)


def plan(request: Request, progress: data.Progress | None = None) -> Plan:
    spec = request.spec
    loaded = data.load(request.data, request.base, spec.seed, progress)
    space, fallback = Space(spec, loaded.samples.profile), loaded.info.fallback
    space.check(spec, request.where)
    code = {
        model: usercode.collect(model, request.base)
        for model in space.listed("model")
        if model not in BUILT_IN_MODELS
    }
    for model, sources in code.items():
        with tempfile.TemporaryDirectory() as folder:
            usercode.write(sources, Path(folder))
            usercode.check(model, Path(folder))
    return Plan(
        f"{spec.name}-{Path(fallback).name}" if fallback else spec.name,
        spec.model_copy(update={"space": space.written}),
        request.base,
        loaded,
        space,
        code,
    )
