"""A whole model: its parts as they are stored, and as one chain from a raw input."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dctppdc.program.folding import fold
from dctppdc.program.operations import SHORT, WORD, Affine, Encode, Operation, Shape, Take
from dctppdc.program.running import run
from dctppdc.program.transforms import Cosines

BYTE = 255
_WIDEST_WHOLE = np.iinfo(np.int32).max // (BYTE * SHORT)  # bytes whose products a sum can hold


@dataclass(frozen=True)
class Source:
    """How a raw input becomes a row of `shape`: by a table's `encode`, or divided by `unit`."""

    shape: Shape
    encode: Encode | None = None
    unit: float = 1
    is_bytes: bool = False


@dataclass(frozen=True)
class Program:
    """`encoder` maps rows to codes, `head` codes to outputs, and `decoder` codes to rows."""

    encoder: list[Operation]
    head: list[Operation]
    decoder: list[Operation] | None = None  # None if the codes have no inverse
    bits: int = 32  # per rounded weight
    # If it chooses among an input row's columns or values: their positions, the best first.
    kept: np.ndarray | None = None
    task: str = "classification"  # which says what the outputs mean

    @cached_property
    def _folded(self) -> list[Operation]:
        return fold([*self.encoder, *self.head])

    def outputs(self, rows: np.ndarray) -> np.ndarray:
        """Trials are scored by this, and models predict by it."""
        return run(self._folded, rows)

    @property
    def parameters(self) -> int:
        return sum(each.parameters() for each in self.head if each not in (self.decoder or ()))

    def deployed(self, source: Source) -> "Deployed":
        first = source.encode or Affine.times(1 / source.unit, math.prod(source.shape))
        operations = fold(
            part for each in (first, *self.encoder, *self.head) for part in each.split()
        )
        match operations[0]:
            case Cosines(_, plane) as cosines if source.is_bytes and min(plane) > 1:
                operations[0] = replace(cosines, whole=plane[1] <= _WIDEST_WHOLE)
        return Deployed(source, operations, self.bits)


@dataclass(frozen=True)
class Deployed:
    """What is costed, and written as C or ONNX."""

    source: Source
    operations: list[Operation]
    bits: int

    @property
    def needed(self) -> np.ndarray:
        """The positions of the columns, pixel values or samples that it reads."""
        match self.operations[0]:
            case Encode(columns=columns):
                return columns
            case Take(positions):
                return np.unique(positions)
        return np.arange(math.prod(self.source.shape))

    @cached_property
    def costs(self) -> dict[str, float]:
        nbytes, needed = sum(each.nbytes(self.bits) for each in self.operations), self.needed
        if len(self.source.shape) == 3:  # a pixel counts once with all its colours
            needed = np.bincount(needed % math.prod(self.source.shape[1:])).nonzero()[0]
        return {
            "model_bytes": nbytes + -nbytes % WORD,  # as a C struct is padded
            "multiply_adds": sum(operation.multiply_adds() for operation in self.operations),
            "inputs": len(needed),
        }
