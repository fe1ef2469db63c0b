"""Working through many rows without a float copy of them all. uint8 stands for value / 255."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

CHUNK_VALUES = 1 << 18  # a megabyte of floats, which stays in cache


def as_tensor(array: np.ndarray) -> Tensor:
    """A view that must not be written to: the array may live in the object store."""
    if array.flags.writeable:
        return torch.from_numpy(array)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return torch.from_numpy(array)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Torch's layers draw from its global generator: seed that, and put it back afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def to_float(x: Tensor) -> Tensor:
    return x.float().mul_(1 / 255) if x.dtype == torch.uint8 else x


def chunks(x: Tensor, least_rows: int = 1) -> Iterator[Tensor]:
    """Consecutive rows as floats. A chunk is read-only, and valid until the next is taken."""
    rows = max(least_rows, CHUNK_VALUES // math.prod(x.shape[1:]))
    if x.dtype != torch.uint8:
        yield from x.split(rows)
        return
    buffer = torch.empty(x[:rows].shape)
    for part in x.split(rows):
        yield buffer[: len(part)].copy_(part).mul_(1 / 255)


@torch.no_grad()
def apply(function: Callable[[Tensor], Tensor], x: Tensor, least_rows: int = 128) -> Tensor:
    """`function` of every row, a chunk at a time."""
    parts = map(function, chunks(x, least_rows))
    first = next(parts)
    out = first.new_empty((len(x), *first.shape[1:]))
    out[: len(first)], done = first, len(first)
    for part in parts:
        out[done : done + len(part)] = part
        done += len(part)
    return out


def moments(x: Tensor) -> tuple[Tensor, Tensor]:
    """Mean and standard deviation of each value of a row, flat."""
    x = x.flatten(1)
    # Differences from the first row keep a constant column exact, and a large offset harmless.
    origin = to_float(x[0])
    wide = torch.float32 if x.dtype == torch.uint8 else torch.float64  # squares must not overflow
    sums = torch.zeros(2, x.shape[1], dtype=torch.float64)
    for part in chunks(x):
        part = (part - origin).to(wide)
        sums[0] += part.sum(0)
        sums[1] += part.square_().sum(0)
    mean, square = sums / len(x)
    return (origin + mean).float(), (square - mean.square()).clamp(min=0).sqrt().float()
