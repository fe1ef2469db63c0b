"""The pruned autoencoder, on the inputs or on their truncated DCT."""

from dataclasses import replace
from typing import Any

from dctppdc.config.declarations import FLOPS, Preprocessing, Profile, Setting, Settings
from dctppdc.config.preprocessings.common import (
    BITS,
    TRUNCATION,
    code_values,
    pass_seconds,
    truncated_width,
)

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
    return pass_seconds(settings, data) + training


def _ppdc_values(settings: Settings, data: Profile) -> float:
    width = truncated_width(settings, data)
    on_pixels = data.kind == "image" and "truncation" not in settings  # they are never copied
    values = 0 if on_pixels else code_values(settings, data)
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
    settings=_PPDC_SETTINGS | BITS,
    width=truncated_width,
    expected_width=_ppdc_width,
    seconds=_ppdc_seconds,
    memory=_ppdc_values,
    stages=_ppdc_stages,
    metrics=("perceptual_loss",),
    table_scaling="ppdc:fit_columns",
    suggested_for=("table",),
)

ENTRIES = {
    "ppdc": _PPDC,
    "dct_ppdc": replace(
        _PPDC,
        steps=("dct:fit_low", "ppdc:fit"),
        settings=TRUNCATION | _PPDC_SETTINGS | BITS,
        suggested_for=("image",),
    ),
}
