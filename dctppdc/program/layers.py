"""The operations that networks are made of."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dctppdc.program.operations import WORD, Constants, Operation, Shape, floats, shorts

Plane = tuple[int, int]  # height and width; a signal's channel is a plane of height one


@dataclass(eq=False)
class Relu(Operation):
    size: int
    in_place = True

    def run(self, x: Any, xp: Any) -> Any:
        return xp.relu(x)

    def multiply_adds(self) -> int:
        return 0


@dataclass(eq=False)
class Dense(Operation):
    """x @ weight + bias. Rounded weights have a `step`: one in all, or one for each output."""

    weight: np.ndarray  # (inputs, outputs)
    bias: np.ndarray
    step: np.ndarray | None = None
    is_outline: bool = False  # its weights then have a shape, but take no memory and no time
    in_place = True

    def __post_init__(self) -> None:
        self.weight = self.weight if self.is_outline else floats(self.weight)
        self.bias, self.size = floats(self.bias), len(self.bias)
        self.step = None if self.step is None else floats(self.step)

    @classmethod
    def outline(cls, inputs: int, outputs: int, bits: int, steps: int = 1) -> "Dense":
        weight = np.ndarray((inputs, outputs), np.float32, bytes(WORD), strides=(0, 0))
        step = np.ones(steps, np.float32) if bits < 32 else None
        return cls(weight, np.ones(outputs, np.float32), step, is_outline=True)

    def scaled(self, gain: np.ndarray, step_gain: np.ndarray, bias: np.ndarray) -> "Dense":
        weight = self.weight if self.is_outline else self.weight * gain
        step = None if self.step is None else self.step * step_gain
        return Dense(weight, bias, step, self.is_outline)

    def shifted(self, shift: np.ndarray) -> "Dense":
        """For inputs from which `shift` has yet to be taken."""
        if self.is_outline:
            return self
        return replace(self, bias=self.bias - np.einsum("i,ij", shift, self.weight, dtype=float))

    def levels(self, bits: int) -> np.ndarray:
        """A weight is (level - (2**bits - 1) / 2) * step."""
        return np.rint(self.weight / self.step + (2**bits - 1) / 2).astype(np.uint8)

    def run(self, x: Any, xp: Any) -> Any:
        return xp.dense(x, self)

    def constants(self, bits: int) -> Constants:
        """A byte holds the levels of consecutive inputs for one output, the first one lowest."""
        if self.step is None:
            return {"weight": self.weight.reshape(-1), "bias": self.bias}
        packed = np.zeros((math.ceil(len(self.weight) * bits / 8), self.size), np.uint8)
        if not self.is_outline:
            levels = self.levels(bits)
            for place in range(8 // bits):
                part = levels[place :: 8 // bits]
                packed[: len(part)] |= part << place * bits
        # Outputs with steps of their own differ too much in size to share a bias's unit.
        bias = shorts("bias", self.bias) if self.step.size == 1 else {"bias": self.bias}
        return {"weight": packed.ravel(), "step": self.step, **bias}

    def scratch_bytes(self) -> int:
        return WORD * self.size

    def multiply_adds(self) -> int:
        return self.weight.size

    def parameters(self) -> int:
        return self.weight.size + self.size


@dataclass(eq=False)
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
        self.channels = len(self.dense.weight) // math.prod(self.kernel)
        self.size = self.dense.size * math.prod(self.result)

    def run(self, x: Any, xp: Any) -> Any:
        return xp.convolve(x.reshape(-1, self.channels, *self.plane), self).reshape(-1, self.size)

    def constants(self, bits: int) -> Constants:
        return self.dense.constants(bits)

    def scratch_bytes(self) -> int:
        return WORD * max(self.dense.weight.shape) + self.dense.scratch_bytes()

    def multiply_adds(self) -> int:
        return self.dense.multiply_adds() * math.prod(self.result) * math.prod(self.pool)

    def parameters(self) -> int:
        return self.dense.parameters()


@dataclass(eq=False)
class Foreign(Operation):
    """A user's torch module that has no operations. Only its factory can give `module` back."""

    settings: dict[str, Any]  # for the factory, which their `model` names
    shape: Shape  # of the rows that it takes
    size: int
    state: np.ndarray  # its tensors, as the bytes of a safetensors file
    obstacle: str = ""  # the first layer that has no operations
    counts: tuple[int, int, int] = (0, 0, 0)  # of bytes, multiply-adds and parameters
    prefix: str = ""  # of the names of its tensors in `state`
    module: Any = field(default=None, repr=False)

    def run(self, x: Any, xp: Any) -> Any:
        return xp.call(self, x.reshape(-1, *self.shape))

    def nbytes(self, bits: int) -> int:
        return self.counts[0]

    def multiply_adds(self) -> int:
        return self.counts[1]

    def parameters(self) -> int:
        return self.counts[2]
