"""From a source's files to chunks, with the splits and the classes that their names give.

The table readers load pyarrow, so they are imported only for tables.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from dctppdc.data.chunk import Chunk, Reading
from dctppdc.data.dataset import TEST, TRAIN, VALIDATION
from dctppdc.data.names import PEOPLE
from dctppdc.data.readers.arrays import array_chunks, is_idx, per_row, read_array, read_npz
from dctppdc.data.signals.files import read_sounds, read_ts
from dctppdc.data.wording import listed, read_errors
from dctppdc.errors import InputError

_TEXT = (".csv", ".tsv", ".tab", ".txt", ".data", ".dat", ".arff", ".trn", ".tst")
_TABLES = (*_TEXT, *(f"{suffix}.gz" for suffix in _TEXT), ".xlsx", ".xlsm", ".xls", ".ods")
# Pillow also opens EPS, by running Ghostscript, and has stubs for formats that it cannot decode.
_IMAGES = (
    ".png", ".apng", ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".bmp", ".dib", ".gif", ".tif",
    ".tiff", ".webp", ".avif", ".jp2", ".j2k", ".jpx", ".pbm", ".pgm", ".ppm", ".pnm", ".pfm",
    ".tga", ".pcx", ".psd", ".qoi", ".sgi", ".dds", ".fits", ".heic", ".heif",
)  # fmt: skip
_SOUNDS, _SERIES = (
    (".wav", ".wave", ".flac", ".ogg", ".aif", ".aiff", ".mp3", ".opus"),
    (".ts", ".ts.gz"),
)
_SPLIT_WORDS = {"train": TRAIN, "training": TRAIN, "test": TEST, "testing": TEST, "t10k": TEST}
_SPLIT_WORDS |= {"trn": TRAIN, "tst": TEST}
_SPLIT_WORDS |= dict.fromkeys(("val", "valid", "validation", "dev"), VALIDATION)
_LABEL_ARRAY = r"(labels|(?<![a-zA-Z])[yY](?![a-zA-Z]))(?!.*\.npz$)"
_SHARD = r"\d-of-\d|(?<![a-z])(part|shard|chunk)[-_.]?\d"


def format_of(name: str) -> str | None:
    name = name.lower()
    if name.endswith(_IMAGES):
        return "image"
    if name.endswith((*_SOUNDS, *_SERIES)):
        return "sound" if name.endswith(_SOUNDS) else "series"
    if name.endswith((*_TABLES, ".parquet", ".pq")):
        return "table"
    return "array" if name.endswith((".npz", ".npy")) or is_idx(name) else None


def _companion(path: Path, words: Iterable[str]) -> Path | None:
    """The file that has one of these words where a file of rows has x, as y_train.csv does."""
    name = path.name.replace("images", "labels").replace("idx3", "idx1")
    for word in words:
        other = path.with_name(re.sub(r"(?<![a-zA-Z])[xX](?![a-zA-Z])", word, name))
        if other != path and other.is_file():
            return other
    return None


def label_file(path: Path) -> Path | None:
    return _companion(path, "yY")


def group_files(path: Path) -> dict[str, Path]:
    """By the column that each is to be."""
    if format_of(path.name) != "table" or not label_file(path):
        return {}
    found = {word: _companion(path, (word, f"{word}s")) for word in (*sorted(PEOPLE), "group")}
    return {word: other for word, other in found.items() if other}


def split_named(name: str) -> int | None:
    words = re.split(r"[^a-z0-9]+", name.lower())
    if format_of(name) == "table":  # as in datatraining.txt and test2.csv
        words += re.findall(r"(train|test)(?:ing)?\d*\.", name.lower())
    splits = {_SPLIT_WORDS.get(word) for word in words} - {None}
    return splits.pop() if len(splits) == 1 else None


def unwrapped(names: list[str]) -> list[str]:
    """Drops the leading folders that all names share."""
    shared = os.path.commonprefix(names).rfind("/") + 1  # noqa: RUF071
    return [name[shared:] for name in names]


def _arrange(names: list[str], reading: Reading) -> Iterator[tuple[int, list[str], list[str]]]:
    """Yields a split, its files, and their paths within the split."""
    paths = [name.split("/") for name in unwrapped(names)]
    tops = [path[0] for path in paths]
    split_of = {top: split_named(top) for top in set(tops)}
    found = set(split_of.values())
    nested = {split_of[path[0]] for path in paths if len(path) > 2}
    # A lone `train` that is built like its neighbours is a class, as in a folder of vehicles.
    if TRAIN not in found or not (found & {VALIDATION, TEST} or nested == {TRAIN}):
        yield TRAIN, names, unwrapped(names)
        return
    for split in (TRAIN, VALIDATION, TEST, None):
        if files := [name for name, top in zip(names, tops, strict=True) if split_of[top] == split]:
            if split is None and not reading.streaming:
                others = sorted(top for top in split_of if split_of[top] is None)
                reading.note(f"Passed over what belongs to no split: {listed(others)}.")
            else:
                yield split or TRAIN, files, unwrapped(files)


def read_files(root: Path, names: list[str], reading: Reading) -> Iterator[Chunk]:
    kind, pairs = format_of(names[0]), {}
    if kind not in ("image", "sound", "series"):
        pairs = {name: other for name in names if (other := _labels_beside(root / name, reading))}
        # torchvision keeps each file both packed and unpacked.
        spare = {
            *pairs.values(),
            *(other for name in pairs for other in group_files(root / name).values()),
            *(root / n[:-3] for n in names if is_idx(n) and n.endswith(".gz")),
        }
        if kind == "array":
            spare |= {root / n for n in names if re.search(_LABEL_ARRAY, n.rpartition("/")[2])}
        names = [name for name in names if root / name not in spare] or names
    for split, files, inner in _arrange(names, reading):
        by_folder = kind in ("image", "sound") and not reading.options.label_pattern
        if by_folder and any(name.count("/") > 1 for name in inner):
            reading.note("The top folders are the classes; folders within them are pooled.")
        if kind == "sound":
            yield from read_sounds(root, files, _folder_classes(files, inner), split, reading)
            continue
        if kind == "image":
            yield Chunk(
                str(root),
                split,
                images=[f"{root}/{name}" for name in files],
                names=files,
                labels=_folder_classes(files, inner),
            )
            continue
        for name, within in zip(files, inner, strict=True):
            stem = within.removesuffix(".gz").rpartition(".")[0].partition("/")[0]
            is_shard = not reading.lacks("shards") and re.search(_SHARD, stem.lower())
            chunk, signal = None, reading.schema and reading.schema.signal
            with read_errors(root / name):
                for chunk in _read_file(root / name, pairs.get(name), reading):
                    chunk.split = chunk.split or split
                    chunk.file, chunk.file_class = name, None if is_shard else stem
                    yield chunk
            if chunk is None and reading.streaming and signal and signal.ends_at:
                raise InputError(f"{root / name} has no rows, so it is no signal; remove it.")


def _folder_classes(files: list[str], inner: list[str]) -> list[str | None]:
    if any("/" in name for name in inner):
        return [name.partition("/")[0] if "/" in name else None for name in inner]
    # All in one folder: that is their class, unless it is the split's own folder.
    folder = files[0].rpartition("/")[0].rpartition("/")[2]
    return [folder if folder and split_named(folder) is None else None] * len(files)


def _labels_beside(path: Path, reading: Reading) -> Path | None:
    """A y.csv may be a table in its own right; labels have one column, or an id and one."""
    other, options = label_file(path), reading.options
    if other is None or format_of(path.name) == "array":
        return other
    from dctppdc.data.readers.labels import read_label_table

    has_column = options.label or (reading.schema and reading.schema.label)
    if has_column or options.labels or (reading.like and reading.lacks("y files")):
        return None
    with suppress(InputError):
        table = read_label_table(other)
        return other if len(table.names) <= (2 if table.named else 1) else None
    return None


def _read_file(path: Path, labels: Path | None, reading: Reading) -> Iterable[Chunk]:
    chunks: Iterable[Chunk]
    if path.suffix.lower() == ".npz":
        return read_npz(path, reading)
    if format_of(path.name) == "series":
        return read_ts(path, reading)
    if format_of(path.name) == "array":
        chunks = array_chunks(str(path), read_array(path), reading)
        if labels and not reading.streaming:
            (chunk,) = chunks = list(chunks)
            chunk.labels = per_row(read_array(labels), len(chunk), path)
        return chunks
    from dctppdc.data.readers.labels import attach
    from dctppdc.data.readers.tabular import read_table

    chunks = read_table(path, reading)
    if labels and not reading.streaming and (chunks := list(chunks)):
        attach(labels, chunks, reading)
        reading.note("The labels come from the files named y beside those named x.")
        for column, other in group_files(path).items():
            attach(other, chunks, reading, column)
    return chunks
