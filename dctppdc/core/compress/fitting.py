"""From a trial's settings to its compressor and the codes of the training and validation rows."""

import math
import pkgutil
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from dctppdc.config.declarations import Profile, Settings
from dctppdc.config.preprocessings import PREPROCESSINGS
from dctppdc.config.settings import compressor_settings, shared_stages, weight_bits
from dctppdc.core.compress import matrix_rounding, rounding
from dctppdc.core.compress.contract import Fitted, Job
from dctppdc.core.modules import Compressor
from dctppdc.core.rows import apply, as_tensor, chunks
from dctppdc.core.stages import Stages
from dctppdc.data.dataset import Dataset, Split
from dctppdc.program.layers import Dense

_STAND_IN_ROWS = 500


@dataclass(frozen=True)
class Coded:
    compressor: Compressor
    train: Tensor  # (N, features), as is the next; with no step, views of the data
    validation: Tensor
    sizes: dict[str, float]
    measured: dict[str, float]  # on the validation rows
    rounds: list[dict[str, float]]


def compress(
    data: Dataset,
    settings: Settings,
    seed: int,
    stages: Stages,
    pretrained: nn.Module | None = None,
) -> Coded:
    """Fit on the training split. Validation rows are only passed through, uncharged.

    With no validation rows, a sample of the training rows stands in, so that rounds can be shown.
    """
    held_out = data.validation
    if not len(held_out.y):
        every = math.ceil(len(data.train.y) / _STAND_IN_ROWS)
        held_out = Split(data.train.x[::every], data.train.y[::every])
    x, y, validation, validation_y = map(
        as_tensor, (data.train.x, data.train.y, held_out.x, held_out.y)
    )
    settings, profile = compressor_settings(settings), data.profile
    steps = PREPROCESSINGS[settings["preprocessing"]].steps
    bits, given_bits = settings.get("bits", 32), 8 * x.element_size()
    if not steps and bits >= given_bits:
        sizes, exact = _sizes(profile, profile.inputs, given_bits), {"reconstruction_mse": 0.0}
        return Coded(Compressor(), x.flatten(1), validation.flatten(1), sizes, exact, [])
    compressor, fitted = Compressor(), Fitted(Compressor())
    common = profile, settings, seed, stages, shared_stages(settings, profile), pretrained
    for name in steps:
        fit = pkgutil.resolve_name(f"{__package__}.{name}")
        fitted = fit(Job(x, y, validation, validation_y, compressor, *common))
        if (step := fitted.step).encoder:
            if weight_bits(settings) < 32 and isinstance(step.encoder[-1], Dense):
                step = matrix_rounding.rounded(step, x, weight_bits(settings))
            compressor, x = compressor.then(step), apply(step, x)
    if not compressor.encoder:  # the rows are rounded in place below
        x = apply(compressor, x)
    if bits < 32:
        compressor = compressor.then(step := rounding.fit(x, bits))
        for part in chunks(x):
            part.copy_(step(part))
    with stages.uncharged():
        codes = apply(compressor, validation)
        measured = fitted.measure(codes)
        if compressor.decoder is not None:
            measured["reconstruction_mse"] = _error(compressor, codes, validation)
    return Coded(compressor, x, codes, _sizes(profile, x.shape[1], bits), measured, fitted.rounds)


def _sizes(data: Profile, features: int, bits: int) -> dict[str, float]:
    return {
        "features": features,
        "compression_ratio": data.inputs / features,
        "bytes_per_sample": math.ceil(features * bits / 8),
    }


def _error(compressor: Compressor, codes: Tensor, originals: Tensor) -> float:
    total, done = 0.0, 0
    for part in chunks(originals.flatten(1)):
        wrong = compressor.inverse(codes[done : done + len(part)]) - part
        total += torch.linalg.vector_norm(wrong, dtype=torch.float64).item() ** 2
        done += len(part)
    return total / originals.numel()
