"""One entry per preprocessing. Its torch code is a file in `core/compress/`."""

import math
from dataclasses import replace
from typing import Any

from dctppdc.config.declarations import FLOPS, Preprocessing, Profile, Setting, Settings

RAW = "raw"  # the baseline that every compressor is compared with

_PASS_SECONDS = 1e-9  # per value, for one pass over the training rows
_CODE_COPIES = {"image": 1.4, "table": 2.8}  # of the training codes; tables are scaled first
_MOST_DEFAULT_TRUNCATION = {"image": 24, "table": 256}


def _shorter_side(data: Profile) -> int:
    return min(data.shape[-2:])


def _truncations(data: Profile) -> dict[str, int]:
    most = min(_shorter_side(data) * 3 // 4, _MOST_DEFAULT_TRUNCATION[data.kind])
    return {"low": 1, "high": max(1, most)}


def truncated_width(settings: Settings, data: Profile) -> int:
    if "truncation" not in settings:
        return data.inputs
    side = settings["truncation"]
    return data.shape[0] * side * side if data.kind == "image" else side


def _pass_seconds(settings: Settings, data: Profile) -> float:
    return _PASS_SECONDS * data.rows * data.inputs


def _code_values(settings: Settings, data: Profile) -> float:
    return _CODE_COPIES[data.kind] * data.rows * truncated_width(settings, data)


_TRUNCATION = {
    "truncation": Setting(
        int,
        "D kept per axis and channel: D·D·C features for images, D for table rows",
        default=_truncations,
        suggested=_truncations,
        low=1,
        limit=_shorter_side,
        label="D={}".format,
    )
}
_BITS = {
    "bits": Setting(
        int,
        "bits stored per feature",
        default=32,
        choices=(32, 16, 8, 4),
        label=lambda bits: f"{bits}-bit" if bits < 32 else "",
    )
}

# DCT

_DCT = Preprocessing(
    steps=("dct:fit_low",),
    settings=_TRUNCATION | _BITS,
    width=truncated_width,
    seconds=_pass_seconds,
    memory=_code_values,
    picture="dct:picture",
)

# PCA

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
    return _pass_seconds(settings, data) + (products + decomposition) / FLOPS


def _pca_limits(data: Profile) -> dict[str, int]:
    """Centred rows have one direction fewer than their number, and a fold has fewer rows."""
    rows = data.rows - math.ceil(data.rows / data.folds) if data.folds > 1 else data.rows
    side = math.isqrt((rows - 1) // data.shape[0]) if data.kind == "image" else rows - 1
    return {"truncation": max(1, side)}


_PCA = Preprocessing(
    steps=("pca:fit",),
    settings=_TRUNCATION | _WHITENING | _BITS,
    width=truncated_width,
    seconds=_pca_seconds,
    memory=lambda s, data: _code_values(s, data) + 5 * data.inputs * pca_directions(s, data),
    stages=lambda s, data: {"pca": (s.get("scaling"), pca_directions(s, data))},
    useful_limits=_pca_limits,
    default_for=("image", "table"),
)

# PPDC

PPDC_MOST_INPUTS = 100  # the `fast` recipe projects wider rows on this many directions
PPDC_EPOCH_ROWS = 10_000  # the most that one of its epochs draws
# Fitted to measured trials.
_FAST_EPOCH_SECONDS, _PAPER_ROW_SECONDS = 0.4, 1e-5
_WIDTH_EXPONENT = 1.2  # the width is about the inputs to the power of this times the threshold

_PPDC_SETTINGS = {
    "ppdc_epochs": Setting(
        int, "epochs per pruning round", 2, suggested={"low": 1, "high": 4}, low=1, high=10_000
    ),
    "ppdc_rounds": Setting(int, "most pruning rounds", 15, low=1, high=1_000),
    "cosine_threshold": Setting(
        float,
        "units more alike than this are pruned",
        default=0.6,
        suggested={"low": 0.25, "high": 0.9},
        low=0,
        high=1,
        label="cos={:.2g}".format,
    ),
    "ppdc_recipe": Setting(str, "how PPDC is trained", "fast", choices=("fast", "paper")),
    "perceptual": Setting(
        str,
        "PPDC's perceptual term",
        derive=lambda settings, data: "mse" if settings["ppdc_recipe"] == "paper" else "kl",
        choices=("kl", "mse", "features", "none"),
    ),
    "ppdc_classifier_epoch": Setting(
        str,
        "which epoch of PPDC's classifier is kept (`best` is chosen on the validation rows, as in "
        "the paper; it flatters their score, and cannot go with folds)",
        default="last",
        choices=("last", "best"),
        single_split_only=("best",),
    ),
}


def _ppdc_width(settings: Settings, data: Profile) -> float:
    inputs = min(truncated_width(settings, data), PPDC_MOST_INPUTS)
    return inputs ** min(1, _WIDTH_EXPONENT * settings["cosine_threshold"])


def _ppdc_seconds(settings: Settings, data: Profile) -> float:
    epochs = settings["ppdc_epochs"]
    if settings["ppdc_recipe"] == "paper":
        row = _PAPER_ROW_SECONDS + 12 * truncated_width(settings, data) ** 2 / FLOPS
        training = epochs * settings["ppdc_rounds"] * data.rows * row
    else:
        training = _FAST_EPOCH_SECONDS * (1 + epochs) * min(1, 0.1 + data.rows / PPDC_EPOCH_ROWS)
    return _pass_seconds(settings, data) + training


def _ppdc_values(settings: Settings, data: Profile) -> float:
    width = truncated_width(settings, data)
    on_pixels = data.kind == "image" and "truncation" not in settings  # they are never copied
    values = 0 if on_pixels else _code_values(settings, data)
    if settings["ppdc_recipe"] == "paper":
        values += width * (2 * data.rows + 12 * width)
    return values


def _ppdc_stages(settings: Settings, data: Profile) -> dict[str, Any]:
    shaping = ("preprocessing", "scaling", "truncation", "ppdc_recipe", "ppdc_classifier_epoch")
    inputs = tuple(map(settings.get, shaping))
    training = tuple(settings[name] for name in _PPDC_SETTINGS)
    return {"projection": inputs, "classifier": inputs, "autoencoder": inputs + training}


_PPDC = Preprocessing(
    steps=("ppdc:fit",),
    settings=_PPDC_SETTINGS | _BITS,
    width=truncated_width,
    expected_width=_ppdc_width,
    seconds=_ppdc_seconds,
    memory=_ppdc_values,
    stages=_ppdc_stages,
    metrics=("perceptual_loss",),
    table_scaling="ppdc:fit_columns",
    suggested_for=("table",),
)

PREPROCESSINGS = {
    RAW: Preprocessing(
        steps=(),
        settings={},
        width=truncated_width,
        seconds=lambda settings, data: 0,
        memory=lambda settings, data: _code_values(settings, data) if data.kind == "table" else 0,
        table_scaling=None,
        picture="contract:pixels",
        default_for=("image", "table"),
    ),
    "dct": replace(_DCT, default_for=("image",)),
    "dct_end": replace(_DCT, steps=("dct:fit_high",)),
    "pca": _PCA,
    "ppdc": _PPDC,
    "dct_ppdc": replace(
        _PPDC,
        steps=("dct:fit_low", "ppdc:fit"),
        settings=_TRUNCATION | _PPDC_SETTINGS | _BITS,
        suggested_for=("image",),
    ),
}


def expected_width(settings: Settings, data: Profile) -> float:
    method = PREPROCESSINGS[settings["preprocessing"]]
    return (method.expected_width or method.width)(settings, data)
