"""Decoded data on disk. An entry appears by one rename and is checked on every use."""

import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from dctppdc.data.chunk import SPLITS
from dctppdc.data.dataset import Dataset, Split
from dctppdc.data.schema import DataInfo, Loaded

MAX_BYTES = 10 * 10**9
_UNFINISHED = "unfinished-"


def cache_folder() -> Path:
    import platformdirs

    moved = os.environ.get("DCTPPDC_CACHE")
    return Path(moved).expanduser() if moved else platformdirs.user_cache_path("dctppdc")


def _arrays(dataset: Dataset) -> dict[str, np.ndarray]:
    return {f"{s}_{a}": getattr(getattr(dataset, s), a) for s in SPLITS for a in "xy"}


def fingerprint(dataset: Dataset, classes: list) -> str:
    import xxhash

    digest = xxhash.xxh3_128(repr(classes).encode())
    for array in _arrays(dataset).values():
        digest.update(f"{array.dtype}{array.shape}".encode())
        digest.update(array.data)
    return digest.hexdigest()


def fetch(key: str) -> Loaded | None:
    """Maps an entry into memory. A damaged one is deleted."""
    entry = cache_folder() / "decoded" / key

    def mapped(name: str) -> np.ndarray:
        return np.asarray(np.lib.format.open_memmap(entry / f"{name}.npy", mode="r"))

    if not os.path.isdir(entry):  # noqa: PTH112 - unlike Path.is_dir, this never raises
        return None
    with suppress(Exception):  # a damaged header fails in the tokenizer, the parser or NumPy
        info = DataInfo.model_validate_json((entry / "info.json").read_bytes())
        train, validation, test = (Split(mapped(f"{s}_x"), mapped(f"{s}_y")) for s in SPLITS)
        dataset = Dataset(train, validation, test, len(info.schema_.classes), info.schema_.kind)
        if fingerprint(dataset, info.schema_.classes) == info.fingerprint:
            with suppress(OSError):
                os.utime(entry)
            return Loaded(dataset, info)
    shutil.rmtree(entry, ignore_errors=True)
    return None


def store(key: str, loaded: Loaded) -> Loaded:
    """Returns the file-backed copy, or `loaded` itself where the cache cannot be written."""
    folder = cache_folder() / "decoded"
    # The rename also fails when another launch was first, and then its entry serves.
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        _evict(folder)
        with tempfile.TemporaryDirectory(prefix=_UNFINISHED, dir=folder) as scratch:
            entry = Path(scratch, key)
            entry.mkdir(mode=0o700)
            for name, array in _arrays(loaded.dataset).items():
                np.save(entry / name, array)
            (entry / "info.json").write_bytes(loaded.info.model_dump_json().encode())
            entry.rename(folder / key)
    return fetch(key) or loaded


def _evict(folder: Path) -> None:
    """Deletes the least recently used entries past the limit, and what killed launches left."""
    total = 0
    with suppress(OSError):
        for used, entry in sorted(((e.stat().st_mtime, e) for e in folder.iterdir()), reverse=True):
            if entry.name.startswith(_UNFINISHED):
                stale = time.time() - used > 3600
            else:
                total += sum(file.stat().st_size for file in entry.iterdir())
                stale = total > MAX_BYTES
            if stale:
                shutil.rmtree(entry, ignore_errors=True)
