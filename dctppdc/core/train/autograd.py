"""Training any torch module with autograd."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from dctppdc.config.declarations import Settings
from dctppdc.core.rows import to_float
from dctppdc.core.train.adam import Adam
from dctppdc.core.train.contract import Examples, checkpoints, row_weights


class Descent:
    """Adam with its rate decayed linearly to zero over `steps`, or plain SGD at a fixed rate."""

    def __init__(self, weights: list[Tensor], rate: float, steps: int, sgd: bool) -> None:
        self.weights, self.rate, self.steps, self.left = weights, rate, steps, steps
        self.adam = None if sgd else Adam(weights)

    def step(self, loss: Tensor, weight_decay: float = 0) -> None:
        for weight in self.weights:
            weight.grad = None
        loss.backward()  # lays each gradient out as its weight is, which Adam relies on
        gradients = [torch.zeros_like(w) if w.grad is None else w.grad for w in self.weights]
        for weight, gradient in zip(self.weights, gradients, strict=True):
            if weight_decay and weight.ndim > 1:  # not a bias or a normalisation's gain
                gradient.add_(weight.detach(), alpha=weight_decay)
        if self.adam:
            self.adam.step(gradients, self.rate * self.left / self.steps)
        else:
            for weight, gradient in zip(self.weights, gradients, strict=True):
                weight.detach().sub_(gradient, alpha=self.rate)
        self.left -= 1


def train(
    network: nn.Module,
    examples: Examples,
    settings: Settings,
    generator: torch.Generator,
    sgd: bool = False,
) -> Iterator[float]:
    """Yields the mean loss at each of the `checkpoints`."""
    x, y, weighting = examples.x, examples.y, row_weights(examples.y, settings)
    # An epoch has as many steps as in `fast.py`, but they share the rows evenly: batch
    # normalisation fails on a lone last row.
    batches = math.ceil(len(x) / settings["batch_size"])
    weights: list[Tensor] = [weight for weight in network.parameters() if weight.requires_grad]
    descent = Descent(weights, settings["learning_rate"], settings["epochs"] * batches, sgd)
    pauses = checkpoints(settings["epochs"])
    for epoch in range(1, settings["epochs"] + 1):
        network.train()
        total = 0.0
        for rows in torch.randperm(len(x), generator=generator).tensor_split(batches):
            scores = network(examples.scale(to_float(x.index_select(0, rows))))
            if weighting is None:
                loss = cross_entropy(scores, y[rows])
            else:
                loss = (cross_entropy(scores, y[rows], reduction="none") * weighting[rows]).mean()
            descent.step(loss, settings["weight_decay"])
            total += loss.item() * len(rows)
        if epoch in pauses:
            yield total / len(x)
