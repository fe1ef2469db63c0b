"""Long recordings cut into windows.

Windows never overlap, and each lies within one bout: consecutive rows of one file, class and
source, with no pause. The windows of a bout are alike, so they stay on one side of every split.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np

from dctppdc.data.chunk import Chunk, Reading
from dctppdc.data.dataset import FEW_ROWS, TRAIN
from dctppdc.data.schema import Schema
from dctppdc.data.signals.samples import are_whole
from dctppdc.data.tables import clocks
from dctppdc.data.tables.columns import find_names, read_columns
from dctppdc.data.tables.table import Table
from dctppdc.data.wording import counted, listed
from dctppdc.errors import InputError

_WINDOW, _WINDOW_SECONDS, _WINDOWS = 128, 2, (8, 4096)
_WINDOWS_PER_CLASS = 20  # the default window is short enough to give this many
_PARTS = 10  # a class that has one bout is cut into about this many parts
_LEAST_BOUTS_OF_FORMAT_2 = 6


def changes(values: Sequence[object]) -> np.ndarray:
    """Whether each value but the first differs from the one before."""
    array = np.array(values, object)
    return array[1:] != array[:-1]


def describing(table: Table, schema: Schema) -> Table:
    """The columns that are no channels."""
    return table.select([i for i, name in enumerate(table.names) if name not in schema.names])


def _bouts(file: Chunk, sources: list[int], clock: int | None) -> list[tuple[object, int, int]]:
    """The class of each labelled bout, its first row, and the row after its last."""
    table, labels = file.table, file.labels
    assert table is not None and labels is not None
    ends = changes(labels)
    for values in filter(None, [file.groups, *map(table.labels, sources)]):
        ends |= changes(values)
    if clock is not None:
        ends |= clocks.pauses(clocks.times(table, clock)[0])
    edges = np.flatnonzero(np.r_[True, ends, True]).tolist()
    return [(labels[a], a, b) for a, b in pairwise(edges) if labels[a] is not None]


def _usual(lengths: list[int], share: float) -> float:
    """The length of the bouts that hold all but this share of the rows."""
    return float(np.quantile(np.repeat(lengths, lengths), share))


def _default_window(lengths: dict[object, list[int]], rate: float | None) -> int:
    """A power of two that most bouts hold, and half of each class's."""
    wanted = _WINDOW_SECONDS * math.sqrt(2) * rate if rate and rate >= _WINDOWS[0] else _WINDOW
    every = [*chain(*lengths.values())]
    of_classes = [_usual(own, 0.5) for own in lengths.values() if sum(own) >= FEW_ROWS]
    most = min(
        wanted, _usual(every, 0.25), sum(every) / (len(lengths) * _WINDOWS_PER_CLASS), *of_classes
    )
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


def _check_classes(lengths: dict[object, list[int]], window: int, reading: Reading) -> None:
    """Only a stray label, such as a mistyped one, may be lost to the window."""
    if not (lost := {label: own for label, own in lengths.items() if max(own) < window}):
        return
    fault = f"the classes {listed(lost)} never last for a window of {window:,} rows"
    sizeable = [own for own in lost.values() if sum(own) >= FEW_ROWS and not reading.like]
    if sizeable or len(lengths) - len(lost) < 2:
        fits = int(min(_usual(own, 0.25) for own in sizeable or lost.values()))
        remedy = f"`window: {fits}` keeps them, and " if fits >= 2 else ""
        raise InputError(
            f"{reading.options.source}: {fault}, so they would be lost; {remedy}`kind: table` "
            "takes each row as a sample."
        )
    reading.note(f"Left out some rows, since {fault}.")


def cut(
    files: list[Chunk], sources: list[int], clock: int | None, schema: Schema, reading: Reading
) -> tuple[list[Chunk], Schema]:
    """A chunk of windows per file, and the schema with their shape."""
    options, lengths = reading.options, defaultdict(list)
    bouts = [_bouts(file, sources, clock) for file in files]
    for label, start, stop in chain(
        *(b for f, b in zip(files, bouts, strict=True) if f.split == TRAIN)
    ):
        lengths[label].append(stop - start)
    assert schema.signal
    window = options.window or (
        reading.schema.shape[1] if reading.schema else _default_window(lengths, schema.signal.rate)
    )
    schema = schema.updated(shape=(len(schema.columns), window))
    _check_classes(lengths, window, reading)
    least = 2
    if reading.version < 3:
        grouped = files[0].groups or options.group or options.group_pattern
        least = 0 if grouped else _LEAST_BOUTS_OF_FORMAT_2
    counts = Counter(label for label, own in lengths.items() for n in own if n >= window)
    reading.recorded_once += (few := [label for label, count in counts.items() if count < least])
    chunks = []
    for file, own in zip(files, bouts, strict=True):
        parts = []
        for label, start, stop in own:
            share = (
                (stop - start) / sum(lengths[label]) if label in few and file.split == TRAIN else 0
            )
            parts += _parts(start, stop, math.ceil(_PARTS * share), window)
        chunks.append(_windows(file, parts, schema, reading))
    reading.note(
        f"Cut {counted(sum(map(len, files)), 'row')} into "
        f"{counted(sum(map(len, chunks)), 'window')} of {window:,}, each within one class; "
        "`window` changes that."
    )
    return [chunk for chunk in chunks if len(chunk)], schema


def _windows(file: Chunk, parts: list[range], schema: Schema, reading: Reading) -> Chunk:
    table, starts = file.table, np.fromiter(chain(*parts), np.intp)
    assert table is not None
    x = read_columns(
        table.select(find_names(schema.names, table.names)), schema, file.where, reading
    )
    x = x[starts[:, None] + np.arange(schema.shape[1])].transpose(0, 2, 1)
    bouts = np.array([f"{file.split} {file.origin} {part.start}" for part in parts for _ in part])
    if reading.version > 2 and not (whole := are_whole(x)).all():
        reading.note("Left out the windows in which a channel is mostly empty.")
        x, starts, bouts = x[whole], starts[whole], bouts[whole]
    about = describing(table.take(starts), schema)
    return replace(file.take(starts), table=None, array=x, about=about, bouts=bouts.tolist())
