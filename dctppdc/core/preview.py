"""A picture of what a compressor does to images or signals."""

import io

import numpy as np
from PIL import Image, ImageDraw

from dctppdc.data.dataset import Dataset
from dctppdc.program.running import run
from dctppdc.program.whole import Program

_IMAGES, _MOST_SIDE = 8, 96
_SIGNALS, _CHANNELS = 3, 3
_PANEL, _MARGIN, _LINE, _SMOOTHING = (640, 200), 16, 4, 2  # in pixels, before it is shrunk
_COLOURS = ("#b4b4b4", "#0072b2")  # of an original and of its reconstruction


def preview(program: Program, data: Dataset) -> bytes | None:
    """A PNG of validation rows and their reconstructions. With folds, of training rows."""
    if data.kind == "table" or program.decoder is None:
        return None
    x = data.train.x if data.folds else data.validation.x
    count = _IMAGES if data.kind == "image" else _SIGNALS
    x = x[:: max(1, len(x) // count)][:count]
    pairs = np.stack([run([], x), run(program.encoder + program.decoder, x)]).reshape(2, *x.shape)
    if data.kind == "image" and x.dtype != np.uint8:
        pairs = (pairs - x.min()) / max(np.ptp(x), 1e-12)
    image = _sheet(pairs) if data.kind == "image" else _lines(pairs[:, :, :_CHANNELS])
    image.save(png := io.BytesIO(), "PNG", compress_level=1)
    return png.getvalue()


def _sheet(pairs: np.ndarray) -> Image.Image:
    """The originals above their reconstructions."""
    pairs = pairs[:, :, :3] if pairs.shape[2] >= 3 else pairs[:, :, 0]
    rows = np.moveaxis(pairs, 2, -1) if pairs.ndim == 5 else pairs
    sheet = np.vstack([np.hstack(list(row)) for row in rows])  # (2H, 8W, C)
    image = Image.fromarray(np.rint(255 * sheet.clip(0, 1)).astype(np.uint8))
    image.thumbnail((_IMAGES * _MOST_SIDE, 2 * _MOST_SIDE))
    return image


def _lines(pairs: np.ndarray) -> Image.Image:
    """A panel for each signal and channel, in which the reconstruction lies over the original."""
    (_, signals, channels, length), (width, height) = pairs.shape, _PANEL
    image = Image.new("RGB", (signals * width, channels * height), "white")
    draw = ImageDraw.Draw(image)
    if length > 2 * width:  # only the extremes within each column of pixels can be seen
        starts = np.arange(width) * length // width
        extremes = [each.reduceat(pairs, starts, 3) for each in (np.minimum, np.maximum)]
        pairs = np.stack(extremes, 4).reshape(2, signals, channels, -1)
    for signal, channel in np.ndindex(signals, channels):
        both = pairs[:, signal, channel].astype(float)
        shares = (both.max() - both) / (np.ptp(both) or 1)
        across = signal * width + np.linspace(_MARGIN, width - _MARGIN, both.shape[1])
        down = channel * height + _MARGIN + shares * (height - 2 * _MARGIN)
        for line, colour in zip(down, _COLOURS, strict=True):
            draw.line(np.stack([across, line], 1).ravel().tolist(), colour, _LINE)
    return image.reduce(_SMOOTHING).quantize(32, Image.Quantize.FASTOCTREE)
