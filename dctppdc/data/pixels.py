"""Image arrays: their layout and their scale."""

import math
from collections.abc import Callable

import numpy as np

from dctppdc.config.data_options import DataSpec
from dctppdc.data.chunk import Chunk
from dctppdc.data.schema import Pixels, Schema
from dctppdc.errors import InputError

_LARGEST = np.finfo(np.float32).max


def check_finite(x: np.ndarray, where: Callable[[int], str]) -> None:
    if x.dtype.kind not in "biuf":
        raise InputError(f"{where(0)} holds {x.dtype} values; pixels must be real numbers.")
    if x.dtype.kind == "f" and x.size and not (x.min() >= -_LARGEST and x.max() <= _LARGEST):
        row = int((np.abs(x) <= _LARGEST).reshape(len(x), -1).all(1).argmin())
        raise InputError(f"{where(row)} has an empty, NaN or infinite pixel; correct it.")


def fit_pixels(train: np.ndarray, options: DataSpec) -> tuple[tuple[int, ...], Pixels]:
    """The (C, H, W) shape and the value range of the training images."""
    sample = options.shape or train.shape[1:]
    if math.prod(sample) != math.prod(train.shape[1:]):
        raise InputError(
            f"{options.source}: `shape` {list(sample)} takes {math.prod(sample):,} values, but a "
            f"row has {math.prod(train.shape[1:]):,}; correct it, or `ignore` the other columns."
        )
    if len(sample) > 3:
        raise InputError(
            f"{options.source} has samples of shape {sample}; only rows and 2-D images are "
            "supported, so flatten or slice them."
        )
    if len(sample) == 3 and not options.channels and (sample[0] <= 4) == (sample[2] <= 4):
        raise InputError(
            f"{options.source} has images of shape {sample}, whose channel axis is unclear; set "
            "`channels` to first or last."
        )
    last = len(sample) == 3 and (options.channels == "last" if options.channels else sample[2] <= 4)
    shape = (sample[2], *sample[:2]) if last else (1, *sample)[-3:]
    low, high = min(0.0, float(train.min())), max(1.0, float(train.max()))
    high = 255 if low == 0 and 32 <= high <= 255 else high
    return shape, Pixels(low=low, high=high, channels_last=last, flat=train.ndim == 2)


def arrange(x: np.ndarray, schema: Schema, origin: str) -> np.ndarray:
    """Any layout that leaves no doubt, as (N, C, H, W)."""
    assert schema.pixels
    c, h, w = schema.shape
    last, sample = schema.pixels.channels_last, x.shape[1:]
    if sample == (c * h * w,) and (c == 1 or schema.pixels.flat):
        sample = (h, w, c) if last else (c, h, w)
    elif sample == (h, w) and c == 1:
        sample = (h, w, c)
    if sample == (h, w, c) and (last or sample != (c, h, w)):
        return x.reshape(len(x), h, w, c).transpose(0, 3, 1, 2)
    if sample == (c, h, w):
        return x.reshape(len(x), c, h, w)
    expected = f"(N, {h}, {w})" if c == 1 else f"(N, {c}, {h}, {w}) or (N, {h}, {w}, {c})"
    raise InputError(f"{origin} has shape {x.shape}, but the training images need {expected}.")


def rescale(x: np.ndarray, pixels: Pixels) -> np.ndarray:
    """Raw values in the training images' units, in Dataset's convention."""
    if pixels.scale == 255 and (x.dtype == np.uint8 or _whole(x, 0, 255)):
        return np.ascontiguousarray(x, np.uint8)
    return np.ascontiguousarray(x, np.float32) / np.float32(pixels.scale)


def _whole(x: np.ndarray, low: float, high: float) -> bool:
    inside = not x.size or (low <= x.min() and x.max() <= high)
    return bool(inside and (x.dtype.kind != "f" or (x == np.rint(x)).all()))


def encode_pixels(x: np.ndarray, schema: Schema, chunk: Chunk) -> np.ndarray:
    """New images as rows. Fractions of 1 are understood; any other change of scale is refused."""
    pixels = schema.pixels
    assert pixels
    x = arrange(x, schema, chunk.origin)
    check_finite(x, chunk.where)
    if not x.any():
        return rescale(x, pixels)
    low, high = float(x.min()), float(x.max())
    # Reconstructions overshoot a little, and a measured range may be exceeded by far.
    slack = (0.75 if pixels.low == 0 and pixels.high in (1, 255) else 4) * (
        pixels.high - pixels.low
    )
    fits = pixels.low - slack <= low and high <= pixels.high + slack
    if pixels.scale > 1 and max(high, -low) <= max(1.75, pixels.scale / 32):
        whole = _whole(x, low, high)
        if not whole and pixels.low == 0 and low >= -0.75 and high <= 1.75:
            return np.ascontiguousarray(x, np.float32)
        fits = whole and high > 1
    if not fits:
        raise InputError(
            f"{chunk.origin} has pixels from {low:g} to {high:g}, but the training images run from "
            f"{pixels.low:g} to {pixels.high:g}; scale them alike."
        )
    return rescale(x, pixels)
