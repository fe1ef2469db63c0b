"""Weights on an even grid of 2**bits levels, half of them on each side of zero.

A rounded tensor holds floats, (level - (2**bits - 1) / 2) * step, so its layer runs as any other.
The step is a buffer beside it, which broadcasts against it: `weight_step` for `weight`.
"""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

# The step over the root mean square that gives a normal variable its least error (Max, 1960).
LEAST_ERROR = {2: 0.996, 4: 0.335}
# Training makes up for clipping better than for a coarse grid. These were tuned on MNIST.
_TRAINED = {2: 0.55, 4: 0.27}
_LEAST_STEP = 1e-12


def outermost(bits: int) -> float:
    """How many steps the last level lies from zero."""
    return (2**bits - 1) / 2


def fit_step(weight: Tensor, bits: int, per_rms: dict[int, float] = _TRAINED) -> Tensor:
    """With 8 bits there are levels enough to reach the largest weight."""
    if bits in per_rms:
        step = per_rms[bits] * weight.square().mean().sqrt()
    else:
        step = weight.abs().max() / outermost(bits)
    return step.clamp(min=_LEAST_STEP)


def nearest(
    weight: Tensor,
    step: Tensor,
    low: Tensor | float,
    high: Tensor | float,
    out: Tensor | None = None,
) -> Tensor:
    """The nearest value of the grid that lies from `low` to `high` steps."""
    return torch.div(weight, step, out=out).floor_().add_(0.5).clamp_(low, high).mul_(step)  # type: ignore[arg-type]


def _matrices(network: nn.Module) -> Iterator[tuple[nn.Module, str, Tensor]]:
    """Biases and a normalisation's gains are few, and stay as they are."""
    for module in network.modules():
        for name, weight in module.named_parameters(recurse=False):
            if weight.ndim > 1:
                yield module, f"{name}_step", weight


def add_steps(network: nn.Module) -> None:
    for module, name, _ in _matrices(network):
        module.register_buffer(name, torch.ones(()))


class StraightThrough:
    """Keeps a network's weights rounded while their gradients move `exact` copies of them.

    It serves the weights that `add_steps` gave a step.
    """

    def __init__(self, network: nn.Module, bits: int) -> None:
        self.bits = bits
        self.rounded = [
            (weight, getattr(module, name))
            for module, name, weight in _matrices(network)
            if hasattr(module, name)
        ]
        self.exact = {weight: weight.detach().clone() for weight, _ in self.rounded}
        self.round()

    def round(self) -> None:
        most = outermost(self.bits)
        for weight, step in self.rounded:
            exact = self.exact[weight]
            nearest(exact, step.copy_(fit_step(exact, self.bits)), -most, most, weight.detach())
