"""A whole model, from a raw input to its classes' scores, as one program."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from torch import nn

from dctppdc.config.declarations import Shape
from dctppdc.core.compress.contract import Compressor
from dctppdc.core.program import layers
from dctppdc.core.program.folding import fold
from dctppdc.core.program.operations import (
    SHORT,
    Affine,
    Constants,
    Cosines,
    Encode,
    Opaque,
    Operation,
    Take,
)
from dctppdc.core.train.classifier import Classifier
from dctppdc.data.dataset import Dataset
from dctppdc.data.encoding import Encoding

BYTE = 255
_ALIGNMENT = 4  # of a C struct that holds a float
_WIDEST_WHOLE = np.iinfo(np.int32).max // (BYTE * SHORT)  # bytes whose products a sum can hold


@dataclass(frozen=True)
class Source:
    """How a raw input becomes a row of `shape`: by a table's `encoding`, or divided by `unit`."""

    shape: Shape
    encoding: Encoding | None = None
    unit: float = 1
    is_bytes: bool = False

    @classmethod
    def of(cls, data: Dataset) -> "Source":
        """A trial does not know the unit of floats, and no cost depends on it."""
        is_bytes = data.train.x.dtype == np.uint8
        encoding = data.encoding
        if data.kind == "table" and encoding is None:
            zeros = np.zeros(data.shape, int)
            encoding = Encoding(zeros, zeros.astype(bool), zeros.astype(np.float32))
        return cls(data.shape, encoding, BYTE if is_bytes else 1, is_bytes)


@dataclass(frozen=True)
class Program:
    source: Source
    operations: list[Operation]
    bits: int  # per rounded weight

    @cached_property
    def constants(self) -> list[Constants]:
        """Those of each operation."""
        return [operation.constants(self.bits) for operation in self.operations]

    @property
    def opaque(self) -> list[Opaque]:
        return [operation for operation in self.operations if isinstance(operation, Opaque)]

    @property
    def needed(self) -> np.ndarray:
        """The positions of the columns, pixels or samples that it reads."""
        match self.operations[0]:
            case Encode(_, columns):
                return columns
            case Take(positions):
                return np.unique(positions)
        return np.arange(math.prod(self.source.shape))

    @property
    def costs(self) -> dict[str, float]:
        nbytes = sum(array.nbytes for each in self.constants for array in each.values())
        nbytes += sum(operation.nbytes for operation in self.opaque)
        return {
            "model_bytes": nbytes + -nbytes % _ALIGNMENT,
            "multiply_adds": sum(operation.multiply_adds() for operation in self.operations),
            "inputs": len(self.needed),
        }


def lower(source: Source, compressor: Compressor, classifier: Classifier) -> Program:
    """It leaves the classifier in evaluation mode."""
    bits = classifier.settings["weight_bits"]
    first: Operation = Affine.times(1 / source.unit, math.prod(source.shape))
    if source.encoding:
        first = Encode(source.encoding, np.arange(len(source.encoding.fill)))
    network = nn.Sequential(*compressor, nn.Flatten(), classifier.scale, classifier.network)
    classifier.eval()
    operations = fold([first, *layers.lower(network, source.shape, bits)])
    match operations[0]:
        case Cosines() as cosines if source.is_bytes and cosines.plane[1] <= _WIDEST_WHOLE:
            operations[0] = replace(cosines, whole=True)
    return Program(source, operations, bits)
