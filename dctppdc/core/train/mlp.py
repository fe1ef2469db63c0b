"""The one-hidden-layer classifier, trained with its backward pass written out.

A step is five matrix products, four element-wise calls and one Adam call, all into buffers made
beforehand. Fixed costs would otherwise hide what fewer features save.
"""

import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from dctppdc.config.declarations import Settings
from dctppdc.core.rows import CHUNK_VALUES
from dctppdc.core.steps import Scale
from dctppdc.core.train.adam import Adam

MASKS = 1024  # dropout masks, as windows on one pool of draws
_relu_backward = torch.ops.aten.threshold_backward.grad_input


class MLP(nn.Module):
    def __init__(self, features: int, width: int, classes: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(features, width)
        self.output = nn.Linear(width, classes)

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.hidden(x).relu_()
        # With the classes as rows, this product runs twice as fast.
        return torch.addmm(self.output.bias[:, None], self.output.weight, hidden.T).T


class Flat:
    """An MLP's weights in one buffer, each bias as its matrix's last column.

    Zeros before the first bias fill the columns up to a multiple of 8, a whole vector register.
    """

    def __init__(self, mlp: MLP) -> None:
        self.layers = (mlp.hidden, mlp.output)
        parts = [
            torch.cat([nn.functional.pad(layer.weight, (0, gap)), layer.bias[:, None]], 1).detach()
            for layer, gap in zip(self.layers, (-(mlp.hidden.in_features + 1) % 8, 0), strict=True)
        ]
        self.weights = torch.cat([part.flatten() for part in parts])
        self.gradients = torch.empty_like(self.weights)
        sizes = [part.numel() for part in parts]
        self.w1, self.w2 = map(Tensor.view_as, self.weights.split(sizes), parts)
        self.g1, self.g2 = map(Tensor.view_as, self.gradients.split(sizes), parts)

    def write_back(self) -> None:
        for layer, matrix in zip(self.layers, (self.w1, self.w2), strict=True):
            layer.weight.detach().copy_(matrix[:, : layer.in_features])
            layer.bias.detach().copy_(matrix[:, -1])


class Pass:
    """Forward and backward over batches of one size. Samples are columns: (units, B)."""

    def __init__(self, flat: Flat, rows: int, keep: float) -> None:
        self.flat, self.keep = flat, keep
        width, classes = len(flat.w1), len(flat.w2)
        self.padded = torch.full((width + 1, rows), keep)  # the last row feeds the bias
        self.hidden, self.padded_t = self.padded[:-1], self.padded.T
        self.back = torch.empty(width, rows)
        self.error = torch.empty(classes, rows)
        self.w2_t = flat.w2[:, :-1].T
        self.zero = torch.zeros(width, rows)

    def run(
        self, x: Tensor, x_t: Tensor, target: Tensor, mask: Tensor, probabilities: Tensor
    ) -> None:
        """Leave `keep` times the summed cross-entropy's gradient in `flat.gradients`.

        `x` is (B, columns) and ends in ones, `target` is one-hot (classes, B), and `mask` is 0 for
        a dropped unit and infinity for a kept one. `probabilities` receives the probabilities.
        """
        flat, hidden, error, back = self.flat, self.hidden, self.error, self.back
        torch.mm(flat.w1, x_t, out=hidden)
        hidden.clamp_(self.zero, mask)  # ReLU and dropout at once
        error.addmm_(flat.w2, self.padded, beta=0, alpha=1 / self.keep)
        torch.softmax(error, 0, out=probabilities)
        torch.sub(probabilities, target, out=error)
        torch.mm(error, self.padded_t, out=flat.g2)
        torch.mm(self.w2_t, error, out=back)
        _relu_backward(back, hidden, 0, grad_input=back)
        torch.mm(back, x, out=flat.g1)


class _Chunk:
    """Buffers for `steps` batches of `rows` rows, with each batch's views made once."""

    def __init__(self, flat: Flat, steps: int, rows: int, keep: float, x: Tensor) -> None:
        self.run = Pass(flat, rows, keep).run
        self.gathered = x.new_empty(steps * rows, x.shape[1])
        self.x = torch.zeros(steps, rows, flat.w1.shape[1])
        self.x[..., -1] = 1
        self.features = self.x.flatten(0, 1)[:, : x.shape[1]]
        self.target, self.probabilities = torch.empty(2, steps, len(flat.w2), rows)
        self.batches = list(zip(self.x, self.x.mT, self.target, self.probabilities, strict=True))
        self.mask_shape = (len(flat.w1), rows)


def train(
    mlp: MLP, x: Tensor, y: Tensor, scale: Scale, settings: Settings, generator: torch.Generator
) -> Iterator[float]:
    """Train on `scale(x)`, yielding each epoch's mean loss with `mlp` up to date."""
    flat, x = Flat(mlp), x.flatten(1)
    batch, keep = min(settings["batch_size"], len(x)), 1 - settings["dropout"]
    # Adam ignores a gradient's scale but for eps, so scaling eps stands for dividing by it.
    adam, gradients = Adam([flat.weights], eps=1e-8 * batch * keep), [flat.gradients]
    pool = torch.rand(len(flat.w1) * batch + 16 * MASKS, generator=generator)
    pool = torch.where(pool < keep, math.inf, 0.0)
    per_chunk = max(1, min(64, CHUNK_VALUES // (batch * (x.shape[1] + len(flat.w2)))))
    whole, rest = divmod(len(x), batch)
    plan = [(min(per_chunk, whole - start), batch) for start in range(0, whole, per_chunk)]
    plan += [(1, rest)] * bool(rest)
    chunks = {size: _Chunk(flat, *size, keep, x) for size in set(plan)}
    epoch_steps = whole + bool(rest)
    left = total = settings["epochs"] * epoch_steps
    rate = settings["learning_rate"] / total
    for _ in range(settings["epochs"]):
        order = torch.randperm(len(x), generator=generator)
        offsets = iter((16 * torch.randint(MASKS, (epoch_steps,), generator=generator)).tolist())
        loss = 0.0
        for size, rows in zip(plan, order.split([a * b for a, b in plan]), strict=True):
            chunk = chunks[size]
            scale.into(torch.index_select(x, 0, rows, out=chunk.gathered), chunk.features)
            labels = y.index_select(0, rows).view(size[0], 1, size[1])
            chunk.target.zero_().scatter_(1, labels, 1.0)
            for batch_x, batch_x_t, target, probabilities in chunk.batches:
                mask = pool.as_strided(chunk.mask_shape, (size[1], 1), next(offsets))
                chunk.run(batch_x, batch_x_t, target, mask, probabilities)
                adam.step(gradients, rate * left)
                left -= 1
            loss -= chunk.probabilities.gather(1, labels).clamp_(min=1e-30).log_().sum().item()
        flat.write_back()
        yield loss / len(x)
