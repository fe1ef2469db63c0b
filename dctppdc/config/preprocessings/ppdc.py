"""The pruned autoencoder, on the inputs or on their truncated DCT."""

import math
from dataclasses import replace
from typing import Any

from dctppdc.config.declarations import FLOPS, Operations, Preprocessing, Profile, Setting, Settings
from dctppdc.config.preprocessings.common import (
    BITS,
    OPTIONAL_WIDTH,
    TRUNCATION,
    code_values,
    matrix_outline,
    on,
    pass_seconds,
    truncated_width,
    units_outline,
)
from dctppdc.config.preprocessings.dct import cosines

_MOST_INPUTS = 100
PPDC_EPOCH_ROWS = 10_000  # the most that one of its epochs draws
_LABEL_STEPS_PER_ROOT_ROW = 9
# Fitted to measured trials.
_FAST_EPOCH_SECONDS, _LAST_ROUND_SECONDS, _PAPER_ROW_SECONDS = 0.18, 0.25, 1e-5
_LABEL_STEP_SECONDS, _LABEL_UNIT_SECONDS = 1.8e-4, 6e-6
_WIDTH_EXPONENT = 1.2  # the width is about the inputs to the power of this times the threshold


def _perceptual(settings: Settings, data: Profile) -> str:
    if settings["ppdc_recipe"] == "paper":
        return "mse"
    return "labels" if "code_width" in settings and not settings.get("frozen") else "kl"


def label_steps(rows: int) -> int:
    return math.ceil(_LABEL_STEPS_PER_ROOT_ROW * math.sqrt(rows))


def most_inputs(settings: Settings) -> int:
    """The `fast` recipe projects wider rows on this many principal directions."""
    return _MOST_INPUTS * math.ceil(settings.get("code_width", 1) / _MOST_INPUTS)


_PPDC_SETTINGS = {
    "ppdc_epochs": Setting(
        int,
        "The epochs in each pruning round",
        2,
        suggested={"low": 1, "high": 4},
        low=1,
        high=10_000,
    ),
    "ppdc_rounds": Setting(int, "The largest number of pruning rounds", 15, low=1, high=1_000),
    "cosine_threshold": Setting(
        float,
        "Units whose cosine similarity exceeds this are merged",
        default=0.6,
        shapes=False,
        suggested={"low": 0.25, "high": 0.9},
        low=0,
        high=1,
        label="cos={:.2g}".format,
    ),
    **OPTIONAL_WIDTH,
    "ppdc_recipe": Setting(str, "How PPDC is trained", "fast", choices=("fast", "paper")),
    "perceptual": Setting(
        str,
        "PPDC's [perceptual loss](methods.md#ppdc)",
        derive=_perceptual,
        choices=("kl", "mse", "features", "none", "labels"),
    ),
    "ppdc_classifier_epoch": Setting(
        str,
        "Which epoch of PPDC's classifier is kept. `best` is chosen on the validation rows, as in "
        "the paper, so it inflates their score and cannot be used with folds",
        default="last",
        choices=("last", "best"),
        single_split_only=("best",),
        when=lambda settings: not settings.get("frozen"),  # that model is then PPDC's classifier
    ),
}


def most_width(settings: Settings, data: Profile) -> int:
    return min(truncated_width(settings, data), settings.get("code_width", data.inputs))


def _ppdc_width(settings: Settings, data: Profile) -> float:
    if "code_width" in settings:
        return most_width(settings, data)
    inputs = min(truncated_width(settings, data), _MOST_INPUTS)
    return inputs ** min(1, _WIDTH_EXPONENT * settings["cosine_threshold"])


def _ppdc_seconds(settings: Settings, data: Profile) -> float:
    epochs, inputs = settings["ppdc_epochs"], truncated_width(settings, data)
    if settings["ppdc_recipe"] == "paper":
        row = _PAPER_ROW_SECONDS + 12 * inputs**2 / FLOPS
        return pass_seconds(settings, data) + epochs * settings["ppdc_rounds"] * data.rows * row
    rounds = _FAST_EPOCH_SECONDS * (1 + epochs) * min(1, 0.1 + data.rows / PPDC_EPOCH_ROWS)
    projection = 6 * data.rows * inputs * min(inputs, most_inputs(settings)) / FLOPS
    last_round = _LAST_ROUND_SECONDS
    if settings["perceptual"] == "labels":
        step = _LABEL_STEP_SECONDS + _LABEL_UNIT_SECONDS * most_width(settings, data)
        last_round = label_steps(data.rows) * step
    return pass_seconds(settings, data) + rounds + projection + last_round


def _ppdc_values(settings: Settings, data: Profile) -> float:
    width = truncated_width(settings, data)
    on_pixels = data.kind == "image" and "truncation" not in settings  # they are never copied
    values = 0 if on_pixels else code_values(settings, data)
    if settings["ppdc_recipe"] == "paper":
        values += width * (2 * data.rows + 12 * width)
    return values


def _ppdc_outline(settings: Settings, data: Profile, width: int) -> Operations:
    transform = [cosines(settings, data)] if "truncation" in settings else []
    matrix = matrix_outline(settings, truncated_width(settings, data), width)
    return [*units_outline(settings, data), *transform, *matrix]


def _ppdc_stages(settings: Settings, data: Profile) -> dict[str, Any]:
    shaping = ("preprocessing", "scaling", "truncation", "ppdc_recipe", "ppdc_classifier_epoch")
    inputs = (*map(settings.get, shaping), most_inputs(settings))
    training = tuple(map(settings.get, _PPDC_SETTINGS))
    if settings.get("frozen"):  # the user's model is the classifier
        return {"projection": inputs, "autoencoder": (*inputs, *training, settings["model"])}
    return {"projection": inputs, "classifier": inputs, "autoencoder": inputs + training}


_PPDC = Preprocessing(
    steps=("ppdc:fit_units", "ppdc:fit"),
    settings=_PPDC_SETTINGS | BITS,
    width=most_width,
    expected_width=_ppdc_width,
    seconds=_ppdc_seconds,
    memory=_ppdc_values,
    outline=_ppdc_outline,
    stages=_ppdc_stages,
    metrics=("perceptual_loss",),
    goals=on(("table",)),
)

ENTRIES = {
    "ppdc": _PPDC,
    "dct_ppdc": replace(
        _PPDC,
        steps=("ppdc:fit_units", "fixed:fit_low", "ppdc:fit"),
        settings=TRUNCATION | _PPDC_SETTINGS | BITS,
        goals=on(("image",)),
    ),
}
