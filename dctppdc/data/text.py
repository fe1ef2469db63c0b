"""Delimited text and workbooks, as tables of strings.

charset-normalizer names the encoding, DuckDB the delimiter and whether there is a header, and
Arrow reads the rows.
"""

import csv
import io
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import charset_normalizer
import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv

from dctppdc.data.cells import MISSING, Decimals, column_names, is_number, key, numbered, texts
from dctppdc.data.chunk import LABEL_NAMES, Chunk, Reading, check_size, counted, listed
from dctppdc.errors import InputError

_HEAD_BYTES = 1 << 20
_HEAD_ROWS = 200
_BLOCK_BYTES = 1 << 23


@dataclass(frozen=True)
class _Layout:
    encoding: str
    delimiter: str
    skipped_lines: int  # the header included
    names: list[str]
    named: bool


def read_text_table(path: Path, reading: Reading) -> Iterator[Chunk]:
    if path.suffix.lower() not in (".xlsx", ".xlsm", ".xls", ".ods"):
        reading.reserve(2 * path.stat().st_size, path)
        yield from _read(path, str(path), reading.options.delimiter, reading)
        return
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "sheet.csv")
        with copy.open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file).writerows(_sheet_rows(path, reading))
        yield from _read(copy, str(path), ",", reading)


def _sheet_rows(path: Path, reading: Reading) -> Iterator[list[object]]:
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
            yield [int(c) if isinstance(c, float) and c.is_integer() else c for c in row]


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


def _layout(path: Path, origin: str, delimiter: str | None, reading: Reading) -> _Layout:
    with pa.input_stream(path) as file:
        head = file.read(_HEAD_BYTES)
    cut = len(head) == _HEAD_BYTES
    if cut and b"\0" not in head:  # not in the middle of a character
        head = head[: head.rfind(b"\n") + 1] or head
    matches = charset_normalizer.from_bytes(
        head, threshold=10, cp_isolation=["utf_8", "utf_16", "cp1252"], preemptive_behaviour=False
    )
    fitting = {name for match in matches for name in match.could_be_from_charset}
    encoding = next((name for name in ("utf_8", "utf_16", "cp1252") if name in fitting), "utf_8")
    if encoding == "cp1252":
        reading.note("Text that is not UTF-8 was read as Windows-1252.")
    text = head.decode(encoding).removeprefix("\ufeff")
    lines = list(islice(io.StringIO(text, newline=""), _HEAD_ROWS))
    lines = lines[: max(1, len(lines) - cut)]
    if not text.strip():
        raise InputError(f"{origin} is empty; give a table with one row per sample.")
    skip = reading.options.skip_rows
    sample = [line.rstrip("\r\n") for line in lines[skip:] if line.strip()]
    if delimiter is None:
        delimiter = _sniff("\n".join(sample))[0]
        if reading.schema and delimiter not in text:
            delimiter = reading.schema.delimiter or delimiter

    reader = csv.reader(lines[skip:], delimiter=delimiter)
    numbered_rows = [(row, reader.line_num + (skip or 0)) for row in reader]
    ends = [end for row, end in numbered_rows if "".join(row).strip()]
    rows = [row for row, _ in numbered_rows if "".join(row).strip()]
    if not rows:
        raise InputError(f"{origin} has no rows; give a table with one row per sample.")
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    # A title fills at most half of a row. Above data with no header, it is a single word or phrase.
    whole = (i for i, row in enumerate(rows) if len(row) == width and 2 * filled[i] > max(filled))
    first = next(whole, 0) if skip is None else 0
    named = _is_header(rows[first:], reading)
    if not named:
        titles = [filled[i] == 1 and not any(map(is_number, rows[i])) for i in range(first)]
        first = [*titles, False].index(False)
    if first:
        reading.note(f"Skipped {counted(first, 'title row')}; `skip_rows` changes that.")
    if sum(";" in cell for cell in rows[-1]) > max(1, width / 2) and delimiter == ",":
        raise InputError(
            f"{origin} has both commas and semicolons between numbers; set `delimiter`."
        )
    names = column_names(rows[first], origin) if named else numbered(width)
    skipped = ends[first] if named else ends[first - 1] if first else skip or 0
    return _Layout(encoding, delimiter, skipped, names, named)


def _read(path: Path, origin: str, delimiter: str | None, reading: Reading) -> Iterator[Chunk]:
    layout = _layout(path, origin, delimiter, reading)
    ragged: list[pa.csv.InvalidRow] = []

    def on_ragged(row: pa.csv.InvalidRow) -> str:
        if row.text.strip(f' \t"{layout.delimiter}'):
            ragged.append(row)
        return "error" if ragged else "skip"

    usual = reading.schema.decimal if reading.schema else None
    decimals = Decimals(reading.options.decimal, usual, layout.delimiter == ";")
    start, size = layout.skipped_lines + 1, 0
    try:
        with pa.csv.open_csv(
            path,
            pa.csv.ReadOptions(
                use_threads=False,
                block_size=_BLOCK_BYTES,
                skip_rows=layout.skipped_lines,
                column_names=layout.names,
                encoding=layout.encoding.replace("utf_8", "utf8"),
            ),
            pa.csv.ParseOptions(
                delimiter=layout.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(layout.names, pa.string())),
        ) as batches:
            for batch in batches:
                reading.reserve(size := size + batch.nbytes, origin)
                chunk = _chunk(pa.table(batch), start, origin, layout)
                start += len(batch)
                if len(chunk):
                    decimals.rewrite(chunk)
                    yield chunk
    except pa.ArrowInvalid as error:
        if ragged:
            row = ragged[0]
            raise InputError(
                f"{origin}, row {row.number}: {row.text[:60]!r} has "
                f"{counted(row.actual_columns, 'cell')}, but the table has "
                f"{counted(row.expected_columns, 'column')}; mend or remove the row."
            ) from None
        if "UTF8" in str(error):
            raise InputError(f"{origin} is not all UTF-8; save it as CSV UTF-8.") from None
        if "Empty CSV" not in str(error) and "Could not skip" not in str(error):
            raise


def _chunk(table: pa.Table, start: int, origin: str, layout: _Layout) -> Chunk:
    """Without the empty rows."""
    filled = np.zeros(len(table), bool)
    for column in table.columns:
        if filled.all():
            break
        filled |= pa.compute.not_equal(texts(column), "").to_numpy()
    last = table.columns[-1][-1].as_py() if len(table) else ""
    if last.endswith("\n") and layout.delimiter in last:
        raise InputError(f"{origin}, row {start + len(table) - 1} opens a quote; close it.")
    table = table if filled.all() else table.filter(filled)
    return Chunk(origin, table=table, named=layout.named, numbers=start + np.flatnonzero(filled))
