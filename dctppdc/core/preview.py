"""A picture of what a compressor does to images."""

import io

import torch
from PIL import Image

from dctppdc.core.compress.contract import Compressor
from dctppdc.core.rows import as_tensor, to_float
from dctppdc.data.dataset import Dataset

_IMAGES, _MOST_SIDE = 8, 96


def preview(compressor: Compressor, data: Dataset) -> bytes | None:
    """A PNG of validation images above their reconstructions. With folds, of training images."""
    if data.kind != "image":
        return None
    x = as_tensor(data.train.x if data.folds else data.validation.x)
    originals = to_float(x[:: max(1, len(x) // _IMAGES)][:_IMAGES])
    pairs = torch.stack([originals, compressor.inverse(compressor(originals)).view_as(originals)])
    if x.dtype != torch.uint8:
        pairs = (pairs - originals.min()) / (originals.max() - originals.min()).clamp(min=1e-12)
    pairs = pairs[:, :, : 3 if data.shape[0] >= 3 else 1]
    sheet = pairs.permute(0, 3, 1, 4, 2).flatten(2, 3).flatten(0, 1).squeeze(2)  # (2H, 8W, C)
    image = Image.fromarray((255 * sheet.clamp(0, 1)).round().byte().contiguous().numpy())
    image.thumbnail((_IMAGES * _MOST_SIDE, 2 * _MOST_SIDE))
    image.save(png := io.BytesIO(), "PNG", compress_level=1)
    return png.getvalue()
