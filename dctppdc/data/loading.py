"""A source to a split data set, by way of the cache."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import chain, combinations
from pathlib import Path

from dctppdc.config.data_options import Arrays, DataSpec, Progress
from dctppdc.data import cache
from dctppdc.data.assembly import assemble
from dctppdc.data.chunk import Chunk, Reading
from dctppdc.data.dataset import TEST
from dctppdc.data.readers.arrays import read_arrays
from dctppdc.data.readers.download import UnavailableError
from dctppdc.data.readers.sources import Source, find_source
from dctppdc.data.schema import DataInfo, Loaded
from dctppdc.errors import InputError

_INFERRED = ("label", "size", "kind", "rate", "unequal", "window", "length")  # by `stated`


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
            name = getattr(spec, option)
            return find_source(name, base, kind=spec.kind) if name else None
        except UnavailableError as error:  # no reason to fall back
            raise InputError(f"data.{option}: {error}") from None

    test, labels = other("test"), other("labels")
    source = find_source(spec.source, base, labels.path if labels else None, spec.kind)
    identities = [source.identity(), test and test.identity()]
    if identities[0] == identities[1]:
        raise InputError(f"data.test: {spec.test} is the source itself; give other rows.")
    content = (_code(), identities, labels and labels.identity(), seed, folds)

    def key(options: DataSpec, stored: DataInfo | None) -> str:
        described = options.model_dump(exclude={"source", "fallback", "test", "labels"})
        text = ascii((content, described, stored and stored.model_dump_json()))
        return hashlib.sha256(text.encode()).hexdigest()[:32]

    loaded = _cached(spec, like, key)
    if loaded is None:
        reading = Reading(spec, progress=progress, like=like)
        try:
            chunks = _read(source, test, labels, reading)
            loaded = cache.store(key(spec, like), assemble(chunks, seed, folds, reading))
        except InputError:
            if not source.has_signals or spec.kind or (spec.label and not spec.labels):
                raise
            signals = spec.model_copy(update={"kind": "signal"})
            return _load(signals, base, seed, folds, progress, like)
    info = loaded.info.model_copy(update={"source": spec.source})
    return replace(loaded, info=info if like else _with_other_files(info, spec, source))


def _with_other_files(info: DataInfo, spec: DataSpec, source: Source) -> DataInfo:
    """Adds what the files that were not read suggest. The cache does not notice their changes."""
    notes, found = [], {}
    if source.has_signals and not spec.kind:
        notes.append("Most of the files are signals. They are read with `kind: signal`.")
        found["kind"] = "signal"
    named = re.fullmatch(r"(.*)_TRAIN((?:\.\w+)*)", spec.source)
    if named and source.path and info.schema_.signal and not (spec.test or spec.test_share):
        test = named.expand(r"\1_TEST\2")
        if source.path.with_name(Path(test).name).is_file():
            notes.append(f"{Path(test).name} lies beside it. `test` makes it the test split.")
            found["test"] = test
    changes = {"notes": [*info.notes, *notes], "suggested": info.suggested | found}
    return info.model_copy(update=changes)


def _cached(
    spec: DataSpec, like: DataInfo | None, key: Callable[[DataSpec, DataInfo | None], str]
) -> Loaded | None:
    """The entry for `spec`, or one for which the options that `spec` states were inferred.

    The spec that `init` writes thus finds the entry that `init` made.
    """
    given = [name for name in _INFERRED if getattr(spec, name)]
    for unstated in chain(*(combinations(given, count) for count in range(len(given) + 1))):
        options = spec.model_copy(update=dict.fromkeys(unstated))
        loaded = cache.fetch(key(options, None))
        if loaded is None or stated(options, loaded.info) != stated(spec, loaded.info):
            continue
        if not like or like.fingerprint == loaded.info.fingerprint:
            return loaded
    return cache.fetch(key(spec, like)) if like else None


def _read(
    source: Source, test: Source | None, labels: Source | None, reading: Reading
) -> list[Chunk]:
    spec, chunks = reading.options, list(source.read(reading))
    if labels and labels.path and chunks:
        from dctppdc.data.readers.labels import attach_labels  # which loads pyarrow

        attach_labels(labels.path, chunks, spec.label)
    if not test:
        return chunks
    if any(chunk.split == TEST for chunk in chunks):
        reading.note("The source's own test rows are left out, as `test` names others.")
    elif source.path and test.path and test.path.is_relative_to(source.path):
        raise InputError(
            f"data.test: {spec.test} lies within {spec.source}, so it would be trained "
            "on; move it out."
        )
    chunks = [chunk for chunk in chunks if chunk.split != TEST]
    return chunks + [replace(chunk, split=TEST) for chunk in test.read(reading)]


def stated(spec: DataSpec, info: DataInfo) -> DataSpec:
    """`spec` with what was inferred of the class column, the images' size and the signals."""
    schema = info.schema_
    found: dict[str, object] = {"label": schema.label}
    if schema.pixels and schema.pixels.resize:
        found["size"] = schema.shape[1:]
    if signal := schema.signal:
        found |= {"kind": "signal", "rate": signal.rate, "unequal": signal.unequal}
        if signal.recording or (signal.unequal and not schema.columns):
            found["window" if signal.recording else "length"] = schema.shape[1]
    return spec.model_copy(update={k: v for k, v in found.items() if not getattr(spec, k)})


def _code() -> bytes:
    """Part of the cache key, so that no entry outlives the code that decoded it."""
    files = Path(__file__).parent.rglob("*.py")
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(files)))).digest()
