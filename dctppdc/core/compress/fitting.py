"""From a trial's settings to its compressor and the codes of the three splits."""

import math
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from dctppdc.config.data_options import Kind
from dctppdc.config.declarations import Profile, Settings, Shape
from dctppdc.config.preprocessings import PREPROCESSINGS
from dctppdc.config.settings import compressor_settings, is_frozen, shared_stages, weight_bits
from dctppdc.core.compress import matrix_rounding, rounding
from dctppdc.core.compress.contract import Compressor, Fitted, Job, Linear, Picture, Reconstruction
from dctppdc.core.rows import apply, as_tensor, chunks
from dctppdc.core.stages import Stages
from dctppdc.data.dataset import Dataset, Split

_STAND_IN_ROWS = 500


@dataclass(frozen=True)
class Coded:
    compressor: Compressor
    train: Tensor  # (N, features), as are the next two; with no step, views of the data
    validation: Tensor
    test: Tensor
    sizes: dict[str, float]
    validation_metrics: dict[str, float]
    rounds: list[dict[str, float]]

    @property
    def metrics(self) -> dict[str, float]:
        return self.sizes | self.validation_metrics


def _function(name: str) -> Any:
    return pkgutil.resolve_name(f"{__package__}.{name}")


def fit_functions(settings: Settings, kind: Kind) -> list[Callable[[Job], Fitted]]:
    method = PREPROCESSINGS[settings["preprocessing"]]
    scaling = {"table": method.table_scaling, "signal": "channels:fit"}.get(kind)
    first = [scaling] if scaling and method.table_scaling else []
    return [_function(name) for name in (*first, *method.steps)]


def picture(settings: Settings, kind: Kind, shape: Shape, compressor: Compressor) -> Picture | None:
    if is_frozen(settings):
        return Reconstruction(compressor, shape), shape
    name = PREPROCESSINGS[settings["preprocessing"]].picture
    return _function(name)(settings, shape) if name and kind != "table" else None


def compress(
    data: Dataset, settings: Settings, seed: int, stages: Stages, frozen: nn.Module | None = None
) -> Coded:
    """Fit on the training split. Validation and test rows are only passed through, uncharged.

    With no validation rows, a sample of the training rows stands in, so that rounds can be shown.
    """
    held_out = data.validation
    if not len(held_out.y):
        every = math.ceil(len(data.train.y) / _STAND_IN_ROWS)
        held_out = Split(data.train.x[::every], data.train.y[::every])
    x, y, validation, validation_y, test = map(
        as_tensor, (data.train.x, data.train.y, held_out.x, held_out.y, data.test.x)
    )
    settings, profile = compressor_settings(settings), data.profile
    functions = fit_functions(settings, data.kind)
    bits, given_bits = settings.get("bits", 32), 8 * x.element_size()
    if not functions and bits >= given_bits:
        sizes = _sizes(profile, profile.inputs, given_bits)
        x, validation, test = (rows.flatten(1) for rows in (x, validation, test))
        return Coded(Compressor(), x, validation, test, sizes, {"reconstruction_mse": 0.0}, [])
    compressor, keys = Compressor(), shared_stages(settings, profile)
    common = profile, settings, seed, stages, keys, frozen
    for fit in functions:
        before = Compressor(*compressor)
        fitted = fit(Job(x, y, validation, validation_y, before, *common))
        step = fitted.step
        if weight_bits(settings) < 32 and isinstance(step, Linear):
            step = matrix_rounding.rounded(step, x, weight_bits(settings))
        compressor.append(step)
        x = apply(step, x)
    if not functions:  # the rows are rounded in place below
        x = apply(lambda rows: rows.flatten(1), x)
    if bits < 32:
        compressor.append(rounding.fit(x, bits))
        for part in chunks(x):
            part.copy_(compressor[-1](part))
    with stages.uncharged():
        codes = apply(compressor, validation)
        measured = fitted.measure(codes) if functions else {}
        if PREPROCESSINGS[settings["preprocessing"]].invertible:
            measured["reconstruction_mse"] = _error(compressor, codes, validation)
        test = apply(compressor, test) if len(test) else x[:0]
    sizes = _sizes(profile, x.shape[1], bits)
    return Coded(compressor, x, codes, test, sizes, measured, fitted.rounds if functions else [])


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
