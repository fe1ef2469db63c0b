"""What a learner is given and what it yields, and the plan of an epoch."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from dctppdc.config.declarations import Operations, Profile, Settings
from dctppdc.core.modules import Compressor
from dctppdc.core.scale import Scale
from dctppdc.core.train.losses import CROSS_ENTROPY, Loss
from dctppdc.data.dataset import FEW_ROWS

_EVERY_EPOCH_UP_TO, _CHECKPOINTS = 20, 10


@dataclass(frozen=True)
class Examples:
    """Training codes, which `compressor` made. `x` is (N, features), uint8 or float.

    A network trains on `scale(x)`. `augmented` gives the rows that stand for `x` in an epoch,
    counted from 1.
    """

    x: Tensor
    y: Tensor
    scale: Scale
    augmented: Callable[[int], Tensor] | None = None
    compressor: Compressor = field(default_factory=Compressor)
    loss: Loss = CROSS_ENTROPY

    def rows(self, epoch: int) -> Tensor:
        """They are valid until the next epoch's are taken."""
        return self.augmented(epoch) if self.augmented else self.x


@dataclass(frozen=True)
class Lesson:
    parts: Sequence[Examples]  # one, or else one per fold, which may be quicker to fit together
    data: Profile
    settings: Settings
    seed: int  # torch's global generator has it too
    pretrained: Any = None  # the module that the learner's `pretrained` gives


@dataclass(frozen=True)
class Checkpoint:
    # For each part, the operations from its codes to the outputs. Their making is not timed.
    heads: Callable[[], list[Operations]]
    progress: dict[str, float] = field(default_factory=dict)  # one with `epoch` is scored too


# A learner yields at least once, and the last checkpoint is the model.
Fit = Callable[[Lesson], Iterator[Checkpoint]]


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
