"""A source to a split data set, by way of the cache."""

import hashlib
from dataclasses import replace
from pathlib import Path

from dctppdc.config.data_options import Arrays, DataSpec, Progress
from dctppdc.data import cache
from dctppdc.data.arrays import read_arrays
from dctppdc.data.assembly import assemble
from dctppdc.data.chunk import Reading
from dctppdc.data.dataset import TEST
from dctppdc.data.download import UnavailableError
from dctppdc.data.schema import DataInfo, Loaded
from dctppdc.data.sources import find_source
from dctppdc.errors import InputError


def load(
    spec: DataSpec | Arrays,
    base: Path,
    seed: int,
    progress: Progress | None = None,
    like: DataInfo | None = None,
) -> Loaded:
    """Paths in `spec` are relative to `base`. `seed` decides the split.

    `like` is what an earlier launch found. Its schema is then used, and none is inferred.
    """
    if isinstance(spec, Arrays):
        reading = Reading(DataSpec(source="arrays"), like=like)
        return assemble(list(read_arrays(spec)), seed, reading)
    try:
        return _load(spec, base, seed, progress, like)
    except UnavailableError as error:
        if spec.fallback is None:
            raise
        cause = str(error).partition("; ")[0]
    # The other options describe the source's own columns and files.
    shares = spec.model_dump(include={"test_share", "validation_share"})
    loaded = _load(DataSpec(source=spec.fallback, **shares), base, seed, progress, like)
    notes = [f"{cause}, so this is the fallback, {spec.fallback}.", *loaded.info.notes]
    info = loaded.info.model_copy(update={"fallback": spec.fallback, "notes": notes})
    return replace(loaded, info=info)


def _load(
    spec: DataSpec, base: Path, seed: int, progress: Progress | None, like: DataInfo | None
) -> Loaded:
    source = find_source(spec.source, base)
    try:
        test = find_source(spec.test, base) if spec.test else None
    except UnavailableError as error:  # no reason to fall back
        raise InputError(f"data.test: {error}") from None
    identities = [source.identity(), test and test.identity()]
    if identities[0] == identities[1]:
        raise InputError(f"data.test: {spec.test} is the source itself; give other rows.")
    options = spec.model_dump(exclude={"source", "fallback", "test"})
    key = hashlib.sha256(ascii((_code(), identities, options, seed)).encode()).hexdigest()[:32]
    loaded = cache.fetch(key)
    if like and not (loaded and loaded.info.fingerprint == like.fingerprint):
        key = hashlib.sha256((key + like.model_dump_json()).encode()).hexdigest()[:32]
        loaded = cache.fetch(key)
    if loaded is None:
        reading = Reading(spec, progress=progress, like=like)
        chunks = list(source.read(reading))
        if test:
            if any(chunk.split == TEST for chunk in chunks):
                reading.note("The source's own test rows are left out, as `test` names others.")
            elif source.path and test.path and test.path.is_relative_to(source.path):
                raise InputError(
                    f"data.test: {spec.test} lies within {spec.source}, so it would be trained "
                    "on; move it out."
                )
            chunks = [chunk for chunk in chunks if chunk.split != TEST]
            chunks += [replace(chunk, split=TEST) for chunk in test.read(reading)]
        loaded = cache.store(key, assemble(chunks, seed, reading))
    return replace(loaded, info=loaded.info.model_copy(update={"source": spec.source}))


def _code() -> bytes:
    """Part of the cache key, so that no entry outlives the code that decoded it."""
    files = Path(__file__).parent.glob("*.py")
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(files)))).digest()
