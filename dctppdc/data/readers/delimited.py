"""Splitting lines of delimited text into cells.

Arrow's CSV reader is slow on wide files, and needs a Python callback to pass over blank rows, with
which its threads can abort the interpreter at exit. So the `csv` module defines the format, and
Arrow takes over the blocks of lines on which it gives the same cells.
"""

import csv
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

_LARGEST = 3e38


def rows(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    """It takes no line before that line's row is asked for."""
    lines = map(str.strip, lines) if delimiter == " " else lines
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)


def typed_columns(lines: list[str], delimiter: str, numeric: Sequence[bool]) -> pa.Table | None:
    """The cells of `rows`. None unless each of a `numeric` column fits a float32 or is empty."""
    if delimiter == " " or not delimiter.isascii() or '"' in (text := "".join(lines)):
        return None
    words = pa.dictionary(pa.int32(), pa.string())
    types = {str(i): pa.float64() if each else words for i, each in enumerate(numeric)}
    try:
        table = pa.csv.read_csv(
            pa.py_buffer(content := text.encode()),
            pa.csv.ReadOptions(use_threads=False, block_size=len(content), column_names=[*types]),
            pa.csv.ParseOptions(delimiter=delimiter, quote_char=False, ignore_empty_lines=False),
            pa.csv.ConvertOptions(column_types=types, null_values=["", "NA"], check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    fit = (pc.less(pc.abs(each), _LARGEST) for each in table.columns if each.type != words)
    return table if all(pc.all(each, min_count=0).as_py() for each in fit) else None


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
