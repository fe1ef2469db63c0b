"""Inputs as they are, or plainly downscaled."""

from typing import get_args

from dctppdc.config.declarations import Goal, Preprocessing, Profile, Settings
from dctppdc.config.preprocessings.common import (
    BITS,
    TRUNCATION,
    UNITS,
    code_values,
    on,
    pass_seconds,
    planes,
    truncated_shape,
    truncated_width,
    units_outline,
)
from dctppdc.program.transforms import Average

RAW = "raw"  # the baseline that every compressor is compared with


def _raw_values(settings: Settings, data: Profile) -> float:
    """The rows are copied only to scale a table's columns, or to round them."""
    copied = data.kind == "table" or settings.get("bits", 32) < 32
    return code_values(settings, data) if copied else 0


ENTRIES = {
    RAW: Preprocessing(
        steps=(),
        settings=BITS,
        width=truncated_width,
        seconds=lambda settings, data: 0,
        memory=_raw_values,
        outline=lambda settings, data, width: [],
        picture=lambda settings, data: ([], data.shape),
        default_for=("image", "table", "signal"),
        goals=lambda data: get_args(Goal),
    ),
    "resize": Preprocessing(
        steps=(UNITS, "fixed:fit_resize"),
        settings=TRUNCATION | BITS,
        width=truncated_width,
        seconds=pass_seconds,
        memory=code_values,
        outline=lambda s, data, width: [*units_outline(s, data), Average(*planes(s, data))],
        kinds=("image", "signal"),
        picture=lambda settings, data: ([], truncated_shape(settings, data)),
        goals=on(("image", "signal"), "model"),
    ),
}
