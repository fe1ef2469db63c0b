"""The operations that transform an image's planes or a signal's channels, and learn nothing."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dctppdc.program.layers import Plane
from dctppdc.program.operations import SHORT, WORD, Affine, Constants, Operation, floats, indices


def basis(length: int, kept: int, first: int = 0) -> np.ndarray:
    """(kept, length): the orthonormal DCT-II's frequencies from `first` on, in float64."""
    frequency = np.arange(first, first + kept)[:, None]
    norm = np.sqrt((1 + np.sign(frequency)) / length)
    return norm * np.cos(frequency * (np.arange(length) + 0.5) * (math.pi / length))


def cosine_table(length: int, whole: bool) -> np.ndarray:
    """A quarter of a wave in `length` steps, and then the weight of frequency zero."""
    table = np.append(np.cos(np.arange(length + 1) * (math.pi / 2 / length)), math.sqrt(0.5))
    return np.rint(SHORT * table).astype(np.int16) if whole else table.astype(np.float32)


@dataclass(eq=False)
class Separable(Operation):
    """rows @ plane @ columns.T for each plane."""

    planes: int
    rows: np.ndarray
    columns: np.ndarray

    def __post_init__(self) -> None:
        self.size = self.planes * len(self.rows) * len(self.columns)

    @cached_property
    def _transposed(self) -> list[np.ndarray]:
        return [np.ascontiguousarray(each.T) for each in (self.rows, self.columns)]

    def run(self, x: Any, xp: Any) -> Any:
        (rows, height), (columns, width) = self.rows.shape, self.columns.shape
        x = xp.product(x.reshape(-1, width), self._transposed[1])  # (planes * height, columns)
        if self.rows.shape != (1, 1) or self.rows[0, 0] != 1:
            x = xp.product(x.T.reshape(-1, height), self._transposed[0])  # (columns * planes, rows)
            x = x.T.reshape(rows * columns, -1).T
        return x.reshape(-1, self.size)

    def constants(self, bits: int) -> Constants:
        return {"rows": self.rows.ravel(), "columns": self.columns.ravel()}

    def multiply_adds(self) -> int:
        (rows, height), (columns, width) = self.rows.shape, self.columns.shape
        return self.planes * columns * height * (width + rows)


@dataclass(eq=False)
class PerPlane(Operation):
    """A `Separable` whose matrices follow from its sizes."""

    planes: int
    plane: Plane
    result: Plane

    def __post_init__(self) -> None:
        self.size = self.planes * math.prod(self.result)

    def matrix(self, axis: int) -> np.ndarray:
        raise NotImplementedError

    @cached_property
    def _separable(self) -> Separable:
        return Separable(self.planes, floats(self.matrix(0)), floats(self.matrix(1)))

    def run(self, x: Any, xp: Any) -> Any:
        return self._separable.run(x, xp)


@dataclass(eq=False)
class Average(PerPlane):
    """The means of windows that cover the plane, as `adaptive_avg_pool2d` places them."""

    def matrix(self, axis: int) -> np.ndarray:
        length, kept = self.plane[axis], self.result[axis]
        number, place = np.arange(kept)[:, None], np.arange(length)
        inside = (number * length < (place + 1) * kept) & (place * kept < (number + 1) * length)
        return inside / inside.sum(1, keepdims=True)

    def undone(self) -> Separable:
        """Linear interpolation between the windows' centres."""

        def lines(length: int, kept: int) -> np.ndarray:
            place = ((np.arange(length) + 0.5) * kept / length - 0.5).clip(0, kept - 1)
            return floats((1 - abs(place[:, None] - np.arange(kept))).clip(min=0))

        return Separable(self.planes, *map(lines, self.plane, self.result))

    def multiply_adds(self) -> int:
        return self.planes * math.prod(self.plane)


@dataclass(eq=False)
class Cosines(PerPlane):
    """The orthonormal DCT-II's frequencies from `first` on, or else the whole inverse transform."""

    first: Plane = (0, 0)
    inverse: bool = False
    whole: bool = False  # whether it reads bytes, and so its C works in whole numbers
    is_split: bool = False  # whether it leaves its factor to the next operation

    def split(self) -> list[Operation]:
        factor = math.prod(math.sqrt(2 / length) for length in self.plane if length > 1)
        return [replace(self, is_split=True), Affine.times(factor, self.size)]

    def bases(self) -> list[np.ndarray]:
        return list(map(basis, self.plane, self.result, self.first))

    def matrix(self, axis: int) -> np.ndarray:
        waves = self.bases()[axis] * math.sqrt(max(1, self.is_split * self.plane[axis] / 2))
        return waves.T if self.inverse else waves

    def undone(self) -> Separable:
        """Its inverse, with zeros for the other frequencies."""
        return Separable(self.planes, *(floats(each.T) for each in self.bases()))

    def constants(self, bits: int) -> Constants:
        return {f"cosines{n}": cosine_table(n, self.whole) for n in self.plane if n > 1}

    def scratch_bytes(self) -> int:
        height, width = self.plane
        return 0 if 1 in self.plane else WORD * height + (2 if self.whole else WORD) * width

    def multiply_adds(self) -> int:
        height, width = self.plane
        return self.planes * self.result[1] * height * (width + self.result[0] * (height > 1))


@dataclass(eq=False)
class BandEnergies(Operation):
    """Each window's mean square in each band, averaged within each frame, and its logarithm.

    The frames share the windows up to the last one that is not all zeros, so padding counts for
    nothing. The result is (channels, frames, bands), flat.
    """

    gain: np.ndarray  # by which each channel is multiplied first
    length: int
    frames: int
    edges: np.ndarray  # each band's first frequency, and then the length of a window
    floor: float = 1e-6  # is added to each energy; the channels have a variance of one

    def __post_init__(self) -> None:
        self.window, self.bands = int(self.edges[-1]), len(self.edges) - 1
        self.gain, self.windows = floats(self.gain), math.ceil(self.length / self.window)
        self.size = len(self.gain) * self.frames * self.bands

    @cached_property
    def _matrices(self) -> tuple[np.ndarray, np.ndarray]:
        frequency = np.arange(self.window)[:, None]
        means = ((self.edges[:-1] <= frequency) & (frequency < self.edges[1:])) / np.diff(
            self.edges
        )
        return floats(basis(self.window, self.window).T), floats(means)

    def run(self, x: Any, xp: Any) -> Any:
        channels, (cosines, means) = len(self.gain), self._matrices
        x = x.reshape(-1, channels, self.length) * xp.of(self.gain[:, None])
        x = xp.pad_end(x, self.windows * self.window - self.length)
        waves = xp.product(x.reshape(-1, self.window), cosines)
        energy = xp.product(waves * waves, means).reshape(-1, channels, self.windows, self.bands)
        ends = xp.of(floats(np.arange(self.windows) + 1))
        peaks = xp.amax(abs(x).reshape(-1, channels, self.windows, self.window), (1, 3))
        used = xp.maximum(xp.amax(xp.sign(peaks) * ends, (1,)), 1)
        span = used.reshape(-1, 1, 1, 1) / self.frames  # of a frame, in windows
        starts = span * xp.of(floats(np.arange(self.frames)[:, None]))
        overlap = xp.minimum(starts + span, ends) - xp.maximum(starts, ends - 1)
        return xp.log(xp.relu(overlap) / span @ energy + self.floor).reshape(-1, self.size)

    def constants(self, bits: int) -> Constants:
        return {
            "gain": self.gain * math.sqrt(2 / self.window),
            "floor": floats(self.floor),
            "edges": indices(self.edges),
            "cosines": cosine_table(self.window, whole=False),
        }

    def scratch_bytes(self) -> int:
        return WORD * 2 * math.ceil(self.window / 2)

    def multiply_adds(self) -> int:
        return len(self.gain) * self.windows * self.window * (self.window + 2)
