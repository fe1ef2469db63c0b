"""Whether what was read as a table or as images has a signal in each row."""

import math

import numpy as np

from dctppdc.data.rows import Rows
from dctppdc.data.schema import Schema
from dctppdc.data.signals.samples import LEAST_ASPECT, LEAST_LENGTH

_ROWS = 256  # that are looked at
_LEAST_SIDE, _MOST_SIDE, _MOST_BYTE = 8, 128, 255  # of an image
# Limits on `_distance`. A signal's neighbouring samples lie within _SMOOTH of each other, and
# within _OF_DISTANT times the distance of far ones. An image's lines lie within _ALIKE.
_SMOOTH, _OF_DISTANT, _ALIKE = 0.1, 0.25, 0.5


def why_signals(rows: Rows, schema: Schema, x: np.ndarray, train: np.ndarray) -> str | None:
    """`x` holds the decoded rows."""
    sample = x[train[:: math.ceil(len(train) / _ROWS)]]
    if schema.signal or rows.chunks[0].images:
        return None
    return _of_images(sample, rows) if schema.kind == "image" else _of_rows(sample, rows, schema)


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
