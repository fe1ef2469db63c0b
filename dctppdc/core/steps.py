"""The base of a compressor's steps, and the one step that classifiers use too."""

import torch
from torch import Tensor, nn

from dctppdc.core.rows import moments

_LEAST_DEVIATION = 1e-30  # below this a value counts as constant


class Step(nn.Module):
    """`forward` maps float rows to flat codes, and `inverse` maps codes back to flat rows.

    A step is rebuilt from its buffers alone, as `type(step)(**step.state_dict())`. Models store
    its class's name in lower case.
    """

    def inverse(self, code: Tensor) -> Tensor:
        raise NotImplementedError


class Scale(Step):
    """Rows to flat rows: (x - shift) * gain."""

    shift: Tensor
    gain: Tensor

    def __init__(self, shift: Tensor, gain: Tensor) -> None:
        super().__init__()
        self.shift, self.gain = nn.Buffer(shift), nn.Buffer(gain)

    def forward(self, x: Tensor) -> Tensor:
        return (x.flatten(1) - self.shift) * self.gain

    def inverse(self, code: Tensor) -> Tensor:
        return code / self.gain + self.shift

    def into(self, x: Tensor, out: Tensor) -> None:
        """`forward` of flat rows, uint8 or float, with no allocation."""
        out.copy_(x)
        unit = 255 if x.dtype == torch.uint8 else 1
        out.sub_(self.shift, alpha=unit).mul_(self.gain / unit)


def fit_scale(x: Tensor, each: bool) -> Scale:
    """Centre the values. Give `each` unit variance, or else scale all by one common factor."""
    mean, deviation = moments(x)
    if not each:
        deviation = deviation.double().square().mean().sqrt().float().expand_as(mean)
    return Scale(mean, torch.where(deviation > _LEAST_DEVIATION, 1 / deviation, 1.0))
