"""A fitted compressor and classifier as the bytes of one safetensors file."""

import json
from pathlib import Path

import safetensors.torch
import torch
from torch import nn

from dctppdc.config.data_options import Kind
from dctppdc.config.declarations import Settings, Shape
from dctppdc.core.compress.contract import Compressor
from dctppdc.core.compress.fitting import fit_functions, picture
from dctppdc.core.steps import Scale, Step
from dctppdc.core.train.classifier import Classifier, seeded


def dump(compressor: Compressor, classifier: Classifier) -> bytes:
    state = nn.ModuleDict({"compressor": compressor, "classifier": classifier}).state_dict()
    return safetensors.torch.save(
        {key: tensor.clone(memory_format=torch.contiguous_format) for key, tensor in state.items()},
        {"steps": json.dumps([type(step).__name__.lower() for step in compressor])},
    )


def read(
    path: Path, kind: Kind, shape: Shape, classes: int, settings: Settings
) -> tuple[Compressor, Classifier]:
    with safetensors.safe_open(path, "pt") as file:
        names = json.loads(file.metadata()["steps"])
    # The file is read whole, not mapped: a later sweep may replace it while the model is in use.
    state = safetensors.torch.load(path.read_bytes())

    def under(prefix: str) -> dict[str, torch.Tensor]:
        return {k.removeprefix(prefix): v.clone() for k, v in state.items() if k.startswith(prefix)}

    fit_functions(settings, kind)  # imports the files that define this compressor's kinds of step
    steps = {step.__name__.lower(): step for step in Step.__subclasses__()}
    compressor = Compressor(*(steps[n](**under(f"compressor.{i}.")) for i, n in enumerate(names)))
    scale = Scale(**under("classifier.scale."))
    with seeded(0):  # leaves the caller's random numbers alone
        classifier = Classifier(
            scale, picture(settings, kind, shape, compressor), classes, settings
        )
    classifier.load_state_dict(under("classifier."))
    return compressor, classifier.eval()
