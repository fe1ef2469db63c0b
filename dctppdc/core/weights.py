"""A fitted compressor and classifier as the bytes of one safetensors file."""

import json
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import nn

from dctppdc.config.settings import Settings, Shape
from dctppdc.core.compress.contract import Compressor, Linear
from dctppdc.core.compress.dct import DCT
from dctppdc.core.compress.rounding import Round
from dctppdc.core.rows import Scale
from dctppdc.core.train.classifier import Classifier, seeded

# These names are stored in users' models.
STEPS: dict[str, Any] = {"scale": Scale, "dct": DCT, "linear": Linear, "round": Round}


def dump(compressor: Compressor, classifier: Classifier) -> bytes:
    state = nn.ModuleDict({"compressor": compressor, "classifier": classifier}).state_dict()
    names = {kind: name for name, kind in STEPS.items()}
    return safetensors.torch.save(
        {key: tensor.clone(memory_format=torch.contiguous_format) for key, tensor in state.items()},
        {"steps": json.dumps([names[type(step)] for step in compressor])},
    )


def read(
    path: Path, shape: Shape, classes: int, settings: Settings
) -> tuple[Compressor, Classifier]:
    with safetensors.safe_open(path, "pt") as file:
        steps = json.loads(file.metadata()["steps"])
    # Read whole, not mapped: a later sweep may replace the file while the model is in use.
    state = safetensors.torch.load(path.read_bytes())

    def under(prefix: str) -> dict[str, torch.Tensor]:
        return {k.removeprefix(prefix): v.clone() for k, v in state.items() if k.startswith(prefix)}

    compressor = Compressor(*(STEPS[n](**under(f"compressor.{i}.")) for i, n in enumerate(steps)))
    with seeded(0):  # leaves the caller's random numbers alone
        classifier = Classifier(Scale(**under("classifier.scale.")), shape, classes, settings)
    classifier.load_state_dict(under("classifier."))
    return compressor, classifier.eval()
