"""Fitting the built-in networks, and what a user's module shares with them."""

import math
import statistics
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from dctppdc.config.declarations import Operations, Settings, Shape
from dctppdc.config.learners import cnn
from dctppdc.config.preprocessings import picture
from dctppdc.config.settings import weight_bits
from dctppdc.config.tasks import outputs
from dctppdc.core import modules, weight_rounding
from dctppdc.core.train import autograd, fast, layers
from dctppdc.core.train.contract import Checkpoint, Lesson, checkpoints
from dctppdc.core.train.mlp import MLP
from dctppdc.program.layers import Convolution


def fit_mlp(lesson: Lesson) -> Iterator[Checkpoint]:
    settings, parts = lesson.settings, lesson.parts
    widths = [settings.get("hidden_width", 0)] * settings["hidden_layers"]
    networks = [MLP(part.x.shape[1], widths, outputs(lesson.data)) for part in parts]
    for network in networks if weight_bits(settings) < 32 else ():
        weight_rounding.add_steps(network)

    def heads() -> list[Operations]:
        pairs = zip(parts, networks, strict=True)
        return [part.scale.step.encoder + layers.of_mlp(network) for part, network in pairs]

    losses = fast.train(networks, parts, settings, torch.Generator().manual_seed(lesson.seed))
    return _at_checkpoints(losses, settings, heads)


def fit_cnn(lesson: Lesson) -> Iterator[Checkpoint]:
    return fit_module(lesson, build_cnn, layers.lower)


def build_cnn(shape: Shape, classes: int, settings: Settings) -> nn.Module:
    # A signal becomes a picture of height one, as torch's fast layout has no 1-D form.
    found: list[nn.Module] = [nn.Unflatten(2, (1, shape[1]))] if len(shape) == 2 else []
    each: Any
    for each in cnn.outline(shape, settings):
        if isinstance(each, Convolution):
            sizes = each.channels, each.dense.size, each.kernel, each.stride, each.padding
            pools = [nn.MaxPool2d(each.pool)] if each.pool != (1, 1) else []
            found += [nn.Conv2d(*sizes), *pools, nn.ReLU()]
        else:
            found.append(nn.AdaptiveAvgPool2d(each.result))
    found.append(nn.Flatten())
    features, width = each.size, settings["hidden_width"]
    for _ in range(settings["hidden_layers"]):
        found += [nn.Linear(features, width), nn.ReLU(), nn.Dropout(settings["dropout"])]
        features = width
    network = nn.Sequential(*found, nn.Linear(features, classes))
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


class _Layout(nn.Module):
    def __init__(self, operations: Operations, shape: Shape) -> None:
        super().__init__()
        self.operations, self.shape = operations, shape

    def forward(self, code: Tensor) -> Tensor:
        return modules.run(self.operations, code).reshape(-1, *self.shape)


def fit_module(
    lesson: Lesson,
    build: Callable[[Shape, int, Settings], nn.Module],
    lower: Callable[[nn.Module, Shape], Operations],
) -> Iterator[Checkpoint]:
    """Train with autograd a module for each part, which sees the codes as pictures if it can."""
    settings, generator = lesson.settings, torch.Generator().manual_seed(lesson.seed)
    built, runs = [], []
    for part in lesson.parts:
        layout = _Layout(*picture(settings, lesson.data, part.x.shape[1]))
        network = build(layout.shape, outputs(lesson.data), settings)
        if weight_bits(settings) < 32:
            weight_rounding.add_steps(network)
        built.append((part.scale.step.encoder + layout.operations, network, layout.shape))
        runs.append(autograd.train(nn.Sequential(layout, network), part, settings, generator))

    def heads() -> list[Operations]:
        return [before + lower(network.eval(), shape) for before, network, shape in built]

    return _at_checkpoints(map(statistics.fmean, zip(*runs, strict=True)), settings, heads)


def _at_checkpoints(
    losses: Iterator[float], settings: Settings, heads: Callable[[], list[Operations]]
) -> Iterator[Checkpoint]:
    for epoch, loss in zip(checkpoints(settings["epochs"]), losses, strict=True):
        if not math.isfinite(loss):
            raise FloatingPointError(f"training diverged: the loss is {loss} in epoch {epoch}")
        yield Checkpoint(heads, {"epoch": epoch, "loss": loss})
