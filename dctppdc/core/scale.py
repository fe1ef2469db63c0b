"""Centring and scaling the values of rows, for compressors and networks alike."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from dctppdc.core.modules import Compressor, run
from dctppdc.core.rows import apply, moments
from dctppdc.program.operations import Affine, Tame

_LEAST_DEVIATION = 1e-30  # below this a value counts as constant
_TAIL = 0.05  # of a column, on each side of its bulk
_QUANTILE_ROWS = 4096


@dataclass(frozen=True)
class Scale:
    """Rows to flat rows: (x - shift) * gain, after `fences` if there are any."""

    shift: Tensor
    gain: Tensor
    fences: Tame | None = None

    @classmethod
    def unit(cls, width: int) -> "Scale":
        return cls(torch.zeros(width), torch.ones(width))

    @cached_property
    def step(self) -> Compressor:
        """Tamed values stay so in its inverse. Undoing that would blow up their errors."""
        affine = Affine(self.shift.numpy(), self.gain.numpy())
        return Compressor([self.fences, affine] if self.fences else [affine], affine.undone())

    def __call__(self, x: Tensor) -> Tensor:
        return run(self.step.encoder, x)

    def into(self, x: Tensor, out: Tensor) -> None:
        """The same of flat rows, uint8 or float, with no allocation. It ignores fences."""
        out.copy_(x)
        unit = 255 if x.dtype == torch.uint8 else 1
        out.sub_(self.shift, alpha=unit).mul_(self.gain / unit)


def _gain(deviation: Tensor) -> Tensor:
    return torch.where(deviation > _LEAST_DEVIATION, 1 / deviation, 1.0)


def fit_common_scale(x: Tensor, channels: int = 1) -> Scale:
    """Centre the values, and scale a channel's by one factor, which keeps strong ones strong."""
    mean, deviation = moments(x)
    common = deviation.double().square().view(channels, -1).mean(1).sqrt().float()
    return Scale(mean, _gain(common).repeat_interleave(len(mean) // channels))


def fit_column_scale(x: Tensor, robust: bool) -> Scale:
    """Standardise each column of a table. If `robust`, wild values are tamed first."""
    fences = Tame(_fences(x).numpy()) if robust else None
    mean, deviation = moments(apply(Compressor([fences]), x) if fences else x)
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
