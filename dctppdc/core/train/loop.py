"""Training any torch module with autograd."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from dctppdc.config.declarations import Settings
from dctppdc.core.rows import to_float
from dctppdc.core.steps import Scale
from dctppdc.core.train.adam import Adam


class Descent:
    """Adam with its rate decayed linearly to zero over `steps`, or plain SGD at a fixed rate."""

    def __init__(self, weights: list[Tensor], rate: float, steps: int, sgd: bool) -> None:
        self.weights, self.rate, self.steps, self.left = weights, rate, steps, steps
        self.adam = None if sgd else Adam(weights)

    def step(self, loss: Tensor) -> None:
        for weight in self.weights:
            weight.grad = None
        loss.backward()  # lays each gradient out as its weight is, which Adam relies on
        gradients = [torch.zeros_like(w) if w.grad is None else w.grad for w in self.weights]
        if self.adam:
            self.adam.step(gradients, self.rate * self.left / self.steps)
        else:
            for weight, gradient in zip(self.weights, gradients, strict=True):
                weight.detach().sub_(gradient, alpha=self.rate)
        self.left -= 1


def train(
    network: nn.Module,
    x: Tensor,
    y: Tensor,
    scale: Scale,
    settings: Settings,
    generator: torch.Generator,
    sgd: bool = False,
) -> Iterator[float]:
    """Train on `scale(x)`, yielding each epoch's mean loss."""
    # Batches of even size leave no lone last row, on which batch normalisation would fail.
    batches = math.ceil(len(x) / settings["batch_size"])
    weights: list[Tensor] = [weight for weight in network.parameters() if weight.requires_grad]
    descent = Descent(weights, settings["learning_rate"], settings["epochs"] * batches, sgd)
    for _ in range(settings["epochs"]):
        network.train()
        total = 0.0
        for rows in torch.randperm(len(x), generator=generator).tensor_split(batches):
            scores = network(scale(to_float(x.index_select(0, rows))))
            loss = nn.functional.cross_entropy(scores, y.index_select(0, rows))
            descent.step(loss)
            total += loss.item() * len(rows)
        yield total / len(x)
