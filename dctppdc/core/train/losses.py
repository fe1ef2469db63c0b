"""What networks minimise, for each task."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class Loss:
    """Its gradient must be `link` of the outputs minus `targets`, which the MLP's pass relies on.

    That pass has the rows as columns: labels are (..., 1, B) and the rest (..., outputs, B).
    """

    rows: Callable[[Tensor, Tensor], Tensor]  # for autograd, of outputs (B, outputs) and y (B,)
    link: Callable[[Tensor, Tensor], object]  # writes what the outputs predict to the second
    targets: Callable[[Tensor, Tensor], object]  # writes what the labels ask for to the second
    columns: Callable[[Tensor, Tensor], Tensor]  # the same as `rows`, of a prediction and labels


CROSS_ENTROPY = Loss(
    rows=partial(functional.cross_entropy, reduction="none"),
    link=lambda outputs, out: torch.softmax(outputs, -2, out=out),
    targets=lambda labels, out: out.zero_().scatter_(-2, labels, 1.0),
    columns=lambda found, labels: -found.gather(-2, labels).clamp_(min=1e-30).log_(),
)
