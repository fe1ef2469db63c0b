"""Image files, decoded by Pillow on every core."""

import io
import signal
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps

from dctppdc.data.chunk import CHUNK_VALUES, Chunk, Reading, blaming, counted
from dctppdc.data.schema import Schema
from dctppdc.errors import InputError

DEFAULT_SIDE = 64
MAX_PIXELS = 120_000_000
_PROCESS_COST = 150_000_000  # pixels of work that repay starting a process
_SAMPLE = 200
_SMALL_BYTES = 1 << 16
_DEEP = ("I", "F", "I;16", "I;16L", "I;16B", "I;16N")
_GREY = ("1", "L", "LA", *_DEEP)
_ORIENTATION = 0x0112
_REMEDY = "replace or remove it"

Picture = tuple[str, str | bytes]  # its name in messages, and its path or content


@dataclass(frozen=True)
class Target:
    """`mode` is L, RGB, or F for grey values that keep more than 8 bits."""

    mode: str
    height: int
    width: int
    resize: bool = True

    @property
    def shape(self) -> tuple[int, int, int]:
        return (3 if self.mode == "RGB" else 1, self.height, self.width)

    def empty(self, rows: int) -> np.ndarray:
        return np.empty((rows, *self.shape), np.float32 if self.mode == "F" else np.uint8)


def pictures(chunk: Chunk) -> list[Picture]:
    images: Sequence[str | bytes] = chunk.images or []
    return [(p if isinstance(p, str) else chunk.where(i), p) for i, p in enumerate(images)]


def _open(name: str, content: str | bytes) -> Image.Image:
    if isinstance(content, str):
        # One read is a third faster than Pillow's many small ones.
        with open(content, "rb", buffering=0) as file:  # noqa: PTH123
            start = file.read(_SMALL_BYTES)
            content = content if file.read(1) else start
    try:
        image = Image.open(content if isinstance(content, str) else io.BytesIO(content))
    except Image.UnidentifiedImageError:
        raise InputError(f"{name} is not an image that Pillow can read; {_REMEDY}.") from None
    except Image.DecompressionBombError:
        pass
    else:
        if image.width * image.height <= MAX_PIXELS:
            return image
        image.close()
    raise InputError(f"{name} has more than {MAX_PIXELS:,} pixels, the limit; scale it down.")


def _orientation(image: Image.Image) -> int:
    # Asking an image that has no EXIF block costs as much as decoding a small one.
    return image.getexif().get(_ORIENTATION, 1) if "exif" in image.info else 1


def choose_target(train: list[Picture], reading: Reading) -> Target:
    """Size and mode, from the options and an even sample of the training images."""
    sizes, modes = [], set()
    with warnings.catch_warnings(action="ignore"):
        for name, content in train[:: max(1, len(train) // _SAMPLE)]:
            with blaming(name, _REMEDY), _open(name, content) as image:
                sizes.append(image.size if _orientation(image) > 4 else image.size[::-1])
                modes.add(image.mode)
    median = np.quantile(sizes, 0.5, axis=0, method="lower")
    fitted = np.maximum(1, np.rint(median * min(1, DEFAULT_SIDE / median.max()))).astype(int)
    height, width = reading.options.size or fitted.tolist()
    grey = modes <= set(_GREY) if reading.options.grey is None else reading.options.grey
    return Target("RGB" if not grey else "F" if modes <= set(_DEEP) else "L", height, width)


def target_of(schema: Schema, origin: str) -> Target:
    pixels = schema.pixels
    channels = schema.shape[0]
    eight_bits = pixels and pixels.low == 0 and pixels.high in (1, 255) and not pixels.deep
    if not pixels or not (channels == 1 or (channels == 3 and eight_bits)):
        raise InputError(
            f"{origin} holds image files, but the model was trained on values of shape "
            f"{schema.shape} that image files cannot hold; give data of that kind."
        )
    mode = "RGB" if channels == 3 else "L" if eight_bits else "F"
    return Target(mode, schema.shape[1], schema.shape[2], pixels.resize)


def _convert(image: Image.Image, name: str, target: Target, changes: Counter[str]) -> Image.Image:
    size = (target.width, target.height)
    stored = image.size
    if min(stored) >= 4 * max(size):
        image.draft(None, (2 * max(size), 2 * max(size)))  # JPEG decodes faster at a fraction
    if _orientation(image) != 1:
        image = ImageOps.exif_transpose(image)
    image.load()
    if target.mode == "F":
        if image.mode not in _DEEP:
            raise InputError(f"{name} has 8-bit pixels, unlike the training images; {_REMEDY}.")
    elif image.mode in _DEEP:
        values = np.asarray(image)
        if image.mode == "F" or values.min() < 0 or values.max() > 65535:
            raise InputError(f"{name} has 32-bit pixels, unlike the other images; {_REMEDY}.")
        image = Image.fromarray(np.rint(values / 257).astype(np.uint8))
        changes["Reduced {} from 16 to 8 bits, like the others."] += 1
    if target.mode == "L" and image.mode not in _GREY:
        changes["Turned {} from colour to grey; `grey: false` keeps colour."] += 1
    if target.mode != "F" and image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        changes["Laid {} with transparency over white."] += 1
    if image.mode != target.mode:
        image = image.convert(target.mode)
    if image.size != size:
        if not target.resize:
            raise InputError(
                f"{name} is {stored[1]}x{stored[0]}, but the model was trained on images of "
                f"{target.height}x{target.width}; resize it, or set `size` in the spec."
            )
        image = image.resize(size, Image.Resampling.BILINEAR)
        changes[f"Resized {{}} to {target.height}x{target.width}; `size` changes that."] += 1
    return image


def _decode(batch: list[Picture], target: Target) -> tuple[np.ndarray, Counter[str]]:
    changes: Counter[str] = Counter()
    content = []
    with warnings.catch_warnings(action="ignore"):
        for name, source in batch:
            with blaming(name, _REMEDY), _open(name, source) as image:
                content.append(_convert(image, name, target, changes).tobytes())
    rows = np.frombuffer(b"".join(content), target.empty(0).dtype)
    return rows.reshape(len(batch), target.height, target.width, -1).transpose(0, 3, 1, 2), changes


def decode(images: list[Picture], target: Target) -> Iterator[tuple[np.ndarray, Counter[str]]]:
    """Batches of (N, C, H, W) in order, each with a count of what was changed."""
    from joblib.externals import loky

    # Photos are few and slow, thumbnails many and quick. Starting processes takes half a second.
    with blaming(images[0][0], _REMEDY), _open(*images[0]) as first:
        cost = 20_000 + first.width * first.height
    step = max(1, min(20_000_000 // cost, CHUNK_VALUES // int(np.prod(target.shape))))
    batches = [images[start : start + step] for start in range(0, len(images), step)]
    workers = min(loky.cpu_count(), len(images) * cost // _PROCESS_COST)
    if workers < 2:
        yield from (_decode(batch, target) for batch in batches)
        return
    # loky needs no `__main__` guard, and idle workers leave if their parent is killed.
    pool = loky.ProcessPoolExecutor(
        workers - 1, timeout=5, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN)
    )
    try:
        pending: list[Future] = []
        for batch in batches:
            if sum(not future.done() for future in pending) < 3 * (workers - 1):
                pending.append(pool.submit(_decode, batch, target))
            else:  # this process works too, also while the others start
                pending.append(Future())
                pending[-1].set_result(_decode(batch, target))
            while pending and (pending[0].done() or len(pending) > 8 * workers):
                yield pending.pop(0).result()
        yield from (future.result() for future in pending)
    finally:
        pool.shutdown()


def decode_all(images: list[Picture], target: Target, reading: Reading) -> tuple[np.ndarray, bool]:
    """All rows, and whether any was resized."""
    row_bytes = int(np.prod(target.shape, dtype=float)) * (4 if target.mode == "F" else 1)
    reading.reserve(len(images) * row_bytes, reading.options.source)
    rows, done = target.empty(len(images)), 0
    changes: Counter[str] = Counter()
    for batch, changed in decode(images, target):
        rows[done : done + len(batch)] = batch
        done += len(batch)
        changes += changed
        reading.report("Decoding images", done, len(images))
    for sentence, count in changes.items():
        reading.note(sentence.format(counted(count, "image")))
    return rows, any(sentence.startswith("Resized") for sentence in changes)
