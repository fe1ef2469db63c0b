"""Operations as differentiable torch modules."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dctppdc.core.rows import as_tensor
from dctppdc.program.layers import Convolution, Dense, Foreign
from dctppdc.program.operations import Operation
from dctppdc.program.running import through


class Torch:
    """`running.NumPy` for tensors on the device and in the type of `like`."""

    sign, log, log1p, round, amax = torch.sign, torch.log, torch.log1p, torch.round, torch.amax
    maximum, minimum, relu, where = torch.clamp_min, torch.clamp_max, torch.relu, torch.where

    def __init__(self, like: Tensor) -> None:
        self.like = like

    def of(self, constant: np.ndarray | Tensor) -> Tensor:
        tensor = constant if isinstance(constant, Tensor) else as_tensor(constant)
        return tensor.to(self.like if tensor.is_floating_point() else self.like.device)

    def take(self, x: Tensor, positions: np.ndarray) -> Tensor:
        return x.index_select(1, self.of(positions))

    def surely_equal(self, x: Tensor, y: Tensor) -> bool:
        return False  # a branch on values could not be traced

    def pad_end(self, x: Tensor, count: int) -> Tensor:
        return functional.pad(x, (0, count))

    def product(self, x: Tensor, matrix: np.ndarray) -> Tensor:
        """A narrow matrix goes on the left: products with few output columns are far slower."""
        right = self.of(matrix)
        return (right.T @ x.T).T if right.shape[1] < len(right) else x @ right

    def dense(self, x: Tensor, layer: Dense) -> Tensor:
        return torch.addmm(self.of(layer.bias), x, self.of(layer.weight))

    def convolve(self, x: Tensor, layer: Convolution) -> Tensor:
        weight = self.of(layer.dense.weight).T.reshape(-1, layer.channels, *layer.kernel)
        x = functional.conv2d(x, weight, self.of(layer.dense.bias), layer.stride, layer.padding)
        return functional.max_pool2d(x, layer.pool)

    def call(self, foreign: Foreign, x: Tensor) -> Tensor:
        return foreign.module(x)


def run(operations: Sequence[Operation], x: Tensor) -> Tensor:
    return through(operations, x.flatten(1), Torch(x))


class Compressor(nn.Module):
    """Float rows to flat codes, and by `inverse` back. Its fields are as in a `Program`."""

    def __init__(
        self,
        encoder: Sequence[Operation] = (),
        decoder: Sequence[Operation] | None = (),
        kept: np.ndarray | None = None,
    ) -> None:
        super().__init__()
        self.encoder, self.kept = list(encoder), kept
        self.decoder = None if decoder is None else list(decoder)

    def forward(self, x: Tensor) -> Tensor:
        return run(self.encoder, x)

    def inverse(self, code: Tensor) -> Tensor:
        if self.decoder is None:
            raise NotImplementedError("these codes have no inverse")
        return run(self.decoder, code)

    def then(self, other: "Compressor") -> "Compressor":
        decoder = None
        if self.decoder is not None and other.decoder is not None:
            decoder = other.decoder + self.decoder
        kept = other.kept if self.kept is None else self.kept
        return Compressor(self.encoder + other.encoder, decoder, kept)


class Head(nn.Module):
    """Codes to outputs. Its parameters are copies, so training them leaves the model as it is."""

    def __init__(self, operations: Sequence[Operation]) -> None:
        super().__init__()
        self.operations, self.layers = copy.deepcopy(list(operations)), nn.ModuleList()
        for operation in self.operations:
            layer: Any = getattr(operation, "dense", operation)
            if isinstance(operation, Foreign):
                self.layers.append(operation.module)
            elif isinstance(layer, Dense):
                arrays = {"weight": layer.weight, "bias": layer.bias}
                self.layers.append(own := nn.ParameterDict())
                own.update(
                    {name: nn.Parameter(torch.tensor(each)) for name, each in arrays.items()}
                )
                vars(layer).update(own)

    def forward(self, code: Tensor) -> Tensor:
        return run(self.operations, code)
