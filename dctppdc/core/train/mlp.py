"""The fully connected classifier, with its backward pass written out.

With one hidden layer, a step is five matrix products, four element-wise calls and one Adam call,
all into buffers made beforehand. Fixed costs would otherwise hide what fewer features save. Several
networks, one per fold, go through the same calls with a leading axis.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from dctppdc.core import weight_rounding
from dctppdc.core.train.losses import CROSS_ENTROPY, Loss

_FINE_STEP = 2.0**-24  # for what is not rounded
_REGISTER = 8  # floats in a vector register
_relu_backward = torch.ops.aten.threshold_backward.grad_input


class MLP(nn.Module):
    def __init__(self, features: int, widths: Sequence[int], classes: int) -> None:
        super().__init__()
        sizes = [features, *widths, classes]
        self.layers: Any = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(sizes))

    def forward(self, x: Tensor) -> Tensor:
        *hidden, output = self.layers
        for layer in hidden:
            x = layer(x).relu_()
        return output(x)


class Flat:
    """The weights of one or more MLPs in one buffer, each bias as its matrix's last column.

    A layer is (units, columns) for one network and (networks, units, columns) for several. Zeros
    before the first layer's bias even out the networks' inputs, and fill a vector register.
    """

    def __init__(self, networks: Sequence[MLP]) -> None:
        self.layers = list(zip(*(network.layers for network in networks), strict=True))
        self.leading = (len(networks),) if len(networks) > 1 else ()
        shapes = []
        for index, layers in enumerate(self.layers):
            columns = max(layer.in_features for layer in layers) + 1
            if index == 0:
                columns += -columns % _REGISTER
            shapes.append(torch.Size((*self.leading, layers[0].out_features, columns)))
        self.shapes, size = shapes, sum(shape.numel() for shape in shapes)
        self.weights, self.gradients = torch.zeros(size), torch.zeros(size)
        self.w, self.g = self._matrices(self.weights), self._matrices(self.gradients)
        for layer, weight, bias in self.parts(self.weights):
            weight.copy_(layer.weight.detach())
            bias.copy_(layer.bias.detach())

    def _matrices(self, buffer: Tensor) -> list[Tensor]:
        parts = buffer.split([shape.numel() for shape in self.shapes])
        return list(map(Tensor.view, parts, self.shapes))

    def parts(self, buffer: Tensor) -> list[tuple[nn.Linear, Tensor, Tensor]]:
        """Each layer of each network, with its weight's and its bias's place in such a buffer."""
        return [
            (layer, matrix[:, : layer.in_features], matrix[:, -1])
            for layers, matrices in zip(self.layers, self._matrices(buffer), strict=True)
            for layer, matrix in zip(layers, matrices.view(-1, *matrices.shape[-2:]), strict=True)
        ]

    def write_back(self) -> None:
        for layer, weight, bias in self.parts(self.weights):
            layer.weight.detach().copy_(weight)
            layer.bias.detach().copy_(bias)

    def for_weights(self, value: float, others: float = 0) -> Tensor:
        """A buffer that holds `value` for each weight, and `others` for biases and padding."""
        buffer = torch.full_like(self.weights, others)
        for _, weight, _ in self.parts(buffer):
            weight.fill_(value)
        return buffer


class FlatRounding:
    """`weight_rounding.StraightThrough` for a whole `Flat`, in five calls whatever its depth."""

    def __init__(self, flat: Flat, bits: int) -> None:
        self.flat, self.bits, self.exact = flat, bits, flat.weights.clone()
        self.steps = torch.full_like(self.exact, _FINE_STEP)
        self.high = flat.for_weights(weight_rounding.outermost(bits), math.inf)
        self.low = -self.high
        self.layers = list(zip(flat.parts(self.exact), flat.parts(self.steps), strict=True))

    def fit_steps(self) -> None:
        for (layer, exact, _), (_, steps, _) in self.layers:
            step = layer.get_buffer("weight_step")
            steps.fill_(step.copy_(weight_rounding.fit_step(exact, self.bits)))

    def round(self) -> None:
        weight_rounding.nearest(self.exact, self.steps, self.low, self.high, self.flat.weights)


class _Hidden:
    """One hidden layer's buffers. Samples are columns: (..., units, B)."""

    def __init__(self, shape: Sequence[int], rows: int, keep: float) -> None:
        *leading, units = shape
        self.padded = torch.full((*leading, units + 1, rows), keep)  # the last row feeds the bias
        self.active, self.padded_t = self.padded[..., :-1, :], self.padded.mT
        self.back = torch.empty(*leading, units, rows)
        # A batched product is slow unless its output is contiguous.
        self.product = self.back if leading else self.active
        self.zero = torch.zeros(units, rows)


class Pass:
    """Forward and backward over batches of one size. `keep` is the share that dropout keeps."""

    def __init__(self, flat: Flat, rows: int, keep: float, loss: Loss = CROSS_ENTROPY) -> None:
        self.flat, self.keep, self.link = flat, keep, loss.link
        self.hidden = [_Hidden(w.shape[:-1], rows, keep) for w in flat.w[:-1]]
        self.error = torch.empty(*flat.w[-1].shape[:-1], rows)
        self.w_t = [w[..., :-1].mT for w in flat.w]
        self.mm = torch.bmm if flat.leading else torch.mm
        self.addmm_ = Tensor.baddbmm_ if flat.leading else Tensor.addmm_

    def run(
        self,
        x: Tensor,
        x_t: Tensor,
        target: Tensor,
        row_weights: Tensor | None,
        predicted: Tensor,
        masks: Sequence[Tensor],
    ) -> None:
        """Leave `keep` times the summed loss's gradient in `flat.gradients`.

        `x` is (..., B, columns) and ends in ones. `target` and `predicted`, which is written,
        are (..., outputs, B). A layer's mask is 0 for a dropped unit and infinity for a kept one.
        """
        w, g, mm, addmm_, hidden = self.flat.w, self.flat.g, self.mm, self.addmm_, self.hidden
        error, undo_dropout = self.error, 1 / self.keep
        mm(w[0], x_t, out=hidden[0].product if hidden else error)
        for i, layer in enumerate(hidden, 1):
            torch.clamp(layer.product, layer.zero, masks[i - 1], out=layer.active)  # ReLU, dropout
            scores = hidden[i].product if i < len(hidden) else error
            addmm_(scores, w[i], layer.padded, beta=0, alpha=undo_dropout)
        self.link(error, predicted)
        torch.sub(predicted, target, out=error)
        if row_weights is not None:
            error.mul_(row_weights)
        for i in range(len(hidden), 0, -1):
            layer = hidden[i - 1]
            if i < len(hidden):
                error.mul_(undo_dropout)  # the last hidden layer's factor is left in the result
            mm(error, layer.padded_t, out=g[i])
            error = mm(self.w_t[i], error, out=layer.back)
            _relu_backward(error, layer.active, 0, grad_input=error)
        mm(error, x, out=g[0])
