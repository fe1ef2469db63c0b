"""The base of a compressor's steps, and the one step that classifiers use too."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from dctppdc.core.rows import moments

_LEAST_DEVIATION = 1e-30  # below this a value counts as constant
_TAIL = 0.05  # of a column, on each side of its bulk
_QUANTILE_ROWS = 4096


class Step(nn.Module):
    """`forward` maps float rows to flat codes, and `inverse` maps codes back to flat rows.

    A step is rebuilt from its buffers alone, as `type(step)(**step.state_dict())`. Models store
    its class's name in lower case.
    """

    def inverse(self, code: Tensor) -> Tensor:
        raise NotImplementedError


class Scale(Step):
    """Rows to flat rows: (x - shift) * gain, after x is clipped to `low` and `high` if given."""

    shift: Tensor
    gain: Tensor
    low: Tensor | None
    high: Tensor | None

    def __init__(
        self, shift: Tensor, gain: Tensor, low: Tensor | None = None, high: Tensor | None = None
    ) -> None:
        super().__init__()
        for name, tensor in {"shift": shift, "gain": gain, "low": low, "high": high}.items():
            self.register_buffer(name, tensor)

    def forward(self, x: Tensor) -> Tensor:
        x = x.flatten(1) if self.low is None else x.flatten(1).clamp(self.low, self.high)
        return (x - self.shift) * self.gain

    def inverse(self, code: Tensor) -> Tensor:
        return code / self.gain + self.shift

    def into(self, x: Tensor, out: Tensor) -> None:
        """`forward` of flat rows, uint8 or float, with no allocation."""
        out.copy_(x)
        if self.low is not None:
            out.clamp_(self.low, self.high)
        unit = 255 if x.dtype == torch.uint8 else 1
        out.sub_(self.shift, alpha=unit).mul_(self.gain / unit)


def _gain(deviation: Tensor) -> Tensor:
    return torch.where(deviation > _LEAST_DEVIATION, 1 / deviation, 1.0)


def fit_common_scale(x: Tensor) -> Scale:
    """Centre the values, and scale all by one factor, which keeps the strong ones strong."""
    mean, deviation = moments(x)
    return Scale(mean, _gain(deviation.double().square().mean().sqrt().float().expand_as(mean)))


def fit_column_scale(x: Tensor, robust: bool) -> Scale:
    """Standardise each column of a table. If `robust`, wild values are clipped first."""
    low, high = _fences(x) if robust else (None, None)
    mean, deviation = moments(x, low, high)
    return Scale(mean, _gain(deviation), low, high)


def _fences(x: Tensor) -> tuple[Tensor, Tensor]:
    """The bulk of each column, widened by its own span each way: 4.9 deviations if it is normal.

    A column whose bulk is one value, such as a rare flag, is not clipped.
    """
    sample = np.sort(x[:: math.ceil(len(x) / _QUANTILE_ROWS)].numpy().T)
    tail = round(_TAIL * (sample.shape[1] - 1))
    low, high = torch.from_numpy(sample[:, tail]), torch.from_numpy(sample[:, -1 - tail])
    span = torch.where(high > low, high - low, math.inf)
    return low - span, high + span
