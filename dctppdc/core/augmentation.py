"""The codes of copies of the training images, each slightly shifted, turned and scaled."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dctppdc.config.learners.training import augmented_copies
from dctppdc.core.modules import Compressor
from dctppdc.core.rows import CHUNK_VALUES, apply, to_float
from dctppdc.core.scale import Scale
from dctppdc.core.stages import Stages

# The most in either direction. A shift is a share of the side.
_SHIFT, _TURN, _SCALING = 0.05, math.radians(10), 0.1
# Images that share a warp go through it as the channels of one, which is several times faster.
_MOST_ALIKE, _LEAST_WARPS = 16, 512
_CACHED_BYTES = 96 << 20  # of one trial's copies; the rest are made for each trial that needs them


def warps(count: int, height: int, width: int, generator: torch.Generator) -> Tensor:
    """(count, 2, 3) random affine maps, in coordinates that run from -1 to 1 along each side."""
    turn, scaling, across, down = 2 * torch.rand(4, count, generator=generator) - 1
    size = 1 + _SCALING * scaling
    cos, sin = size * (_TURN * turn).cos(), size * (_TURN * turn).sin()
    first = [cos, -sin * height / width, 2 * _SHIFT * across]
    second = [sin * width / height, cos, 2 * _SHIFT * down]
    return torch.stack(first + second, 1).view(count, 2, 3)


def warped(images: Tensor, maps: Tensor) -> Tensor:
    """Each map warps an equal run of the float images. Edge pixels fill what comes into view."""
    planes = images.reshape(len(maps), -1, *images.shape[-2:])
    grid = functional.affine_grid(maps, list(planes.shape), align_corners=False)
    found = functional.grid_sample(planes, grid, padding_mode="border", align_corners=False)
    return found.view_as(images)


class Augmented:
    """Gives each epoch's codes. A copy serves a run of epochs, and is made when the first begins.

    Each copy is a stage, which depends on the compressor that `key` names and on the seed.
    """

    def __init__(
        self,
        images: Tensor,
        compressor: Compressor,
        scale: Scale,
        epochs: int,
        seed: int,
        stages: Stages,
        key: str,
    ) -> None:
        self.images, self.compressor, self.scale = images, compressor, scale
        self.epochs, self.seed, self.stages, self.key = epochs, seed, stages, key
        self.stays_bytes = images.dtype == torch.uint8 and not compressor.encoder
        self.number, self.codes = -1, torch.empty(0)

    def __call__(self, epoch: int) -> Tensor:
        number = (epoch - 1) * augmented_copies(self.epochs) // self.epochs
        if number != self.number:
            self.number = number
            codes = self.stages.local(f"copy {number} of {self.key}", self._copy, self._size)
            self.codes = codes if self.stays_bytes else apply(self._unscaled, codes)
        return self.codes

    def _unscaled(self, codes: Tensor) -> Tensor:
        return self.scale.step.inverse(codes.float())

    def _size(self, codes: Tensor) -> float:
        """Only the first copies are cached. Later ones would evict them before their next use."""
        return codes.nbytes if (self.number + 1) * codes.nbytes <= _CACHED_BYTES else math.inf

    @torch.no_grad()
    def _copy(self) -> Tensor:
        """Pixels as bytes, or else scaled codes in half precision."""
        images, seeds = self.images, np.random.SeedSequence([self.seed, self.number])
        generator = torch.Generator().manual_seed(int(seeds.generate_state(1)[0]))
        most = max(1, CHUNK_VALUES // images[0].numel())
        alike = max(1, min(_MOST_ALIKE, len(images) // _LEAST_WARPS, most))
        dtype = torch.uint8 if self.stays_bytes else torch.float16
        codes = torch.empty(len(images), len(self.scale.shift), dtype=dtype)
        rows = most - most % alike
        for part, place in zip(images.split(rows), codes.split(rows), strict=True):
            count = len(part) if len(part) % alike else len(part) // alike
            maps = warps(count, part.shape[-2], part.shape[-1], generator)
            found = self.compressor(warped(to_float(part), maps))
            place.copy_(found.mul_(255).round_() if self.stays_bytes else self.scale(found))
        return codes
