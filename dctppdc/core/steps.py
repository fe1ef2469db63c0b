"""The base of a compressor's steps, and the one step that classifiers use too."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from dctppdc.config.declarations import Shape
from dctppdc.core.program.operations import Affine, Operation, Tame
from dctppdc.core.rows import apply, moments

_LEAST_DEVIATION = 1e-30  # below this a value counts as constant
_TAIL = 0.05  # of a column, on each side of its bulk
_QUANTILE_ROWS = 4096
_MOST_EXCESS = 1e30  # keeps a quotient within float32


class Step(nn.Module):
    """`forward` maps float rows to flat codes, and `inverse` maps codes back to flat rows.

    A step is rebuilt from its buffers alone, as `type(step)(**step.state_dict())`. Models store
    its class's name in lower case.
    """

    def inverse(self, code: Tensor) -> Tensor:
        raise NotImplementedError

    def lower(self, shape: Shape) -> list[Operation] | None:
        """`forward`, for a row of this shape, as the operations that costs and C come from.

        With None the step has no C, and is charged for all its tensors and all its inputs.
        """
        return None

    def kept_inputs(self) -> np.ndarray | None:
        """If it chooses among an input row's columns or values: their positions, the best first."""
        return None


class Scale(Step):
    """Rows to flat rows: (x - shift) * gain. With `fences`, values are `_tamed` first."""

    shift: Tensor
    gain: Tensor
    fences: Tensor | None

    def __init__(self, shift: Tensor, gain: Tensor, fences: Tensor | None = None) -> None:
        super().__init__()
        for name, tensor in {"shift": shift, "gain": gain, "fences": fences}.items():
            self.register_buffer(name, tensor)

    @classmethod
    def unit(cls, width: int) -> "Scale":
        return cls(torch.zeros(width), torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        x = x.flatten(1) if self.fences is None else _tamed(x.flatten(1), self.fences)
        return (x - self.shift) * self.gain

    def inverse(self, code: Tensor) -> Tensor:
        """Tamed values stay so. Undoing that would blow up a reconstruction's errors."""
        return code / self.gain + self.shift

    def lower(self, shape: Shape) -> list[Operation]:
        affine = Affine(self.shift.numpy(), self.gain.numpy())
        return [affine] if self.fences is None else [Tame(*self.fences[:2].numpy()), affine]

    def into(self, x: Tensor, out: Tensor) -> None:
        """`forward` of flat rows, uint8 or float, with no allocation. It ignores fences."""
        out.copy_(x)
        unit = 255 if x.dtype == torch.uint8 else 1
        out.sub_(self.shift, alpha=unit).mul_(self.gain / unit)


def _tamed(x: Tensor, fences: Tensor) -> Tensor:
    """Beyond a fence a value grows only like a logarithm, so far classes keep their order."""
    low, high, softness = fences
    inside = x.clamp(low, high)
    excess = ((x - inside) / softness).clamp(-_MOST_EXCESS, _MOST_EXCESS)
    return inside + softness * excess.sign() * excess.abs().log1p()


def _gain(deviation: Tensor) -> Tensor:
    return torch.where(deviation > _LEAST_DEVIATION, 1 / deviation, 1.0)


def fit_common_scale(x: Tensor, channels: int = 1) -> Scale:
    """Centre the values, and scale a channel's by one factor, which keeps strong ones strong."""
    mean, deviation = moments(x)
    common = deviation.double().square().view(channels, -1).mean(1).sqrt().float()
    return Scale(mean, _gain(common).repeat_interleave(len(mean) // channels))


def fit_column_scale(x: Tensor, robust: bool) -> Scale:
    """Standardise each column of a table. If `robust`, wild values are tamed first."""
    fences = _fences(x) if robust else None
    mean, deviation = moments(x if fences is None else apply(lambda part: _tamed(part, fences), x))
    return Scale(mean, _gain(deviation), fences)


def _fences(x: Tensor) -> Tensor:
    """The bulk of each column, widened by its own span each way: 4.9 deviations if it is normal.

    A column whose bulk is one value, such as a rare flag, has no fences.
    """
    sample = np.sort(x[:: math.ceil(len(x) / _QUANTILE_ROWS)].numpy().T)
    tail = round(_TAIL * (sample.shape[1] - 1))
    low, high = torch.from_numpy(sample[:, tail]), torch.from_numpy(sample[:, -1 - tail])
    span = torch.where(high > low, high - low, math.inf)
    return torch.stack([low - span, high + span, span.nan_to_num(posinf=1)])
