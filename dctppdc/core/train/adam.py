"""Adam as one call of torch's fused kernel."""

import torch
from torch import Tensor

EPSILON = 1e-8


class Adam:
    """`torch.optim.Adam(fused=True)` without its wrapper.

    The wrapper costs more per step than a small model's whole pass, and its first use imports
    the compiler stack, which takes over a second.
    """

    def __init__(self, weights: list[Tensor], eps: float = EPSILON) -> None:
        self.weights, self.eps = [weight.detach() for weight in weights], eps
        self.means = [torch.zeros_like(weight) for weight in self.weights]
        self.squares = [torch.zeros_like(weight) for weight in self.weights]
        count = torch.zeros(())
        self.counts, self.count = [count] * len(weights), count.numpy()

    def step(self, gradients: list[Tensor], rate: float) -> None:
        """Each gradient must be laid out in memory as its weight is."""
        self.count[()] += 1
        torch._fused_adam_(
            self.weights,
            gradients,
            self.means,
            self.squares,
            [],
            self.counts,
            lr=rate,
            beta1=0.9,
            beta2=0.999,
            weight_decay=0.0,
            eps=self.eps,
            amsgrad=False,
            maximize=False,
        )
