"""Plain downscaling: each value is the mean of the pixels or samples that it covers."""

import math

import torch
from torch import Tensor, nn

from dctppdc.config.declarations import Settings, Shape
from dctppdc.core.compress.contract import Fitted, Job, Picture, pixels
from dctppdc.core.compress.dct import both_axes
from dctppdc.core.program.operations import Average, Operation
from dctppdc.core.steps import Step


def _means(length: int, kept: int) -> Tensor:
    """(kept, length), with the windows of torch's `area` interpolation."""
    number, position = torch.arange(kept)[:, None], torch.arange(length)
    inside = (number * length < (position + 1) * kept) & (position * kept < (number + 1) * length)
    return inside / inside.sum(1, keepdim=True)


def _lines(length: int, kept: int) -> Tensor:
    """(length, kept): linear interpolation between the windows' centres."""
    place = ((torch.arange(length) + 0.5) * kept / length - 0.5).clamp(0, kept - 1)
    return (1 - (place[:, None] - torch.arange(kept)).abs()).clamp(min=0)


class Resize(Step):
    """`sizes` is ((height, rows kept), (width, columns kept)). A signal's height is one."""

    sizes: Tensor

    def __init__(self, sizes: Tensor) -> None:
        super().__init__()
        self.sizes = nn.Buffer(sizes)
        self.rows, self.columns = (
            nn.Buffer(_means(*axis), persistent=False) for axis in sizes.tolist()
        )

    def forward(self, x: Tensor) -> Tensor:
        return both_axes(x, self.rows, self.columns)

    def inverse(self, code: Tensor) -> Tensor:
        return both_axes(code, *(_lines(*axis) for axis in self.sizes.tolist()))

    def lower(self, shape: Shape) -> list[Operation]:
        plane, kept = zip(*self.sizes.tolist(), strict=True)
        return [Average(math.prod(shape) // math.prod(plane), plane, kept)]


def fit(job: Job) -> Fitted:
    axes = [(1, 1), *((length, job.settings["truncation"]) for length in job.data.axes)]
    return Fitted(Resize(torch.tensor(axes[-2:])))


def picture(settings: Settings, shape: Shape) -> Picture:
    return pixels(settings, (shape[0], *(settings["truncation"] for _ in shape[1:])))
