"""Decoded, split data: all that a trial knows of its input."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from dctppdc.config.data_options import Kind
from dctppdc.config.declarations import Profile
from dctppdc.data.encoding import Encoding

TRAIN, VALIDATION, TEST, LEFT_OUT = range(4)
SPLITS = ("train", "validation", "test")
_IMBALANCED = 3  # the largest class over the smallest
FEW_ROWS = 10  # a class with fewer is measured poorly


def balanced_count(counts: np.ndarray) -> float:
    """How many rows in equal classes would measure a mean over the classes as well as these do."""
    counts = counts[counts > 0]
    return float(len(counts) ** 2 / (1 / counts).sum())


def without_strays(counts: np.ndarray) -> np.ndarray:
    """The rows per class that defaults go by. A mistyped label must not decide them."""
    sizeable = counts[counts >= FEW_ROWS]
    return sizeable if len(sizeable) > 1 else counts[counts > 0]


def _profile(data: "Dataset | Samples", y: np.ndarray, folds: int) -> Profile:
    balanced = balanced_count(without_strays(np.bincount(y)))
    return Profile(
        data.kind, data.shape, len(y), data.n_classes, folds, balanced, data.widths, data.rate
    )


@dataclass(frozen=True)
class Split:
    """Rows and their class indices. The arrays are C-contiguous and may be read-only.

    `x` is (N, C, H, W) for images, (N, C, T) for signals and (N, F) for tables. Only images may be
    uint8, which stands for value / 255. float32 values are finite and in the input's own units.
    `y` is (N,) int64.
    """

    x: np.ndarray
    y: np.ndarray


@dataclass(frozen=True)
class Dataset:
    """Three disjoint splits. Rows may be sorted by class, and `test` may be empty.

    If there are folds, `validation` is empty. Each fold then parts `train` into training and
    validation rows, and has no test rows.
    """

    train: Split
    validation: Split
    test: Split
    n_classes: int
    kind: Kind
    folds: tuple["Dataset", ...] = ()
    widths: tuple[int, ...] = ()  # this and the next are as in `Profile`
    rate: float | None = None
    encoding: Encoding | None = None  # that made a table's features

    @property
    def shape(self) -> tuple[int, ...]:
        return self.train.x.shape[1:]

    @property
    def profile(self) -> Profile:
        return _profile(self, self.train.y, len(self.folds) or 1)


@dataclass(frozen=True)
class Samples:
    """All labelled rows, decoded but not encoded, and sorted by split in stable order.

    For tables `x` is (N, columns), as `Encoding` describes. Otherwise it is as in `Split`.
    """

    x: np.ndarray
    y: np.ndarray
    split: np.ndarray  # TRAIN, VALIDATION, TEST or LEFT_OUT
    fold: np.ndarray | None  # of the TRAIN rows, if there are folds
    units: np.ndarray  # equal within a group or a block of rows, and for copies of one row
    position: np.ndarray  # in the input, where rows without a label count too
    n_classes: int
    kind: Kind
    encoding: Encoding | None = None  # for tables; it is fitted on the TRAIN rows
    rate: float | None = None  # as in `Profile`

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of an encoded row."""
        return (int(self.encoding.widths.sum()),) if self.encoding else self.x.shape[1:]

    @property
    def widths(self) -> tuple[int, ...]:
        """As in `Profile`."""
        widths = self.encoding.widths.tolist() if self.encoding else []
        return tuple(widths) if sum(widths) > len(widths) else ()

    @property
    def folds(self) -> int:
        return 1 if self.fold is None else int(self.fold.max()) + 1

    @property
    def profile(self) -> Profile:
        return _profile(self, self.y[self.rows(TRAIN)], self.folds)

    @property
    def is_imbalanced(self) -> bool:
        counts = without_strays(np.bincount(self.y[self.rows(TRAIN)]))
        return bool(counts.max() >= _IMBALANCED * counts.min())

    def rows(self, split: int) -> slice:
        return slice(*np.searchsorted(self.split, [split, split + 1]).tolist())

    def scored_rows(self) -> np.ndarray:
        """The validation rows, or else those of each fold in turn."""
        if self.fold is None:
            return np.arange(len(self.y))[self.rows(VALIDATION)]
        return np.argsort(self.fold, kind="stable")

    def by_position(self) -> tuple[np.ndarray, np.ndarray]:
        """Each input row's split, and its fold counted from 1, or 0."""
        split = np.full(self.position.max() + 1, LEFT_OUT)
        fold = np.zeros_like(split)
        split[self.position] = self.split
        if self.fold is not None:
            fold[self.position[: len(self.fold)]] = self.fold + 1
        return split, fold

    def shuffled(self, seed: int) -> "Samples":
        """The same rows, in folds or a validation split that take no notice of related rows."""
        generator = np.random.default_rng(seed)
        if self.fold is not None:
            return replace(self, fold=generator.permutation(self.fold))
        order = np.arange(len(self.y))
        generator.shuffle(order[: self.rows(VALIDATION).stop])
        return replace(self, x=self.x[order], y=self.y[order])

    def encoded(self, rows: slice | np.ndarray, encoding: Encoding | None = None) -> Split:
        encoding = encoding or self.encoding
        return Split(encoding.apply(self.x[rows]) if encoding else self.x[rows], self.y[rows])

    def dataset(self) -> Dataset:
        """Its three splits are views where nothing needs encoding."""
        folds = () if self.fold is None else tuple(map(self._fold, range(self.folds)))
        return self._dataset(map(self.rows, (TRAIN, VALIDATION, TEST)), self.encoding, folds)

    def _fold(self, number: int) -> Dataset:
        """The encoding is fitted again, on this fold's training rows."""
        rows = np.flatnonzero(self.fold != number), np.flatnonzero(self.fold == number), slice(0)
        return self._dataset(rows, self.encoding and self.encoding.fit(self.x[rows[0]]))

    def _dataset(
        self,
        rows: Iterable[slice | np.ndarray],
        encoding: Encoding | None,
        folds: tuple[Dataset, ...] = (),
    ) -> Dataset:
        train, validation, test = (self.encoded(each, encoding) for each in rows)
        return Dataset(
            train,
            validation,
            test,
            self.n_classes,
            self.kind,
            folds,
            self.widths,
            self.rate,
            encoding,
        )
