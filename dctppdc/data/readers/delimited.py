"""Splitting lines of delimited text into cells.

Arrow's CSV reader is slow on wide files, and needs a Python callback to pass over blank rows, with
which its threads can abort the interpreter at exit. So the `csv` module defines the format, and
Arrow's string functions take over the lines on which they give the same cells.
"""

import csv
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc


def rows(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    """It takes no line before that line's row is asked for."""
    lines = map(str.strip, lines) if delimiter == " " else lines
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)


def plain_cells(lines: list[str], delimiter: str, width: int) -> pa.Array | None:
    """The cells of `rows`, flat. None unless each line is one row that every delimiter splits."""
    if delimiter == " ":
        return None
    split = pc.split_pattern(pc.ascii_rtrim(pa.array(lines, pa.large_string()), "\r\n"), delimiter)
    if (split.value_lengths().to_numpy() != width).any():
        return None
    cells = split.flatten()
    if any(" " in line for line in lines):
        cells = pc.ascii_ltrim(cells, " ")
    if not any('"' in line for line in lines):
        return cells
    simply_quoted = pc.match_substring_regex(cells, '^(?:[^"]*|"[^"]*")$')
    return pc.ascii_trim(cells, '"') if pc.all(simply_quoted).as_py() else None
