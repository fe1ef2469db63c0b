"""What every compression step is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field

from torch import Tensor, nn

from dctppdc.config.declarations import Profile, Settings
from dctppdc.core.modules import Compressor
from dctppdc.core.stages import Stages
from dctppdc.program.layers import Dense
from dctppdc.program.operations import Affine


@dataclass(frozen=True)
class Job:
    """One step's input. Only `x` and `y` may be fitted on."""

    x: Tensor  # training rows as the steps before left them; uint8 if there were none
    y: Tensor
    validation: Tensor  # untouched input rows, for the step's own metrics
    validation_y: Tensor
    before: Compressor  # the steps before this one
    data: Profile
    settings: Settings
    seed: int
    stages: Stages
    keys: dict[str, str]  # of the shared stages that the preprocessing declares, by name
    pretrained: nn.Module | None = None  # the learner's, which takes whole inputs


@dataclass(frozen=True)
class Fitted:
    step: Compressor
    rounds: list[dict[str, float]] = field(default_factory=list)
    # Gives the step's own metrics, from the final codes of the validation rows.
    measure: Callable[[Tensor], dict[str, float]] = lambda codes: {}


def linear(
    centre: Tensor, encoder: Tensor, bias: Tensor, decoder: Tensor, offset: Tensor
) -> Compressor:
    """An affine encoder (F, K) and an affine decoder (K, F)."""
    forth = [Affine.minus(centre.numpy()), Dense(encoder.numpy(), bias.numpy())]
    return Compressor(forth, [Dense(decoder.numpy(), offset.numpy())])


def onto(basis: Tensor, centre: Tensor) -> Compressor:
    """Projection on the orthonormal columns of `basis`."""
    return linear(centre, basis, basis.new_zeros(basis.shape[1]), basis.T, centre)
