"""What every compression step is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dctppdc.config.declarations import Profile, Settings, Shape
from dctppdc.core.program.operations import Affine, Dense, Operation
from dctppdc.core.stages import Stages
from dctppdc.core.steps import Step


class Compressor(nn.Sequential):
    """Steps in order. With none it only flattens."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x).flatten(1)

    def inverse(self, code: Tensor) -> Tensor:
        step: Any
        for step in reversed(self):
            code = step.inverse(code)
        return code

    def kept_inputs(self) -> np.ndarray | None:
        """As `Step.kept_inputs`. None if it reads them all."""
        steps: Any = self
        return next((kept for step in steps if (kept := step.kept_inputs()) is not None), None)


class Linear(Step):
    """An affine encoder (F, K) and an affine decoder (K, F).

    If the encoder is rounded, `encoder_step` (K,) holds the step of each of its columns.
    """

    centre: Tensor
    encoder: Tensor
    bias: Tensor
    decoder: Tensor
    offset: Tensor
    encoder_step: Tensor | None

    def __init__(
        self,
        centre: Tensor,
        encoder: Tensor,
        bias: Tensor,
        decoder: Tensor,
        offset: Tensor,
        encoder_step: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.centre, self.encoder, self.bias, self.decoder, self.offset = (
            nn.Buffer(tensor.detach().clone(memory_format=torch.contiguous_format))
            for tensor in (centre, encoder, bias, decoder, offset)
        )
        self.register_buffer("encoder_step", encoder_step)

    @classmethod
    def onto(cls, basis: Tensor, centre: Tensor) -> "Linear":
        """Projection on the orthonormal columns of `basis`."""
        return cls(centre, basis, basis.new_zeros(basis.shape[1]), basis.T, centre)

    def forward(self, x: Tensor) -> Tensor:
        return torch.addmm(self.bias, x.flatten(1) - self.centre, self.encoder)

    def inverse(self, code: Tensor) -> Tensor:
        return torch.addmm(self.offset, code, self.decoder)

    def lower(self, shape: Shape) -> list[Operation]:
        step = None if self.encoder_step is None else self.encoder_step.numpy()
        centre = Affine(self.centre.numpy(), torch.ones_like(self.centre).numpy())
        return [centre, Dense(self.encoder.numpy(), self.bias.numpy(), step)]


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
    frozen: nn.Module | None = None  # the user's frozen model, which takes whole inputs


@dataclass(frozen=True)
class Fitted:
    step: Step
    rounds: list[dict[str, float]] = field(default_factory=list)
    # Gives the step's own metrics, from the final codes of the validation rows.
    measure: Callable[[Tensor], dict[str, float]] = lambda codes: {}


Picture = tuple[nn.Module, Shape]  # a layer that lays flat codes out as images, and their shape


class Reconstruction(nn.Module):
    """Codes to inputs of this shape, for a frozen model."""

    def __init__(self, compressor: Compressor, shape: Shape) -> None:
        super().__init__()
        self.inverse, self.shape = compressor.inverse, shape
        # What decoding needs is counted here, and stored with the compressor.
        for index, (name, tensor) in enumerate(compressor.named_buffers()):
            if name.rpartition(".")[2] not in ("centre", "encoder", "bias"):
                self.register_buffer(f"constant_{index}", tensor, persistent=False)

    def forward(self, code: Tensor) -> Tensor:
        return self.inverse(code).reshape(-1, *self.shape)


def pixels(settings: Settings, shape: Shape) -> Picture:
    return nn.Unflatten(1, shape), shape
