"""The truncated DCT."""

from dataclasses import replace

from dctppdc.config.declarations import Preprocessing
from dctppdc.config.preprocessings.common import (
    BITS,
    TRUNCATION,
    code_values,
    pass_seconds,
    truncated_width,
)

_DCT = Preprocessing(
    steps=("dct:fit_low",),
    settings=TRUNCATION | BITS,
    width=truncated_width,
    seconds=pass_seconds,
    memory=code_values,
    picture="dct:picture",
    goals=lambda data: ("time", "bytes", "model"),
)

ENTRIES = {
    "dct": replace(_DCT, default_for=("image", "signal")),
    "dct_end": replace(_DCT, steps=("dct:fit_high",)),
}
