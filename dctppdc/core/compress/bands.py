"""The log energy in bands of the DCT: a code for signals whose phase is chance."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dctppdc.config.declarations import Shape
from dctppdc.config.preprocessings.dct import band_window
from dctppdc.core.compress.contract import Fitted, Job
from dctppdc.core.compress.dct import basis
from dctppdc.core.program.operations import BandEnergies, Operation
from dctppdc.core.steps import Step

_FLOOR = 1e-6  # is added to each energy; the channels have been scaled to a variance of one


class Bands(Step):
    """Each window's mean square in each band, averaged within each frame, and its logarithm.

    The frames share the windows up to the last one that is not all zeros, so padding counts for
    nothing. The code is (channels, frames, bands), flat. It has no inverse.
    """

    sizes: Tensor  # the channels, their samples, and the frames
    edges: Tensor  # each band's first frequency, and then the length of a window
    cosines: Tensor
    means: Tensor

    def __init__(self, sizes: Tensor, edges: Tensor) -> None:
        super().__init__()
        self.sizes, self.edges = nn.Buffer(sizes), nn.Buffer(edges)
        self.channels, self.length, self.frames = sizes.tolist()
        self.window = int(edges[-1])
        self.windows = math.ceil(self.length / self.window)
        frequency = torch.arange(self.window)[:, None]
        means = ((edges[:-1] <= frequency) & (frequency < edges[1:])) / edges.diff()
        self.cosines = nn.Buffer(basis(self.window, self.window).T.float(), persistent=False)
        self.means = nn.Buffer(means, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        x = x.reshape(-1, self.channels, self.length)
        x = functional.pad(x, (0, self.windows * self.window - self.length))
        x = x.reshape(-1, self.channels, self.windows, self.window)
        energy = (x @ self.cosines).square() @ self.means
        ends = torch.arange(1.0, self.windows + 1)
        used = ((x.abs().amax((1, 3)) > 0) * ends).amax(1).clamp(min=1)
        span = (used / self.frames)[:, None, None]  # of a frame, in windows
        starts = span * torch.arange(float(self.frames))[:, None]
        overlap = torch.minimum(starts + span, ends) - torch.maximum(starts, ends - 1)
        return ((overlap.clamp(min=0) / span)[:, None] @ energy + _FLOOR).log().flatten(1)

    def lower(self, shape: Shape) -> list[Operation]:
        gains = np.ones(self.channels)
        return [BandEnergies(gains, self.length, self.frames, self.edges.numpy(), _FLOOR)]


def fit(job: Job) -> Fitted:
    """The bands widen with frequency, as the ear's do. Each has at least one frequency."""
    bands, window = job.settings["truncation"], band_window(job.settings, job.data)
    number = torch.arange(bands + 1)
    edges = number + ((window - bands) * (number / bands) ** 2).round().long()
    return Fitted(Bands(torch.tensor([*job.data.shape, job.settings["frames"]]), edges))
