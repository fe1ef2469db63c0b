"""The fully connected classifier, with its backward pass written out.

With one hidden layer, a step is five matrix products, four element-wise calls and one Adam call,
all into buffers made beforehand. Fixed costs would otherwise hide what fewer features save. Several
networks, one per fold, go through the same calls with a leading axis.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

_REGISTER = 8  # floats in a vector register
_relu_backward = torch.ops.aten.threshold_backward.grad_input


class MLP(nn.Module):
    def __init__(self, features: int, widths: Sequence[int], classes: int) -> None:
        super().__init__()
        sizes = [features, *widths, classes]
        self.layers = [nn.Linear(*pair) for pair in pairwise(sizes)]
        # Models store the layers under these names.
        self.hidden = self.layers[0] if widths else None
        self.deeper = nn.ModuleList(self.layers[1:-1])
        self.output = self.layers[-1]

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers[:-1]:
            x = layer(x).relu_()
        # With the classes as rows, this product runs twice as fast.
        return torch.addmm(self.output.bias[:, None], self.output.weight, x.T).T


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
        sizes = [shape.numel() for shape in shapes]
        self.weights, self.gradients = torch.zeros(sum(sizes)), torch.zeros(sum(sizes))
        self.w = list(map(Tensor.view, self.weights.split(sizes), shapes))
        self.g = list(map(Tensor.view, self.gradients.split(sizes), shapes))
        for ours, theirs in self._pairs():
            ours.copy_(theirs)

    def _pairs(self) -> list[tuple[Tensor, Tensor]]:
        """Each part of the buffer, with the network's tensor that it stands for."""
        pairs = []
        for layers, matrices in zip(self.layers, self.w, strict=True):
            for layer, matrix in zip(layers, matrices.view(-1, *matrices.shape[-2:]), strict=True):
                pairs.append((matrix[:, : layer.in_features], layer.weight.detach()))
                pairs.append((matrix[:, -1], layer.bias.detach()))
        return pairs

    def write_back(self) -> None:
        for ours, theirs in self._pairs():
            theirs.copy_(ours)

    def without_biases(self, value: float) -> Tensor:
        """A buffer that holds `value` for each weight and 0 for each bias."""
        buffer = torch.full_like(self.weights, value)
        for part, matrix in zip(buffer.split([w.numel() for w in self.w]), self.w, strict=True):
            part.view_as(matrix)[..., -1] = 0
        return buffer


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

    def __init__(self, flat: Flat, rows: int, keep: float) -> None:
        self.flat, self.keep = flat, keep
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
        probabilities: Tensor,
        masks: Sequence[Tensor],
    ) -> None:
        """Leave `keep` times the summed cross-entropy's gradient in `flat.gradients`.

        `x` is (..., B, columns) and ends in ones. `target` and `probabilities`, which is written,
        are (..., classes, B). A layer's mask is 0 for a dropped unit and infinity for a kept one.
        """
        w, g, mm, addmm_, hidden = self.flat.w, self.flat.g, self.mm, self.addmm_, self.hidden
        error, undo_dropout = self.error, 1 / self.keep
        mm(w[0], x_t, out=hidden[0].product if hidden else error)
        for i, layer in enumerate(hidden, 1):
            torch.clamp(layer.product, layer.zero, masks[i - 1], out=layer.active)  # ReLU, dropout
            scores = hidden[i].product if i < len(hidden) else error
            addmm_(scores, w[i], layer.padded, beta=0, alpha=undo_dropout)
        torch.softmax(error, -2, out=probabilities)
        torch.sub(probabilities, target, out=error)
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
