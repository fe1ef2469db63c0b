"""Inputs as they are, or plainly downscaled."""

from typing import get_args

from dctppdc.config.declarations import Footprint, Goal, Preprocessing, Profile, Settings
from dctppdc.config.preprocessings.common import (
    BITS,
    TRUNCATION,
    code_values,
    pass_seconds,
    truncated_width,
)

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
        table_scaling=None,
        picture="contract:pixels",
        default_for=("image", "table", "signal"),
        goals=lambda data: get_args(Goal),
    ),
    "resize": Preprocessing(
        steps=("resize:fit",),
        settings=TRUNCATION | BITS,
        width=truncated_width,
        seconds=pass_seconds,
        memory=code_values,
        footprint=lambda settings, data, width: Footprint(multiply_adds=data.inputs),
        kinds=("image", "signal"),
        downsamples=True,
        picture="resize:picture",
        suggested_for=("image", "signal"),
        goals=lambda data: ("time", "bytes", "model"),
    ),
}
