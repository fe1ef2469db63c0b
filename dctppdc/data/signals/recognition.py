"""Whether what was read as a table or as images is signals. The training rows decide.

A finding changes no reading by itself. It becomes a note, and `init` writes `kind: signal`.
"""

import math

import numpy as np

from dctppdc.data.chunk import Reading
from dctppdc.data.dataset import TRAIN
from dctppdc.data.rows import Rows
from dctppdc.data.schema import Schema
from dctppdc.data.signals.samples import LEAST_ASPECT, LEAST_LENGTH

_ROWS = 256  # that are looked at
_LEAST_SIDE, _MOST_SIDE, _MOST_BYTE = 8, 128, 255  # of an image
# Limits on `_distance`. A signal's neighbouring samples lie within _SMOOTH of each other, and
# within _OF_DISTANT times the distance of far ones. An image's lines lie within _ALIKE.
_SMOOTH, _OF_DISTANT, _ALIKE = 0.1, 0.25, 0.5
# A recording's channels vary within a window, as slow sensors do not. Without a clock to go by,
# they must also follow their own past.
_LEAST_RATE, _LEAST_UNTIMED_ROWS = 2, 2000
_LAGS, _LEAST_MEMORY, _LEAST_WITHIN, _WINDOW = (1, 2, 3, 4), 0.3, 0.25, 32


def suggest_kind(
    rows: Rows, schema: Schema, x: np.ndarray, train: np.ndarray, reading: Reading
) -> None:
    """`x` holds the decoded rows."""
    options, sample = reading.options, x[train[:: math.ceil(len(train) / _ROWS)]]
    if options.kind or options.shape or schema.signal or rows.chunks[0].images:
        return
    if schema.kind == "image":
        finding = _of_images(sample, rows)
    else:
        finding = _of_rows(sample, rows, schema) or _of_columns(x, rows, schema)
    if finding:
        reading.note(f"{finding}. They are read as signals with `kind: signal`.")
        reading.suggested["kind"] = "signal"


def _distance(x: np.ndarray, lag: int, axis: int = -1) -> float:
    """One minus the median correlation, over the rows, of values `lag` apart along an axis."""
    x = np.moveaxis(x, axis, -1).astype(np.float64)
    x = np.nan_to_num(x - np.nansum(x, 0) / np.maximum(1, (~np.isnan(x)).sum(0)))
    x /= np.maximum(np.sqrt(np.square(x).sum(0)), np.finfo(float).tiny)
    return float(1 - np.median((x[..., lag:] * x[..., :-lag]).sum(0)))


def _of_images(x: np.ndarray, rows: Rows) -> str | None:
    raw = rows.chunks[0].array
    assert raw is not None
    short, long = sorted(x.shape[2:])
    if raw.ndim != 3 or long < max(LEAST_LENGTH, LEAST_ASPECT * short):
        return None
    across = 2 + int(np.argmin(x.shape[2:]))
    if short >= _LEAST_SIDE and (x.dtype == np.uint8 or _distance(x, 1, across) < _ALIKE):
        return None
    return f"The arrays of {x.shape[2]:,} x {x.shape[3]:,} look like channels and their samples"


def _is_flat_image(x: np.ndarray) -> bool:
    """Whether values resemble each other again after some distance, as an image's lines do."""
    width = x.shape[1]
    sides = [math.isqrt(width // channels) for channels in (1, 3)]
    lines = [sides[0]] if sides[0] ** 2 == width else []
    lines += [sides[1], 3 * sides[1]] if 3 * sides[1] ** 2 == width else []
    values = x[~np.isnan(x)]
    if (values == np.rint(values)).all() and values.min() >= 0 and values.max() <= _MOST_BYTE:
        lines += range(_LEAST_SIDE, min(width // _LEAST_SIDE, _MOST_SIDE) + 1)
    x = x[:, : _LEAST_SIDE * max([_MOST_SIDE, *lines])]
    return any(_distance(x, n) < _ALIKE * _distance(x, n // 2) for n in lines if n >= _LEAST_SIDE)


def _of_rows(x: np.ndarray, rows: Rows, schema: Schema) -> str | None:
    from dctppdc.data.signals.columns import is_ucr, numbered_channels

    channels = None if schema.text_columns else numbered_channels(schema.names)
    if channels is None or channels.size < len(schema.names):
        return None
    if is_ucr(rows.chunks[0]) and schema.label == schema.header[0]:
        return "The files are laid out as the UCR archive's series are"
    if (length := channels.shape[1]) < LEAST_LENGTH:
        return None
    near, far = (_distance(x[:, channels], lag) for lag in (1, length // 3))
    if near > min(_SMOOTH, _OF_DISTANT * far) or _is_flat_image(x):
        return None
    return "Neighbouring columns are alike, as samples or wavelengths are"


def _of_columns(x: np.ndarray, rows: Rows, schema: Schema) -> str | None:
    from dctppdc.data.signals.recordings import lists_cases, may_be_one, sample_rate

    table = rows.chunks[0].table
    if not table or not may_be_one(rows.chunks) or lists_cases(table):
        return None
    rate = sample_rate(table)
    if rate < _LEAST_RATE if rate else len(x) < _LEAST_UNTIMED_ROWS:
        return None
    x = np.delete(x[rows.given == TRAIN], schema.text_columns, 1).astype(np.float64)
    x = x[: len(x) // _WINDOW * _WINDOW]
    x = x[:, 2 * np.isnan(x).sum(0) < len(x)]
    if not x.size:
        return None
    x = np.where(np.isnan(x), np.nanmedian(x, 0), x)
    windows, tiny = x.reshape(-1, _WINDOW, x.shape[1]), np.finfo(float).tiny
    windows = windows - windows.mean(1, keepdims=True)
    within = np.square(windows).mean((0, 1))
    past = np.abs([(windows[:, lag:] * windows[:, :-lag]).mean((0, 1)) for lag in _LAGS]).max(0)
    moving = within > _LEAST_WITHIN * x.var(0) + tiny
    if not rate:
        moving &= past > _LEAST_MEMORY * within
    if 2 * moving.sum() < len(moving):
        return None
    return "The rows follow each other in time, as a recording's samples do"
