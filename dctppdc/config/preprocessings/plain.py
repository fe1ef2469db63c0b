"""Inputs as they are."""

from typing import get_args

from dctppdc.config.declarations import Goal, Preprocessing
from dctppdc.config.preprocessings.common import code_values, truncated_width

RAW = "raw"  # the baseline that every compressor is compared with

ENTRIES = {
    RAW: Preprocessing(
        steps=(),
        settings={},
        width=truncated_width,
        seconds=lambda settings, data: 0,
        memory=lambda settings, data: code_values(settings, data) if data.kind == "table" else 0,
        table_scaling=None,
        picture="contract:pixels",
        default_for=("image", "table", "signal"),
        goals=lambda data: get_args(Goal),
    ),
}
