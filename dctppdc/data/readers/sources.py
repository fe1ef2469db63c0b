"""From a source's name to its files, and from its files to chunks.

The table readers load pyarrow, so they are imported only for tables.
"""

import difflib
import hashlib
import math
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import xxhash

from dctppdc.config.data_options import Kind
from dctppdc.data.cache import cache_folder
from dctppdc.data.chunk import Chunk, Reading, check_size
from dctppdc.data.dataset import TEST, TRAIN, VALIDATION
from dctppdc.data.names import PEOPLE
from dctppdc.data.readers.arrays import array_chunks, is_idx, per_row, read_array, read_npz
from dctppdc.data.readers.builtin import BUNDLED, DOWNLOADS, bundled_file, read_bundled
from dctppdc.data.readers.download import UnavailableError, download
from dctppdc.data.signals.files import read_sounds, read_ts
from dctppdc.data.wording import counted, listed, read_errors
from dctppdc.errors import InputError

_TEXT = (".csv", ".tsv", ".tab", ".txt", ".data", ".dat", ".arff", ".trn", ".tst")
_TABLES = (*_TEXT, *(f"{suffix}.gz" for suffix in _TEXT), ".xlsx", ".xlsm", ".xls", ".ods")
_UNSURE = (".txt", ".dat")  # beside other data, these are most often a licence or an annotation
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
_UNSUPPORTED = (
    ".m4a",
    ".aac",
    ".wma",
    ".amr",
    ".webm",
    ".mp4",
    ".dcm",
    ".nii",
    ".h5",
    ".mat",
    ".edf",
    ".json",
    ".jsonl",
    ".cbor",
)
_SPLIT_WORDS = {"train": TRAIN, "training": TRAIN, "test": TEST, "testing": TEST, "t10k": TEST}
_SPLIT_WORDS |= {"trn": TRAIN, "tst": TEST}
_SPLIT_WORDS |= dict.fromkeys(("val", "valid", "validation", "dev"), VALIDATION)
_LABEL_ARRAY = r"(labels|(?<![a-zA-Z])[yY](?![a-zA-Z]))(?!.*\.npz$)"
_DESCRIBING = {"label", "labels", "class", "classes", "target", "targets", "meta", "metadata"}
_DESCRIBING |= {"group", "groups", "annotations", "index"}
_SAMPLES_PER_DESCRIPTION = 5  # tables that describe files are far fewer than those
_SHARD = r"\d-of-\d|(?<![a-z])(part|shard|chunk)[-_.]?\d"


@dataclass(frozen=True)
class Source:
    """`identity` changes whenever the content does, and is cheaper than reading it."""

    identity: Callable[[], str]
    read: Callable[[Reading], Iterator[Chunk]]
    path: Path | None = None
    has_signals: bool = False  # whether `kind: signal` would read other files than these


def find_source(
    name: str, base: Path, labels: Path | None = None, kind: Kind | None = None
) -> Source:
    """Looks beside `base`, then in $DCTPPDC_DATA, then among the built-in names.

    `labels` is a file that is no part of the source, even if it lies within.
    """
    folders = [base, Path(os.environ["DCTPPDC_DATA"])] if os.environ.get("DCTPPDC_DATA") else [base]
    with read_errors(repr(name), "check the path"):
        for path in (folder.expanduser() / Path(name).expanduser() for folder in folders):
            if path.exists():
                return _on_disk(path, labels, kind)
    if name in BUNDLED:
        return Source(lambda: _digest(bundled_file(name)), lambda _: iter([read_bundled(name)]))
    if name in DOWNLOADS:

        def read(reading: Reading) -> Iterator[Chunk]:
            folder = cache_folder() / "downloads" / name
            download(name, DOWNLOADS[name], folder, reading)
            return _read_files(folder, sorted(DOWNLOADS[name].sha256), reading)

        return Source(lambda: repr(DOWNLOADS[name].sha256), read)
    known = [*DOWNLOADS, *BUNDLED]
    nearest = difflib.get_close_matches(name.lower(), known, 1, 0.7)
    raise UnavailableError(
        f"{name!r} is not a file or folder in {base.resolve()} or in $DCTPPDC_DATA, nor a built-in "
        f"name ({', '.join(known)}); "
        + (f"did you mean {nearest[0]}?" if nearest else "check the path.")
    )


def _kind(name: str) -> str | None:
    name = name.lower()
    if name.endswith(_IMAGES):
        return "image"
    if name.endswith((*_SOUNDS, *_SERIES)):
        return "sound" if name.endswith(_SOUNDS) else "series"
    if name.endswith((*_TABLES, ".parquet", ".pq")):
        return "table"
    return "array" if name.endswith((".npz", ".npy")) or is_idx(name) else None


def _walk(root: Path) -> list[str]:
    """Every visible file, as a sorted relative path. A folder without folders ends in a slash."""

    def fail(error: OSError) -> None:
        raise error

    found: list[str] = []
    for folder, folders, files in os.walk(root, onerror=fail, followlinks=True):
        here = Path(folder)
        if here.is_symlink() and here.resolve() in (above.resolve() for above in here.parents):
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        prefix = "".join(f"{part}/" for part in here.relative_to(root).parts)
        found += [prefix + name for name in files if not name.startswith((".", "~$"))]
        if prefix and not folders:
            found.append(prefix)
    return sorted(found)


def _digest(path: Path) -> str:
    with read_errors(path), path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def _companion(path: Path, words: Iterable[str]) -> Path | None:
    """The file that has one of these words where a file of rows has x, as y_train.csv does."""
    name = path.name.replace("images", "labels").replace("idx3", "idx1")
    for word in words:
        other = path.with_name(re.sub(r"(?<![a-zA-Z])[xX](?![a-zA-Z])", word, name))
        if other != path and other.is_file():
            return other
    return None


def _label_file(path: Path) -> Path | None:
    return _companion(path, "yY")


def _group_files(path: Path) -> dict[str, Path]:
    """By the column that each is to be."""
    if _kind(path.name) != "table" or not _label_file(path):
        return {}
    found = {word: _companion(path, (word, f"{word}s")) for word in (*sorted(PEOPLE), "group")}
    return {word: other for word, other in found.items() if other}


def _descriptions(wanted: list[str], tables: list[str]) -> list[str]:
    """The tables that may describe the wanted files. Among tables, their names must say so."""
    if (kind := _kind(wanted[0])) == "table":
        words = (set(re.split("[^a-z]+", name.lower())) for name in _unwrapped(tables))
        tables = [name for name, own in zip(tables, words, strict=True) if own & _DESCRIBING]
    few = _SAMPLES_PER_DESCRIPTION * len(tables) <= len(wanted)
    return tables if few and kind in ("table", "image", "sound") else []


def _on_disk(path: Path, labels: Path | None, kind: Kind | None) -> Source:
    has_signals, about = False, list[str]()
    root, wanted, strays, empty = path.parent, [path.name] if path.is_file() else [], [], []
    if path.is_dir():
        root, by_kind, whole = path, defaultdict(list), path.resolve()
        for name in _walk(path):
            if not (labels and labels == whole / name):
                by_kind["folder" if name.endswith("/") else _kind(name)].append(name)
        strays, folders = by_kind.pop(None, []), by_kind.pop("folder", [])
        # The commonest kind of file is the data.
        weight: dict[str | None, float] = {
            k: sum(not n.endswith(_UNSURE) for n in names) for k, names in by_kind.items()
        }
        if any(_split_named(name) == TRAIN for name in by_kind.get("series", ())):
            weight["series"] = math.inf  # the archives put other formats beside these
        ranked = sorted(weight, key=lambda each: -weight[each])
        # Files of signals that lie beside other data are read only with `kind: signal`.
        if kind != "signal" and (others := [k for k in ranked if k not in ("sound", "series")]):
            has_signals, ranked = ranked[0] != others[0], others
        tables, names = by_kind["table"], by_kind.pop(ranked[0]) if ranked else []
        wanted = [name for name in names if not name.endswith(_UNSURE)] or names
        if wanted:
            about = _descriptions(wanted, [n for n in tables if not n.endswith(_UNSURE)])
        strays = sorted({*strays, *names}.union(*by_kind.values()) - set(wanted))
        empty = sorted(set(folders) - {name[: name.rfind("/") + 1] for name in wanted})
    other = [name for name in strays or wanted if name.lower().endswith(_UNSUPPORTED)]
    if other and len(other) >= len(wanted) and not any(map(_kind, wanted[len(other) - 1 :])):
        raise InputError(
            f"{path}: {Path(other[0]).suffix} files are not supported; convert sound to WAV or "
            "FLAC, images to PNG, and tables or arrays to CSV, parquet or .npz."
        )
    if not wanted:
        raise InputError(
            f"{path} holds no data in a known format; give images, CSV, TSV, parquet, xlsx, ARFF, "
            "IDX, .npz, .npy, .ts or WAV files. Archives must be unpacked, and pickles are never "
            "read."
        )

    def identity() -> str:
        if _kind(wanted[0]) in ("image", "sound"):
            # Reading every photo would take as long as decoding; any write moves the change time.
            with read_errors(path):
                stats = (os.stat(f"{root}/{name}") for name in wanted)  # noqa: PTH116
                marks: list = [(s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for s in stats]
        else:
            files = {root / name for name in wanted}
            check_size(sum(file.stat().st_size for file in files), path)
            files |= {other for file in files for other in _group_files(file).values()}
            marks = [_digest(f) for f in sorted(files | {_label_file(f) or f for f in files})]
        marks += [_digest(root / name) for name in about]
        return xxhash.xxh3_128_hexdigest(ascii((wanted, marks, strays, empty)).encode())

    def read(reading: Reading) -> Iterator[Chunk]:
        describing = [] if reading.lacks("describing tables") else about
        chunks = _read_files(root, [name for name in wanted if name not in describing], reading)
        if not path.is_dir():
            chunks = (replace(chunk, file=None) for chunk in chunks)
        if reading.streaming:
            return chunks
        every, used = list(chunks), list[Path]()
        if describing and every and not reading.options.labels:
            from dctppdc.data.readers.labels import discover

            used = discover([root / name for name in describing], every, reading)
        if passed := sorted(name for name in {*strays, *describing} if root / name not in used):
            reading.note(f"Passed over {counted(len(passed), 'other file')}: {listed(passed, 3)}.")
        if bare := [name for name in empty if not any(each.startswith(name) for each in about)]:
            reading.note(f"These folders hold no data, so they are no classes: {listed(bare)}.")
        return iter(every)

    return Source(identity, read, path.resolve(), has_signals)


def _split_named(name: str) -> int | None:
    words = re.split(r"[^a-z0-9]+", name.lower())
    if _kind(name) == "table":  # as in datatraining.txt and test2.csv
        words += re.findall(r"(train|test)(?:ing)?\d*\.", name.lower())
    splits = {_SPLIT_WORDS.get(word) for word in words} - {None}
    return splits.pop() if len(splits) == 1 else None


def _unwrapped(names: list[str]) -> list[str]:
    """Drops the leading folders that all names share."""
    shared = os.path.commonprefix(names).rfind("/") + 1  # noqa: RUF071
    return [name[shared:] for name in names]


def _arrange(names: list[str], reading: Reading) -> Iterator[tuple[int, list[str], list[str]]]:
    """Yields a split, its files, and their paths within the split."""
    paths = [name.split("/") for name in _unwrapped(names)]
    tops = [path[0] for path in paths]
    split_of = {top: _split_named(top) for top in set(tops)}
    found = set(split_of.values())
    nested = {split_of[path[0]] for path in paths if len(path) > 2}
    # A lone `train` that is built like its neighbours is a class, as in a folder of vehicles.
    if TRAIN not in found or not (found & {VALIDATION, TEST} or nested == {TRAIN}):
        yield TRAIN, names, _unwrapped(names)
        return
    for split in (TRAIN, VALIDATION, TEST, None):
        if files := [name for name, top in zip(names, tops, strict=True) if split_of[top] == split]:
            if split is None and not reading.streaming:
                others = sorted(top for top in split_of if split_of[top] is None)
                reading.note(f"Passed over what belongs to no split: {listed(others)}.")
            else:
                yield split or TRAIN, files, _unwrapped(files)


def _read_files(root: Path, names: list[str], reading: Reading) -> Iterator[Chunk]:
    kind, pairs = _kind(names[0]), {}
    if kind not in ("image", "sound", "series"):
        pairs = {name: other for name in names if (other := _labels_beside(root / name, reading))}
        # torchvision keeps each file both packed and unpacked.
        spare = {
            *pairs.values(),
            *(other for name in pairs for other in _group_files(root / name).values()),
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
    return [folder if folder and _split_named(folder) is None else None] * len(files)


def _labels_beside(path: Path, reading: Reading) -> Path | None:
    """A y.csv may be a table in its own right; labels have one column, or an id and one."""
    other, options = _label_file(path), reading.options
    if other is None or _kind(path.name) == "array":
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
    if _kind(path.name) == "series":
        return read_ts(path, reading)
    if _kind(path.name) == "array":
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
        for column, other in _group_files(path).items():
            attach(other, chunks, reading, column)
    return chunks
