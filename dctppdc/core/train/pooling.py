"""A network's first convolution and its max pool, a few images at a time.

A whole batch's output of that convolution is far larger than the cache, and is needed only to be
pooled. On large images, moving it through memory is a large part of a training step.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from dctppdc.core.rows import CHUNK_VALUES

_LEAST_PARTS = 8  # a smaller batch gains nothing
_LEAST_ROWS = 2  # torch takes another kernel for a lone image, which rounds differently


class PooledInParts(nn.Sequential):
    """As `nn.Sequential`, for layers that start with a Conv2d of stride 1 and a 2x2 max pool."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return super().forward(x)
        first: Any
        first, _, *rest = self
        rows = max(_LEAST_ROWS, CHUNK_VALUES // (first.out_channels * x[0, 0].numel()))
        if (parts := len(x) // rows) < _LEAST_PARTS:
            return super().forward(x)
        x = _ConvolveAndPool.apply(x, first.weight, first.bias, first.padding, parts)
        for layer in rest:
            x = layer(x)
        return x


class _ConvolveAndPool(torch.autograd.Function):
    """The images get no gradient, and the convolution keeps their size."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, padding: Any, parts: int
    ) -> Tensor:
        found = [
            functional.max_pool2d_with_indices(
                functional.conv2d(part, weight, bias, 1, padding), (2, 2)
            )
            for part in x.tensor_split(parts)
        ]
        pooled, ctx.places = zip(*found, strict=True)
        ctx.padding = padding
        ctx.save_for_backward(x, weight)
        return torch.cat(pooled)

    @staticmethod
    def backward(ctx: Any, *errors: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), parts, aten = ctx.saved_tensors, len(ctx.places), torch.ops.aten
        whole = torch.empty(len(x), len(weight), *x.shape[2:], memory_format=torch.channels_last)
        for error, places, out in zip(
            errors[0].tensor_split(parts), ctx.places, whole.tensor_split(parts), strict=True
        ):
            aten.max_pool2d_with_indices_backward(
                error, out, 2, 2, 0, 1, False, places, grad_input=out
            )
        # One call for the whole batch adds the images up in the order that autograd would.
        gradients = aten.convolution_backward(
            whole,
            x,
            weight,
            [len(weight)],
            [1],
            ctx.padding,
            [1],
            False,
            [0],
            1,
            [False, True, True],
        )
        return *gradients, None, None
