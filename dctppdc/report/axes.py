"""Axes for the trade-off charts. The page and the picture both draw positions, not values."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from dctppdc.config.metrics import METRICS, SCORES, show
from dctppdc.results.savings import plain, words

_KNEE = 0.015  # the score axis is about linear within this distance of the best, then logarithmic
_SCORE_TICK_GAP, _COST_TICK_GAP = 0.05, 0.085  # as shares of the axis
_MARGIN = 0.06  # at each end, as a share of the axis
_LEAST_SCORE_SPAN, _LEAST_DECADES = 0.01, 0.4
_ROUND_STEPS, _FINE_STEPS = (100, 50, 10), (5, 1)  # between score ticks, in thousandths


@dataclass(frozen=True)
class Axis:
    metric: str
    title: str
    place: Callable[[float], float]
    limits: tuple[float, float]  # positions
    ticks: dict[float, str]  # position -> label


def score_axis(metric: str, values: Sequence[float]) -> Axis:
    """The axis is stretched near the best value, where tenths of a point matter."""
    score = SCORES[metric]
    best = max(*values, _LEAST_SCORE_SPAN if score.is_share else values[0], key=score.merit)
    unit = score.unit(best) or 1
    worst = min(*values, best - score.merit(_LEAST_SCORE_SPAN * unit), key=score.merit)

    def place(value: float) -> float:
        below = score.loss(value - best) / (_KNEE * unit)
        return -math.log1p(below) if below > 0 else -below

    limits = _padded(place(worst), 0)
    room = _SCORE_TICK_GAP * (limits[1] - limits[0])
    top = 1 if score.is_share else 10 ** math.ceil(math.log10(max(abs(best), abs(worst))))
    roundest_first = [
        top * n / 1000
        for step in (*_ROUND_STEPS, *_FINE_STEPS)
        for n in range(1000, -1 if score.is_share else -1001, -step)
        if step in _ROUND_STEPS
        or abs(place(top * n / 1000) - place(top * (n - step) / 1000)) >= room
    ]
    ticks = _spaced(roundest_first, place, limits, _SCORE_TICK_GAP)
    labels = {place(v): f"{100 * v:.4g}%" if score.is_share else f"{v:.4g}" for v in ticks}
    return Axis(metric, f"Validation {plain(metric)} (top stretched)", place, limits, labels)


def cost_axis(metric: str, values: Sequence[float], every: Sequence[float]) -> Axis:
    """A logarithmic axis for `values`. Zero is drawn a decade below the least other of `every`."""
    positive = [value for value in every if value > 0] or [1.0]
    floor = min(positive) / 10

    def place(value: float) -> float:
        return math.log10(max(value, floor))

    low, high = place(min(values, default=1)), place(max(values, default=1))
    spare = max(0, _LEAST_DECADES - (high - low)) / 2
    limits = _padded(low - spare, high + spare)
    decades = range(math.floor(limits[0]), math.ceil(limits[1]) + 1)
    leading = (1, 2, 5) if limits[1] - limits[0] > 1 else (1, 2, 5, 3, 7, 1.5, 4)
    ticks = _spaced((n * 10.0**d for n in leading for d in decades), place, limits, _COST_TICK_GAP)
    unit = METRICS[metric].text.partition("}")[2]
    labels = {place(v): f"{v:,.10g}{unit}" for v in ticks if v > floor}
    if 0 in values:
        labels[place(0)] = show(metric, 0)
    title = words(metric).title.capitalize()
    return Axis(metric, f"{title} (log scale)", place, limits, labels)


def _padded(low: float, high: float) -> tuple[float, float]:
    margin = _MARGIN * (high - low)
    return low - margin, high + margin


def _spaced(
    values: Iterable[float],
    place: Callable[[float], float],
    limits: tuple[float, float],
    gap: float,
) -> list[float]:
    """Those of `values`, earlier ones first, that fit on the axis without crowding."""
    low, high = limits
    kept: dict[float, float] = {}
    for value in values:
        at = place(value)
        if low <= at <= high and all(abs(at - other) >= gap * (high - low) for other in kept):
            kept[at] = value
    return sorted(kept.values())
