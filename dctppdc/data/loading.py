"""A source to a split data set, by way of the cache."""

import hashlib
from dataclasses import replace
from pathlib import Path

from dctppdc.config.data_options import Arrays, DataSpec, Progress
from dctppdc.data import cache
from dctppdc.data.assembly import assemble
from dctppdc.data.chunk import Reading
from dctppdc.data.dataset import TEST
from dctppdc.data.readers.arrays import read_arrays
from dctppdc.data.readers.download import UnavailableError
from dctppdc.data.readers.sources import Source, find_source
from dctppdc.data.schema import DataInfo, Loaded
from dctppdc.errors import InputError


def load(
    spec: DataSpec | Arrays,
    base: Path,
    seed: int,
    progress: Progress | None = None,
    like: DataInfo | None = None,
    folds: int | None = None,
) -> Loaded:
    """Paths in `spec` are relative to `base`. `seed` and `folds` decide the split.

    `like` is what an earlier launch found. Its schema and its way of splitting are then kept.
    """
    if isinstance(spec, Arrays):
        reading = Reading(spec.options, like=like)
        return assemble(list(read_arrays(spec)), seed, folds, reading)
    try:
        return _load(spec, base, seed, folds, progress, like)
    except UnavailableError as error:
        if spec.fallback is None:
            raise
        cause = str(error).partition("; ")[0]
    # The other options describe the source's own columns and files.
    shares = spec.model_dump(include={"test_share", "validation_share", "duplicates"})
    loaded = _load(DataSpec(source=spec.fallback, **shares), base, seed, folds, progress, like)
    notes = [f"{cause}, so this is the fallback, {spec.fallback}.", *loaded.info.notes]
    info = loaded.info.model_copy(update={"fallback": spec.fallback, "notes": notes})
    return replace(loaded, info=info)


def _load(
    spec: DataSpec,
    base: Path,
    seed: int,
    folds: int | None,
    progress: Progress | None,
    like: DataInfo | None,
) -> Loaded:
    def other(option: str) -> Source | None:
        try:
            return find_source(name, base) if (name := getattr(spec, option)) else None
        except UnavailableError as error:  # no reason to fall back
            raise InputError(f"data.{option}: {error}") from None

    test, labels = other("test"), other("labels")
    source = find_source(spec.source, base, labels.path if labels else None)
    identities = [source.identity(), test and test.identity()]
    if identities[0] == identities[1]:
        raise InputError(f"data.test: {spec.test} is the source itself; give other rows.")
    content = (_code(), identities, labels and labels.identity(), seed, folds)

    def key(options: DataSpec, stored: DataInfo | None = None) -> str:
        described = options.model_dump(exclude={"source", "fallback", "test", "labels"})
        text = ascii((content, described, stored and stored.model_dump_json()))
        return hashlib.sha256(text.encode()).hexdigest()[:32]

    # What `init` decoded serves the spec in which it wrote down what it inferred.
    for unstated in ({}, {"label": None}, {"size": None}, {"label": None, "size": None}):
        loaded = cache.fetch(key(options := spec.model_copy(update=unstated)))
        same = loaded and (
            not unstated or stated(options, loaded.info) == stated(spec, loaded.info)
        )
        if loaded and same and (not like or like.fingerprint == loaded.info.fingerprint):
            break
    else:
        loaded = cache.fetch(key(spec, like)) if like else None
    if loaded is None:
        reading = Reading(spec, progress=progress, like=like)
        chunks = list(source.read(reading))
        if labels and labels.path and chunks:
            from dctppdc.data.readers.labels import attach_labels  # which loads pyarrow

            attach_labels(labels.path, chunks, spec.label)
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
        loaded = cache.store(key(spec, like), assemble(chunks, seed, folds, reading))
    return replace(loaded, info=loaded.info.model_copy(update={"source": spec.source}))


def stated(spec: DataSpec, info: DataInfo) -> DataSpec:
    """`spec` with the class column and the image size that were inferred."""
    schema = info.schema_
    size = schema.shape[1:] if schema.pixels and schema.pixels.resize else None
    return spec.model_copy(update={"label": spec.label or schema.label, "size": spec.size or size})


def _code() -> bytes:
    """Part of the cache key, so that no entry outlives the code that decoded it."""
    files = Path(__file__).parent.rglob("*.py")
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(files)))).digest()
