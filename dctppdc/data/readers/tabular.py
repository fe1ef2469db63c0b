"""A table's file as chunks. Any extension that is not known stands for delimited text.

Each library is imported for its own format, which keeps `sweep --check` quick.
"""

import csv
import zipfile
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

from dctppdc.data.chunk import Chunk, Reading, check_size
from dctppdc.data.readers import delimited
from dctppdc.data.readers.arff_file import read_arff
from dctppdc.data.readers.layout import HEAD_ROWS, to_chunks
from dctppdc.data.readers.parquet import read_parquet
from dctppdc.data.readers.text import open_text
from dctppdc.data.wording import listed
from dctppdc.errors import InputError

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_SAMPLE_CHARACTERS = 1 << 14


def read_table(path: Path, reading: Reading, delimiters: str = ",;\t| ") -> Iterator[Chunk]:
    if path.suffix.lower() in (".parquet", ".pq"):
        yield from read_parquet(path, reading)
        return
    if path.suffix.lower() in _WORKBOOKS:
        yield from to_chunks(_sheet_rows(path, reading), str(path), reading)
        return
    with open_text(path) as file:
        if ".arff" in path.name.lower():
            yield from read_arff(file, str(path), reading)
            return
        head = list(islice(file, HEAD_ROWS))
        sample = [line.strip("\r\n ") for line in head[reading.options.skip_rows :] if line.strip()]
        if not sample:
            raise InputError(f"{path} is empty; give a table with one row per sample.")
        lines: Iterator[str] = chain(head, file)
        if reading.version > 2 and _end_in_semicolons(sample):
            sample = [line.rstrip(";") for line in sample]
            lines = (line.rstrip("; \r\n") + "\n" for line in lines)
        delimiter = reading.options.delimiter or _delimiter(sample, delimiters, reading)
        rows = delimited.rows(lines, delimiter)
        yield from to_chunks(rows, str(path), reading, text=(lines, delimiter))


def _end_in_semicolons(lines: list[str]) -> bool:
    """As the records of some loggers do, whose cells are separated otherwise."""
    ended = sum(line.find(";") == len(line) - 1 and len(line.split(",")) > 1 for line in lines)
    return 2 * ended > len(lines)


def _delimiter(lines: list[str], candidates: str, reading: Reading) -> str:
    """The training file's, where it gives the model's columns. A row or two cannot show one."""
    schema = reading.schema
    if schema and schema.delimiter:
        first = [cell.strip() for cell in next(csv.reader(lines, delimiter=schema.delimiter))]
        if schema.named:
            fits = bool(schema.columns) and schema.narrowed.names[0] in first
        else:
            fits = len(first) in map(len, schema.orders())
        if fits or not reading.streaming:
            return schema.delimiter
    # Detection takes longer than reading a small file, and a folder's files are mostly alike.
    counts = tuple(line.count(mark) for line in (lines[0], lines[-1]) for mark in candidates)
    if counts not in reading.delimiters:
        import clevercsv

        sample = "\n".join(lines[: 3 + _SAMPLE_CHARACTERS // max(map(len, lines))])
        dialect = clevercsv.Detector().detect(sample, delimiters=list(candidates))
        reading.delimiters[counts] = (dialect and dialect.delimiter) or ","
    return reading.delimiters[counts]


def _sheet_rows(path: Path, reading: Reading) -> Iterator[list[object]]:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_size(2 * sum(member.file_size for member in archive.infolist()), path)
    with CalamineWorkbook.from_path(str(path)) as book:
        wanted = reading.options.sheet
        sheet = partial(book.get_sheet_by_name, load_merged_cells=False)
        if wanted and wanted not in book.sheet_names and not reading.streaming:
            raise InputError(f"{path} has no sheet {wanted!r}; use {listed(book.sheet_names)}.")
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if wanted not in book.sheet_names:
            sheets = {name: sheet(name) for name in shown}
            wanted = max(shown, key=lambda name: sheets[name].height * sheets[name].width)
            if len(shown) > 1:
                reading.note(f"Read the largest sheet, {wanted!r}; `sheet` chooses another.")
        for row in sheet(wanted).to_python(skip_empty_area=False):
            yield [str(cell) if isinstance(cell, bool) else cell for cell in row]
