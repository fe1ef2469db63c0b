"""Codes on an even grid of 2**bits levels per feature."""

import torch
from torch import Tensor

from dctppdc.core.modules import Compressor
from dctppdc.core.rows import moments
from dctppdc.program.operations import Snap

# How many standard deviations the grid spans each way, at most. With 16 levels, clipping the
# tails at 2.5 gives a normal variable its least error.
_REACH = {4: 2.5, 8: 5.0, 16: 1e6}


def fit(codes: Tensor, bits: int) -> Compressor:
    mean, deviation = moments(codes)
    low = torch.maximum(codes.amin(0), mean - _REACH[bits] * deviation)
    high = torch.minimum(codes.amax(0), mean + _REACH[bits] * deviation)
    step = ((high - low) / (2**bits - 1)).clamp(min=1e-30)
    return Compressor([Snap(low.numpy(), step.numpy(), 2**bits - 1)])
