"""Decoded, split data: all that a trial knows of its input."""

from dataclasses import dataclass

import numpy as np

from dctppdc.config.data_options import Kind


@dataclass(frozen=True)
class Split:
    """Rows and their class indices. The arrays are C-contiguous and may be read-only.

    `x` is (N, C, H, W) for images and (N, F) for tables. uint8 values stand for value / 255;
    float32 values are finite and in the input's own units. `y` is (N,) int64.
    """

    x: np.ndarray
    y: np.ndarray


@dataclass(frozen=True)
class Dataset:
    """Three disjoint, non-empty splits. Rows may be sorted by class."""

    train: Split
    validation: Split
    test: Split
    n_classes: int
    kind: Kind

    @property
    def shape(self) -> tuple[int, ...]:
        return self.train.x.shape[1:]
