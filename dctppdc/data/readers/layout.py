"""Where the table lies among a file's rows: below its titles and its header."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, repeat

import numpy as np

from dctppdc.data.chunk import Chunk, Reading, whole_file
from dctppdc.data.names import LABEL_NAMES
from dctppdc.data.readers import delimited, other_rows
from dctppdc.data.readers.other_rows import Blanks, Block
from dctppdc.data.tables import cells
from dctppdc.data.tables.table import (
    Table,
    as_table,
    column_names,
    from_cells,
    from_texts,
    numbered,
)
from dctppdc.data.wording import counted
from dctppdc.errors import InputError

HEAD_ROWS = 200
_HEAD_COLUMNS = 100  # the layout is judged by this many columns at each end
_CHUNK_CELLS = 1 << 20
_FIRST_ROWS = 2000  # of the first block, which Python splits, if Arrow will parse the others
_MOST_TYPED = 1000  # columns, beyond which Arrow's reader is no quicker
_BYTES_PER_CELL = 13  # of a Table
_ROW_NAMES = "rownames"
_LONG_RUN = 8  # this many measurements are in order by chance once in 20,000 rows

Row = Sequence[object]


def _text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()


def _filled(
    rows: Iterable[Row], origin: str, skip: int | None, blanks: Blanks, done: int = 0
) -> Iterator[tuple[int, Row]]:
    """The rows that are not blank, numbered as a spreadsheet shows them, after `done` others."""
    number = done
    try:
        for number, row in enumerate(rows, done + 1):
            if number > (skip or 0) and any(map(_text, row)):
                yield number, row
            else:
                blanks.append((number, len(row)))
    except csv.Error as error:
        raise InputError(f"{origin}, row {number + 1}: {error}; check its quotes.") from None


def _is_all_text(row: list[str]) -> bool:
    return all(cells.parse(cell)[1] & cells.TEXT for cell in row if cell)


def _ends(row: list[str]) -> list[str]:
    wide = len(row) > 2 * _HEAD_COLUMNS
    return row[:_HEAD_COLUMNS] + row[-_HEAD_COLUMNS:] if wide else row


def _are_positions(first: np.ndarray, body: np.ndarray) -> bool:
    """Whether numbers such as 1, 2, 3 or wavelengths head the columns and are no measurements."""
    steps, body_steps = np.diff(first), np.diff(body)
    if len(first) < 2 or not len(body) or not ((steps > 0).all() or (steps < 0).all()):
        return False
    low, high = np.fmin.reduce(body), np.fmax.reduce(body)
    far_from_body = (np.maximum(low - first, first - high) > high - low).all()
    far_from_body &= len(body) >= _LONG_RUN
    body_in_order = ((body_steps > 0).all(1) | (body_steps < 0).all(1)).any()
    body_is_even = np.isclose(body_steps, body_steps[:, :1]).all(1).mean() > 0.5
    evenly_spaced = len(first) >= 3 and np.allclose(steps, steps[0]) and not body_is_even
    evenly_spaced &= (body != first).all(0).mean() > 0.5
    return bool(far_from_body or evenly_spaced or (len(first) >= _LONG_RUN and not body_in_order))


def _is_header(rows: list[list[str]], reading: Reading) -> bool:
    """Judges the first row of training data by the rows below it."""
    rows = [_ends(row) for row in rows if len(row) == len(rows[0])]
    table = from_cells([cell for row in rows for cell in row], len(rows[0]))
    (codes, texts), is_text = table.texts(), table.has(cells.TEXT)
    is_number = ~np.isnan(table.values)
    unique = is_text[0] & (codes[1:] != codes[0]).all(0)
    known = {*LABEL_NAMES[:-1], (reading.options.label or "label").lower()}
    if any(texts[code].lower() in known for code in codes[0, unique]):
        return True
    if (is_text[0] & (is_number[1:].sum(0) > is_text[1:].sum(0))).any():
        return True
    if not is_number[0].any():
        return bool(2 * unique.sum() > len(unique))
    numbers = table.values[:, is_number[0]]
    # Words such as `call`, above columns that have a few other words each.
    levels = 1 + (np.diff(np.sort(codes[1:], 0), axis=0) > 0).sum(0)
    if (unique & (_LONG_RUN * levels <= len(rows))).sum() >= _LONG_RUN:
        return True
    if (unique != is_text[0]).any():
        return False
    if _are_positions(numbers[0], numbers[1:]):
        return True
    for end in np.flatnonzero(unique[[0, -1]]) * (len(unique) - 1):
        if len(rows) > 1 and np.unique(codes[1:, end], return_counts=True)[1].min() >= _LONG_RUN:
            raise InputError(
                f"{reading.options.source}: the first row has numbers, but no other row has its "
                f"{texts[codes[0, end]]!r}, so it may be a header; set `header` to true or false."
            )
    return False


def _find_header(rows: list[list[str]], first: int, reading: Reading) -> int | None:
    """The index of the header. `first` is the first row that fills the table's width."""
    header, known, row = reading.options.header, reading.header, rows[first]
    if header is not None:
        return first if header else None
    if tuple(row) == known:
        return first
    if known:
        keys = set(map(cells.key, known))
        hits = [len(keys & set(map(cells.key, _ends(row)))) for row in rows[: first + _LONG_RUN]]
        if max(hits):
            return hits.index(max(hits))
    counting = [str(i) for i in range(len(row))]  # the names that pandas gives
    by_pandas = len(row) > 3 and row in (counting, ["", *counting[:-1]])
    if not reading.schema:
        return first if by_pandas or _is_header(rows[first:], reading) else None
    # The model takes columns by position. Only names where it expects numbers are a header.
    columns = reading.schema.columns
    expects_numbers = not columns or not all(column.categories for column in columns)
    is_names = expects_numbers and _is_all_text(row)
    by_pandas &= row == counting
    return first if is_names or by_pandas or tuple(row) == numbered(len(row)) else None


def _lacks_row_names(short: list[str], below: list[list[str]], reading: Reading) -> bool:
    """Whether a row that is one cell short is R's header, which has no name above the row names."""
    starts = [row[0] for row in below]
    unique = len(set(starts)) == len(starts) and not any(re.search(r"\d[.,]\d", s) for s in starts)
    is_expected = not reading.schema or _ROW_NAMES in reading.schema.header
    return unique and is_expected and _is_all_text(short)


def _layout(rows: list[list[str]], reading: Reading) -> tuple[int, list[str] | None]:
    """The first row of data, and the names that a header gives."""
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    filled = [sum(map(bool, row)) for row in rows]
    # A title fills at most half of a row. Above data with no header, it is a single word or phrase.
    whole = (
        i for i, r in enumerate(rows) if 0 <= width - len(r) <= 1 and 2 * filled[i] > max(filled)
    )
    first = next(whole, 0) if reading.options.skip_rows is None else 0
    if len(rows[first]) == width - 1 and (below := rows[first + 1 :]):
        if not any(row[-1] for row in below):  # the rows end in a delimiter
            rows[first].append("")
        elif _is_all_text(below[0]) and not all(map(_is_all_text, below)):  # it is a title
            first += 1
        elif _lacks_row_names(rows[first], below, reading):
            rows[first].insert(0, _ROW_NAMES)
    header = _find_header(rows, first, reading)
    if header is None:
        titles = [filled[i] == 1 and not any(map(cells.is_number, rows[i])) for i in range(first)]
        has_text = reading.schema and any(column.categories for column in reading.schema.columns)
        start = 0 if has_text and len(rows[0]) == width else [*titles, False].index(False)
        reading.note("There is no header, so the columns are column1, column2 and so on.")
    else:
        start = header
        if sum(map(cells.is_number, rows[header][:3])) > 1:
            reading.note("The first row's numbers name the columns; `header: false` makes it data.")
    if start:
        reading.note(f"Skipped {counted(start, 'title row')}; `skip_rows` changes that.")
    return (start, None) if header is None else (start + 1, rows[start])


def _blocks(
    rows: Iterator[tuple[int, Row]], width: int, origin: str, first_rows: int = _CHUNK_CELLS
) -> Iterator[Block]:
    for most in chain([first_rows], repeat(_CHUNK_CELLS)):
        numbers, items = [], list[object]()
        for number, row in islice(rows, min(most, 1 + _CHUNK_CELLS // width)):
            if len(row) != width:
                raise InputError(
                    f"{origin}, row {number}: {','.join(map(_text, row))[:60]!r} has "
                    f"{counted(len(row), 'cell')}, but the table has {counted(width, 'column')}; "
                    "mend or remove the row."
                )
            numbers.append(number)
            items += row
        if not numbers:
            return
        yield from_cells(items, width), np.array(numbers)


def _numeric(names: tuple[str, ...], delimiter: str, reading: Reading) -> list[bool]:
    """The columns of new input whose plain numbers can only mean what they say."""
    schema = reading.schema
    if not (reading.streaming and schema and schema.kind == "table"):
        return []
    if (
        "stored decimal marks" in schema.lacks
        or len(names) > _MOST_TYPED
        or delimiter == ";" != schema.delimiter
    ):
        return []
    plain = {c.name for c in schema.columns if not c.categories and c.decimal != ","}
    return [schema.named and n in plain and n.casefold() not in reading.verbatim for n in names]


def _plain(lines: list[str], delimiter: str, width: int, numeric: list[bool]) -> Table | None:
    if any(numeric) and (typed := delimited.typed_columns(lines, delimiter, numeric)):
        return replace(as_table(typed, ""), declared_text=frozenset())
    texts = delimited.plain_cells(lines, delimiter, width)
    return None if texts is None else from_texts(texts, width)


def _text_blocks(
    blocks: Iterator[Block],
    head: int,
    lines: Iterator[str],
    delimiter: str,
    origin: str,
    blanks: Blanks,
    numeric: list[bool],
) -> Iterator[Block]:
    """The same blocks, sooner: past row `head`, plain `lines` are split a whole block at a time."""
    for table, numbers in blocks:
        yield table, numbers
        if (done := int(numbers[-1])) >= head:
            break
    else:
        return
    width = table.values.shape[1]
    while block := list(islice(lines, 1 + _CHUNK_CELLS // width)):
        found = _plain(block, delimiter, width, numeric)
        # A row with neither a number nor a flag may be blank, which `_filled` decides.
        if found is None or (np.isnan(found.values).all(1) & ~found.flags.any(1)).any():
            rows = _filled(
                delimited.rows(chain(block, lines), delimiter), origin, None, blanks, done
            )
            yield from _blocks(rows, width, origin)
            return
        yield found, done + 1 + np.arange(len(block))
        done += len(block)


def to_chunks(
    raw: Iterable[Row],
    origin: str,
    reading: Reading,
    named: bool = False,
    text: tuple[Iterator[str], str] | None = None,
) -> Iterator[Chunk]:
    """A chunk per block if streaming, else one.

    `named` says that the first row is the header. `text` has the lines from which `raw` draws its
    rows, and their delimiter.
    """
    blanks: Blanks = []
    rows = _filled(raw, origin, reading.options.skip_rows, blanks)
    head = list(islice(rows, 1))
    if not head:
        return
    head += islice(rows, min(HEAD_ROWS, 2 * _LONG_RUN + _CHUNK_CELLS // 4 // len(head[0][1])))
    texts = [[*map(_text, row)] for _, row in head]
    first, written = (1, texts[0]) if named else _layout(texts, reading)
    header = column_names(tuple(written), origin) if written else None
    names = header or numbered(Counter(map(len, texts[first:])).most_common(1)[0][0])
    if header and not reading.schema:
        reading.header = reading.header or header
    delimiter = text[1] if text else None
    numeric = _numeric(names, delimiter, reading) if delimiter else []
    most = _FIRST_ROWS if any(numeric) else _CHUNK_CELLS
    blocks = _blocks(chain(head[first:], rows), len(names), origin, most)
    if text:
        blocks = _text_blocks(blocks, head[-1][0], *text, origin, blanks, numeric)
    blocks = (
        (replace(t, names=names, named=bool(header), delimiter=delimiter), n) for t, n in blocks
    )
    if reading.streaming:
        start = head[first - 1][0] if first else 0
        yield from other_rows.streamed(blocks, blanks, start, origin, reading)
        return
    parts, size = [], 0
    for table, numbers in blocks:
        size += _BYTES_PER_CELL * table.values.size + table.vocabulary.nbytes
        reading.reserve(size, origin)
        parts.append(Chunk(origin, table=table, numbers=numbers))
    if parts:
        yield other_rows.without(whole_file(parts), reading)
