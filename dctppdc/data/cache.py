"""Decoded data on disk. An entry appears by one rename and is checked on every use."""

import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import platformdirs
import xxhash

from dctppdc.data.schema import DataInfo, Loaded

MAX_BYTES = 10 * 10**9
_UNFINISHED = "unfinished-"
_ABANDONED_SECONDS = 3600


def cache_folder() -> Path:
    moved = os.environ.get("DCTPPDC_CACHE")
    return Path(moved).expanduser() if moved else platformdirs.user_cache_path("dctppdc")


def _checksum(arrays: dict[str, np.ndarray], info: bytes) -> str:
    digest = xxhash.xxh3_128(info)
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype}{array.shape}".encode())
        digest.update(array.data)
    return digest.hexdigest()


def fetch(key: str) -> Loaded | None:
    """Maps an entry into memory. A damaged one is deleted."""
    entry = cache_folder() / "decoded" / key
    if not os.path.isdir(entry):  # noqa: PTH112 - unlike Path.is_dir, this never raises
        return None
    with suppress(Exception):  # a damaged header fails in the tokenizer, the parser or NumPy
        text = (entry / "info.json").read_bytes()
        arrays = {f.stem: np.asarray(np.load(f, mmap_mode="r")) for f in entry.glob("*.npy")}
        if _checksum(arrays, text) == (entry / "checksum").read_text():
            with suppress(OSError):
                os.utime(entry)
            info = DataInfo.model_validate_json(text)
            return Loaded(info.schema_.samples(**arrays), info)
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
            arrays = {k: v for k, v in vars(loaded.samples).items() if isinstance(v, np.ndarray)}
            for name, array in arrays.items():
                np.save(entry / name, array)
            text = loaded.info.model_dump_json().encode()
            (entry / "info.json").write_bytes(text)
            (entry / "checksum").write_text(_checksum(arrays, text))
            entry.rename(folder / key)
    return fetch(key) or loaded


def _evict(folder: Path) -> None:
    """Deletes the least recently used entries past the limit, and what killed launches left."""
    total = 0
    with suppress(OSError):
        for used, entry in sorted(((e.stat().st_mtime, e) for e in folder.iterdir()), reverse=True):
            if entry.name.startswith(_UNFINISHED):
                stale = time.time() - used > _ABANDONED_SECONDS
            else:
                total += sum(file.stat().st_size for file in entry.iterdir())
                stale = total > MAX_BYTES
            if stale:
                shutil.rmtree(entry, ignore_errors=True)
