"""From a source's name to its files."""

import difflib
import hashlib
import math
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import xxhash

from dctppdc.config.data_options import Kind
from dctppdc.data.cache import cache_folder
from dctppdc.data.chunk import Chunk, Reading, check_size
from dctppdc.data.dataset import TRAIN
from dctppdc.data.readers.builtin import BUNDLED, DOWNLOADS, bundled_file, read_bundled
from dctppdc.data.readers.download import UnavailableError, download
from dctppdc.data.readers.folders import (
    format_of,
    group_files,
    label_file,
    read_files,
    split_named,
    unwrapped,
)
from dctppdc.data.wording import counted, listed, read_errors
from dctppdc.errors import InputError

_UNSURE = (".txt", ".dat")  # beside other data, these are most often a licence or an annotation
_DESCRIBING = {"label", "labels", "class", "classes", "target", "targets", "meta", "metadata"}
_DESCRIBING |= {"group", "groups", "annotations", "index"}
_SAMPLES_PER_DESCRIPTION = 5  # tables that describe files are far fewer than those
_UNSUPPORTED = (
    ".m4a", ".aac", ".wma", ".amr", ".webm", ".mp4", ".dcm", ".nii",
    ".h5", ".mat", ".edf", ".json", ".jsonl", ".cbor",
)  # fmt: skip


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
            return read_files(folder, sorted(DOWNLOADS[name].sha256), reading)

        return Source(lambda: repr(DOWNLOADS[name].sha256), read)
    known = [*DOWNLOADS, *BUNDLED]
    nearest = difflib.get_close_matches(name.lower(), known, 1, 0.7)
    raise UnavailableError(
        f"{name!r} is not a file or folder in {base.resolve()} or in $DCTPPDC_DATA, nor a built-in "
        f"name ({', '.join(known)}); "
        + (f"did you mean {nearest[0]}?" if nearest else "check the path.")
    )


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


def _descriptions(wanted: list[str], tables: list[str]) -> list[str]:
    """The tables that may describe the wanted files. Among tables, their names must say so."""
    if (kind := format_of(wanted[0])) == "table":
        words = (set(re.split("[^a-z]+", name.lower())) for name in unwrapped(tables))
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
                by_kind["folder" if name.endswith("/") else format_of(name)].append(name)
        strays, folders = by_kind.pop(None, []), by_kind.pop("folder", [])
        # The commonest kind of file is the data.
        weight: dict[str | None, float] = {
            k: sum(not n.endswith(_UNSURE) for n in names) for k, names in by_kind.items()
        }
        if any(split_named(name) == TRAIN for name in by_kind.get("series", ())):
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
    if other and len(other) >= len(wanted) and not any(map(format_of, wanted[len(other) - 1 :])):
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
        if format_of(wanted[0]) in ("image", "sound"):
            # Reading every photo would take as long as decoding; any write moves the change time.
            with read_errors(path):
                stats = (os.stat(f"{root}/{name}") for name in wanted)  # noqa: PTH116
                marks: list = [(s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for s in stats]
        else:
            files = {root / name for name in wanted}
            check_size(sum(file.stat().st_size for file in files), path)
            files |= {other for file in files for other in group_files(file).values()}
            marks = [_digest(f) for f in sorted(files | {label_file(f) or f for f in files})]
        marks += [_digest(root / name) for name in about]
        return xxhash.xxh3_128_hexdigest(ascii((wanted, marks, strays, empty)).encode())

    def read(reading: Reading) -> Iterator[Chunk]:
        describing = [] if reading.lacks("describing tables") else about
        chunks = read_files(root, [name for name in wanted if name not in describing], reading)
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
