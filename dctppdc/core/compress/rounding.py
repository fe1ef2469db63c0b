"""Codes on an even grid of 2**bits levels per feature."""

import torch
from torch import Tensor, nn

from dctppdc.config.declarations import Shape
from dctppdc.core.program.operations import Operation, Snap
from dctppdc.core.rows import moments
from dctppdc.core.steps import Step

# How many standard deviations the grid spans each way, at most. With 16 levels, clipping the
# tails at 2.5 gives a normal variable its least error.
_REACH = {4: 2.5, 8: 5.0, 16: 1e6}


class Round(Step):
    low: Tensor
    step: Tensor
    top: Tensor  # the highest level

    def __init__(self, low: Tensor, step: Tensor, top: Tensor) -> None:
        super().__init__()
        self.low, self.step, self.top = nn.Buffer(low), nn.Buffer(step), nn.Buffer(top)

    def levels(self, code: Tensor) -> Tensor:
        return torch.minimum(
            ((code.flatten(1) - self.low) / self.step).round().clamp(min=0), self.top
        )

    def values(self, levels: Tensor) -> Tensor:
        return levels * self.step + self.low

    def forward(self, code: Tensor) -> Tensor:
        return self.values(self.levels(code))

    def inverse(self, code: Tensor) -> Tensor:
        return code

    def lower(self, shape: Shape) -> list[Operation]:
        return [Snap(self.low.numpy(), self.step.numpy(), int(self.top))]


def fit(codes: Tensor, bits: int) -> Round:
    mean, deviation = moments(codes)
    low = torch.maximum(codes.amin(0), mean - _REACH[bits] * deviation)
    high = torch.minimum(codes.amax(0), mean + _REACH[bits] * deviation)
    top = torch.tensor(2.0**bits - 1)
    return Round(low, ((high - low) / top).clamp(min=1e-30), top)
