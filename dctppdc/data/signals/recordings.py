"""Tables with a row per moment and a column per channel.

Short recordings of one class each are samples as they stand. Long ones are cut into windows.
"""

from collections import Counter
from dataclasses import replace
from itertools import chain, groupby

import numpy as np

from dctppdc.data.chunk import Chunk, Reading, whole_file
from dctppdc.data.classes import typed_labels
from dctppdc.data.dataset import TRAIN
from dctppdc.data.groups import runs_once
from dctppdc.data.names import is_id_name, source_word
from dctppdc.data.schema import Column, Ending, Schema, Signal
from dctppdc.data.signals import windows
from dctppdc.data.signals.columns import are_text, as_samples, is_ucr, numbered_channels
from dctppdc.data.signals.samples import LEAST_LENGTH
from dctppdc.data.signals.windows import changes
from dctppdc.data.tables import clocks
from dctppdc.data.tables.columns import find_names, read_columns
from dctppdc.data.tables.table import Table, beside, join
from dctppdc.data.wording import listed
from dctppdc.errors import InputError

_MOST_CHANNELS, _LEAST_BOUT = 32, 32  # of a table that is taken for a recording without `window`
_SAMPLE_ROWS, _LEAST_SAMPLES = (8, 512), 3  # of the median sample, and of the median class
_HEAD_ROWS, _JUDGED_ROWS = 200, 20_000  # text is judged by the first, and time by the second
# A recording's channels vary within a window, as slow sensors do not. Without a clock to go by,
# they must also follow their own past.
_LEAST_RATE, _LEAST_UNTIMED_ROWS = 2, 2000
_LAGS, _LEAST_MEMORY, _LEAST_WITHIN, _WINDOW = (1, 2, 3, 4), 0.3, 0.25, 32
_SOURCES_OF_FORMAT_2 = r"patient|subject|participant|speaker|user|person|session|recording|trial"


def as_signals(
    chunks: list[Chunk], schema: Schema, reading: Reading
) -> tuple[list[Chunk], Schema] | None:
    """The chunks as signals, with the schema of their columns. None if they are no recordings."""
    options, stored = reading.options, reading.schema and reading.schema.signal
    sure = bool(options.window or (stored and stored.recording))
    if options.shape or options.kind not in (None, "signal"):
        return None
    if not (sure or (not reading.schema and _is_narrow(chunks[0]))):
        return None
    parts = (list(own) for _, own in groupby(chunks, lambda chunk: (chunk.origin, chunk.split)))
    files = [f for f in map(whole_file, parts) if any(y is not None for y in f.labels or ())]
    if not files or files[0].split != TRAIN:
        return None
    inputs = _table(files[0]).names
    if reading.version < 3:
        files = [replace(f, about=_only(f.about, options.group)) for f in files]
    files = [replace(f, table=beside([_table(f), *filter(None, [f.about])])) for f in files]
    ends_at, pieces = _pieces(files, reading)
    head = _training_rows(pieces or files, _JUDGED_ROWS)
    if not (sure or pieces or _in_runs(files) or _could_be_shuffled(head)):
        return None
    timers, sources = clocks.find_clocks(head), _sources(_training_rows(files), reading)
    clock = _clock(head, timers, reading)
    if reading.version > 2 and clock is not None:
        files, pieces = ([in_order(f, clock, sources) for f in each] for each in (files, pieces))
        head = _training_rows(pieces or files, _JUDGED_ROWS)
    rate = options.rate or (
        None if clock is None else clocks.sample_rate(head.names[clock], *clocks.times(head, clock))
    )
    if not (sure or pieces or _in_runs(files)):
        return None
    others = {*timers, *sources, *range(len(inputs), len(head.names))}
    if not (sure or options.kind):
        measured = head.select([i for i in range(len(inputs)) if i not in others])
        timed = clock is not None and clocks.names_time(head.names[clock])
        lengths = [*map(len, pieces)]
        if _lists_cases(head.select([i for i in range(len(inputs)) if i not in sources])) or not (
            (timed or reading.described or _has_memory(measured, lengths))
            if pieces
            else _moves(measured, rate)
        ):
            return None
        reading.note(
            "The rows follow each other in time, so they are signals; `kind` changes that."
        )
        reading.find(kind="signal")
    if reading.schema:
        columns = reading.schema.columns
    else:
        columns = _channels(_training_rows(files), others, len(inputs), reading)
    name = None if clock is None else head.names[clock]
    signal = Signal(rate=rate, recording=True, ends_at=ends_at, clock=name)
    schema = schema.with_columns(columns, head.named, head.delimiter, options)
    schema = schema.updated(kind="signal", signal=signal, dtype="float32")
    if pieces:
        each = "file" if ends_at == "file" else "stretch between blank lines"
        reading.note(f"Each {each} is one signal; `window` cuts them into windows instead.")
        return [_as_sample(piece, schema, reading) for piece in pieces], schema
    spelled = typed_labels(
        Counter(y for f in files for y in f.labels or () if y is not None), reading
    )
    files = [replace(file, labels=[*map(spelled.get, file.labels or ())]) for file in files]
    return windows.cut(files, sources, clock, schema, reading)


def _table(chunk: Chunk) -> Table:
    assert chunk.table is not None
    return chunk.table


def _only(table: Table | None, name: object) -> Table | None:
    return table.select([table.names.index(name)]) if table and name in table.names else None


def _training_rows(files: list[Chunk], most: int | None = None) -> Table:
    tables, rows = [], 0
    for file in files:
        if file.split == TRAIN and (most is None or rows < most):
            tables.append(_table(file).take(slice(most)))
            rows += len(file)
    return join(tables)


def _is_narrow(chunk: Chunk) -> bool:
    names = _table(chunk).names
    if len(names) > _MOST_CHANNELS or is_ucr(chunk):
        return False
    return (numbered := numbered_channels(names)) is None or numbered.size < LEAST_LENGTH


def _in_runs(files: list[Chunk]) -> bool:
    """Whether most training rows lie in long runs of one class."""
    labels = [*chain(*(file.labels or () for file in files if file.split == TRAIN))]
    runs = np.diff(np.flatnonzero(np.r_[True, changes(labels), True]))
    return 2 * runs[runs >= _LEAST_BOUT].sum() > len(labels)


def _could_be_shuffled(table: Table) -> bool:
    """Whether a clock might put the classes in runs, as where two devices take turns."""
    return any(clocks.names_time(name) for name in table.names)


def pieces_of(file: Chunk) -> list[Chunk]:
    """The stretches of rows between its blank lines."""
    assert file.numbers is not None
    starts = 1 + np.flatnonzero(np.diff(file.numbers) > 1)
    return [file.take(rows) for rows in np.split(np.arange(len(file)), starts)]


def _pieces(files: list[Chunk], reading: Reading) -> tuple[Ending | None, list[Chunk]]:
    """What ends each sample, and the samples. None and none if the recordings are long."""
    options, stored = reading.options, reading.schema and reading.schema.signal
    if options.window or files[0].numbers is None or (stored and not stored.ends_at):
        return None, []
    blanks = sum(np.count_nonzero(np.diff(f.numbers) > 1) for f in files if f.numbers is not None)
    counts: dict[Ending, int] = {"file": len(files), "blank line": len(files) + int(blanks)}
    for ends_at, count in counts.items():
        if (stored and stored.ends_at != ends_at) or _SAMPLE_ROWS[0] * count > sum(map(len, files)):
            continue
        pieces = files if ends_at == "file" else [p for file in files for p in pieces_of(file)]
        labels = [set(piece.labels or ()) for piece in pieces]
        if any(len(each) > 1 for each in labels):
            continue
        several = np.median([*Counter(each.pop() for each in labels).values()]) >= _LEAST_SAMPLES
        short = _SAMPLE_ROWS[0] <= np.median([*map(len, pieces)]) <= _SAMPLE_ROWS[1]
        if stored or (several and (short or options.length)):
            return ends_at, pieces
    return None, []


def _clock(table: Table, timers: list[int], reading: Reading) -> int | None:
    if name := reading.options.time:
        return table.names.index(name)
    if reading.version < 3:  # it knew only clocks of numbers that rise with most rows
        timers = [i for i in timers if (np.diff(table.values[:, i]) > 0).mean() > 0.5]
    return timers[0] if timers and name is None else None


def _sources(table: Table, reading: Reading) -> list[int]:
    """The columns that say whose recording it is, or which."""
    found = []
    for i, name in enumerate(table.names):
        if reading.version < 3:
            named = is_id_name(name) or name.lower() in _SOURCES_OF_FORMAT_2.split("|")
            is_source = named and _LEAST_BOUT * changes(table.labels(i)).sum() < len(table)
        elif is_id_name(name) or source_word(name):
            is_source = _LEAST_BOUT * len(table.select([i]).texts()[1]) <= len(table)
        else:
            is_source = not table.named and runs_once(table.values[:, i])
        if is_source or name == reading.options.group:
            found.append(i)
    return found


def in_order(file: Chunk, clock: int, sources: list[int]) -> Chunk:
    """By the clock, and where several sources take turns, source by source."""
    table = _table(file)
    times, rows = clocks.times(table, clock)[0], [np.arange(len(table))]
    for codes in (table.select([i]).texts()[0][:, 0] for i in sources):
        if _LEAST_BOUT * np.count_nonzero(np.diff(codes)) > len(codes):
            rows = [own[codes[own] == code] for own in rows for code in np.unique(codes[own])]
    order = np.concatenate([own[clocks.in_order(times[own], may_restart=True)] for own in rows])
    return file if (np.diff(order) > 0).all() else file.take(order)


def _lists_cases(table: Table) -> bool:
    """Whether an id or a word changes every few rows, as where each patient has several rows."""
    head = table.take(slice(_HEAD_ROWS))
    named = are_text(head) | [bool(is_id_name(n) or source_word(n)) for n in head.names]
    shares = (changes(head.labels(i)).mean() for i in np.flatnonzero(named).tolist())
    return any(1 / _LEAST_BOUT < share < 0.99 for share in shares)


def _measured(table: Table) -> np.ndarray:
    x = table.values[:, ~are_text(table) & ~np.array([*map(is_id_name, table.names)], bool)]
    x = x[:, 2 * np.isfinite(x).sum(0) > len(x)].astype(np.float64)
    if not x.size:
        return x
    x = np.where(np.isfinite(x), x, np.nanmedian(x, 0))
    return x.clip(*np.quantile(x, [0.001, 0.999], axis=0))  # a spike decides nothing


def _most(able: np.ndarray) -> bool:
    return len(able) > 0 and 2 * able.sum() >= len(able)


def _has_memory(table: Table, lengths: list[int]) -> bool:
    """Whether the rows of each stretch follow their own past."""
    x = _measured(table)
    stretches = [each for each in np.split(x, np.cumsum(lengths)) if len(each)]
    x = np.concatenate([each - each.mean(0) for each in stretches])
    return _most(_memory(x) > _LEAST_MEMORY * np.square(x).mean(0))


def _memory(x: np.ndarray) -> np.ndarray:
    return np.abs([(x[lag:] * x[:-lag]).mean(0) for lag in _LAGS]).max(0)


def _moves(table: Table, rate: float | None) -> bool:
    """Whether a long table varies quickly enough to be cut into windows."""
    if rate < _LEAST_RATE if rate else len(table) < _LEAST_UNTIMED_ROWS:
        return False
    x = _measured(table)[: len(table) // _WINDOW * _WINDOW]
    if not x.size:
        return False
    stretches = x.reshape(-1, _WINDOW, x.shape[1])
    centred = (stretches - stretches.mean(1, keepdims=True)).reshape(x.shape)
    within = np.square(centred).mean(0)
    moving = within > _LEAST_WITHIN * x.var(0) + np.finfo(float).tiny
    return _most(moving if rate else moving & (_memory(centred) > _LEAST_MEMORY * within))


def _channels(train: Table, others: set[int], inputs: int, reading: Reading) -> tuple[Column, ...]:
    """Among the first `inputs` columns."""
    names, options = train.names[:inputs], reading.options
    keep = {names[i] for i in find_names(options.keep, names) if i >= 0}
    is_text = are_text(train)
    unusable = is_text | np.isnan(train.values).all(0) | [*map(is_id_name, train.names)]
    others = {
        i
        for i in range(inputs)
        if is_text[i] or ((i in others or unusable[i]) and names[i] not in keep)
    }
    if others:
        reading.note(f"These columns are not channels: {listed(names[i] for i in sorted(others))}.")
    table = train.select([i for i in range(inputs) if i not in others])
    if not table.names:
        raise InputError(f"{options.source} has no columns of numbers that could be channels.")
    return as_samples(table, lambda _: options.source, reading)


def _as_sample(piece: Chunk, schema: Schema, reading: Reading) -> Chunk:
    table, first = _table(piece), piece.take(np.zeros(1, int))
    x = read_columns(
        table.select(find_names(schema.names, table.names)), schema, piece.where, reading
    )
    return replace(
        first, signals=[x.T], table=None, about=windows.describing(_table(first), schema)
    )
