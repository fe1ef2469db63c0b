"""From torch modules to operations.

A module of this package may give its own, by `lower(shape)`. The plain layers of `torch.nn` are
known here, which covers the CNN and a user's `nn.Sequential` of them. Any other module is opaque.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dctppdc.config.cnn import Plane
from dctppdc.config.declarations import Shape
from dctppdc.core.program.operations import (
    Average,
    Convolution,
    Dense,
    Opaque,
    Operation,
    Relu,
)
from dctppdc.core.train.mlp import MLP
from dctppdc.core.train.pooling import PooledInParts

_ROWS = 2  # as in the check of a user's model, which may squeeze a batch of one away
_IDLE = (nn.Identity, nn.Flatten, nn.Unflatten, nn.Dropout, nn.Dropout1d, nn.Dropout2d)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().numpy()


def _dense(layer: Any) -> Dense:
    """Of a linear or a convolutional layer."""
    weight, step = _array(layer.weight.flatten(1)).T, getattr(layer, "weight_step", None)
    bias = np.zeros(weight.shape[1]) if layer.bias is None else _array(layer.bias)
    return Dense(weight, bias, None if step is None else _array(step).ravel())


@torch.no_grad()
def lower(network: nn.Module, shape: Shape, bits: int) -> list[Operation]:
    """`network` must be in evaluation mode. `shape` is that of one row."""
    operations: list[Operation] = []
    x = torch.zeros(_ROWS, *shape)
    for module in _in_order(network):
        y, found = module(x), None
        if isinstance(x, Tensor) and isinstance(y, Tensor):  # a user's layers may pass on a tuple
            pooled = _pooled(operations, module, y)
            found = [] if pooled else _lowered(module, tuple(x.shape[1:]), tuple(y.shape[1:]))
        operations += [_opaque(module, x, bits)] if found is None else found
        x = y
    return operations


def _in_order(module: nn.Module) -> Iterator[nn.Module]:
    if isinstance(module, nn.Sequential) and type(module) in (nn.Sequential, PooledInParts):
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
    if kind.__module__.startswith("dctppdc.") and hasattr(module, "lower"):
        return module.lower(shape)
    if kind is MLP:
        chain: list[Operation] = [
            each for layer in module.layers for each in (_dense(layer), Relu(layer.out_features))
        ]
        return chain[:-1]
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


def _opaque(module: nn.Module, x: Any, bits: int) -> Opaque:
    """Every tensor counts, at `bits` if it is rounded, as does each product of torch's."""
    from torch.utils.flop_counter import FlopCounterMode

    with FlopCounterMode(display=False) as counter:
        module(x)
    tensors = dict(module.named_parameters()) | dict(module.named_buffers())
    nbytes = sum(
        math.ceil(tensor.numel() * bits / 8) if f"{name}_step" in tensors else tensor.nbytes
        for name, tensor in tensors.items()
    )
    return Opaque(type(module).__name__, nbytes, counter.get_total_flops() // (2 * _ROWS))
