"""Image files, decoded by Pillow on every core."""

import io
import re
import signal
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from joblib.externals import loky
from PIL import Image, ImageOps
from PIL.ExifTags import Base

from dctppdc.config.data_options import DataSpec
from dctppdc.data.chunk import CHUNK_VALUES, Chunk, Reading
from dctppdc.data.schema import VERSION, Schema
from dctppdc.data.wording import read_errors
from dctppdc.errors import InputError

DEFAULT_SIDE = 64
MAX_PIXELS = 120_000_000
# Work is counted in pixels: that of opening a file, of one batch, and of starting a process.
_FILE_COST, _BATCH_COST, _PROCESS_COST = 20_000, 20_000_000, 150_000_000
_AHEAD = 16  # batches per process that are decoded before they are asked for
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R 601-2, as in Pillow
_SAMPLE = 200  # about this many training images decide size, colour and depth
_SIDEWAYS = (5, 6, 7, 8)  # the EXIF orientations that swap width and height
_SMALL_BYTES = 1 << 16
_DEEP = ("I", "F", "I;16", "I;16L", "I;16B", "I;16N")
_GREY = ("1", "L", "LA", *_DEEP)
_WIDE_COLOUR = re.compile(r"RGB[AX]?;16[BLN]")  # how Pillow names such a file's raw layout
_REMEDY = "replace or remove it"

Picture = tuple[str, str | bytes]  # its name in messages, and its path or content


@dataclass(frozen=True)
class Target:
    shape: tuple[int, ...]  # (C, H, W), with one channel or three
    deep: bool  # whether values keep more than 8 bits
    resize: bool = True
    version: int = VERSION  # the schema's

    @property
    def dtype(self) -> type:
        return np.float32 if self.deep else np.uint8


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
        if name.lower().endswith((".heic", ".heif")):
            raise InputError(f"{name}: HEIC is not supported; convert it to JPEG.") from None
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
    return image.getexif().get(Base.Orientation, 1) if "exif" in image.info else 1


def _is_grey(image: Image.Image) -> bool:
    if image.mode != "P":
        return image.mode in _GREY
    return not np.ptp(np.asarray(image.convert("RGB")), axis=2).any()


def _is_deep_colour(image: Any) -> bool:
    """Pillow shows this only until the pixels are loaded."""
    return image.mode in ("RGB", "RGBA") and any(
        _WIDE_COLOUR.search(str(t.args)) for t in image.tile
    )


def _is_deep_planar(tiff: Any) -> bool:
    tags = tiff.tag_v2
    deep = 16 in tags.get(Base.BitsPerSample, ()) and len(tiff.getbands()) > 1
    return deep and tags.get(Base.PlanarConfiguration) == 2


def choose_target(train: list[Picture], options: DataSpec) -> Target:
    """Size, colour and depth, from the options and an even sample of the training images."""
    sizes, grey, deep = [], True, True
    with warnings.catch_warnings(action="ignore"):
        for name, content in train[:: max(1, len(train) // _SAMPLE)]:
            with read_errors(name, _REMEDY), _open(name, content) as image:
                deep &= image.mode in _DEEP or _is_deep_colour(image)
                grey = grey and _is_grey(image)
                if image.format == "PNG":
                    image.load()  # its EXIF block may follow the pixels
                sizes.append(image.size if _orientation(image) in _SIDEWAYS else image.size[::-1])
    median = np.quantile(sizes, 0.5, axis=0, method="lower")
    fitted = np.maximum(1, np.rint(median * min(1, DEFAULT_SIDE / median.max()))).astype(int)
    grey = grey if options.grey is None else options.grey
    return Target((1 if grey else 3, *(options.size or fitted.tolist())), deep)


def target_of(schema: Schema, origin: str) -> Target:
    pixels, channels = schema.pixels, schema.shape[0]
    if not pixels or channels not in (1, 3):
        raise InputError(
            f"{origin} holds image files, but the model was trained on values of shape "
            f"{schema.shape} that image files cannot hold; give data of that kind."
        )
    deep = pixels.deep or pixels.low != 0 or pixels.high not in (1, 255)
    return Target(schema.shape, deep, pixels.resize, schema.version)


def _upright(image: Image.Image, target: Target) -> Image.Image:
    if target.version > 1:  # a PNG's EXIF block may follow its pixels, which format 1 missed
        image.load()
    return ImageOps.exif_transpose(image) if _orientation(image) != 1 else image


def _resized(image: Image.Image, name: str, target: Target, changes: set[str]) -> Image.Image:
    height, width = target.shape[1:]
    if image.size == (width, height):
        return image
    if not target.resize:
        raise InputError(
            f"{name} is {image.height}x{image.width}, but the model was trained on images of "
            f"{height}x{width}; resize it, or set `size` in the spec."
        )
    changes.add(f"Resized {{}} to {height}x{width}; `size` changes that.")
    return image.resize((width, height), Image.Resampling.BILINEAR)


def _deep_pixels(image: Image.Image, picture: Picture, target: Target, changes: set[str]) -> bytes:
    name = picture[0]
    if _is_deep_colour(image):
        # Pillow keeps each value's high byte. Told the other byte order, it gives the low one.
        with _open(*picture) as again:
            tiles: Any = again.tile  # type: ignore[attr-defined]
            raw = _WIDE_COLOUR.findall(str(tiles[0].args))[0]
            other = raw[:-1] + ("L" if raw.endswith("B") else "B")
            for i, tile in enumerate(tiles):
                tiles[i] = tile._replace(
                    args=other if tile.args == raw else (other, *tile.args[1:])
                )
            values = np.asarray(_upright(image, target)) * np.float32(256) + _upright(again, target)
        if values.shape[2] == 4:  # laid over white
            values = 65535 - (65535 - values) * (values[..., 3:] / 65535)
        planes = [values[..., i] for i in range(3)]
    elif image.mode in _DEEP:
        planes = [np.asarray(_upright(image, target).convert("F"))]
    else:
        raise InputError(f"{name} has 8-bit pixels, unlike the training images; {_REMEDY}.")
    if len(planes) > target.shape[0]:
        planes = [np.dstack(planes) @ _LUMA]
    resized = [np.asarray(_resized(Image.fromarray(p), name, target, changes)) for p in planes]
    return np.broadcast_to(np.dstack(resized), (*target.shape[1:], target.shape[0])).tobytes()


def _byte_pixels(image: Image.Image, name: str, target: Target, changes: set[str]) -> bytes:
    mode, side = "L" if target.shape[0] == 1 else "RGB", max(target.shape[1:])
    if min(image.size) >= 4 * side and target.resize:
        image.draft(None, (2 * side, 2 * side))  # JPEG decodes faster at a fraction
    if image.mode in _DEEP or any(";16" in str(tile.args) for tile in getattr(image, "tile", ())):
        changes.add("Reduced {} from 16 to 8 bits, like the others.")
    image = _upright(image, target)
    if image.mode in _DEEP:
        values = np.asarray(image)
        if image.mode == "F" or values.min() < 0 or values.max() > 65535:
            raise InputError(f"{name} has 32-bit pixels, unlike the other images; {_REMEDY}.")
        image = Image.fromarray(np.rint(values / 257).astype(np.uint8))
    if mode == "L" and not _is_grey(image):
        changes.add("Turned {} from colour to grey; `grey: false` keeps colour.")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        changes.add("Laid {} with transparency over white.")
    image = image if image.mode == mode else image.convert(mode)
    return _resized(image, name, target, changes).tobytes()


def _decode(batch: list[Picture], target: Target) -> tuple[np.ndarray, Counter[str]]:
    counts: Counter[str] = Counter()
    content = []
    with warnings.catch_warnings(action="ignore"):
        for name, source in batch:
            changes: set[str] = set()
            with read_errors(name, _REMEDY), _open(name, source) as image:
                if image.format == "TIFF" and _is_deep_planar(image):
                    raise InputError(
                        f"{name} has 16-bit colours in separate planes, which Pillow misreads; "
                        "save it as PNG."
                    )
                # A phone's JPEG (MPO) carries previews as further frames.
                if getattr(image, "is_animated", False) and image.format != "MPO":
                    if image.format == "TIFF" and target.version > 1:
                        raise InputError(
                            f"{name} has several frames; save each as a file of its own, or all "
                            "as the channels of an array in a .npz file."
                        )
                    changes.add("Read only the first frame of {}.")
                if target.deep:
                    content.append(_deep_pixels(image, (name, source), target, changes))
                else:
                    content.append(_byte_pixels(image, name, target, changes))
            if changes:
                counts.update(sorted(changes))
    rows: np.ndarray = np.frombuffer(b"".join(content), target.dtype)
    return rows.reshape(len(batch), *target.shape[1:], -1).transpose(0, 3, 1, 2), counts


def decode(images: list[Picture], target: Target) -> Iterator[tuple[np.ndarray, Counter[str]]]:
    """Batches of (N, C, H, W) in order, each with a count of what was changed."""
    # Photos are few and slow, thumbnails many and quick. Starting processes takes half a second.
    with read_errors(images[0][0], _REMEDY), _open(*images[0]) as first:
        cost = _FILE_COST + first.width * first.height
    step = max(1, min(_BATCH_COST // cost, CHUNK_VALUES // int(np.prod(target.shape))))
    batches = [images[start : start + step] for start in range(0, len(images), step)]
    workers = min(loky.cpu_count(), len(images) * cost // _PROCESS_COST)
    if workers < 2:
        yield from (_decode(batch, target) for batch in batches)
        return
    # Unlike joblib.Parallel's, these processes end with the pool, or soon after a killed parent.
    ignore_ctrl_c = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
    with loky.ProcessPoolExecutor(workers, timeout=5, **ignore_ctrl_c) as pool:
        for start in range(0, len(batches), ahead := _AHEAD * workers):
            yield from pool.map(partial(_decode, target=target), batches[start : start + ahead])


def decode_all(
    images: list[Picture], target: Target, reading: Reading
) -> tuple[np.ndarray, Counter[str]]:
    row_bytes = int(np.prod(target.shape, dtype=float)) * np.dtype(target.dtype).itemsize
    reading.reserve(len(images) * row_bytes, reading.options.source)
    rows: np.ndarray = np.empty((len(images), *target.shape), target.dtype)
    changes: Counter[str] = Counter()
    done = 0
    for batch, changed in decode(images, target):
        rows[done : done + len(batch)] = batch
        done += len(batch)
        changes += changed
        reading.report("Decoding images", done, len(images))
    return rows, changes
