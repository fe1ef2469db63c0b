"""Small arrays as text, for the record's lines."""

import base64
import io
import zlib

import numpy as np


def pack(array: np.ndarray) -> str:
    """Base64 of a zlib-compressed .npy file. Whole numbers must not be negative."""
    smallest = np.float32 if array.dtype.kind == "f" else np.min_scalar_type(array.max())
    np.save(file := io.BytesIO(), array.astype(smallest))
    return base64.b64encode(zlib.compress(file.getvalue())).decode()


def unpack(text: str) -> np.ndarray:
    array = np.load(io.BytesIO(zlib.decompress(base64.b64decode(text))))
    return array.astype(float if array.dtype.kind == "f" else int)
