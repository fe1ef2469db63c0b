"""The operations that a deployed model is made of. Each maps flat values to flat values.

Arrays are NumPy's. `model/c/operations.c.j2` has each operation's code, under its name.
"""

import math
from dataclasses import dataclass

import numpy as np

from dctppdc.config.cnn import Plane
from dctppdc.data.encoding import Encoding

Constants = dict[str, np.ndarray]  # flat, and in the type that is stored

WORD = 4  # bytes in a float or a 32-bit sum
SHORT = np.iinfo(np.int16).max
_LARGEST = np.finfo(np.float32).max


class Operation:
    """It makes `size` values."""

    size: int
    in_place = False  # whether it may write over what it reads

    def scratch_bytes(self) -> int:
        """Of the arrays that its C keeps for itself."""
        return 0

    def constants(self, bits: int) -> Constants:
        """`bits` is the model's `weight_bits`."""
        return {}

    def multiply_adds(self) -> int:
        return self.size


def compact(values: np.ndarray) -> np.ndarray:
    """One value for each run, where equal values come in runs of one length."""
    changes = np.flatnonzero(values[1:] != values[:-1]) + 1
    return values[:: np.gcd.reduce(changes, initial=len(values))]


def _floats(values: np.ndarray | float) -> np.ndarray:
    return np.clip(values, -_LARGEST, _LARGEST).astype(np.float32).ravel()


def _indices(values: np.ndarray) -> np.ndarray:
    return values.astype(np.min_scalar_type(values.max()))


def _shorts(name: str, values: np.ndarray) -> Constants:
    """16-bit multiples of one unit."""
    unit = np.abs(values).max() / SHORT or 1.0
    return {name: np.rint(values / unit).astype(np.int16), f"{name}_unit": _floats(unit)}


@dataclass
class Encode(Operation):
    """A table's columns to their features. `columns` are their positions in the schema."""

    encoding: Encoding
    columns: np.ndarray
    fences: "Tame | None" = None  # of the numeric ones among them

    def __post_init__(self) -> None:
        self.size = int(self.encoding.widths[self.columns].sum())

    def constants(self, bits: int) -> Constants:
        layout = (2 * self.encoding.categories + self.encoding.gaps)[self.columns]
        constants = {"fill": np.nan_to_num(self.encoding.fill[self.columns], nan=-1)}
        if layout.any():
            constants["layout"] = _indices(layout)
        return constants | (self.fences.constants(bits) if self.fences else {})

    def multiply_adds(self) -> int:
        return 0


@dataclass
class Take(Operation):
    """The values at these positions."""

    positions: np.ndarray

    def __post_init__(self) -> None:
        self.size = len(self.positions)

    def constants(self, bits: int) -> Constants:
        """Consecutive positions, such as a channel's, are stored by their first."""
        run = self.size // len(compact(self.positions - np.arange(self.size)))
        return {"starts": _indices(self.positions[::run])}

    def multiply_adds(self) -> int:
        return 0


@dataclass
class Affine(Operation):
    """(x - shift) * gain, with a shift and a gain for each value."""

    shift: np.ndarray
    gain: np.ndarray
    in_place = True

    def __post_init__(self) -> None:
        self.shift, self.gain = self.shift.astype(float), self.gain.astype(float)
        self.size = len(self.gain)

    @classmethod
    def times(cls, gain: float, size: int) -> "Affine":
        return cls(np.zeros(size), np.full(size, gain))

    def constants(self, bits: int) -> Constants:
        gain, shift = _floats(compact(self.gain)), compact(self.shift)
        if not shift.any():
            return {"gain": gain}
        if bits < 32 and len(gain) == 1:  # values of one scale can share a unit
            return {"gain": gain, **_shorts("shift", shift)}
        return {"gain": gain, "shift": _floats(shift)}


@dataclass
class Subtract(Operation):
    """Takes large offsets from the values at these positions."""

    size: int
    positions: np.ndarray
    offsets: np.ndarray
    in_place = True

    def constants(self, bits: int) -> Constants:
        return {"positions": _indices(self.positions), "offsets": _floats(self.offsets)}

    def multiply_adds(self) -> int:
        return len(self.positions)


@dataclass
class Tame(Operation):
    """Beyond its fences a value grows like a logarithm, in units of a third of their distance."""

    low: np.ndarray
    high: np.ndarray
    in_place = True

    def __post_init__(self) -> None:
        self.size = len(self.low)

    def constants(self, bits: int) -> Constants:
        return {"low": _floats(self.low), "high": _floats(self.high)}


@dataclass
class Snap(Operation):
    """Each value to the nearest of low + level * step, for a level from 0 to `top`."""

    low: np.ndarray
    step: np.ndarray
    top: int
    in_place = True

    def __post_init__(self) -> None:
        self.size = len(self.low)

    def constants(self, bits: int) -> Constants:
        return {"low": _floats(compact(self.low)), "step": _floats(compact(self.step))}


@dataclass
class Relu(Operation):
    size: int
    in_place = True

    def multiply_adds(self) -> int:
        return 0


@dataclass
class Dense(Operation):
    """x @ weight + bias. Rounded weights have a `step`: one in all, or one for each output."""

    weight: np.ndarray  # (inputs, outputs)
    bias: np.ndarray
    step: np.ndarray | None = None
    in_place = True

    def __post_init__(self) -> None:
        self.size = len(self.bias)

    def scratch_bytes(self) -> int:
        return WORD * self.size

    def constants(self, bits: int) -> Constants:
        """A byte holds the levels of consecutive inputs for one output, the first one lowest."""
        if self.step is None:
            return {"weight": _floats(self.weight), "bias": _floats(self.bias)}
        levels = np.rint(self.weight / self.step + (2**bits - 1) / 2).astype(np.uint8)
        packed = np.zeros((math.ceil(len(levels) * bits / 8), self.size), np.uint8)
        for place in range(8 // bits):
            part = levels[place :: 8 // bits]
            packed[: len(part)] |= part << place * bits
        # Outputs with steps of their own differ too much in size to share a bias's unit.
        bias = _shorts("bias", self.bias) if self.step.size == 1 else {"bias": _floats(self.bias)}
        return {"weight": packed.ravel(), "step": _floats(self.step), **bias}

    def multiply_adds(self) -> int:
        return self.weight.size


@dataclass
class Convolution(Operation):
    """`dense` of every patch, zeros padding the planes, and then the largest of each `pool`."""

    dense: Dense  # its inputs are (channels, *kernel)
    plane: Plane
    kernel: Plane
    padding: Plane
    stride: Plane
    pool: Plane = (1, 1)

    def __post_init__(self) -> None:
        axes = zip(self.plane, self.kernel, self.padding, self.stride, self.pool, strict=True)
        self.result = tuple(((n + 2 * p - k) // s + 1) // pool for n, k, p, s, pool in axes)
        self.size = self.dense.size * math.prod(self.result)

    def constants(self, bits: int) -> Constants:
        return self.dense.constants(bits)

    def scratch_bytes(self) -> int:
        return WORD * max(self.dense.weight.shape) + self.dense.scratch_bytes()

    def multiply_adds(self) -> int:
        return self.dense.multiply_adds() * math.prod(self.result) * math.prod(self.pool)


@dataclass
class PerPlane(Operation):
    """A linear map of each plane alone."""

    planes: int
    plane: Plane
    result: Plane

    def __post_init__(self) -> None:
        self.size = self.planes * math.prod(self.result)


@dataclass
class Average(PerPlane):
    """The means of windows that cover the plane, as `adaptive_avg_pool2d` places them."""

    def multiply_adds(self) -> int:
        return self.planes * math.prod(self.plane)


def cosine_table(length: int, whole: bool) -> np.ndarray:
    """A quarter of a wave in `length` steps, and then the weight of frequency zero."""
    table = np.append(np.cos(np.arange(length + 1) * (math.pi / 2 / length)), math.sqrt(0.5))
    return np.rint(SHORT * table).astype(np.int16) if whole else _floats(table)


@dataclass
class Cosines(PerPlane):
    """The DCT-II's frequencies from `first` on, or else the whole inverse transform."""

    first: Plane = (0, 0)
    inverse: bool = False
    whole: bool = False  # whether it reads bytes, and so works in whole numbers

    @property
    def factor(self) -> float:
        """What the result must be multiplied by for the transform to be orthonormal."""
        return math.prod(math.sqrt(2 / length) for length in self.plane if length > 1)

    def constants(self, bits: int) -> Constants:
        return {f"cosines{n}": cosine_table(n, self.whole) for n in self.plane if n > 1}

    def scratch_bytes(self) -> int:
        height, width = self.plane
        return 0 if 1 in self.plane else WORD * height + (2 if self.whole else WORD) * width

    def multiply_adds(self) -> int:
        height, width = self.plane
        return self.planes * self.result[1] * height * (width + self.result[0] * (height > 1))


@dataclass
class BandEnergies(Operation):
    """`compress.bands.Bands`, of channels that are first multiplied by their `gain`."""

    gain: np.ndarray
    length: int
    frames: int
    edges: np.ndarray
    floor: float

    def __post_init__(self) -> None:
        self.window, self.bands = int(self.edges[-1]), len(self.edges) - 1
        self.windows = math.ceil(self.length / self.window)
        self.size = len(self.gain) * self.frames * self.bands

    def constants(self, bits: int) -> Constants:
        return {
            "gain": _floats(self.gain * math.sqrt(2 / self.window)),
            "floor": _floats(self.floor),
            "edges": _indices(self.edges),
            "cosines": cosine_table(self.window, whole=False),
        }

    def scratch_bytes(self) -> int:
        return WORD * 2 * math.ceil(self.window / 2)

    def multiply_adds(self) -> int:
        return len(self.gain) * self.windows * self.window * (self.window + 2)


@dataclass
class Opaque(Operation):
    """A module that cannot be lowered. Its costs are counted from its tensors and its products."""

    name: str
    nbytes: int
    products: int

    def multiply_adds(self) -> int:
        return self.products
