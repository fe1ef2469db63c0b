"""Sound files and `.ts` files as chunks of signals, each with its own length.

The libraries that define `.ts` (aeon and sktime) are large, and their readers hold a whole file.
So its lines are split here, and NumPy parses the numbers.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dctppdc.data.chunk import CHUNK_VALUES, Chunk, Reading, check_size
from dctppdc.data.readers.text import open_text
from dctppdc.data.wording import listed, read_errors
from dctppdc.errors import InputError

_UNKNOWN_LENGTH = 2**62  # libsndfile gives the largest count there is
_FILTER_SAMPLES = 64  # the resampling filter looks less far ahead than this


@dataclass(frozen=True)
class _Row:
    samples: np.ndarray  # (channels, length)
    label: object
    line: int = 0
    name: str = ""
    rate: int = 0


def _blocks(rows: Iterable[_Row], origin: object, reading: Reading) -> Iterator[list[_Row]]:
    """Several if streaming, else one. A short signal counts as the row that it will become."""
    least = math.prod(reading.schema.shape) if reading.schema else 0
    block, values, checked = [], 0, 0
    for row in rows:
        block.append(row)
        values += max(row.samples.size, least)
        if reading.streaming and values >= CHUNK_VALUES:
            yield block
            block, values = [], 0
        elif values >= checked + CHUNK_VALUES:
            reading.reserve(4 * (checked := values), origin)
    if block:
        yield block


def read_sounds(
    root: Path, names: list[str], labels: list[str | None], split: int, reading: Reading
) -> Iterator[Chunk]:
    for block in _blocks(_sounds(root, names, labels, reading), root, reading):
        yield Chunk(
            str(root),
            split,
            signals=[row.samples for row in block],
            rates=[row.rate for row in block],
            names=[row.name for row in block],
            labels=[row.label for row in block],
        )


def _sounds(
    root: Path, names: list[str], labels: list[str | None], reading: Reading
) -> Iterator[_Row]:
    """Whole-number samples of any depth become fractions from -1 to 1."""
    import soundfile

    schema = reading.schema
    for done, (name, label) in enumerate(zip(names, labels, strict=True), 1):
        path = root / name
        with (
            read_errors(path),
            path.open("rb") as binary,
            soundfile.SoundFile(binary.fileno(), closefd=False) as file,
        ):
            if (length := file.frames) >= _UNKNOWN_LENGTH:
                raise InputError(
                    f"{path} does not state its length, as a streamed FLAC file may not. Such "
                    "files are not supported; encode it again, or convert it to WAV."
                )
            if schema and schema.signal and schema.signal.rate and schema.signal.unequal == "pad":
                needed = (schema.shape[1] + _FILTER_SAMPLES) / schema.signal.rate
                length = min(length, math.ceil(needed * file.samplerate) + _FILTER_SAMPLES)
            if length * file.channels > CHUNK_VALUES:
                check_size(4 * length * file.channels, path)
            samples, rate = file.read(length, "float32", always_2d=True).T, file.samplerate
        reading.report("Reading sounds", done, len(names))
        yield _Row(samples, label, name=name, rate=rate)


def read_ts(path: Path, reading: Reading) -> Iterator[Chunk]:
    for block in _blocks(_cases(path), path, reading):
        yield Chunk(
            str(path),
            signals=[row.samples for row in block],
            labels=[row.label for row in block],
            numbers=np.array([row.line for row in block]),
        )


def _header(lines: Iterator[tuple[int, str]], path: Path) -> dict[str, list[str]]:
    """The words after each keyword. This reads up to and including @data."""
    header = {}
    for _, line in lines:
        if not line.startswith("@"):  # free text, which aeon and sktime pass over too
            continue
        keyword, *words = line.split()
        header[keyword.lower()] = words
        if "@data" in header:
            return header
    raise InputError(f"{path} has no @data line above its signals, as a .ts file must; add one.")


def _cases(path: Path) -> Iterator[_Row]:
    with open_text(path) as file:
        stripped = enumerate(map(str.strip, file), 1)
        lines = ((number, line) for number, line in stripped if line and line[0] not in "#%")
        header = _header(lines, path)
        stated = {key for key, words in header.items() if words and words[0].lower() == "true"}
        if "@timestamps" in stated:
            raise InputError(
                f"{path} gives each sample a time, which is not supported; resample the signals "
                "at an even rate, and "
                "write them with `@timeStamps false`."
            )
        classes = header["@classlabel"][1:] if "@classlabel" in stated else []
        known = {name.casefold() for name in classes}
        labelled = bool(stated & {"@classlabel", "@targetlabel"})
        for number, line in lines:
            where, channels, label = f"{path}, row {number}", line.split(":"), ""
            if labelled:
                label = channels.pop().strip()
                words = set(label.casefold().split()) - {"?"}
                if not channels or "," in label or (classes and not words <= known):
                    raise InputError(
                        f"{where} does not end in a colon and a class ({listed(classes)}); mend "
                        "or remove the row."
                    )
            yield _Row(_channels(channels, where), None if label in ("", "?") else label, number)


def _channels(texts: list[str], where: str) -> np.ndarray:
    """A gap is NaN, and so is the end of a channel that is shorter than the others."""
    with read_errors(where, "mend or remove the row"):
        found = [np.array(text.replace("?", "nan").split(","), np.float64) for text in texts]
    samples = np.full((len(found), max(map(len, found))), np.nan, np.float32)
    with np.errstate(over="ignore"):
        for row, values in zip(samples, found, strict=True):
            row[: len(values)] = values
    return samples
