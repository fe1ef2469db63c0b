"""What both trainers are given, and the plan of an epoch that they share."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from dctppdc.config.declarations import Settings
from dctppdc.core.steps import Scale
from dctppdc.data.dataset import FEW_ROWS

_EVERY_EPOCH_UP_TO, _CHECKPOINTS = 20, 10


@dataclass(frozen=True)
class Examples:
    """A network trains on `scale(x)`. `x` is (N, features), uint8 or float.

    `augmented` gives the rows that stand for `x` in an epoch, counted from 1.
    """

    x: Tensor
    y: Tensor
    scale: Scale
    augmented: Callable[[int], Tensor] | None = None

    def rows(self, epoch: int) -> Tensor:
        """They are valid until the next epoch's are taken."""
        return self.augmented(epoch) if self.augmented else self.x


def checkpoints(epochs: int) -> list[int]:
    """The epochs, counted from 1, after which a trainer pauses so that it can be scored."""
    if epochs <= _EVERY_EPOCH_UP_TO:
        return list(range(1, epochs + 1))
    return [math.ceil(epochs * part / _CHECKPOINTS) for part in range(1, _CHECKPOINTS + 1)]


def row_weights(y: Tensor, settings: Settings) -> Tensor | None:
    """Balanced classes have the same total weight, unless one has very few rows. The mean is 1."""
    if settings["class_weight"] != "balanced":
        return None
    weights = 1 / y.bincount().clamp(min=FEW_ROWS)[y]
    return weights / weights.mean()
