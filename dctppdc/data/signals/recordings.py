"""Long recordings, with a row per moment and a column per channel, cut into windows.

Windows never overlap, and each lies within one bout: consecutive rows of one file, class and
group. The windows of a bout are alike, so they stay on one side of every split.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, groupby, pairwise

import numpy as np

from dctppdc.data.chunk import Chunk, Reading, counted, listed
from dctppdc.data.classes import typed_labels
from dctppdc.data.dataset import TRAIN
from dctppdc.data.leaks import SUBJECTS, is_id_name, name_words
from dctppdc.data.schema import Column, Schema, Signal
from dctppdc.data.signals.columns import are_text, as_samples, is_ucr, numbered_channels
from dctppdc.data.signals.samples import LEAST_LENGTH
from dctppdc.data.tables import cells
from dctppdc.data.tables.columns import find_names, read_columns
from dctppdc.data.tables.roles import find_column
from dctppdc.data.tables.table import Table, join
from dctppdc.errors import InputError

_MOST_CHANNELS, _LEAST_BOUT = 32, 32  # of a table that is taken for a recording without `window`
_WINDOW, _WINDOW_SECONDS, _WINDOWS = 128, 2, (8, 4096)
_WINDOWS_PER_CLASS = 20  # the default window is short enough to give this many
_LEAST_BOUTS, _PARTS = 6, 10  # a class with fewer bouts is cut into about this many parts
_PAUSE = 5  # a step in time this many times the usual one ends a bout
_RISING = 0.99  # a column that rises in this share of its steps is a clock
_SOURCES = (*SUBJECTS, "user", "person", "session", "recording", "trial")
_LEAST_SOURCES = 3  # per class, for such a column to be suggested as the group
_SECONDS = {"s": 1, "sec": 1, "secs": 1, "seconds": 1, "ms": 1e-3, "millis": 1e-3}
_SECONDS |= {"milliseconds": 1e-3, "us": 1e-6, "micros": 1e-6, "ns": 1e-9}
_TIME_WORDS = {"t", "time", "timestamp", "elapsed"}
_JITTER = 1e-3  # a rate this near a whole number is taken for it
_HEAD_ROWS = 200  # columns of text are judged by their first rows


def _changes(values: Sequence[object]) -> np.ndarray:
    """Whether each value but the first differs from the one before."""
    array = np.array(values, object)
    return array[1:] != array[:-1]


def may_be_one(chunks: list[Chunk]) -> bool:
    """Whether a narrow table has most of its training rows in long runs of one class."""
    table = chunks[0].table
    assert table is not None
    if len(table.names) > _MOST_CHANNELS or is_ucr(chunks[0]):
        return False
    if (numbered := numbered_channels(table.names)) is not None and numbered.size >= LEAST_LENGTH:
        return False
    labels = [*chain(*(chunk.labels or () for chunk in chunks if chunk.split == TRAIN))]
    runs = np.diff(np.flatnonzero(np.r_[True, _changes(labels), True]))
    return 2 * runs[runs >= _LEAST_BOUT].sum() > len(labels)


def is_recording(chunks: list[Chunk], reading: Reading) -> bool:
    """Whether a table of signals runs down its rows, and not along them."""
    options, schema = reading.options, reading.schema
    if options.window or options.shape:
        return bool(options.window)
    return schema.signal.recording if schema and schema.signal else may_be_one(chunks)


def _files(chunks: list[Chunk]) -> Iterator[Chunk]:
    """One chunk per file."""
    for _, group in groupby(chunks, lambda chunk: (chunk.origin, chunk.split)):
        parts = list(group)
        numbers = [part.numbers for part in parts if part.numbers is not None]
        yield replace(
            parts[0],
            table=join([part.table for part in parts if part.table is not None]),
            labels=[*chain(*(part.labels or () for part in parts))],
            groups=[*chain(*(part.groups or () for part in parts))] or None,
            numbers=np.concatenate(numbers) if numbers else None,
        )


def _names_source(name: str) -> bool:
    return is_id_name(name) or name.lower() in _SOURCES


def _clocks(table: Table) -> list[int]:
    """The columns of numbers that tell the time or count the rows. Those named so come first."""
    rising = (np.diff(table.values, axis=0) > 0).sum(0) / max(1, len(table) - 1)
    named = [
        i
        for i, name in enumerate(table.names)
        if rising[i] > 0.5 and (_TIME_WORDS & {*name_words(name)} or name.lower() in _SECONDS)
    ]
    return list(dict.fromkeys(named + np.flatnonzero(rising >= _RISING).tolist()))


def _usual(steps: np.ndarray) -> float:
    """The mean without the pauses. Rounded times would bias a median."""
    steps = steps[steps >= 0]
    return float(steps[steps <= _PAUSE * np.quantile(steps, 0.9)].mean()) if len(steps) else 0


def sample_rate(table: Table) -> float | None:
    """From a column of times whose unit is plain, or from one of dates."""
    steps = []
    for i in _clocks(table):
        step, words = _usual(np.diff(table.values[:, i])), name_words(table.names[i])
        in_seconds = step < 1 and _TIME_WORDS & {*words}
        steps.append(step * next((_SECONDS[w] for w in words if w in _SECONDS), bool(in_seconds)))
    head = table.take(slice(_HEAD_ROWS))
    for i in np.flatnonzero(head.has(cells.OTHER).all(0)).tolist():
        with suppress(ValueError):
            times = np.array([str(t).rstrip("Z") for t in head.labels(i)], "datetime64[ns]")
            steps.append(_usual(np.diff(times) / np.timedelta64(1, "s")))
    rate = next((1 / step for step in steps if step > 0), None)
    return rate and (
        round(rate) if math.isclose(rate, round(rate), rel_tol=_JITTER) else float(f"{rate:.4g}")
    )


def _sources(table: Table) -> list[int]:
    """The columns that say whose recording it is, or which."""
    named = [i for i, n in enumerate(table.names) if _names_source(n)]
    return [i for i in named if _LEAST_BOUT * _changes(table.labels(i)).sum() < len(table)]


def lists_cases(table: Table) -> bool:
    """Whether an id or a word changes every few rows, as where each patient has several rows."""
    head = table.take(slice(_HEAD_ROWS))
    named = are_text(head) | [*map(_names_source, head.names)]
    changes = (_changes(head.labels(i)).mean() for i in np.flatnonzero(named).tolist())
    return any(1 / _LEAST_BOUT < share < _RISING for share in changes)


def _channels(train: Table, first: Chunk, reading: Reading) -> tuple[Column, ...]:
    names, options = train.names, reading.options
    keep = {find_column(name, names, "keep", first.origin) for name in options.keep}
    is_text = are_text(train)
    unusable = is_text | np.isnan(train.values).all(0) | [*map(is_id_name, names)]
    others = {*_clocks(train), *_sources(train), *np.flatnonzero(unusable).tolist()}
    others = {i for i in others if is_text[i] or names[i] not in keep}
    if others:
        reading.note(f"These columns are not channels: {listed(names[i] for i in sorted(others))}.")
    table = train.select([i for i in range(len(names)) if i not in others])
    if not table.names:
        raise InputError(f"{options.source} has no columns of numbers that could be channels.")
    return as_samples(table, lambda _: options.source, reading)


def _bouts(file: Chunk, sources: list[int], clock: list[int]) -> list[tuple[int, int]]:
    """The first row of each labelled bout, and the row after its last."""
    table, labels = file.table, file.labels
    assert table is not None and labels is not None
    ends = _changes(labels)
    for values in filter(None, [file.groups, *map(table.labels, sources)]):
        ends |= _changes(values)
    for steps in np.diff(table.values[:, clock], axis=0).T if len(ends) else ():
        ends |= (steps < 0) | (steps > _PAUSE * np.quantile(np.nan_to_num(steps), 0.9))
    edges = np.flatnonzero(np.r_[True, ends, True]).tolist()
    return [(start, stop) for start, stop in pairwise(edges) if labels[start] is not None]


def _default_window(lengths: list[int], classes: int, rate: float | None) -> int:
    """A power of two that most bouts hold."""
    wanted = _WINDOW_SECONDS * math.sqrt(2) * rate if rate and rate >= _WINDOWS[0] else _WINDOW
    usual = np.quantile(np.repeat(lengths, lengths), 0.25)
    most = min(wanted, usual, sum(lengths) / (classes * _WINDOWS_PER_CLASS))
    return int(np.clip(2 ** math.floor(math.log2(most)), *_WINDOWS))


def _parts(start: int, stop: int, count: int, window: int) -> list[range]:
    """The first rows of the windows in each of `count` parts. A gap lies between two parts."""
    gap = math.ceil(window / 4)
    count = max(1, min(count, (stop - start + gap) // (window + gap)))
    windows = (stop - start - gap * (count - 1)) // window
    edges = [windows * part // count for part in range(count + 1)]
    return [
        range(start + gap * part + window * first, start + gap * part + window * last, window)
        for part, (first, last) in enumerate(pairwise(edges))
    ]


def _suggest_group(files: list[Chunk], sources: list[int], reading: Reading) -> None:
    for i in sources:
        seen = {
            (source, label, file.split)
            for file in files
            if file.table
            for source, label in zip(file.table.labels(i), file.labels or (), strict=True)
            if label is not None
        }
        splits = Counter(source for source, _ in {(source, split) for source, _, split in seen})
        spread = Counter(label for _, label, split in seen if split == TRAIN)
        usable = None not in splits and max(splits.values()) == 1
        if usable and min(spread.values()) >= _LEAST_SOURCES:
            assert files[0].table
            name = files[0].table.names[i]
            reading.note(f"Scores for a new {name!r} may be too high without `group: {name!r}`.")
            reading.suggested["group"] = name
            return


def cut(chunks: list[Chunk], schema: Schema, reading: Reading) -> tuple[list[Chunk], Schema]:
    """A chunk of windows per labelled file, and the schema of their columns."""
    options = reading.options
    files = [file for file in _files(chunks) if any(y is not None for y in file.labels or ())]
    if not files or files[0].split != TRAIN:
        raise InputError(f"{options.source} has no labelled training rows; add some.")
    spelled = typed_labels(
        Counter(y for f in files for y in f.labels or () if y is not None), reading
    )
    files = [replace(file, labels=[*map(spelled.get, file.labels or ())]) for file in files]
    train = join([file.table for file in files if file.table and file.split == TRAIN])
    sources, clock = _sources(train), _clocks(train)[:1]
    bouts = [(file, *bout) for file in files for bout in _bouts(file, sources, clock)]
    trained = [((f.labels or [])[a], b - a) for f, a, b in bouts if f.split == TRAIN]
    rate = options.rate or sample_rate(train)
    window = options.window or _default_window([n for _, n in trained], len(dict(trained)), rate)
    columns = reading.schema.columns if reading.schema else _channels(train, files[0], reading)
    signal = Signal(rate=rate, recording=True)
    schema = schema.with_columns(columns, train, options).updated(
        kind="signal", shape=(len(columns), window), signal=signal, dtype="float32"
    )
    counts, rows = Counter[object](), Counter[object]()
    for label, length in trained:
        counts[label] += length >= window
        rows[label] += length
    if lost := [label for label, count in counts.items() if not count]:
        fault = f"the classes {listed(lost)} never last for a window of {window:,} rows"
        if len(counts) - len(lost) < 2:
            raise InputError(f"{options.source}: {fault}; lower `window`, or remove `kind`.")
        reading.note(f"Left out some rows, since {fault}.")
    grouped = files[0].groups is not None or options.group_pattern
    few = {label for label, count in counts.items() if 0 < count < _LEAST_BOUTS and not grouped}
    windows = []
    for _, own in groupby(bouts, lambda bout: id(bout[0])):
        parts = []
        for file, start, stop in own:
            label = (file.labels or [])[start]
            share = (stop - start) / rows[label] if label in few and file.split == TRAIN else 0
            parts += _parts(start, stop, math.ceil(_PARTS * share), window)
        windows.append(_windows(file, parts, schema, reading))
    total = sum(map(len, windows))
    if not grouped:
        _suggest_group(files, sources, reading)
        if len({group for chunk in windows for group in chunk.groups or ()}) == total:
            windows = [replace(chunk, groups=None) for chunk in windows]
    reading.note(
        f"Cut {counted(sum(map(len, files)), 'row')} into {counted(total, 'window')} of {window:,}"
        ", each within one class; `window` changes that."
    )
    if few:
        reading.note(
            f"The classes {listed(sorted(map(str, few)))} were recorded only a few times, so they "
            "are scored on other parts of the same recordings. New ones may score lower."
        )
    return [chunk for chunk in windows if len(chunk)], schema


def _windows(file: Chunk, parts: list[range], schema: Schema, reading: Reading) -> Chunk:
    table, labels, groups = file.table, file.labels, file.groups
    assert table is not None and labels is not None
    x = read_columns(
        table.select(find_names(schema.names, table.names)), schema, file.where, reading
    )
    starts = np.fromiter(chain(*parts), np.intp)
    if groups is not None:
        groups = [groups[start] for start in starts]
    elif not reading.options.group_pattern:
        groups = [f"{file.split} {file.origin} {part.start}" for part in parts for _ in part]
    return Chunk(
        file.origin,
        file.split,
        array=x[starts[:, None] + np.arange(schema.shape[1])].transpose(0, 2, 1),
        labels=[labels[start] for start in starts],
        groups=groups,
        numbers=starts + 1 if file.numbers is None else file.numbers[starts],
    )
