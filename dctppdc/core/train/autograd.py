"""Training any torch module with autograd."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from dctppdc.config.declarations import Settings
from dctppdc.config.settings import weight_bits
from dctppdc.core import weight_rounding
from dctppdc.core.rows import to_float
from dctppdc.core.train.adam import Adam
from dctppdc.core.train.contract import Examples, checkpoints, row_weights


class Descent:
    """Adam with its rate decayed linearly to zero over `steps`, or plain SGD at a fixed rate.

    A weight's gradient moves its stand-in in `exact`, if it has one.
    """

    def __init__(
        self,
        weights: list[Tensor],
        rate: float,
        steps: int,
        sgd: bool,
        exact: dict[Tensor, Tensor] | None = None,
    ) -> None:
        self.weights, self.rate, self.steps, self.left = weights, rate, steps, steps
        self.moved = [(exact or {}).get(weight, weight).detach() for weight in weights]
        self.adam = None if sgd else Adam(self.moved)

    def step(self, loss: Tensor, weight_decay: float = 0) -> None:
        for weight in self.weights:
            weight.grad = None
        loss.backward()  # lays each gradient out as its weight is, which Adam relies on
        gradients = [torch.zeros_like(w) if w.grad is None else w.grad for w in self.weights]
        for weight, gradient in zip(self.moved, gradients, strict=True):
            if weight_decay and weight.ndim > 1:  # not a bias or a normalisation's gain
                gradient.add_(weight, alpha=weight_decay)
        if self.adam:
            self.adam.step(gradients, self.rate * self.left / self.steps)
        else:
            for weight, gradient in zip(self.moved, gradients, strict=True):
                weight.sub_(gradient, alpha=self.rate)
        self.left -= 1


def train(
    network: nn.Module,
    examples: Examples,
    settings: Settings,
    generator: torch.Generator,
    sgd: bool = False,
) -> Iterator[float]:
    """Yields the mean loss at each of the `checkpoints`."""
    y, weighting = examples.y, row_weights(examples.y, settings)
    # An epoch has as many steps as in `fast.py`, but they share the rows evenly: batch
    # normalisation fails on a lone last row.
    batches = math.ceil(len(y) / settings["batch_size"])
    weights: list[Tensor] = [weight for weight in network.parameters() if weight.requires_grad]
    rounding = weight_rounding.StraightThrough(network, weight_bits(settings))
    steps = settings["epochs"] * batches
    descent = Descent(weights, settings["learning_rate"], steps, sgd, rounding.exact)
    pauses = checkpoints(settings["epochs"])
    for epoch in range(1, settings["epochs"] + 1):
        network.train()
        x, total = examples.rows(epoch), 0.0
        for rows in torch.randperm(len(x), generator=generator).tensor_split(batches):
            scores = network(examples.scale(to_float(x.index_select(0, rows))))
            losses = examples.loss.rows(scores, y[rows])
            loss = (losses if weighting is None else losses * weighting[rows]).mean()
            descent.step(loss, settings["weight_decay"])
            rounding.round()
            total += loss.item() * len(rows)
        if epoch in pauses:
            yield total / len(x)
