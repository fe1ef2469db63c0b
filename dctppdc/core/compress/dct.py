"""The truncated orthonormal DCT-II, as one small matrix product per axis."""

import math

import torch
from torch import Tensor, nn

from dctppdc.config.declarations import Settings, Shape
from dctppdc.core.compress.contract import Fitted, Job, Picture
from dctppdc.core.program.operations import Affine, Cosines, Operation
from dctppdc.core.steps import Step


def basis(length: int, kept: int, high: bool = False) -> Tensor:
    """(kept, length): the lowest or highest frequencies, in float64."""
    frequency = torch.arange(kept, dtype=torch.float64)[:, None] + (length - kept if high else 0)
    position = torch.arange(length, dtype=torch.float64) + 0.5
    norm = ((1 + frequency.sign()) / length).sqrt()
    return norm * torch.cos(frequency * position * (math.pi / length))


def both_axes(x: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """rows @ plane @ columns.T for each plane of each sample, flat.

    The small matrix goes on the left: products with few output columns run four times slower.
    """
    half = columns @ x.reshape(-1, columns.shape[1]).T  # (D, planes * H)
    both = rows @ half.view(-1, rows.shape[1]).T  # (D, D * planes)
    return both.view(len(rows) * len(columns), -1).T.reshape(x.shape[0], -1)


class DCT(Step):
    """A row with one axis counts as a plane of height one."""

    rows: Tensor
    columns: Tensor

    def __init__(self, rows: Tensor, columns: Tensor) -> None:
        super().__init__()
        self.rows, self.columns = nn.Buffer(rows), nn.Buffer(columns)

    @classmethod
    def truncating(
        cls,
        shape: tuple[int, ...],
        kept: int,
        high: bool = False,
        dtype: torch.dtype = torch.float32,
    ) -> "DCT":
        """`shape` is that of the transformed axes: (H, W) or (T,)."""
        rows = basis(shape[-2], kept, high) if len(shape) > 1 else basis(1, 1)
        return cls(rows.to(dtype), basis(shape[-1], kept, high).to(dtype))

    def forward(self, x: Tensor) -> Tensor:
        return both_axes(x, self.rows, self.columns)

    def inverse(self, code: Tensor) -> Tensor:
        return both_axes(code, self.rows.T, self.columns.T)

    def lower(self, shape: Shape, inverse: bool = False) -> list[Operation]:
        kept, plane = zip(self.rows.shape, self.columns.shape, strict=True)
        high = not torch.equal(self.columns[0], self.columns[0, :1].expand(plane[1]))
        high |= not torch.equal(self.rows[0], self.rows[0, :1].expand(plane[0]))
        first = (plane[0] - kept[0], plane[1] - kept[1]) if high else (0, 0)
        cosines = Cosines(math.prod(shape) // math.prod(plane), plane, kept, first, inverse)
        return [cosines, Affine.times(cosines.factor, cosines.size)]


def fit_low(job: Job) -> Fitted:
    return Fitted(DCT.truncating(job.data.axes, job.settings["truncation"]))


def fit_high(job: Job) -> Fitted:
    return Fitted(DCT.truncating(job.data.axes, job.settings["truncation"], high=True))


class _SmallImage(nn.Module):
    """Each channel's D coefficients per axis, through an inverse DCT of that size."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape, self.dct = shape, DCT.truncating(shape[1:], shape[-1])

    def forward(self, code: Tensor) -> Tensor:
        return self.dct.inverse(code).reshape(-1, *self.shape)

    def lower(self, shape: Shape) -> list[Operation]:
        return self.dct.lower(shape, inverse=True)


def picture(settings: Settings, shape: Shape) -> Picture:
    small = (shape[0], *(settings["truncation"] for _ in shape[1:]))
    return _SmallImage(small), small
