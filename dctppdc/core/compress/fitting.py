"""From a trial's settings to its compressor and the codes of the three splits."""

import math
import pkgutil
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from dctppdc.config.settings import PREPROCESSINGS, Settings, compressor_settings
from dctppdc.core.compress import rounding
from dctppdc.core.compress.contract import Compressor, Fitted, Job
from dctppdc.core.rows import Scale, apply, as_tensor, chunks, fit_scale
from dctppdc.core.stages import Stages, shared_keys
from dctppdc.data.dataset import Dataset


@dataclass(frozen=True)
class Coded:
    compressor: Compressor
    train: Tensor  # (N, features), as are the next two; for raw, views of the data
    validation: Tensor
    test: Tensor
    metrics: dict[str, float]
    rounds: list[dict[str, float]]


def _scale_columns(job: Job) -> Fitted:
    """Table columns get scales of their own. The paper's recipe leaves 0..1 values as they are."""
    if job.settings.get("ppdc_recipe") == "paper":
        return Fitted(Scale(torch.zeros(job.x.shape[1]), 1 / job.x.abs().amax(0).clamp(min=1)))
    return Fitted(fit_scale(job.x, each=True))


def compress(data: Dataset, settings: Settings, seed: int, stages: Stages) -> Coded:
    """Fit on the training split. Validation and test rows are only passed through, uncharged."""
    x, y, validation, validation_y, test = map(
        as_tensor, (data.train.x, data.train.y, data.validation.x, data.validation.y, data.test.x)
    )
    settings = compressor_settings(settings)
    steps = [
        pkgutil.resolve_name(f"dctppdc.core.compress.{name}")
        for name in PREPROCESSINGS[settings["preprocessing"]].steps
    ]
    if not steps:
        sizes = _sizes(data, math.prod(data.shape), 8 * x.element_size())
        x, validation, test = (rows.flatten(1) for rows in (x, validation, test))
        return Coded(Compressor(), x, validation, test, sizes | {"reconstruction_mse": 0.0}, [])
    compressor, keys = Compressor(), shared_keys(settings, data.shape, seed)
    job = partial(
        Job, classes=data.n_classes, settings=settings, seed=seed, stages=stages, keys=keys
    )
    for fit in [_scale_columns] * (len(data.shape) == 1) + steps:
        fitted = fit(job(x, y, validation, validation_y, Compressor(*compressor)))
        compressor.append(fitted.step)
        x = apply(fitted.step, x)
    if settings["bits"] < 32:
        compressor.append(rounding.fit(x, settings["bits"]))
        for part in chunks(x):
            part.copy_(compressor[-1](part))
    with stages.uncharged():
        codes = apply(compressor, validation)
        metrics = _sizes(data, x.shape[1], settings["bits"]) | fitted.measure(codes)
        metrics["reconstruction_mse"] = _error(compressor, codes, validation)
        return Coded(compressor, x, codes, apply(compressor, test), metrics, fitted.rounds)


def _sizes(data: Dataset, features: int, bits: int) -> dict[str, float]:
    return {
        "features": features,
        "compression_ratio": math.prod(data.shape) / features,
        "bytes_per_sample": math.ceil(features * bits / 8),
    }


def _error(compressor: Compressor, codes: Tensor, originals: Tensor) -> float:
    total, done = 0.0, 0
    for part in chunks(originals.flatten(1)):
        wrong = compressor.inverse(codes[done : done + len(part)]) - part
        total += torch.linalg.vector_norm(wrong, dtype=torch.float64).item() ** 2
        done += len(part)
    return total / originals.numel()
