"""Decoded, split data: all that a trial knows of its input."""

from dataclasses import dataclass

import numpy as np

from dctppdc.config.data_options import Kind
from dctppdc.config.declarations import Profile
from dctppdc.data.encoding import Encoding

TRAIN, VALIDATION, TEST = range(3)
SPLITS = ("train", "validation", "test")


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

    @property
    def profile(self) -> Profile:
        return Profile(self.kind, self.shape, len(self.train.y), self.n_classes)


@dataclass(frozen=True)
class Samples:
    """All labelled rows, decoded but not encoded, and sorted by split in stable order.

    For images `x` is as in `Split`. For tables it is (N, columns), as `Encoding` describes.
    """

    x: np.ndarray
    y: np.ndarray
    split: np.ndarray  # TRAIN, VALIDATION or TEST
    groups: np.ndarray | None  # an int per row
    identity: np.ndarray  # an int per row, equal for rows with the same features
    n_classes: int
    kind: Kind
    encoding: Encoding | None = None  # for tables; it is fitted on the TRAIN rows

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of an encoded row."""
        return (int(self.encoding.widths.sum()),) if self.encoding else self.x.shape[1:]

    @property
    def profile(self) -> Profile:
        return Profile(self.kind, self.shape, self.rows(TRAIN).stop, self.n_classes)

    def rows(self, split: int) -> slice:
        return slice(*np.searchsorted(self.split, [split, split + 1]).tolist())

    def encoded(self, rows: slice | np.ndarray, encoding: Encoding | None = None) -> Split:
        """These rows as features. A fold passes `self.encoding.fit(self.x[its training rows])`."""
        encoding = encoding or self.encoding
        return Split(encoding.apply(self.x[rows]) if encoding else self.x[rows], self.y[rows])

    def dataset(self) -> Dataset:
        """Its arrays are views where nothing needs encoding."""
        train, validation, test = (self.encoded(self.rows(s)) for s in (TRAIN, VALIDATION, TEST))
        return Dataset(train, validation, test, self.n_classes, self.kind)
