"""Columns that tell the time or count the rows. They order the rows, and are never inputs."""

import math
import re
import warnings
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dctppdc.data.names import name_words
from dctppdc.data.tables import cells
from dctppdc.data.tables.table import Table

_SECONDS = {"s": 1, "sec": 1, "secs": 1, "seconds": 1, "ms": 1e-3, "millis": 1e-3}
_SECONDS |= {"milliseconds": 1e-3, "us": 1e-6, "micros": 1e-6, "ns": 1e-9}
_TIME_WORDS = {"t", "time", "timestamp", "elapsed", "datetime", "ts"}
_DATE_WORDS = {"date", "datetime", "timestamp", "day", "dob", "datum", "fecha", "when"}
_DAY = 86_400
# Seconds since 1970, and a spreadsheet's days since 1900. The first range of each needs a name or
# an order as further evidence. Nothing else is likely to lie wholly within the second.
_EPOCH, _RECENT_EPOCH = (3e8, 4e9), (1.2e9, 2e9)
_SERIAL, _RECENT_SERIAL = (7_000, 73_000), (40_000, 48_000)
_MOST_RECENT = 2  # more such columns are a sensor's counts
_HEAD_ROWS, _LEAST_STEPS = 200, 7
_LEAST_FRACTIONS = 200  # fewer evenly spaced fractions may be the levels of an experiment
_IN_ORDER, _EVEN, _STEP_JITTER = 0.7, 0.85, 0.2  # shares of the steps, and of one step
_LONGEST_CYCLE = 31  # hours and the days of a month come round again, and are inputs
_PAUSE = 5  # a step this many times the usual one is a pause
_RESTART, _RARE = 16, 1 / 8  # a clock that seldom goes back by this many steps starts anew
_RATE_JITTER = 1e-3  # a rate this near a whole number is taken for it


def find_clocks(table: Table) -> list[int]:
    """Those most likely to give the rows' order come first."""
    head = table.take(slice(_HEAD_ROWS))
    steps, low = np.diff(head.values, axis=0), np.fmin.reduce(head.values)
    rises, falls = (steps > 0).sum(0), (steps < 0).sum(0)
    in_order = np.maximum(rises, falls) >= _IN_ORDER * (rises + falls)
    recent = (low >= _RECENT_SERIAL[0]) & (np.fmax.reduce(head.values) <= _RECENT_SERIAL[1])
    recent &= recent.sum() <= _MOST_RECENT
    is_date = _are_dates(head)
    in_order |= np.array([name[0] in "tT" for name in table.names], bool)  # times may be shuffled
    found = [
        int(i)
        for i in np.flatnonzero(is_date | (~np.isnan(low) & (in_order | (low >= _SERIAL[0]))))
        if is_date[i] or _is_clock(table.names[i], table.values[:, i], recent[i])
    ]

    def rank(i: int) -> tuple[bool, bool]:
        values, are_dates = times(head, i)
        return not (are_dates or names_time(table.names[i])), not _is_in_order(values)

    return sorted(found, key=rank) if len(found) > 1 else found


def names_time(name: str) -> bool:
    return bool({*name_words(name)} & {*_TIME_WORDS, *_DATE_WORDS, *_SECONDS})


def _are_dates(table: Table) -> np.ndarray:
    dates = (table.flags & (cells.TEXT | cells.OTHER) == cells.TEXT | cells.OTHER).sum(0)
    return 2 * dates > table.has(cells.TEXT).sum(0) + (~np.isnan(table.values)).sum(0)


def _moves(values: np.ndarray) -> np.ndarray:
    steps = np.diff(values[~np.isnan(values)])
    return steps[steps != 0]


def _is_in_order(values: np.ndarray, share: float = _IN_ORDER) -> bool:
    moves = _moves(values)
    return len(moves) >= _LEAST_STEPS and abs((moves > 0).mean() - 0.5) >= share - 0.5


def _is_clock(name: str, values: np.ndarray, may_be_recent: bool) -> bool:
    values, words = values[~np.isnan(values)], {*name_words(name)}
    if not np.isfinite(values).all() or values.min() == values.max():
        return False
    if _calendar(name, values, may_be_recent) is not None:
        return True
    named = bool(words) and words <= {*_TIME_WORDS, *_SECONDS} and not re.search(r"\d", name)
    if named and ticks(np.unique(values)) and len(np.unique(values)) > _LEAST_FRACTIONS:
        return True
    counts = names_time(name) or len(values) >= _LEAST_FRACTIONS or (values % 1 == 0).all()
    return _is_in_order(values) and (named or (counts and ticks(values) and not _is_cycle(values)))


def ticks(values: np.ndarray) -> bool:
    """Whether it moves by equal steps at equal intervals, as no column that was sorted does."""
    steps = np.diff(values[~np.isnan(values)])
    at = np.flatnonzero(steps)
    if len(at) < _LEAST_STEPS:
        return False
    moves, waits = steps[at], np.diff(at)
    even = np.abs(moves / (np.median(moves) or np.inf) - 1) <= _STEP_JITTER
    if np.median(waits) > 1 and len(at) <= _LONGEST_CYCLE:  # such as the levels of an experiment
        return False
    return min(even.mean(), (np.abs(waits - np.median(waits)) <= 1).mean()) >= _EVEN


def _is_cycle(values: np.ndarray) -> bool:
    return not _is_in_order(values, 1) and len(np.unique(values)) <= _LONGEST_CYCLE


def _calendar(name: str, values: np.ndarray, may_be_recent: bool = True) -> np.ndarray | None:
    """Numbers that stand for dates, as seconds."""
    low, high, words = np.nanmin(values), np.nanmax(values), {*name_words(name)}
    if low < _SERIAL[0]:
        return None
    whole = not (values > np.floor(values)).any()
    for digits in (1, 100, 10**4, 10**6):  # 20240131, which hours, minutes and seconds may follow
        if whole and 19_000_101 <= low // digits <= high // digits <= 21_001_231:
            with suppress(ValueError):
                return _from_digits(values * (10**6 // digits))
    sure = words & _DATE_WORDS or _is_in_order(values, 0.95)
    first, last = _EPOCH if sure or words & _TIME_WORDS else _RECENT_EPOCH
    for unit in (1, 1e3, 1e6, 1e9):
        if first <= low / unit and high / unit <= last:
            return values / unit
    first, last = _SERIAL if words & _DATE_WORDS else _RECENT_SERIAL
    is_serial = first <= low and high <= last and (sure or (whole and may_be_recent))
    return values * _DAY if is_serial else None


def _from_digits(values: np.ndarray) -> np.ndarray:
    year, month, day, hour, minute, second = (
        values // 100**place % (100 if place < 5 else 10_000) for place in range(5, -1, -1)
    )
    if ((month < 1) | (month > 12) | (day < 1) | (day > 31) | (hour > 24)).any():
        raise ValueError
    months = np.nan_to_num(12 * (year - 1970) + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]").astype(float) + day - 1
    return _DAY * days + 3600 * hour + 60 * minute + second


def times(table: Table, column: int) -> tuple[np.ndarray, bool]:
    """The column's times, with NaN for an empty cell, and whether they are dates in seconds."""
    table = table.select([column])
    values = table.values[:, 0].astype(np.float64)
    if _are_dates(table)[0]:
        words = table.words[:, 0]
        return _parsed(
            table.vocabulary.take(pa.array(words, mask=~table.has(cells.TEXT)[:, 0]))
        ), True
    dates = None if np.isnan(values).all() else _calendar(table.names[0], values)
    return (values, False) if dates is None else (dates, True)


def _parsed(texts: pa.Array) -> np.ndarray:
    """Of 01/02/2024 and its like, the reading that fits more cells, or else jumps about less."""

    def seconds(dates: np.ndarray) -> np.ndarray:
        return (dates - np.datetime64(0, "s")) / np.timedelta64(1, "s")

    with suppress(pa.ArrowInvalid):
        dates = pc.utf8_rtrim(texts, "Z").cast(pa.timestamp("ns"))
        return seconds(dates.to_numpy(zero_copy_only=False))
    import pandas as pd  # which is slow to import

    with warnings.catch_warnings(action="ignore"):
        readings = [
            pd.to_datetime(texts.to_pylist(), errors="coerce", utc=True, dayfirst=day_first)
            for day_first in (False, True)
        ]
    found = (seconds(each.tz_localize(None).to_numpy()) for each in readings)
    return min(found, key=lambda each: (np.isnan(each).sum(), np.abs(_moves(each)).sum()))


def in_order(times: np.ndarray, may_restart: bool) -> np.ndarray:
    """The rows' indices, the earliest first. A row without a time follows the one above it."""
    index, moves = np.arange(len(times)), _moves(times)
    times = times[np.maximum.accumulate(np.where(np.isnan(times), 0, index))]
    if (moves < 0).sum() > (moves > 0).sum():
        index, times, moves = index[::-1], times[::-1], -moves
    if not (moves < 0).any():
        return index
    restarts = np.diff(times, prepend=times[0]) < -_RESTART * np.median(np.abs(moves))
    restarts |= (np.diff(times, prepend=times[0]) < 0) & (times == np.nanmin(times))
    restarts &= may_restart and _is_in_order(times) and restarts.sum() <= _RARE * len(moves)
    return index[np.lexsort((np.nan_to_num(times, nan=-np.inf), np.cumsum(restarts)))]


def pauses(times: np.ndarray) -> np.ndarray:
    """Whether the clock jumps or goes back before each row but the first."""
    steps = np.diff(times)
    forward = steps[steps > 0]
    return (steps < 0) | (steps > _PAUSE * (np.quantile(forward, 0.9) if len(forward) else np.inf))


def sample_rate(name: str, times: np.ndarray, are_dates: bool) -> float | None:
    """Rows per second, if the clock's unit is plain.

    Times may be rounded, even to whole seconds, so it goes by the spans from one tick to the next.
    """
    steps = np.diff(times)
    at = np.flatnonzero(np.nan_to_num(steps))
    steady = ~pauses(times)[at]
    if not (spans := steady[1:] & steady[:-1]).any():
        return None
    step, words = float(steps[at][1:][spans].sum() / np.diff(at)[spans].sum()), name_words(name)
    if not are_dates:
        in_seconds = step < 1 and bool(_TIME_WORDS & {*words})
        step *= next((_SECONDS[word] for word in words if word in _SECONDS), in_seconds)
    if not step:
        return None
    whole = round(1 / step)
    return (
        whole if math.isclose(1 / step, whole, rel_tol=_RATE_JITTER) else float(f"{1 / step:.4g}")
    )
