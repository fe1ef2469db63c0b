"""What an operation is, and those that treat each value alone.

`model/c/operations.c.j2` has each operation's C, under its name.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

Constants = dict[str, np.ndarray]  # flat, and in the type that C stores
Shape = tuple[int, ...]

WORD = 4  # bytes in a float or a 32-bit sum
SHORT = np.iinfo(np.int16).max
_LARGEST = np.finfo(np.float32).max
_MOST_EXCESS = 1e30  # keeps a quotient within float32


class Operation:
    """It maps flat rows to rows of `size` values. It is a dataclass, and its fields are stored."""

    BY_NAME: ClassVar[dict[str, type]] = {}
    size: int
    in_place = False  # whether its C may write over what it reads
    keeps_units = False  # whether each value is still one of its input's

    def __init_subclass__(cls) -> None:
        cls.BY_NAME[cls.__name__] = cls

    def run(self, x: Any, xp: Any) -> Any:
        """Rows `x`, which must not be written to, through the functions of `running.NumPy`.

        torch and ONNX have the same functions, so this one description serves all three.
        """
        raise NotImplementedError

    def split(self) -> "list[Operation]":
        """What is deployed in its place, in parts that its neighbours may take in."""
        return [self]

    def constants(self, bits: int) -> Constants:
        """`bits` is the model's `weight_bits`."""
        return {}

    def nbytes(self, bits: int) -> int:
        return sum(array.nbytes for array in self.constants(bits).values())

    def scratch_bytes(self) -> int:
        """Of the arrays that its C keeps for itself."""
        return 0

    def multiply_adds(self) -> int:
        return self.size

    def parameters(self) -> int:
        return 0


def compact(values: np.ndarray) -> np.ndarray:
    """One value for each run, where equal values come in runs of one length."""
    changes = (values[1:] != values[:-1]).nonzero()[0] + 1
    if len(changes) and changes[0] == 1:  # the usual case, and the search asks often
        return values
    return values[:: np.gcd.reduce(changes, initial=len(values))]


def floats(values: Any) -> np.ndarray:
    if getattr(values, "dtype", None) != np.float32:
        values = np.clip(values, -_LARGEST, _LARGEST)
    return np.ascontiguousarray(values, np.float32)


def indices(values: np.ndarray) -> np.ndarray:
    return values.astype(np.min_scalar_type(values.max()))


def shorts(name: str, values: np.ndarray) -> Constants:
    """16-bit multiples of one unit."""
    unit = float(np.abs(values).max()) / SHORT or 1.0
    whole = np.rint(values.astype(float) / unit).astype(np.int16)
    return {name: whole, f"{name}_unit": np.array([unit], np.float32)}


@dataclass(eq=False)
class Take(Operation):
    """The values at these positions."""

    positions: np.ndarray
    keeps_units = True

    def __post_init__(self) -> None:
        self.size = len(self.positions)

    def run(self, x: Any, xp: Any) -> Any:
        return xp.take(x, self.positions)

    def constants(self, bits: int) -> Constants:
        """Consecutive positions, such as a channel's, are stored by their first."""
        run = self.size // len(compact(self.positions - np.arange(self.size)))
        return {"starts": indices(self.positions[::run])}

    def multiply_adds(self) -> int:
        return 0


@dataclass(eq=False)
class Spread(Operation):
    """The values back at these ascending positions, and `fill` at the others."""

    positions: np.ndarray
    fill: np.ndarray

    def __post_init__(self) -> None:
        self.size, places = len(self.fill), np.arange(len(self.fill))
        self._source = np.searchsorted(self.positions, places).clip(max=len(self.positions) - 1)
        self._is_kept = self.positions[self._source] == places

    def run(self, x: Any, xp: Any) -> Any:
        return xp.where(xp.of(self._is_kept), xp.take(x, self._source), xp.of(self.fill))

    def constants(self, bits: int) -> Constants:
        return {"positions": indices(self.positions), "fill": self.fill}

    def multiply_adds(self) -> int:
        return 0


@dataclass(eq=False)
class Affine(Operation):
    """(x - shift) * gain, with a shift and a gain for each value."""

    shift: np.ndarray
    gain: np.ndarray
    in_place = True

    def __post_init__(self) -> None:
        self.shift, self.gain, self.size = floats(self.shift), floats(self.gain), len(self.gain)
        self.shifts = bool(np.count_nonzero(self.shift))

    @classmethod
    def times(cls, gain: float, size: int) -> "Affine":
        return cls(np.zeros(size, np.float32), np.full(size, gain, np.float32))

    @classmethod
    def minus(cls, shift: np.ndarray) -> "Affine":
        return cls(shift, np.ones_like(shift))

    @classmethod
    def outline(cls, size: int, gains: int, centres: bool = True) -> "Affine":
        """One that costs as a fitted one does, with that many different gains."""
        ramp = np.arange(size, dtype=np.float32)
        return cls((ramp + 1) * (centres / size), 1 + ramp // (size / gains) / gains)

    def undone(self) -> list[Operation]:
        """In two steps, which keeps the digits of a large shift."""
        back = [Affine.minus(-self.shift)] if self.shifts else []
        return [Affine(0 * self.gain, 1 / self.gain), *back]

    @cached_property
    def _gains(self) -> np.ndarray:
        return self.gain[:1] if len(compact(self.gain)) == 1 else self.gain

    def run(self, x: Any, xp: Any) -> Any:
        x = x - xp.of(self.shift) if self.shifts else x
        return x if self._gains.size == 1 == self._gains[0] else x * xp.of(self._gains)

    def constants(self, bits: int) -> Constants:
        gain = compact(self.gain)
        if not self.shifts:
            return {"gain": gain}
        if bits < 32 and len(gain) == 1:  # values of one scale can share a unit
            return {"gain": gain, **shorts("shift", compact(self.shift))}
        return {"gain": gain, "shift": compact(self.shift)}


@dataclass(eq=False)
class Subtract(Operation):
    """Takes large offsets from a few values. The others' are 0."""

    offsets: np.ndarray
    in_place = True

    def __post_init__(self) -> None:
        self.size, self.positions = len(self.offsets), np.flatnonzero(self.offsets)

    def run(self, x: Any, xp: Any) -> Any:
        return x - xp.of(self.offsets)

    def constants(self, bits: int) -> Constants:
        return {"positions": indices(self.positions), "offsets": self.offsets[self.positions]}

    def multiply_adds(self) -> int:
        return len(self.positions)


@dataclass(eq=False)
class Tame(Operation):
    """Beyond a fence a value grows only like a logarithm, so far classes keep their order."""

    fences: np.ndarray  # (3, values): low, high, and a third of their distance as the unit
    in_place = True

    def __post_init__(self) -> None:
        self.fences, self.size = floats(self.fences), self.fences.shape[1]

    def run(self, x: Any, xp: Any) -> Any:
        low, high, softness = map(xp.of, self.fences)
        inside = xp.minimum(xp.maximum(x, low), high)
        if xp.surely_equal(x, inside):
            return x
        excess = (x - inside) / softness
        return inside + softness * xp.sign(excess) * xp.log1p(xp.minimum(abs(excess), _MOST_EXCESS))

    def constants(self, bits: int) -> Constants:
        low, high = np.minimum(np.maximum(self.fences[:2], -_LARGEST), _LARGEST)
        return {"low": low, "high": high}


@dataclass(eq=False)
class Snap(Operation):
    """Each value to the nearest of low + level * step, for a level from 0 to `top`."""

    low: np.ndarray
    step: np.ndarray
    top: int
    in_place = keeps_units = True

    def __post_init__(self) -> None:
        self.low, self.step, self.size = floats(self.low), floats(self.step), len(self.low)

    def levels(self, x: Any, xp: Any) -> Any:
        exact = (x - xp.of(self.low)) / xp.of(self.step)
        return xp.minimum(xp.maximum(xp.round(exact), 0), self.top)

    def values(self, levels: Any, xp: Any) -> Any:
        return levels * xp.of(self.step) + xp.of(self.low)

    def run(self, x: Any, xp: Any) -> Any:
        return self.values(self.levels(x, xp), xp)

    def constants(self, bits: int) -> Constants:
        return {"low": compact(self.low), "step": compact(self.step)}


@dataclass(eq=False)
class Encode(Operation):
    """A table's columns to their features, as `data.Encoding` describes them."""

    categories: np.ndarray
    gaps: np.ndarray
    fill: np.ndarray
    columns: np.ndarray  # their positions in the schema
    fences: Tame | None = None  # of the numeric ones among them

    def __post_init__(self) -> None:
        self.widths = np.maximum(self.categories, 1) + self.gaps
        self.size = int(self.widths.sum())
        self.numbers = (self.widths.cumsum() - self.widths)[self.categories == 0]  # as features

    @classmethod
    def of(cls, encoding: Any) -> "Encode":
        return cls(encoding.categories, encoding.gaps, encoding.fill, np.arange(len(encoding.fill)))

    @classmethod
    def outline(cls, widths: Shape) -> "Encode":
        """Of columns that become so many features each."""
        counts, zeros = np.array(widths), np.zeros(len(widths), np.float32)
        return cls(counts * (counts > 1), zeros > 0, zeros, np.arange(len(widths)))

    def run(self, x: Any, xp: Any) -> Any:
        column = np.repeat(np.arange(len(self.widths)), self.widths)
        place = np.arange(self.size) - (self.widths.cumsum() - self.widths)[column]
        empty = xp.isnan(x := xp.take(x, column))
        x = xp.where(empty, xp.of(self.fill[column]), x)
        is_set = xp.float(xp.equal(x, xp.of(floats(place))))
        x = xp.where(xp.of(self.categories[column] > 0), is_set, x)
        is_gap = (self.gaps[column]) & (place == self.widths[column] - 1)
        x = xp.where(xp.of(is_gap), xp.float(empty), x)
        if not self.fences:
            return x
        fences = np.repeat(np.array([[-math.inf], [math.inf], [1]], np.float32), self.size, 1)
        fences[:, self.numbers] = self.fences.fences
        return Tame(fences).run(x, xp)

    def constants(self, bits: int) -> Constants:
        constants = {"fill": np.where(np.isnan(self.fill), np.float32(-1), self.fill)}
        if (layout := 2 * self.categories + self.gaps).any():
            constants["layout"] = indices(layout)
        return constants | (self.fences.constants(bits) if self.fences else {})

    def multiply_adds(self) -> int:
        return 0
