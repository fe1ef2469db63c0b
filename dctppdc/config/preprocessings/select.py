"""A choice among the original inputs."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dctppdc.config.declarations import FLOPS, Goal, Operations, Preprocessing, Profile, Settings
from dctppdc.config.preprocessings import dct, plain
from dctppdc.config.preprocessings.common import (
    BITS,
    CODE_WIDTH,
    UNITS,
    matrix_outline,
    pass_seconds,
    units_outline,
)
from dctppdc.program.operations import Take

PRUNE_ONE_IN = 8  # of the inputs that are left, in each round
CHANNEL_SUMMARY = 8  # cosines, and as many bands, by which a channel is ranked
_SAMPLE_VALUES = 1 << 24
_VALUES_PER_ROW, _VALUES = 4, (512, 2048)
_UNITS_PER_ROOT_ROW, _UNITS = 2, (32, 128)
_STEPS_PER_ROOT_ROW, _STEPS = 8, (150, 800)
_STEP_SECONDS, _STEP_PRODUCTS, _PASSES = 6e-5, 1000, 6  # fitted to measured rankings


@dataclass(frozen=True)
class RankingPlan:
    """The size of the network that is pruned. Few rows are ranked better by a small one."""

    rows: int
    values: int  # wider rows are screened down to this many first
    units: int
    steps: int  # before the first round; each later one takes a quarter as many

    @classmethod
    def of(cls, rows: int, values: int) -> "RankingPlan":
        def within(bounds: tuple[int, int], wanted: float) -> int:
            return min(max(round(wanted), bounds[0]), bounds[1])

        values = min(values, within(_VALUES, _VALUES_PER_ROW * rows))
        rows = min(rows, _SAMPLE_VALUES // max(values, _VALUES[0]))
        units = within(_UNITS, _UNITS_PER_ROOT_ROW * math.sqrt(rows))
        return cls(rows, values, units, within(_STEPS, _STEPS_PER_ROOT_ROW * math.sqrt(rows)))


def choosable(data: Profile) -> int:
    """How many columns, pixels or samples there are."""
    return math.prod(data.axes) if data.kind == "image" else data.original_inputs


def _most_values(settings: Settings, data: Profile) -> int:
    if data.widths:
        return sum(sorted(data.widths)[-settings["code_width"] :])
    return round(_usual_values(settings, data))


def _usual_values(settings: Settings, data: Profile) -> float:
    return data.inputs * min(1, settings["code_width"] / choosable(data))


def _seconds(settings: Settings, data: Profile) -> float:
    plan = RankingPlan.of(data.rows, data.inputs)
    rounds = PRUNE_ONE_IN * math.log1p(min(choosable(data), plan.values) / PRUNE_ONE_IN)
    weights = plan.units * (plan.values * (4 + PRUNE_ONE_IN) + plan.units * rounds)
    training = plan.steps / 4 * (rounds * _STEP_SECONDS + weights * _STEP_PRODUCTS / FLOPS)
    return _PASSES * pass_seconds(settings, data) + training


def _values_held(settings: Settings, data: Profile) -> float:
    plan = RankingPlan.of(data.rows, data.inputs)
    ranking = plan.values * (3 * plan.rows + 8 * plan.values)
    scaled = 0 if data.kind == "image" else data.rows * data.inputs
    return max(ranking, scaled) + 2 * data.rows * _most_values(settings, data)


def _outline(settings: Settings, data: Profile, width: int) -> Operations:
    """Of inputs that lie apart, or of a table's columns that become about `width` values."""
    total = choosable(data)
    count = min(settings["code_width"], total)
    if not data.widths:
        places = np.arange(count) ** 2 * (total - count) // count**2 + np.arange(count)
        return [Take((np.arange(0, data.inputs, total)[:, None] + places).ravel())]
    widths = np.array(data.widths)
    order = widths.argsort(kind="stable")
    sums = np.convolve(widths[order], [1] * count, "valid")
    start = min(int(sums.searchsorted(width)), total - count)
    kept, widest = (
        np.bincount(order[start : start + count], minlength=total),
        order[start + count - 1],
    )
    spare = np.clip(sums[start] - width, 0, widths[widest] - 1)  # values that the widest gives up
    is_kept = kept.repeat(widths)
    is_kept[widths[:widest].sum() :][:spare] = 0
    return [Take(np.flatnonzero(is_kept))]


def _whitened_outline(settings: Settings, data: Profile, width: int) -> Operations:
    [kept] = _outline(settings, data, width)
    return [*units_outline(settings, data), kept, *matrix_outline(settings, kept.size, kept.size)]


def _goals(data: Profile) -> tuple[Goal, ...]:
    """On images and signals a transform gets more out of each value, and sensors go as a whole."""
    if data.kind == "table":
        return ("inputs", "model", "bytes")
    return () if _channel_goals(data) else ("inputs",)


def _channel_goals(data: Profile) -> tuple[Goal, ...]:
    return ("inputs",) if data.kind == "signal" and data.channels > 1 else ()


def with_kept_channels(settings: Settings, data: Profile) -> Profile:
    return replace(data, shape=(min(settings["code_width"], data.channels), *data.axes))


def _after_channels(then: Preprocessing, *steps: str, **others: Any) -> Preprocessing:
    """A choice among a signal's channels, and `then` on those that are kept."""

    def seconds(settings: Settings, data: Profile) -> float:
        widths = (2 * CHANNEL_SUMMARY,) * data.channels
        summary = replace(data, kind="table", shape=(sum(widths),), widths=widths)
        choosing = _PASSES * pass_seconds(settings, data) + _seconds(settings, summary)
        return choosing + then.seconds(settings, with_kept_channels(settings, data))

    def outline(settings: Settings, data: Profile, width: int) -> Operations:
        kept = with_kept_channels(settings, data)
        first = [Take(np.arange(kept.inputs)), *units_outline(settings, kept)]
        return first + then.outline(settings, kept, width)

    return Preprocessing(
        steps=(UNITS, "select:fit_channels", *steps),
        settings=CODE_WIDTH | dict(then.settings) | BITS,
        kinds=("signal",),
        width=lambda settings, data: then.width(settings, with_kept_channels(settings, data)),
        seconds=seconds,
        outline=outline,
        memory=lambda settings, data: 2 * data.rows * data.inputs,
        stages=lambda settings, data: {"ranking": "of channels"},
        useful_limits=lambda data: then.useful_limits(data) | {"code_width": data.channels},
        invertible=then.invertible,
        goals=_channel_goals,
        **others,
    )


_SELECT = Preprocessing(
    steps=("select:fit",),
    settings=CODE_WIDTH | BITS,
    width=_most_values,
    expected_width=_usual_values,
    seconds=_seconds,
    memory=_values_held,
    outline=_outline,
    stages=lambda settings, data: {"ranking": ()},
    useful_limits=lambda data: {"code_width": choosable(data)},
    goals=_goals,
)

ENTRIES = {
    "select": _SELECT,
    "select_whitened": replace(
        _SELECT,
        steps=(UNITS, "select:fit", "select:fit_whitening"),
        kinds=("table", "signal"),
        outline=_whitened_outline,
        stages=lambda settings, data: {"ranking": ("scaled", settings.get("scaling"))},
        goals=lambda data: _goals(data) if data.kind == "signal" else (),
    ),
    "select_channels": _after_channels(
        plain.ENTRIES[plain.RAW], picture=lambda s, data: ([], with_kept_channels(s, data).shape)
    ),
    "select_bands": _after_channels(dct.ENTRIES["dct_bands"], "select:fit_bands"),
}
