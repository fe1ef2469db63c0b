"""Principal components."""

import math

from dctppdc.config.declarations import FLOPS, Preprocessing, Profile, Setting, Settings
from dctppdc.config.preprocessings.common import (
    BITS,
    TRUNCATION,
    code_values,
    pass_seconds,
    truncated_width,
)

_EXACT_PCA_INPUTS = 4096  # past this, the covariance matrix is too large to decompose
_LEAST_PCA_DIRECTIONS = 128
_WHITENING = {
    "whitening": Setting(
        float,
        "each component is divided by this power of its deviation; spectra gain much from 0.5",
        default=0.0,
        suggested=lambda data: [0, 0.5] if data.kind == "table" else None,
        low=0,
        high=1,
        label=lambda power: f"whitened {power:.2g}" if power else "",
    )
}


def pca_directions(settings: Settings, data: Profile) -> int:
    """Sizes share a decomposition by rounding up, so a result never depends on which ran first."""
    if data.inputs <= _EXACT_PCA_INPUTS:
        return data.inputs
    power_of_two = 1 << (truncated_width(settings, data) - 1).bit_length()
    return min(max(_LEAST_PCA_DIRECTIONS, power_of_two), data.inputs)


def _pca_seconds(settings: Settings, data: Profile) -> float:
    directions, width = pca_directions(settings, data), truncated_width(settings, data)
    products = data.inputs * data.rows * (directions + 2 * width)
    decomposition = 8 * data.inputs * directions**2
    return pass_seconds(settings, data) + (products + decomposition) / FLOPS


def _pca_limits(data: Profile) -> dict[str, int]:
    """Centred rows have one direction fewer than their number, and a fold has fewer rows."""
    rows = data.rows - math.ceil(data.rows / data.folds) if data.folds > 1 else data.rows
    per_channel = (rows - 1) // data.channels
    side = math.isqrt(per_channel) if data.kind == "image" else per_channel
    return {"truncation": max(1, side)}


_PCA = Preprocessing(
    steps=("pca:fit",),
    settings=TRUNCATION | _WHITENING | BITS,
    width=truncated_width,
    seconds=_pca_seconds,
    memory=lambda s, data: code_values(s, data) + 5 * data.inputs * pca_directions(s, data),
    stages=lambda s, data: {"pca": (s.get("scaling"), pca_directions(s, data))},
    useful_limits=_pca_limits,
    default_for=("image", "table", "signal"),
)

ENTRIES = {"pca": _PCA}
