"""From a source's name to its files, and from its files to chunks."""

import difflib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from dctppdc.data.arrays import is_idx, label_file, read_array_file
from dctppdc.data.builtin import BUNDLED, DOWNLOADS, bundled_file, read_bundled
from dctppdc.data.cache import cache_folder
from dctppdc.data.chunk import Chunk, Reading, blaming, counted, listed
from dctppdc.data.dataset import TEST, TRAIN, VALIDATION
from dctppdc.data.download import UnavailableError, download
from dctppdc.errors import InputError

_TEXT = (".csv", ".tsv", ".tab", ".txt", ".data")
_TABLES = (*_TEXT, *(f"{suffix}.gz" for suffix in _TEXT), ".xlsx", ".xlsm", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
# Pillow also opens EPS, by running Ghostscript, and has stubs for formats that it cannot decode.
_IMAGES = tuple(
    f".{suffix}"
    for suffix in re.findall(
        r"\w+",
        "png apng jpg jpeg jpe jfif mpo bmp dib gif tif tiff webp avif jp2 j2k jpx pbm pgm ppm pnm "
        "pfm tga pcx psd qoi sgi dds fits heic heif",
    )
)
_SPLIT_WORDS = {"train": TRAIN, "training": TRAIN, "test": TEST, "testing": TEST, "t10k": TEST}
_SPLIT_WORDS |= dict.fromkeys(("val", "valid", "validation", "dev"), VALIDATION)


@dataclass(frozen=True)
class Source:
    """`identity` changes whenever the content does, and is cheaper than reading it."""

    identity: Callable[[], str]
    read: Callable[[Reading], Iterator[Chunk]]
    path: Path | None = None


def find_source(name: str, base: Path) -> Source:
    """Looks beside `base`, then in $DCTPPDC_DATA, then among the built-in names."""
    folders = [base, *map(Path, filter(None, [os.environ.get("DCTPPDC_DATA")]))]
    with blaming(repr(name), "check the path"):
        for path in (folder.expanduser() / Path(name).expanduser() for folder in folders):
            if path.exists():
                return _on_disk(path)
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
    if name.endswith(_TABLES + _PARQUET):
        return "table"
    return "array" if name.endswith((".npz", ".npy")) or is_idx(name) else None


def _walk(root: Path) -> list[str]:
    """Every visible file, as a sorted relative path with forward slashes."""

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
    return sorted(found)


def _digest(path: Path) -> str:
    import hashlib

    import xxhash

    with blaming(path), path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def _on_disk(path: Path) -> Source:
    if path.is_dir():
        root, by_kind = path, defaultdict(list)
        for name in _walk(path):
            by_kind[_kind(name)].append(name)
        strays = by_kind.pop(None, [])
        # Beside data, a .txt file is most often a licence or an annotation.
        weight = {k: sum(not n.endswith(".txt") for n in names) for k, names in by_kind.items()}
        names = by_kind.pop(max(weight, key=weight.__getitem__)) if weight else []
        wanted = [name for name in names if not name.endswith(".txt")] or names
        strays = sorted({*strays, *names}.union(*by_kind.values()) - set(wanted))
    else:
        root, strays = path.parent, []
        wanted = [path.name] if _kind(path.name) and path.is_file() else []
    if not wanted:
        raise InputError(
            f"{path} holds no data in a known format; give images, CSV, TSV, parquet, xlsx, IDX, "
            ".npz or .npy files. Archives must be unpacked, and pickles are never read."
        )

    def identity() -> str:
        if _kind(wanted[0]) == "image":
            # Reading every photo would take as long as decoding; any write moves the change time.
            with blaming(path):
                stats = (os.stat(f"{root}/{name}") for name in wanted)  # noqa: PTH116
                marks: list = [(s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for s in stats]
        else:
            # Labels that are kept beside an array are part of its content.
            files = {root / name for name in wanted}
            marks = [_digest(file) for file in sorted(files | {label_file(f) or f for f in files})]
        return repr((wanted, marks, strays))

    def read(reading: Reading) -> Iterator[Chunk]:
        if strays:
            reading.note(f"Passed over {counted(len(strays), 'other file')}: {listed(strays, 3)}.")
        return _read_files(root, wanted, reading)

    return Source(identity, read, path.resolve())


def _split_named(name: str) -> int | None:
    splits = {_SPLIT_WORDS.get(word) for word in re.split(r"[^a-z0-9]+", name.lower())} - {None}
    return splits.pop() if len(splits) == 1 else None


def _unwrapped(names: list[str]) -> list[str]:
    """Without the leading folders that all share."""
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
            if split is None and reading.schema is None:
                others = sorted(top for top in split_of if split_of[top] is None)
                reading.note(f"Passed over what belongs to no split: {listed(others)}.")
            else:
                yield split or TRAIN, files, _unwrapped(files)


def _read_files(root: Path, names: list[str], reading: Reading) -> Iterator[Chunk]:
    kind = _kind(names[0])
    for split, files, inner in _arrange(names, reading):
        if kind == "image":
            if any(name.count("/") > 1 for name in inner):
                reading.note("The top folders are the classes; folders within them are pooled.")
            yield Chunk(
                str(root),
                split,
                images=[f"{root}/{name}" for name in files],
                names=files,
                labels=_folder_classes(files, inner),
            )
            continue
        for name, within in zip(files, inner, strict=True):
            with blaming(root / name):
                for chunk in _read_file(root / name, len(names) == 1, reading):
                    chunk.split = chunk.split or split
                    stem = within.removesuffix(".gz").rpartition(".")[0]
                    chunk.file_class = stem.partition("/")[0]
                    yield chunk


def _folder_classes(files: list[str], inner: list[str]) -> list[str | None]:
    if any("/" in name for name in inner):
        return [name.partition("/")[0] if "/" in name else None for name in inner]
    # All in one folder: that is their class, unless it is the split's own folder.
    folder = files[0].rpartition("/")[0].rpartition("/")[2]
    return [folder if folder and _split_named(folder) is None else None] * len(files)


def _read_file(path: Path, alone: bool, reading: Reading) -> Iterator[Chunk]:
    if _kind(path.name) == "array":
        return read_array_file(path, alone, reading)
    if path.suffix.lower() in _PARQUET:
        from dctppdc.data.parquet import read_parquet

        return read_parquet(path, reading)
    from dctppdc.data.text import read_text_table

    return read_text_table(path, reading)
