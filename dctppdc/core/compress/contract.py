"""What every compression step is given, and what it returns.

A fitted step is a torch module made from its buffers alone, `type(step)(**step.state_dict())`.
`forward` maps float rows to flat codes, and `inverse` maps codes back to flat rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from dctppdc.config.settings import Settings
from dctppdc.core.stages import Stages


class Compressor(nn.Sequential):
    """Steps in order. With none it only flattens."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x).flatten(1)

    def inverse(self, code: Tensor) -> Tensor:
        step: Any
        for step in reversed(self):
            code = step.inverse(code)
        return code


class Linear(nn.Module):
    """An affine encoder (F, K) and an affine decoder (K, F)."""

    centre: Tensor
    encoder: Tensor
    bias: Tensor
    decoder: Tensor
    offset: Tensor

    def __init__(
        self, centre: Tensor, encoder: Tensor, bias: Tensor, decoder: Tensor, offset: Tensor
    ) -> None:
        super().__init__()
        given = dict(centre=centre, encoder=encoder, bias=bias, decoder=decoder, offset=offset)  # noqa: C408
        for name, tensor in given.items():
            self.register_buffer(name, tensor.detach().clone(memory_format=torch.contiguous_format))

    @classmethod
    def onto(cls, basis: Tensor, centre: Tensor) -> "Linear":
        """Projection on the orthonormal columns of `basis`."""
        return cls(centre, basis, basis.new_zeros(basis.shape[1]), basis.T, centre)

    def forward(self, x: Tensor) -> Tensor:
        return torch.addmm(self.bias, x.flatten(1) - self.centre, self.encoder)

    def inverse(self, code: Tensor) -> Tensor:
        return torch.addmm(self.offset, code, self.decoder)


@dataclass(frozen=True)
class Job:
    """One step's input. Only `x` and `y` may be fitted on."""

    x: Tensor  # training rows as the steps before left them; uint8 if there were none
    y: Tensor
    validation: Tensor  # untouched input rows, for choosing an epoch and for reporting
    validation_y: Tensor
    before: Compressor
    classes: int
    settings: Settings
    seed: int
    stages: Stages
    keys: dict[str, str]  # from `stages.shared_keys`


@dataclass(frozen=True)
class Fitted:
    step: nn.Module
    rounds: list[dict[str, float]] = field(default_factory=list)
    # Metrics of the step's own, from the validation split's final codes.
    measure: Callable[[Tensor], dict[str, float]] = lambda codes: {}
