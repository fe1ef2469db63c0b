"""Which columns of a table hold a signal's samples, and in which channels."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dctppdc.data.chunk import Chunk, Reading, Where
from dctppdc.data.names import is_id_name, source_word
from dctppdc.data.schema import Column
from dctppdc.data.tables import cells
from dctppdc.data.tables.clocks import find_clocks, names_time
from dctppdc.data.tables.inference import infer_columns
from dctppdc.data.tables.table import Table
from dctppdc.data.wording import listed
from dctppdc.errors import InputError

_LEAST_SAMPLES = 8
_NUMBER = r"\d+(?:[.,]\d+)?"
# A sample's number may be the last one in its name, as in ch1_t0, or the first, as in t0_ch1.
_NAMES = (
    re.compile(rf"()([-+]?{_NUMBER}(?:e[-+]?\d+)?)()|(.*?)({_NUMBER})(\D*)"),
    re.compile(rf"(\D*)({_NUMBER})(.*)"),
)


def numbered_channels(names: Sequence[str]) -> np.ndarray | None:
    """(C, T) indices of the longest runs of names that differ only in a number, if any."""
    best: list[list[int]] = [[]]
    for pattern in _NAMES:
        runs = defaultdict(list)
        for index, name in enumerate(names):
            if match := pattern.fullmatch(name):
                before, _, after = (part for part in match.groups() if part is not None)
                runs[before, after].append(index)
        longest = max(map(len, runs.values()), default=0)
        if longest > len(best[0]):
            best = [run for run in runs.values() if len(run) == longest]
    return np.array(best) if len(best[0]) >= _LEAST_SAMPLES else None


def _is_interleaved(channels: np.ndarray) -> bool | None:
    """True for x0, y0, x1, y1, False for x0, x1, y0, y1, and None for any other order."""
    for interleaved, order in ((False, channels), (True, channels.T)):
        if (np.diff(order.ravel()) > 0).all():
            return interleaved
    return None


def is_ucr(chunk: Chunk) -> bool:
    """Whether the file is named as the UCR archive's are, and has no header either."""
    named_so = re.search(r"_(TRAIN|TEST)(\.\w+){0,2}$", chunk.origin)
    return bool(named_so and chunk.table and not chunk.table.named)


def are_text(table: Table) -> np.ndarray:
    words = table.has(cells.TEXT | cells.OTHER).sum(0)
    return words > (~np.isnan(table.values)).sum(0)


def as_samples(train: Table, where: Where, reading: Reading) -> tuple[Column, ...]:
    """Every column as numbers. A cell of text is refused when it is read."""
    numbers = replace(
        train, flags=train.flags & ~np.uint8(cells.TEXT | cells.OTHER), declared_text=frozenset()
    )
    columns = infer_columns(numbers, set(train.names), 1, where, replace(reading, notes=[]))
    return tuple(column.model_copy(update={"gap": False}) for column in columns)


def find_samples(train: Table, reading: Reading) -> tuple[Table, int, bool]:
    """Where each row is a signal: its samples, its channels, and whether they take turns."""
    options, names = reading.options, train.names
    numeric = [i for i, text in enumerate(are_text(train)) if not (text or is_id_name(names[i]))]
    if len(numeric) > 1 and (np.isnan(train.values[:, numeric[-2:]]) == [False, True]).all():
        numeric.pop()  # each row ends in a delimiter
    table, channels, interleaved = train.select(numeric), 1, options.channels == "last"
    if not options.shape and (found := numbered_channels(table.names)) is not None:
        if (order := _is_interleaved(found)) is None:
            raise InputError(
                f"{options.source}: the columns of its {len(found)} channels are mixed; put each "
                "channel's together, or let the channels take turns."
            )
        table, channels, interleaved = (
            table.select(np.sort(found, None).tolist()),
            len(found),
            order,
        )
    elif not options.shape and reading.version > 2:
        timed = [i for i in find_clocks(table) if names_time(table.names[i])]
        table = table.select(
            [
                i
                for i in range(len(table.names))
                if i not in timed and not source_word(table.names[i])
            ]
        )
    if not table.names:
        raise InputError(f"{options.source} has no columns of numbers, which a signal needs.")
    if others := sorted(set(names) - set(table.names), key=names.index):
        reading.note(f"Left out columns that are not samples: {listed(others)}.")
    return table, channels, interleaved
