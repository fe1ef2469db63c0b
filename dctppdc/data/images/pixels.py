"""Image arrays: their layout and their scale."""

import numpy as np

from dctppdc.config.data_options import DataSpec
from dctppdc.data.chunk import Chunk, Where, sample_shape
from dctppdc.data.schema import Pixels, Schema
from dctppdc.errors import InputError

_LARGEST = np.finfo(np.float32).max
_MOST_CHANNELS = 4
_DIMMEST = 32  # training images that reach this value, and at most 255, are taken for 8-bit ones
_OVERSHOOT = 0.75  # how far reconstructions leave a known range, as a share of it
LARGEST_FRACTION = 1 + _OVERSHOOT
_CHANCE = 0.002
_BEYOND = 4  # how far new images may leave a measured range, as a multiple of it


def check_finite(x: np.ndarray, where: Where) -> None:
    if x.dtype.kind not in "biuf":
        raise InputError(f"{where(0)} holds {x.dtype} values; pixels must be real numbers.")
    if x.dtype.kind == "f" and x.size and not (x.min() >= -_LARGEST and x.max() <= _LARGEST):
        row = int((np.abs(x) <= _LARGEST).reshape(len(x), -1).all(1).argmin())
        raise InputError(f"{where(row)} has an empty, NaN or infinite pixel; correct it.")


def _whole(x: np.ndarray) -> np.ndarray:
    """Which rows hold whole numbers alone."""
    rows = tuple(range(1, x.ndim))
    return (x == np.rint(x)).all(rows) if x.dtype.kind == "f" else np.ones(len(x), bool)


def infer_pixels(train: np.ndarray, options: DataSpec) -> tuple[tuple[int, ...], Pixels]:
    """The (C, H, W) shape and the value range of the training images."""
    sample = sample_shape(train, options)
    if len(sample) > 3:
        raise InputError(
            f"{options.source} has samples of shape {sample}; only rows and 2-D images are "
            "supported, so flatten or slice them."
        )
    first, last = (length <= _MOST_CHANNELS for length in (sample[0], sample[-1]))
    if len(sample) == 3 and not options.channels and first == last:
        raise InputError(
            f"{options.source} has images of shape {sample}, whose channel axis is unclear; set "
            "`channels` to first or last."
        )
    last = len(sample) == 3 and (options.channels == "last" if options.channels else last)
    shape = (sample[2], *sample[:2]) if last else (1, *sample)[-3:]
    low, high = min(0.0, float(train.min())), max(1.0, float(train.max()))
    high = 255 if low == 0 and _DIMMEST <= high <= 255 else high
    whole = bool(_whole(train).all())
    unsigned = (train.reshape(len(train), -1).min(1) >= 0).sum() if low < 0 else len(train)
    return shape, Pixels(
        low=low,
        high=high,
        channels_last=last,
        flat=train.ndim == 2,
        whole=whole,
        unsigned_share=(unsigned + 1) / (len(train) + 1),
    )


def arrange(x: np.ndarray, shape: tuple[int, ...], pixels: Pixels, origin: str) -> np.ndarray:
    """Any layout that leaves no doubt, as (N, C, H, W)."""
    (c, h, w), last, sample = shape, pixels.channels_last, x.shape[1:]
    if sample == (c * h * w,) and (c == 1 or pixels.flat):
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
    """A copy of raw values in the training images' units, in `Split`'s convention."""
    if pixels.scale == 255 and x.size and x.min() >= 0 and x.max() <= 255 and _whole(x).all():
        return x.astype(np.uint8, order="C")
    rows = x.astype(np.float32, order="C")
    rows /= np.float32(pixels.scale)
    return rows


def encode_pixels(x: np.ndarray, schema: Schema, chunk: Chunk) -> np.ndarray:
    """New images as rows, each judged alone. A scale that is surely another one is refused.

    Where training had whole numbers, an image of fractions up to 1 has been divided already.
    """
    pixels = schema.pixels
    assert pixels
    x = arrange(x, schema.shape, pixels, chunk.origin)
    check_finite(x, chunk.where)
    low, high, whole = x.min((1, 2, 3)).astype(float), x.max((1, 2, 3)).astype(float), _whole(x)
    if schema.version == 1 and len(x):  # format 1 judged a whole batch by its extremes
        low[:], high[:], whole[:] = low.min(), high.max(), whole.all()
    known = pixels.low == 0 and pixels.high in (1, 255)
    slack = (_OVERSHOOT if known else _BEYOND) * (pixels.high - pixels.low)
    fits = (pixels.low - slack <= low) & (high <= pixels.high + slack)
    divided = np.zeros(len(x), bool)
    if pixels.whole and pixels.scale > 1 and x.dtype.kind in "fb":
        divided = ~whole & (pixels.low == 0) & (low >= -_OVERSHOOT) & (high <= LARGEST_FRACTION)
        standardised = ~whole & (low < pixels.low - _OVERSHOOT) & (high <= pixels.scale / _DIMMEST)
        fits &= ~standardised & ~(whole & (high == 1))  # 0 and 1 alone would suit either scale
    if (low >= 0).all() and high.any() and pixels.unsigned_share ** len(x) < _CHANCE:
        fits[0] = False  # standardised images have negative values, and these have none
    if not fits.all():
        row = int(fits.argmin())
        raise InputError(
            f"{chunk.where(row)} has pixels from {low[row]:g} to {high[row]:g}, but the training "
            f"images run from {pixels.low:g} to {pixels.high:g}; scale them alike."
        )
    rows = rescale(x, pixels)
    if divided.any():
        rows[divided] = x[divided]
    return rows
