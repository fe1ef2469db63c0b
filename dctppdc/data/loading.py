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

# The options that `stated` may add, apart from those that name a file.
_INFERRED = (
    "label", "label_pattern", "size", "kind", "rate", "unequal", "window", "length", "group",
    "group_pattern", "split", "time", "ignore",
)  # fmt: skip
_FOUND = {
    "kind": "Most of the files are signals, so those are read; `kind` changes that.",
    "test": "{} lies beside it, and is the test split; `test_share` turns that off.",
}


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
    found = _other_files(spec, base, like)
    given, spec = spec, spec.model_copy(update=found)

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
            if "kind" not in found or not spec.label:
                raise
            # The class column is then that of a table beside the signals.
            table = given.model_copy(update={"kind": "table"})
            return _load(table, base, seed, folds, progress, like)
    notes = [_FOUND[option].format(Path(value).name) for option, value in found.items()]
    changes = {"notes": [*loaded.info.notes, *notes], "found": loaded.info.found | found}
    return replace(loaded, info=loaded.info.model_copy(update=changes | {"source": spec.source}))


def _other_files(spec: DataSpec, base: Path, like: DataInfo | None) -> dict[str, str]:
    """The options that the names of the files call for."""
    if like:
        found = {name: like.found[name] for name in _FOUND if name in like.found}
        return {name: value for name, value in found.items() if not getattr(spec, name)}
    found, source = {}, find_source(spec.source, base, kind=spec.kind)
    if source.has_signals and not spec.kind:
        found["kind"] = "signal"
    named = re.fullmatch(r"(.*)_TRAIN((?:\.\w+)*)", spec.source)
    if named and source.path and not (spec.test or spec.test_share or spec.labels):
        test = named.expand(r"\1_TEST\2")
        if source.path.with_name(Path(test).name).is_file():
            found["test"] = test
    return found


def _cached(
    spec: DataSpec, like: DataInfo | None, key: Callable[[DataSpec, DataInfo | None], str]
) -> Loaded | None:
    """The entry for `spec`, or one for which the options that `spec` states were inferred.

    The spec that `init` writes thus finds the entry that `init` made.
    """
    given = [name for name in _INFERRED if getattr(spec, name) not in (None, ())]
    for unstated in chain(*(combinations(given, count) for count in range(len(given) + 1))):
        options = spec.model_copy(update={n: DataSpec.model_fields[n].default for n in unstated})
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
        from dctppdc.data.readers.labels import attach  # which loads pyarrow

        attach(labels.path, chunks, reading)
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
    """`spec` with what was found, and what was inferred of the class column and of the sizes."""
    schema = info.schema_
    inferred: dict[str, object] = {"label": schema.label}
    if schema.pixels and schema.pixels.resize:
        inferred["size"] = schema.shape[1:]
    if signal := schema.signal:
        inferred |= {"kind": "signal", "rate": signal.rate, "unequal": signal.unequal}
        if signal.recording and not signal.ends_at:
            inferred["window"] = schema.shape[1]
        elif signal.ends_at or (signal.unequal and not schema.columns):
            inferred["length"] = schema.shape[1]
    inferred |= {name: value for name, value in info.found.items() if name not in info.unstated}
    options = inferred | spec.model_dump(exclude_defaults=True)
    if set(spec.ignore) < set(ignored := info.found.get("ignore", ())):
        options["ignore"] = ignored
    return DataSpec.model_validate(options)


def _code() -> bytes:
    """Part of the cache key, so that no entry outlives the code that decoded it."""
    files = Path(__file__).parent.rglob("*.py")
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(files)))).digest()
