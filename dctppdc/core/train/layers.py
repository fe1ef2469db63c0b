"""From torch modules to operations.

The plain layers of `torch.nn` are known here, which covers the CNN and a user's `nn.Sequential`.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dctppdc.config.declarations import Shape
from dctppdc.core.train.mlp import MLP
from dctppdc.program.layers import Convolution, Dense, Plane, Relu
from dctppdc.program.operations import Operation
from dctppdc.program.transforms import Average

_ROWS = 2  # as in the check of a user's model, which may squeeze a batch of one away
_IDLE = (nn.Identity, nn.Flatten, nn.Unflatten, nn.Dropout, nn.Dropout1d, nn.Dropout2d)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().float().numpy()


def _dense(layer: Any) -> Dense:
    """Of a linear or a convolutional layer."""
    weight, step = _array(layer.weight.flatten(1)).T, getattr(layer, "weight_step", None)
    bias = np.zeros(weight.shape[1]) if layer.bias is None else _array(layer.bias)
    return Dense(weight, bias, None if step is None else _array(step).ravel())


def of_mlp(network: MLP) -> list[Operation]:
    pairs: Any = [(_dense(layer), Relu(layer.out_features)) for layer in network.layers]
    return [operation for pair in pairs for operation in pair][:-1]


@torch.no_grad()
def lower(network: nn.Module, shape: Shape) -> list[Operation]:
    """Raises NotImplementedError with the name of a layer that has no operations.

    `network` must be in evaluation mode. `shape` is that of one row.
    """
    operations: list[Operation] = []
    x = torch.zeros(_ROWS, *shape)
    for module in _in_order(network):
        y, found = module(x), None
        if isinstance(y, Tensor) and len(y) == _ROWS:  # a user's layers may pass on anything
            pooled = _pooled(operations, module, y)
            found = [] if pooled else _lowered(module, tuple(x.shape[1:]), tuple(y.shape[1:]))
        if found is None:
            raise NotImplementedError(type(module).__name__)
        operations, x = operations + found, y
    return operations


def _in_order(module: nn.Module) -> Iterator[nn.Module]:
    if type(module) is nn.Sequential:
        for child in module:
            yield from _in_order(child)
    else:
        yield module


def _plane(sizes: Any, rank: int, missing: int = 1) -> Plane:
    """The sizes of a layer over one or two axes, which may be given as one number."""
    sizes = (sizes,) * rank if isinstance(sizes, int) else sizes
    return sizes[0] if rank == 2 else missing, sizes[-1]


def _lowered(module: Any, shape: Shape, result: Shape) -> list[Operation] | None:
    kind, rank = type(module), len(shape) - 1
    if kind in _IDLE:
        return []
    if kind is nn.ReLU:
        return [Relu(math.prod(shape))]
    if kind is nn.Linear and rank == 0:
        return [_dense(module)]
    if (kind, rank) in ((nn.AdaptiveAvgPool1d, 1), (nn.AdaptiveAvgPool2d, 2)):
        return [Average(shape[0], _plane(shape[1:], rank), _plane(result[1:], rank))]
    if (kind, rank) in ((nn.Conv1d, 1), (nn.Conv2d, 2)) and _is_plain(module):
        plane, kernel, stride = (
            _plane(sizes, rank) for sizes in (shape[1:], module.kernel_size, module.stride)
        )
        return [Convolution(_dense(module), plane, kernel, _plane(module.padding, rank, 0), stride)]
    return None


def _is_plain(convolution: Any) -> bool:
    return (
        convolution.groups == max(convolution.dilation) == 1
        and convolution.padding_mode == "zeros"
        and not isinstance(convolution.padding, str)
    )


def _pooled(operations: list[Operation], module: Any, y: Tensor) -> bool:
    """Make a max pool a part of the convolution before it, which saves most of the memory."""
    if type(module) not in (nn.MaxPool1d, nn.MaxPool2d) or not operations:
        return False
    rectified = isinstance(operations[-1], Relu) and len(operations) > 1  # the two commute
    at, rank = -2 if rectified else -1, y.ndim - 2
    before, pool = operations[at], _plane(module.kernel_size, rank)
    plain = (_plane(module.stride, rank), module.padding, module.dilation) == (pool, 0, 1)
    if not (plain and isinstance(before, Convolution) and before.pool == (1, 1)):
        return False
    pooled = replace(before, pool=pool)
    if (pooled.dense.size, *pooled.result) != (y.shape[1], *_plane(y.shape[2:], rank)):
        return False
    operations[at:] = [pooled, Relu(pooled.size)] if rectified else [pooled]
    return True
