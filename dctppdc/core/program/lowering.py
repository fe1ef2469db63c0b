"""A whole model, from a raw input to its classes' scores, as one program."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from torch import nn

from dctppdc.config.data_options import Kind
from dctppdc.config.declarations import Shape
from dctppdc.config.settings import weight_bits
from dctppdc.core.compress.contract import Compressor
from dctppdc.core.program import layers
from dctppdc.core.program.folding import fold
from dctppdc.core.program.operations import (
    SHORT,
    WORD,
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
from dctppdc.data.schema import Schema

BYTE = 255
_WIDEST_WHOLE = np.iinfo(np.int32).max // (BYTE * SHORT)  # bytes whose products a sum can hold


@dataclass(frozen=True)
class Source:
    """How a raw input becomes a row of `shape`: by a table's `encoding`, or divided by `unit`."""

    kind: Kind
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
        return cls(data.kind, data.shape, encoding, BYTE if is_bytes else 1, is_bytes)

    @classmethod
    def of_schema(cls, schema: Schema) -> "Source":
        if not (pixels := schema.pixels):
            return cls(schema.kind, schema.shape, schema.encoding)
        is_bytes = (pixels.low, pixels.high) == (0, BYTE) and pixels.whole
        return cls(schema.kind, schema.shape, None, pixels.scale, is_bytes)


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
        """The positions of the columns, pixel values or samples that it reads."""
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
        needed = self.needed
        if self.source.kind == "image":  # a pixel counts once with all its colours
            needed = np.unique(needed % math.prod(self.source.shape[1:]))
        return {
            "model_bytes": nbytes + -nbytes % WORD,  # as a C struct is padded
            "multiply_adds": sum(operation.multiply_adds() for operation in self.operations),
            "inputs": len(needed),
        }


def lower(source: Source, compressor: Compressor, classifier: Classifier) -> Program:
    """It leaves the classifier in evaluation mode."""
    bits = weight_bits(classifier.settings)
    first: Operation = Affine.times(1 / source.unit, math.prod(source.shape))
    if source.encoding:
        first = Encode(source.encoding, np.arange(len(source.encoding.fill)))
    network = nn.Sequential(*compressor, nn.Flatten(), classifier.scale, classifier.network)
    classifier.eval()
    operations = fold([first, *layers.lower(network, source.shape, bits)])
    match operations[0]:
        case Cosines(_, plane) as cosines if source.is_bytes and min(plane) > 1:
            operations[0] = replace(cosines, whole=plane[1] <= _WIDEST_WHOLE)
    return Program(source, operations, bits)
