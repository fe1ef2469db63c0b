"""Inferring a table's columns from its training rows, once, and reading any rows by them."""

import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa

from dctppdc.data.chunk import LABEL_NAMES, Chunk, Reading, Where, counted, listed
from dctppdc.data.schema import Column, Schema
from dctppdc.data.tables import cells
from dctppdc.data.tables.table import Table
from dctppdc.errors import InputError

MAX_CATEGORIES = 100
_NUMERIC_SHARE = 0.8  # from this share of numbers on, a column's text is taken for mistakes
_COUNTER_VALUES = 8  # fewer different values than this are not taken for row numbers
_LEAST_ID = 10_000  # a measurement seldom has five digits in every row
_PLAUSIBLE = 10  # new values are expected within this multiple of the largest training value
_ID_WORDS = {"id", "uuid", "guid", "mrn"}
_ID_NAMES = r"idx|row(id|number|num|no|names)?|indexlevel0|unnamed\d+"


def is_id_name(name: str) -> bool:
    words = re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return bool({*words[:1], *words[-1:]} & _ID_WORDS or re.fullmatch(_ID_NAMES, "".join(words)))


def _has(table: Table, flag: int) -> np.ndarray:
    return table.flags & flag > 0


def _count_rows(values: np.ndarray, n_classes: int) -> np.ndarray:
    """Which columns of whole numbers fall, rise but for a restart per class, or fill a range."""
    rows, steps = (~np.isnan(values)).sum(0), np.diff(values, axis=0)
    distinct = 1 + (np.diff(np.sort(values.T)) > 0).sum(1)
    restarts = rows - 1 - (steps > 0).sum(0)
    span = np.fmax.reduce(values) - np.fmin.reduce(values)
    dense = (rows >= 20) & (distinct == rows) & (span <= 2 * rows)
    rising = restarts <= np.minimum(2 * n_classes, rows / _COUNTER_VALUES)
    return (distinct >= _COUNTER_VALUES) & (dense | rising | ((steps < 0).sum(0) == rows - 1))


def _decimal_marks(table: Table, given: str | None, where: Where) -> np.ndarray:
    """Each column's mark as a flag: by its own sure cells, else by those of the other columns."""
    both, unsure = cells.POINT | cells.COMMA, _has(table, cells.UNSURE)
    if given:
        return np.full(len(table.names), cells.POINT if given == "." else cells.COMMA, np.uint8)
    own = np.bitwise_or.reduce(table.flags & both, axis=0, where=~unsure, initial=0)
    marks = np.where(own, own, np.bitwise_or.reduce(own))
    # Without evidence 1.234 is a decimal, except where semicolons suggest decimal commas.
    doubtful = unsure & ((marks == 0) | (marks == both))
    doubtful &= _has(table, cells.COMMA) | (own == both) | (table.delimiter == ";")
    _refuse(
        doubtful,
        table,
        where,
        "may hold a decimal or a thousands mark; set `decimal` to '.' or ','",
    )
    return np.where(marks == cells.COMMA, marks, cells.POINT)


def _refuse(bad: np.ndarray, table: Table, where: Where, fault: str) -> None:
    if bad.any():
        row, column = divmod(int(bad.argmax()), bad.shape[1])
        text = table.take(slice(row, row + 1)).select([column]).texts()[1][0]
        text = f"{table.values[row, column]:g}" if text[40:].isdigit() else text[:60]
        cell = repr(text) if text else "the cell"
        raise InputError(f"{where(row)}: {cell} in column {table.names[column]!r} {fault}.")


def _categories(table: Table) -> list[tuple[tuple[str, ...], bool]]:
    """Each column's categories, and whether it has empty cells."""
    (codes, texts), found = table.texts(), []
    for column in codes.T:
        counts = Counter(column.tolist())
        present = [texts[code] for code, _ in counts.most_common() if texts[code]]
        # Merging spellings is slow, and cannot bring free text down to the limit.
        if len(present) <= 10 * MAX_CATEGORIES:
            merged = set(cells.spellings(present).values())
        else:
            merged = set(present)
        ordered = tuple(sorted(merged, key=lambda text: (text.casefold(), text)))
        found.append((ordered, len(present) < len(counts)))
    return found


def infer_columns(
    table: Table, keep: set[str], n_classes: int, where: Where, reading: Reading
) -> tuple[Column, ...]:
    """The feature columns of these training rows, without their fill values."""
    values, rows = table.values, len(table)
    kept = np.array([name in keep for name in table.names], bool)
    numbers, words = (~np.isnan(values)).sum(0), _has(table, cells.TEXT).sum(0)
    others = _has(table, cells.OTHER).sum(0)
    is_text = (words > 0) & (kept | (numbers < _NUMERIC_SHARE * (numbers + words)))
    whole = ~(values > np.floor(values)).any(0)
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    counting = whole & (words == 0) & ~kept
    counting[counting] = _count_rows(values[:, counting], n_classes)
    constant = (words == 0) & ((numbers == 0) | ((low == high) & (numbers == rows)))
    reasons = {
        "dates, or neither numbers nor text": 2 * others > numbers + words,
        "ids, which can leak the label": [is_id_name(name) for name in table.names],
        "row numbers, which can leak the label": counting,
        "constant or empty": constant,
    }
    reason = np.select([np.array(mask, bool) & ~kept for mask in reasons.values()], [*reasons], "")
    left_out, columns = defaultdict(list), []
    text = np.flatnonzero(is_text & (reason == "")).tolist()
    categories = dict(zip(text, _categories(table.select(text)), strict=True))
    numeric = np.flatnonzero(~is_text & (reason == "")).tolist()
    marks = np.zeros(len(kept), np.uint8)
    marks[numeric] = _decimal_marks(table.select(numeric), reading.options.decimal, where)
    grouped = _has(table, cells.GROUPED) | (_has(table, cells.UNSURE) & (table.flags & marks == 0))
    largest, grouped = np.nan_to_num(np.fmax(-low, high)), grouped.any(0)
    for i, (name, why) in enumerate(zip(table.names, reason.tolist(), strict=True)):
        if i in categories:
            found, gap = categories[i]
            column = Column(name=name, categories=found, gap=gap)
            if len(found) > min(MAX_CATEGORIES, max(2, rows / 2)) and not kept[i]:
                why = "text with too many different values"
            elif len(found) == 1 and not gap and not kept[i]:
                why = "constant or empty"
        elif not why:
            column = Column(
                name=name,
                gap=bool(numbers[i] < rows),
                decimal="." if marks[i] == cells.POINT else ",",
                largest=None if grouped[i] else float(largest[i]),
                whole=bool(whole[i]),
            )
        if why:
            left_out[why].append(name)
        else:
            columns.append(column)
    told = [f"{listed(names)}: {why}" for why, names in left_out.items()]
    if not columns:
        raise InputError(
            f"{reading.options.source} has no usable feature column"
            + (f" ({'; '.join(told)}); name some in `keep`." if told else "; add some.")
        )
    for why in told:
        reading.note(f"Left out {why}. `keep` overrides that.")
    narrow = np.flatnonzero(whole & (reason == "") & ~kept & (low >= _LEAST_ID) & (high < 2 * low))
    serial = [table.names[i] for i in narrow if len(np.unique(values[:, i])) == rows]
    for sentence, names in (
        ("These look like serial numbers, so `ignore` any ids", serial),
        ("Numbers have decimal commas", [c.name for c in columns if c.decimal == ","]),
        ("Encoded text as one feature per value", [c.name for c in columns if c.categories]),
        ("Added a feature that marks empty cells", [c.name for c in columns if c.gap]),
    ):
        if names:
            reading.note(f"{sentence}: {listed(names)}.")
    return tuple(columns)


def _numbers(table: Table, columns: Sequence[Column], schema: Schema, where: Where) -> np.ndarray:
    remedy = "correct or empty the cell, or `ignore` the column"
    bad = _has(table, cells.TEXT | cells.OTHER)
    _refuse(bad, table, where, f"is not a number like the column's other cells; {remedy}")
    values, unsure = table.values, _has(table, cells.UNSURE)
    if unsure.any():
        if schema.version == 1:  # which stored no mark, and went by the rows at hand
            marks = _decimal_marks(table, schema.decimal, where)
        else:
            marks = np.array([cells.COMMA if c.decimal == "," else cells.POINT for c in columns])
            if table.delimiter == ";" != schema.delimiter:  # a sign of another locale
                marks[:] = cells.COMMA
        unsure &= table.flags & marks.astype(np.uint8) == 0
    if unsure.any():
        # These cells, such as 1,234, lack the decimal mark that is expected.
        largest = np.array([np.inf if c.largest is None else c.largest for c in columns])
        thousands = unsure & (1000 * np.abs(values) <= _PLAUSIBLE * largest)
        doubtful = thousands & np.isfinite(largest) & [not column.whole for column in columns]
        fault = "may hold a decimal or a thousands mark; write it as the training rows do"
        _refuse(doubtful, table, where, fault)
        values = np.where(thousands, np.rint(1000 * values), values)
    if schema.version > 1 and (percent := _has(table, cells.PERCENT)).any():
        values = np.where(percent, values / 100, values)
    with np.errstate(over="ignore"):
        values = values.astype(np.float32, order="C")
    _refuse(np.isinf(values), table, where, f"is infinite or too large; {remedy}")
    return values


def _category_codes(table: Table, columns: Sequence[Column], reading: Reading) -> np.ndarray:
    nested = table.flags & (cells.TEXT | cells.OTHER) == cells.OTHER
    _refuse(nested, table, lambda _: reading.options.source, "is neither a number nor text")
    (codes, texts), unseen = table.texts(), []
    x = np.empty(codes.shape, np.float32)
    for i, column in enumerate(columns):
        used, rows = np.unique(codes[:, i], return_inverse=True)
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
    """Decoded rows, as `Encoding` describes them. `table` has the schema's columns, in order."""
    columns = schema.columns or [Column(name=name) for name in table.names]
    text = [i for i, column in enumerate(columns) if column.categories]
    if not text:
        return _numbers(table, columns, schema, where)
    numeric = [i for i, column in enumerate(columns) if not column.categories]
    x = np.empty(table.values.shape, np.float32)
    x[:, numeric] = _numbers(table.select(numeric), [columns[i] for i in numeric], schema, where)
    x[:, text] = _category_codes(table.select(text), [columns[i] for i in text], reading)
    return x


@lru_cache(4)  # a served model gets the same header with every request
def find_names(wanted: tuple[str, ...], names: tuple[str, ...]) -> list[int]:
    """Each wanted column's index, or -1. One column never stands for two, such as d and D."""
    found = cells.match(wanted, names)
    uses = Counter(found)
    return [
        i if uses[i] == 1 or names[i] == name else -1 for i, name in zip(found, wanted, strict=True)
    ]


def match_columns(table: Table, chunk: Chunk, schema: Schema) -> Table:
    """The schema's columns of new input: by name, or by position if either side has no names."""
    if not schema.columns:  # images that came as arrays, now flat
        return table.select([i for i, n in enumerate(table.names) if n.lower() not in LABEL_NAMES])
    wanted = schema.names
    found = find_names(wanted, table.names)
    if table.named and -1 not in found:
        return table.select(found)
    if schema.named and chunk.array is None:
        missing = [name for name, i in zip(wanted, found, strict=True) if i < 0]
        raise InputError(
            f"{chunk.origin} lacks {listed(missing or wanted)}; "
            "columns are matched by the names in the header."
        )
    for names in schema.orders():
        if len(names) == len(table.names):
            return table.select(find_names(wanted, names))
    raise InputError(
        f"{chunk.origin} has {counted(len(table.names), 'column')}, but the model takes "
        f"{len(schema.orders()[1]):,}; give them in the training table's order."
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
