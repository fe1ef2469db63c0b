"""A table's rows that are no samples: units, a repeated header and totals. And its empty rows."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, pairwise

import numpy as np
import pyarrow.compute as pc

from dctppdc.data.chunk import Chunk, Reading
from dctppdc.data.schema import Schema
from dctppdc.data.tables import cells
from dctppdc.data.tables.columns import find_names
from dctppdc.data.tables.table import Table, empty, join
from dctppdc.data.wording import listed

Block = tuple[Table, np.ndarray]  # rows, and their numbers in the file
Blanks = list[tuple[int, int]]  # the number of each blank row, and how many cells it has

_HEAD_ROWS, _HEAD_COLUMNS, _MOST_UNIT_ROWS = 200, 100, 2
_LEAST_SUMMED = 8  # rows
_FEW_COLUMNS = 3  # a sample may well have no value in any of so few
_TOTALS = re.compile(r"(?i)(grand )?(totals?|sum|mean|average):?")


@dataclass(frozen=True)
class _Sums:
    """Of each column, over the rows so far."""

    total: np.ndarray | float = 0
    count: np.ndarray | int = 0  # of the values that are not 0
    largest: np.ndarray | float = 0

    def after(self, values: np.ndarray) -> "_Sums":
        sizes = np.abs(values)
        return _Sums(
            self.total + np.nansum(values, 0),
            self.count + (sizes > 0).sum(0),
            np.fmax(self.largest, np.fmax.reduce(sizes, initial=0)),
        )


def _ends_in_totals(table: Table, before: _Sums) -> bool:
    """Whether the last row alone says so, or holds the sums of most columns of numbers."""
    last, above = table.values[-1], before.after(table.values[:-1])
    sums = np.isclose(last, above.total, 1e-3) & (above.count >= _LEAST_SUMMED)
    if 2 * (sums & (np.abs(last) > above.largest)).sum() > (~np.isnan(last)).sum():
        return True
    worded = table.select(np.flatnonzero(table.flags[-1] & cells.TEXT)[:_HEAD_COLUMNS].tolist())
    if not any(map(_TOTALS.fullmatch, worded.take(slice(-1, None)).texts()[1])):
        return False
    codes, texts = worded.texts()
    return any(_TOTALS.fullmatch(texts[c]) for c in codes[-1, (codes[:-1] != codes[-1]).all(0)])


def _unit_rows(table: Table) -> int:
    """How many of the first rows have no number, and words or dashes where the others have one."""
    head, count = table.take(slice(_HEAD_ROWS)), 0
    while table.named and count < min(_MOST_UNIT_ROWS, len(head) - 1):
        if not np.isnan(head.values[count]).all():
            break
        codes, texts = head.texts()
        numeric = (~np.isnan(head.values)).sum(0) > head.has(cells.TEXT)[count + 1 :].sum(0)
        own = np.array([texts[code] for code in codes[count]])
        has_units = head.has(cells.TEXT)[count, numeric].any() or set(own) <= {"", "-"}
        recurs = ((codes[count + 1 :] == codes[count]).any(0) & (own != "") & ~numeric).any()
        if recurs or not (has_units and numeric.any()):
            break
        count += 1
    return count


def _are_headers(table: Table) -> np.ndarray:
    """Where files were joined end to end, each brought its header."""
    found = np.full(len(table), table.named)
    for column in (0, -1):
        words = np.flatnonzero(pc.equal(table.vocabulary, table.names[column]))
        found &= np.isin(table.words[:, column], words)
    return found & (len(table.names) > 1)


def without(chunk: Chunk, reading: Reading) -> Chunk:
    """The samples of a whole training file."""
    table = chunk.table
    assert table is not None and chunk.numbers is not None
    others = np.zeros(len(table), bool)
    if reading.version > 2:
        others = _are_headers(table)
        others[: _unit_rows(table)] = True
        if others.any():
            rows = listed(chunk.numbers[others].tolist())
            reading.note(f"Left out units or a repeated header in {chunk.origin}, row {rows}.")
    if reading.version > 1 and len(table) > _LEAST_SUMMED and _ends_in_totals(table, _Sums()):
        reading.note(f"Left out the last row of {chunk.origin}, which holds totals.")
        others[-1] = True
    return chunk.take(np.flatnonzero(~others)) if others.any() else chunk


def streamed(
    blocks: Iterator[Block], blanks: Blanks, start: int, origin: str, reading: Reading
) -> Iterator[Chunk]:
    """New input in order, in chunks that are all samples or none. Its rows follow row `start`."""
    schema, before = reading.schema, _Sums()
    is_recording = schema and schema.signal and schema.signal.recording
    for count, (block, following) in enumerate(pairwise(chain(blocks, [None]))):
        assert block
        table, numbers = block
        others = _are_headers(table)
        others[: 0 if count else _unit_rows(table)] = True
        if following:
            before = before.after(table.values)
        elif count or len(table) > 1:
            others[-1] |= _ends_in_totals(table, before)
        if others.any():
            warnings.warn(
                f"{origin}, row {listed(numbers[others].tolist())}: this holds units, totals or "
                "the header again, so it is no sample.",
                stacklevel=2,
            )
        stop = numbers[-1] if following else np.inf
        own = [blank for blank in blanks if start < blank[0] < stop]
        blanks[:], start = [blank for blank in blanks if blank[0] > stop], numbers[-1]
        if own and schema and schema.kind == "table":
            table, numbers, others = _with_empty_rows(table, numbers, others, own, schema)
        chunk = Chunk(origin, table=table, numbers=numbers)
        if not others.any():
            yield chunk
        elif is_recording:  # its output has a row per window, not per row
            yield from filter(len, [chunk.take(np.flatnonzero(~others))])
        else:
            for rows in np.split(np.arange(len(table)), 1 + np.flatnonzero(np.diff(others))):
                yield replace(chunk.take(rows), are_samples=not others[rows[0]])


def _with_empty_rows(
    table: Table, numbers: np.ndarray, others: np.ndarray, blanks: Blanks, schema: Schema
) -> tuple[Table, np.ndarray, np.ndarray]:
    """A file that has only the model's columns cannot show that an empty row is no sample.

    Such a row keeps its place. It is a sample if it is likely that one has no value at all.
    """
    width = len(table.names)
    known = find_names(table.names, schema.names) if schema.named else range(width)
    if -1 in known or width > len(schema.columns):
        return table, numbers, others
    # A spreadsheet writes a lone empty cell as a blank line, but so does double spacing.
    lines = width == 1 and 2 * len(blanks) < len(table)
    added = [n for n, cells in blanks if cells == width or (lines and n < numbers[-1])]
    likely = width <= _FEW_COLUMNS or width < len(schema.columns)
    likely |= all(schema.columns[i].gap for i in known)
    numbers = np.concatenate([numbers, np.array(added, int)])
    others, order = np.concatenate([others, np.full(len(added), not likely)]), np.argsort(numbers)
    return join([table, empty(len(added), table)]).take(order), numbers[order], others[order]
