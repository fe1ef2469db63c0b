"""Principal components."""

import bisect
import math
from dataclasses import replace
from typing import NamedTuple

from dctppdc.config.declarations import FLOPS, Preprocessing, Profile, Setting, Settings
from dctppdc.config.preprocessings.common import (
    BITS,
    OPTIONAL_WIDTH,
    TRUNCATION,
    UNITS,
    code_values,
    matrix_outline,
    on,
    pass_seconds,
    truncated_width,
    units_outline,
)

SAMPLE_ROWS, SAMPLE_PASSES = 8192, 3  # subspace iteration starts on a sample of the rows
OVERSAMPLING = 16  # extra directions, which make it converge sooner
_LARGEST_MATRIX = 4096  # past this side, a matrix is too large to decompose
_LEAST_DIRECTIONS = 16
# An exact solver is used if it costs next to nothing, or at most this many times as much as
# iteration.
_NEGLIGIBLE_FLOPS, _MOST_EXACT_FACTOR = 1e10, 2
_WHITENING = {
    "whitening": Setting(
        float,
        "Each component is divided by its standard deviation raised to this power. Try 0.5 for "
        "spectra",
        default=0.0,
        suggested=lambda data: [0, 0.5] if data.kind != "image" else None,
        low=0,
        high=1,
        label=lambda power: f"whitened {power:.2g}" if power else "",
    )
}


def width(settings: Settings, data: Profile) -> int:
    return settings.get("code_width") or truncated_width(settings, data)


class Solver(NamedTuple):
    name: str  # covariance, gram or iteration
    directions: int
    flops: float


def solver(settings: Settings, data: Profile) -> Solver:
    """The cheapest way to this trial's components, which is what the trial is charged.

    Widths share a decomposition by rounding up, so a result never depends on which ran first.
    """
    rows, inputs = data.rows, data.inputs
    count = min(max(_LEAST_DIRECTIONS, 1 << (width(settings, data) - 1).bit_length()), inputs)
    side = min(rows, inputs)
    flops = rows * inputs * side + 8 * side**3
    exact = Solver("covariance", inputs, flops)
    if rows < inputs and flops + 8 * inputs**3 > _NEGLIGIBLE_FLOPS:
        exact = Solver("gram", count, flops + inputs * count * (2 * rows + 4 * count))
    visits, columns = rows + SAMPLE_PASSES * min(rows, SAMPLE_ROWS), count + OVERSAMPLING
    iteration = Solver("iteration", count, 4 * inputs * columns * (visits + 8 * columns))
    affordable = exact.flops <= max(_NEGLIGIBLE_FLOPS, _MOST_EXACT_FACTOR * iteration.flops)
    return exact if affordable and side <= _LARGEST_MATRIX else iteration


def _seconds(settings: Settings, data: Profile) -> float:
    encoding = 2 * data.rows * data.inputs * width(settings, data)
    return 2 * pass_seconds(settings, data) + (solver(settings, data).flops + encoding) / FLOPS


def _memory(settings: Settings, data: Profile) -> float:
    chosen = solver(settings, data)
    centred = data.rows * data.inputs if chosen.name == "gram" else 0
    codes = code_values(settings, data) * width(settings, data) / truncated_width(settings, data)
    scaled = data.rows * data.inputs if data.kind != "image" else 0
    return codes + scaled + centred + 5 * data.inputs * chosen.directions


def _limits(data: Profile) -> dict[str, int]:
    """Centred rows have one direction fewer than their number, and a fold has fewer rows."""
    rows = data.rows - math.ceil(data.rows / data.folds) if data.folds > 1 else data.rows
    most = max(1, rows - 1)
    sides = range(1, min(data.axes) + 1)
    side = bisect.bisect(sides, most, key=lambda d: truncated_width({"truncation": d}, data))
    return {"truncation": max(1, side), "code_width": most}


_TRUNCATION = {
    "truncation": replace(TRUNCATION["truncation"], when=lambda s: "code_width" not in s)
}
_PCA = Preprocessing(
    steps=(UNITS, "pca:fit"),
    settings=_TRUNCATION | OPTIONAL_WIDTH | _WHITENING | BITS,
    width=width,
    seconds=_seconds,
    memory=_memory,
    outline=lambda s, data, width: units_outline(s, data) + matrix_outline(s, data.inputs, width),
    stages=lambda s, data: {"pca": (s.get("scaling"), solver(s, data).directions)},
    useful_limits=_limits,
    default_for=("image", "table", "signal"),
    goals=on(("image", "table", "signal")),
)

ENTRIES = {"pca": _PCA}
