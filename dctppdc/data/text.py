"""Delimited text and workbooks, as tables of strings.

charset-normalizer names the encoding, and DuckDB the delimiter and whether there is a header. The
rows come from the `csv` module: Arrow's reader needs a Python callback to pass over blank rows, and
its threads can then abort the interpreter at exit.
"""

import csv
import gzip
import re
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

import charset_normalizer
import duckdb
import numpy as np
import pyarrow as pa

from dctppdc.data.cells import MISSING, Decimals, column_names, is_number, key, numbered
from dctppdc.data.chunk import LABEL_NAMES, Chunk, Reading, check_size, counted, listed
from dctppdc.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_HEAD_BYTES = 1 << 20
_HEAD_ROWS = 200
_CHUNK_CELLS = 1 << 20


def read_text_table(path: Path, reading: Reading) -> Iterator[Chunk]:
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
        return _chunks(_sheet_rows(path, reading), str(path), False, reading)
    reading.reserve(2 * path.stat().st_size, path)
    return _read_delimited(path, reading)


def _sheet_rows(path: Path, reading: Reading) -> Iterator[list[str]]:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_size(2 * sum(member.file_size for member in archive.infolist()), path)
    with CalamineWorkbook.from_path(str(path)) as book:
        wanted = reading.options.sheet
        sheet = partial(book.get_sheet_by_name, load_merged_cells=False)
        if wanted and wanted not in book.sheet_names and reading.schema is None:
            raise InputError(f"{path} has no sheet {wanted!r}; use {listed(book.sheet_names)}.")
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if wanted not in book.sheet_names:
            sheets = {name: sheet(name) for name in shown}
            wanted = max(shown, key=lambda name: sheets[name].height * sheets[name].width)
            if len(shown) > 1:
                reading.note(f"Read the largest sheet, {wanted!r}; `sheet` chooses another.")
        for row in sheet(wanted).to_python(skip_empty_area=False):
            yield [str(c).removesuffix(".0") if isinstance(c, float) else str(c) for c in row]


def _read_delimited(path: Path, reading: Reading) -> Iterator[Chunk]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rb") as binary:
        head = binary.read(_HEAD_BYTES)
    if len(head) == _HEAD_BYTES and b"\0" not in head:  # not in the middle of a character
        head = head[: head.rfind(b"\n") + 1] or head
    matches = charset_normalizer.from_bytes(
        head, threshold=10, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    )
    fitting = {name for match in matches for name in match.could_be_from_charset}
    encoding = next((name for name in _ENCODINGS if name in fitting), "utf_8")
    if encoding == "cp1252":
        reading.note("Text that is not UTF-8 was read as Windows-1252.")
    try:
        with opener(path, "rt", encoding=encoding.replace("8", "8_sig"), newline="") as file:
            lines = list(islice(file, _HEAD_ROWS))
            sample = [line.rstrip("\r\n") for line in lines[reading.options.skip_rows :]]
            text = "\n".join(filter(str.strip, sample))
            if not text:
                raise InputError(f"{path} is empty; give a table with one row per sample.")
            delimiter = reading.options.delimiter or _sniff(text)[0]
            if reading.schema and delimiter not in text:
                delimiter = reading.schema.delimiter or delimiter
            rows = csv.reader(
                chain(lines, file), delimiter=delimiter, skipinitialspace=True, strict=True
            )
            yield from _chunks(rows, str(path), delimiter == ";", reading)
    except UnicodeError:
        raise InputError(f"{path} is not text in a known encoding; save it as CSV UTF-8.") from None


def _filled(
    rows: Iterable[list[str]], origin: str, skip: int | None
) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, numbered as a spreadsheet shows them."""
    number = 0
    try:
        for number, row in enumerate(rows, 1):
            if number > (skip or 0) and any(map(str.strip, row)):
                yield number, row
    except csv.Error as error:
        raise InputError(f"{origin}, row {number + 1}: {error}; check its quotes.") from None


def _sniff(text: str) -> tuple[str, bool]:
    """The delimiter, and whether the first row is a header."""
    with tempfile.TemporaryDirectory() as scratch, duckdb.connect(config={"threads": 1}) as db:
        sample = Path(scratch, "sample.csv")
        sample.write_bytes(text.encode())
        query = "select Delimiter, HasHeader from sniff_csv(?, null_padding = true)"
        return db.execute(query, [str(sample)]).fetchall()[0]


def _is_header(rows: list[list[str]], reading: Reading) -> bool:
    options, schema = reading.options, reading.schema
    if options.header is not None:
        return options.header
    first = [key(cell) for cell in rows[0]]
    known = {*LABEL_NAMES[:-1], *map(key, schema.header if schema else [options.label or "label"])}
    counting = [str(i) for i in range(len(first))]  # the names that pandas gives
    if len(first) > 3 and first in (counting, ["", *counting[:-1]]):
        return True
    body = [row for row in rows[1:] if len(row) == len(first)]
    unique = [cell for i, cell in enumerate(first) if all(key(row[i]) != cell for row in body)]
    if any(cell in known and not is_number(cell) for cell in unique):
        return True
    # DuckDB would take one NA or decimal comma for text, so it sees only each cell's kind.
    kinds = [
        ",".join("t1"[is_number(c) or key(c) in MISSING] for c in r) for r in [first, *body[:30]]
    ]
    if len(set(kinds)) == 1:  # nothing sets the first row apart, unless it is text seen only there
        return not schema and "1" not in kinds[0] and 2 * len(unique) > len(first)
    return _sniff("\n".join(kinds))[1]


def _layout(rows: list[list[str]], origin: str, reading: Reading) -> tuple[int, list[str], bool]:
    """The first row of data, the columns' names, and whether a header gave them."""
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    # A title fills at most half of a row. Above data with no header, it is a single word or phrase.
    whole = (i for i, row in enumerate(rows) if len(row) == width and 2 * filled[i] > max(filled))
    first = next(whole, 0) if reading.options.skip_rows is None else 0
    named = _is_header(rows[first:], reading)
    if not named:
        titles = [filled[i] == 1 and not any(map(is_number, rows[i])) for i in range(first)]
        first = [*titles, False].index(False)
    if first:
        reading.note(f"Skipped {counted(first, 'title row')}; `skip_rows` changes that.")
    inner = rows[-1][1:-1]
    if inner and all(re.fullmatch(r"\d+;-?\d+", cell) for cell in inner):
        raise InputError(f"{origin} has both commas and semicolons in numbers; set `delimiter`.")
    return first + named, column_names(rows[first], origin) if named else numbered(width), named


def _chunks(
    raw: Iterable[list[str]], origin: str, semicolons: bool, reading: Reading
) -> Iterator[Chunk]:
    rows = _filled(raw, origin, reading.options.skip_rows)
    head = list(islice(rows, _HEAD_ROWS))
    if not head:
        return
    first, names, named = _layout([row for _, row in head], origin, reading)
    usual = reading.schema.decimal if reading.schema else None
    decimals = Decimals(reading.options.decimal, usual, semicolons)
    rows, width, size = chain(head[first:], rows), len(names), 0
    while True:
        numbers, cells = [], []
        for number, row in islice(rows, 1 + _CHUNK_CELLS // width):
            if len(row) != width:
                raise InputError(
                    f"{origin}, row {number}: {','.join(row)[:60]!r} has "
                    f"{counted(len(row), 'cell')}, but the table has {counted(width, 'column')}; "
                    "mend or remove the row."
                )
            numbers.append(number)
            cells += row
        if not numbers:
            return
        flat = pa.array(cells, pa.string())
        reading.reserve(size := size + flat.nbytes, origin)
        table = pa.table([flat.take(np.arange(i, len(flat), width)) for i in range(width)], names)
        chunk = Chunk(origin, table=table, cells=table, named=named, numbers=np.array(numbers))
        decimals.rewrite(chunk)
        yield chunk
