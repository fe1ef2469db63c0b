"""Our codes against JPEG and WebP at equal bytes per image, by the same classifier's test accuracy.

A codec's classifier is trained on the decoded images. A codec may downscale first, and gets the
highest quality whose mean size fits. Its headers are not counted, as a sender could leave them out.
Each column's settings are chosen on the validation rows.
"""

import io
import math
from bisect import bisect
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from PIL import Image

from benchmarks.common import Row, as_worker, cifar, load
from dctppdc.config.declarations import Settings
from dctppdc.config.settings import label, with_defaults
from dctppdc.core.trial import run_trial
from dctppdc.data import Dataset, Split

BUDGETS, SIDES = (16, 32, 96), (8, 16, None)
ROWS = {"train": 10_000, "validation": 2_000, "test": 4_000}
_SIZED_ROWS = 300  # of the training images, on which the quality is found
_WEBP_HEADER = 30  # RIFF's 12 bytes, the chunk's 8, and the frame's tag, start code and size
Result = tuple[dict[str, float], str]


def _subset(data: Dataset) -> Dataset:
    splits = {}
    for name, count in ROWS.items():
        split = getattr(data, name)
        rows = np.random.default_rng(0).permutation(len(split.y))[:count]
        splits[name] = Split(split.x[rows], split.y[rows])
    return replace(data, **splits)


def _encoded(pixels: np.ndarray, codec: str, side: int | None, quality: int) -> bytes:
    image = Image.fromarray(pixels[0] if len(pixels) == 1 else pixels.transpose(1, 2, 0))
    if side:
        image = image.resize((side, side), Image.Resampling.BOX)
    image.save(file := io.BytesIO(), codec, quality=quality)
    return file.getvalue()


def _payload(file: bytes, codec: str) -> int:
    """Of a JPEG only the scan counts. Its tables are the same in every file."""
    if codec == "WebP":
        return len(file) - _WEBP_HEADER
    start = file.index(b"\xff\xda") + 2
    return len(file) - 2 - start - int.from_bytes(file[start : start + 2])


def _decoded(split: Split, codec: str, side: int | None, quality: int) -> Split:
    mode = "L" if split.x.shape[1] == 1 else "RGB"
    files = (io.BytesIO(_encoded(pixels, codec, side, quality)) for pixels in split.x)
    x = np.stack([np.atleast_3d(Image.open(file).convert(mode)) for file in files])
    return Split(np.ascontiguousarray(x.transpose(0, 3, 1, 2)), split.y)


def _trial(data: Dataset, given: Settings) -> Result:
    settings = with_defaults(given, data.profile)
    return run_trial(settings, data, 0).metrics, label(settings).removesuffix(" mlp-256")


def _with_codec(data: Dataset, codec: str, budget: int) -> Iterator[Result]:
    for side in SIDES:

        def size(quality: int, side: int | None = side) -> float:
            files = (_encoded(x, codec, side, quality) for x in data.train.x[:_SIZED_ROWS])
            return float(np.mean([_payload(file, codec) for file in files]))

        if (quality := bisect(range(101), budget, key=size) - 1) >= 0:
            splits = {name: _decoded(getattr(data, name), codec, side, quality) for name in ROWS}
            metrics, _ = _trial(replace(data, **splits), {"preprocessing": "raw"})
            yield metrics, f"{side or data.shape[-1]} px, quality {quality}"


def _with_ours(data: Dataset, name: str, budget: int) -> Iterator[Result]:
    for bits in (4, 8):
        values = 8 * budget // bits
        side = math.isqrt(values // data.shape[0])
        size = {"code_width": values} if name == "pca" else {"truncation": side}
        yield _trial(data, {"preprocessing": name, "bits": bits} | size)


def _best(results: Iterator[Result]) -> str:
    best = max(results, key=lambda result: result[0]["accuracy"], default=None)
    return f"{best[0]['test_accuracy']:.1%} ({best[1]})" if best else "does not fit"


def _compare(source: str) -> list[Row]:
    data = _subset(load(source))
    return [
        {"data": source, "bytes": budget}
        | {name: _best(_with_codec(data, name, budget)) for name in ("JPEG", "WebP")}
        | {name: _best(_with_ours(data, name, budget)) for name in ("resize", "dct", "pca")}
        for budget in BUDGETS
    ]


def measure() -> list[Row]:
    return [row for source in ("mnist", cifar()) for row in as_worker(_compare, source)]
