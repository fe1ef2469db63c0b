"""Reading a table's cells by the columns of a schema, and writing features back as cells."""

import warnings
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from dctppdc.data.chunk import Reading, Where
from dctppdc.data.names import LABEL_NAMES
from dctppdc.data.schema import Column, Schema
from dctppdc.data.tables import cells
from dctppdc.data.tables.table import Table, distinct
from dctppdc.data.wording import counted, listed
from dctppdc.errors import InputError

_UNSURE = "may hold a decimal or a thousands mark"
_PLAUSIBLE = 10  # new values are expected within this multiple of the largest training value


def decimal_marks(table: Table, given: str | None, where: Where) -> np.ndarray:
    """Each column's mark as a flag: by its own sure cells, else by those of the other columns."""
    both, unsure = cells.POINT | cells.COMMA, table.has(cells.UNSURE)
    if given:
        return np.full(len(table.names), cells.POINT if given == "." else cells.COMMA, np.uint8)
    own = np.bitwise_or.reduce(table.flags & both, axis=0, where=~unsure, initial=0)
    marks = np.where(own, own, np.bitwise_or.reduce(own))
    # Without evidence 1.234 is a decimal, except where semicolons suggest decimal commas.
    doubtful = unsure & ((marks == 0) | (marks == both))
    doubtful &= table.has(cells.COMMA) | (own == both) | (table.delimiter == ";")
    _refuse(doubtful, table, where, f"{_UNSURE}; set `decimal` to '.' or ','")
    return np.where(marks == cells.COMMA, marks, cells.POINT)


def _refuse(bad: np.ndarray, table: Table, where: Where, fault: str) -> None:
    if bad.any():
        row, column = divmod(int(bad.argmax()), bad.shape[1])
        text = table.take(slice(row, row + 1)).select([column]).texts()[1][0]
        # A number of more than 40 digits is shown with an exponent.
        text = f"{table.values[row, column]:g}" if text[40:].isdigit() else text[:60]
        cell = repr(text) if text else "the cell"
        raise InputError(f"{where(row)}: {cell} in column {table.names[column]!r} {fault}.")


def _numbers(table: Table, columns: Sequence[Column], schema: Schema, where: Where) -> np.ndarray:
    remedy = "correct or empty the cell, or `ignore` the column"
    bad = table.has(cells.TEXT | cells.OTHER)
    _refuse(bad, table, where, f"is not a number like the column's other cells; {remedy}")
    values, unsure = table.values, table.has(cells.UNSURE)
    if unsure.any():
        if "stored decimal marks" in schema.lacks:
            marks = decimal_marks(table, schema.decimal, where)
        else:
            marks = np.array([cells.COMMA if c.decimal == "," else cells.POINT for c in columns])
            if table.delimiter == ";" and schema.delimiter != ";":  # a sign of another locale
                marks[:] = cells.COMMA
        unsure &= table.flags & marks.astype(np.uint8) == 0
    if unsure.any():
        # These cells, such as 1,234, lack the decimal mark that is expected.
        largest = np.array([np.inf if c.largest is None else c.largest for c in columns])
        thousands = unsure & (1000 * np.abs(values) <= _PLAUSIBLE * largest)
        doubtful = thousands & np.isfinite(largest) & [not column.whole for column in columns]
        _refuse(doubtful, table, where, f"{_UNSURE}; write it as the training rows do")
        values = np.where(thousands, np.rint(1000 * values), values)
    if (
        "percentages as fractions" not in schema.lacks
        and (percent := table.has(cells.PERCENT)).any()
    ):
        values = np.where(percent, values / 100, values)
    with np.errstate(over="ignore"):
        values = values.astype(np.float32)
    _refuse(np.isinf(values), table, where, f"is infinite or too large; {remedy}")
    return values


def _category_codes(table: Table, columns: Sequence[Column], reading: Reading) -> np.ndarray:
    nested = table.flags & (cells.TEXT | cells.OTHER) == cells.OTHER
    _refuse(nested, table, lambda _: reading.options.source, "is neither a number nor text")
    (codes, texts), unseen = table.texts(), []
    x = np.empty_like(codes, np.float32)
    for i, column in enumerate(columns):
        used, rows = distinct(codes[:, i])
        words = [texts[code] for code in used]
        found = dict(zip(words, cells.match(words, column.categories), strict=True))
        x[:, i] = np.array([found[word] if word else np.nan for word in words])[rows]
        unseen += [f"{column.name}={word}" for word in words if word and found[word] < 0]
    if unseen:
        sentence = f"Values that no training row has count as no category: {listed(unseen)}."
        reading.note(sentence)
        if reading.streaming:
            warnings.warn(sentence, stacklevel=2)
    return x


def read_columns(table: Table, schema: Schema, where: Where, reading: Reading) -> np.ndarray:
    """Decoded rows, as `Encoding` describes them. `table` is as `match_columns` gives it."""
    if len(table.names) == len(schema.narrowed.columns) < len(schema.columns):
        return _with_unneeded(read_columns(table, schema.narrowed, where, reading), schema)
    columns = schema.columns or [Column(name=name) for name in table.names]
    text = schema.text_columns
    order: Any = "K" if reading.streaming else "C"  # new input is left column by column
    if not text:
        return np.asarray(_numbers(table, columns, schema, where), order=order)
    numeric = np.delete(np.arange(len(columns)), text).tolist()
    x = np.empty_like(table.values, np.float32, order)
    x[:, numeric] = _numbers(table.select(numeric), [columns[i] for i in numeric], schema, where)
    x[:, text] = _category_codes(table.select(text), [columns[i] for i in text], reading)
    return x


def _with_unneeded(x: np.ndarray, schema: Schema) -> np.ndarray:
    """The other columns get zeros. A signal's repeat a needed one, from which gaps are filled."""
    needed, count = find_names(schema.narrowed.names, schema.names), len(schema.columns)
    if schema.signal:
        return x[:, np.searchsorted(needed, np.arange(count)).clip(max=len(needed) - 1)]
    whole = np.zeros((len(x), count), np.float32)
    whole[:, needed] = x
    return whole


@lru_cache(8)  # a served model gets the same header with every request
def find_names(wanted: tuple[str, ...], names: tuple[str, ...]) -> list[int]:
    """Each wanted column's index, or -1. One column never stands for two, such as d and D."""
    found = cells.match(wanted, names)
    uses = Counter(found)
    return [
        i if uses[i] == 1 or names[i] == name else -1 for i, name in zip(found, wanted, strict=True)
    ]


def match_columns(table: Table, schema: Schema, origin: str, is_array: bool = False) -> Table:
    """The schema's columns of new input: by name, or by position if either side has no names.

    Only the needed ones are taken. But an image or a signal that is there whole is taken whole,
    since its scale is checked and its gaps are filled with all of it in view.
    """
    if not schema.columns:  # images that came as arrays, now flat
        return table.select([i for i, n in enumerate(table.names) if n.lower() not in LABEL_NAMES])
    wanted = schema.narrowed.names
    choices = [wanted] if schema.kind == "table" else [schema.names, wanted]
    for names in choices:
        found = find_names(names, table.names)
        if table.named and -1 not in found:
            return table.select(found)
    if schema.named and not is_array:
        missing = [name for name, i in zip(wanted, found, strict=True) if i < 0]
        raise InputError(
            f"{origin} lacks {listed(missing or wanted)}; "
            "columns are matched by the names in the header."
        )
    for names in schema.orders():
        if len(names) == len(table.names):
            return table.select(find_names(wanted if names == wanted else choices[0], names))
    fewer = f", or just the {len(wanted):,} that it needs" if wanted != schema.names else ""
    raise InputError(
        f"{origin} has {counted(len(table.names), 'column')}, but the model takes "
        f"{len(schema.orders()[1]):,}{fewer}; give them in the training table's order."
    )


def decode_columns(x: np.ndarray, columns: Sequence[Column]) -> pa.Table:
    """From features back to cells: each text column gets its strongest category."""
    decoded, start = {}, 0
    for column in columns:
        block = x[:, start : start + (len(column.categories) or 1)]
        start += block.shape[1] + column.gap
        empty = x[:, start - 1] > 0.5 if column.gap else np.zeros(len(x), bool)
        decoded[column.name] = pa.array(block[:, 0], mask=empty)
        if column.categories:
            if len(column.categories) == 1:
                empty |= block[:, 0] < 0.5
            strongest = pa.array(block.argmax(1), mask=empty)
            decoded[column.name] = pa.array(column.categories).take(strongest)
    return pa.table(decoded)
