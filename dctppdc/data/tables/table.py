"""A table's cells as whole arrays, so that the work follows the cells and not the columns."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dctppdc.data.tables import cells
from dctppdc.data.wording import listed, tidy
from dctppdc.errors import InputError

# A number in its shortest form can be written again from its value, so its text is not kept.
_SHORTEST = r"^-?(?:0|[1-9]\d{0,14})(?:\.\d*[1-9])?$"
# Two digits of exponent stay within float64, beyond which some releases of Arrow refuse to cast.
_PLAIN = r"^[-+]?\d{1,40}(?:[.,]\d{1,40})?(?:[eE][-+]\d\d)?$"
_EXACT_INTEGERS = 2**53  # float64 holds every integer up to here
_REAL = (float, np.floating, Decimal)


@dataclass(frozen=True, eq=False)
class Table:
    """Each array is (rows, columns). A cell is a number, a word, both (as $5 is), or empty."""

    values: np.ndarray  # NaN where the cell is no number
    flags: np.ndarray  # as `cells` defines them
    words: np.ndarray  # an index into `vocabulary`, or -1
    vocabulary: pa.Array = field(default_factory=lambda: pa.nulls(0, pa.large_string()))
    names: tuple[str, ...] = ()
    named: bool = True  # whether a header gave the names
    delimiter: str | None = None
    declared_text: frozenset[str] = frozenset()  # columns whose numbers the file calls categories

    def __len__(self) -> int:
        return len(self.values)

    def has(self, flag: int) -> np.ndarray:
        return self.flags & flag > 0

    def take(self, index: np.ndarray | slice | tuple[slice, Any]) -> "Table":
        return replace(
            self, values=self.values[index], flags=self.flags[index], words=self.words[index]
        )

    def select(self, columns: Sequence[int]) -> "Table":
        index = np.array(columns, np.intp)
        if np.array_equal(index, np.arange(len(self.names))):
            return self
        names = tuple([self.names[i] for i in columns])
        is_run = len(index) > 1 and index[0] >= 0 and (np.diff(index) == 1).all()  # needs no copy
        which = slice(index[0], index[-1] + 1) if is_run else index
        return replace(self.take((slice(None), which)), names=names)

    def texts(self, spell: Callable[[str], str] = tidy) -> tuple[np.ndarray, list[str]]:
        """Each cell as an index into a list of different texts. An empty cell is ""."""
        words, by_word = distinct(self.words.T.ravel() + 1)
        plain = self.words.T.ravel() < 0
        numbers, by_number = np.unique(self.values.T.ravel()[plain], return_inverse=True)
        texts = [*map(spell, self.vocabulary.take(words[words > 0] - 1).to_pylist())]
        texts += ["" if np.isnan(n) else np.format_float_positional(n, trim="-") for n in numbers]
        seen: dict[str, int] = {}
        index = np.array([seen.setdefault(text, len(seen)) for text in texts], np.int32)
        codes = index[by_word - plain.any()]
        codes[plain] = index[len(texts) - len(numbers) + by_number]
        return codes.reshape(self.words.shape[::-1]).T, list(seen)

    def as_written(self) -> pa.Array:
        """The first column as text."""
        codes, texts = self.texts(str)
        return pa.array(texts, pa.string()).take(codes[:, 0])

    def labels(self, column: int) -> list[str | bool | None]:
        """A column of classes or groups, with None where there is none."""
        table = self.select([column])
        codes, texts = table.texts()
        gaps = {text for text in texts if text.lower() in cells.MISSING}
        if len(gaps) == len(texts) or table.has(cells.TEXT).any():
            gaps = {""}
        boolean = table.has(cells.BOOLEAN).any()
        typed = [None if t in gaps else t.lower() == "true" if boolean else t for t in texts]
        return [typed[code] for code in codes[:, 0].tolist()]


def distinct(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique` with its inverse, for numbers from 0. Counting is quicker where they are few."""
    if codes.max(initial=0) >= len(codes):
        return np.unique(codes, return_inverse=True)
    used = np.bincount(codes) > 0
    return np.flatnonzero(used), (used.cumsum() - 1)[codes]


def join(tables: Sequence[Table], axis: int = 0) -> Table:
    """One below another, or side by side. The names are the first one's."""
    if len(tables) == 1:
        return tables[0]
    starts = np.cumsum([0, *(len(table.vocabulary) for table in tables)]).tolist()
    words = [
        t.words + (t.words >= 0) * np.int32(s) if len(t.vocabulary) else t.words
        for t, s in zip(tables, starts, strict=False)
    ]

    def joined(arrays: list[np.ndarray]) -> np.ndarray:
        """Side by side, each column stays in one piece, which is far quicker to write."""
        return np.concatenate([each.T for each in arrays]).T if axis else np.concatenate(arrays)

    return replace(
        tables[0],
        values=joined([table.values for table in tables]),
        flags=joined([table.flags for table in tables]),
        words=joined(words),
        vocabulary=pa.concat_arrays([table.vocabulary for table in tables]),
    )


def beside(tables: Sequence[Table]) -> Table:
    """Side by side. Of columns that have the same name, the first is kept."""
    names = [name for table in tables for name in table.names]
    whole = replace(join(tables, axis=1), names=tuple(names))
    return whole.select([names.index(name) for name in dict.fromkeys(names)])


def empty(rows: int, like: Table) -> Table:
    blank = _from_numbers(np.full((rows, len(like.names)), np.nan))
    return replace(like, values=blank.values, flags=blank.flags, words=blank.words)


def _parse_matching(texts: pa.Array, pattern: str, marks: str) -> tuple[np.ndarray, np.ndarray]:
    """`cells.parse` for the plain numbers that match, all at once. Other cells get NaN."""
    texts = pc.if_else(pc.match_substring_regex(texts, pattern), texts, "nan")
    flags, lengths = np.zeros(len(texts), np.uint8), pc.binary_length(texts).to_numpy()
    three_decimals = np.zeros(len(texts), bool)
    for mark in marks:
        place = pc.find_substring(texts, mark).to_numpy()
        flags[place >= 0] = cells.POINT if mark == "." else cells.COMMA
        three_decimals |= (place >= 0) & (lengths - place == 4)
    if (flags == cells.COMMA).any():
        texts = pc.replace_substring(texts, ",", ".")
    values = texts.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
    flags[three_decimals & (np.abs(values) >= 1) & (np.abs(values) < 1000)] |= cells.UNSURE
    return values, flags


def from_texts(texts: pa.Array, width: int) -> Table:
    """From an Arrow array of cells, row after row."""
    texts = pc.fill_null(texts, "")
    values, flags = _parse_matching(texts, _SHORTEST, ".")
    rest, words = np.isnan(values), np.full(len(texts), -1, np.int32)
    coded = pc.dictionary_encode(pc.utf8_trim_whitespace(texts.filter(rest)))
    word_values, word_flags = _parse_matching(coded.dictionary, _PLAIN, ".,")
    is_word, is_special, is_date = (
        pc.match_substring_regex(coded.dictionary, pattern).to_numpy(zero_copy_only=False)
        for pattern in (cells.WORD, cells.SPECIAL_WORD, cells.ISO_DATE)
    )
    word_flags[is_word & ~is_special], word_flags[is_date] = cells.TEXT, cells.TEXT | cells.OTHER
    odd = np.flatnonzero(np.isnan(word_values) & (word_flags == 0))
    for i, word in zip(odd, coded.dictionary.take(odd).to_pylist(), strict=True):
        word_values[i], word_flags[i] = cells.parse(word)
    words[rest] = index = coded.indices.to_numpy()
    values[rest], flags[rest] = word_values[index], word_flags[index]
    return Table(
        values.reshape(-1, width),
        flags.reshape(-1, width),
        words.reshape(-1, width),
        coded.dictionary.cast(pa.large_string()),
    )


def _from_numbers(values: np.ndarray, flags: int = 0) -> Table:
    values = values.astype(np.result_type(values, np.float32), copy=False)
    shape = values.shape
    return Table(
        values, np.broadcast_to(np.uint8(flags), shape), np.broadcast_to(np.int32(-1), shape)
    )


def from_cells(items: Sequence[object], width: int) -> Table:
    """From Python values, row after row. Only text is parsed: a real number stays as it is."""
    try:
        return from_texts(pa.array(items, pa.string(), from_pandas=True), width)
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        numbers, flags = np.full(len(items), np.nan), np.zeros(len(items), np.uint8)
    texts = [""] * len(items)
    for i, item in enumerate(items):
        if isinstance(item, _REAL):
            numbers[i] = item
        elif isinstance(item, bool | np.bool):
            texts[i], flags[i] = str(item), cells.BOOLEAN
        elif isinstance(item, str | int | np.integer):
            texts[i] = str(item)
        elif isinstance(item, date | time | timedelta) and item == item:  # NaT is a date too
            texts[i], flags[i] = str(item), cells.OTHER
        elif isinstance(item, list | tuple | dict | bytes | complex | np.ndarray):
            flags[i] = cells.OTHER
    table, typed = from_texts(pa.array(texts), width), ~np.isnan(numbers)
    table.values.flat[typed], table.words.flat[typed] = numbers[typed], -1
    return replace(table, flags=table.flags | flags.reshape(-1, width))


def _from_column(given: Any) -> Table:
    try:
        is_arrow = isinstance(given, pa.Array | pa.ChunkedArray)
        column = given if is_arrow else pa.array(given, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError):  # numbers and text together
        return from_cells(list(given), 1)
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if pa.types.is_dictionary(column.type):
        different = pa.concat_arrays([column.dictionary, pa.nulls(1, column.type.value_type)])
        rows = column.indices.cast(pa.int64()).fill_null(len(column.dictionary)).to_numpy()
        return _from_column(different).take(rows)
    kind = column.type
    if pa.types.is_decimal(kind) or pa.types.is_null(kind):
        column, kind = column.cast(pa.float64()), pa.float64()
    if pa.types.is_floating(kind) or pa.types.is_integer(kind):
        values = column.to_numpy(zero_copy_only=False)
        if pa.types.is_floating(kind) or not (np.abs(values) >= _EXACT_INTEGERS).any():
            return _from_numbers(values[:, None])
    elif pa.types.is_nested(kind) or "binary" in str(kind) or "extension" in str(kind):
        return _from_numbers(np.full((len(column), 1), np.nan), cells.OTHER)
    coded = column.cast(pa.large_string()).dictionary_encode("encode")
    table = from_texts(coded.dictionary, 1).take(coded.indices.to_numpy().astype(np.intp))
    if pa.types.is_duration(kind):  # in seconds, whatever its unit
        seconds = column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
        return replace(table, values=seconds[:, None])
    flag = cells.BOOLEAN if kind == pa.bool_() else 0
    flag |= cells.OTHER | cells.TEXT if pa.types.is_temporal(kind) else 0
    table.flags[column.is_valid().to_numpy(zero_copy_only=False)] |= flag
    return table


@lru_cache(4)  # a served model gets the same header with every request
def column_names(header: tuple[object, ...], origin: str) -> tuple[str, ...]:
    names = tuple(tidy(cell) or f"column{i}" for i, cell in enumerate(header, 1))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"{origin} has several columns named {listed(repeated)}. If each sample is a column, "
            "transpose the table, so that each is a row. Otherwise rename them, or set "
            "`header: false` if the first row is data."
        )
    return names


@lru_cache(4)
def numbered(count: int) -> tuple[str, ...]:
    return column_names(("",) * count, "")


def _frame_rows(frame: Any) -> np.ndarray:
    if len(frame) == 1:  # `iloc` gathers a row a third faster than `to_numpy` does
        with suppress(ValueError):  # pandas 2 fails on a gap among whole-number categories
            return frame.iloc[0].to_numpy()[None]
    # pandas would turn a gap among whole-number categories into a number.
    has_categories = any(dtype.name == "category" for dtype in set(frame.dtypes))
    return frame.to_numpy(object if has_categories else None)


def as_table(data: Any, origin: str) -> Table:
    """From a 2-D array, a data frame, an Arrow table or a dict of columns."""
    if isinstance(data, np.ndarray):
        if data.ndim != 2 or data.dtype.kind not in "biufOSU":
            raise InputError(
                f"{origin} holds {data.dtype} values of shape {data.shape}; give one row of real "
                "numbers per sample."
            )
        numeric, width = data.dtype.kind in "biuf", data.shape[1]
        table = _from_numbers(data) if numeric else from_cells(data.ravel().tolist(), width)
        return replace(table, names=numbered(width), named=False)
    columns: Iterable[Any]
    if isinstance(data, pa.Table | pa.RecordBatch):
        header, columns = data.schema.names, data.columns
    else:
        header = list(data if isinstance(data, Mapping) else np.asarray(data.columns, object))
        columns = (data[name] for name in header)
    names = column_names(tuple(header), origin)
    if hasattr(data, "iloc") and len(data) < len(names):  # pandas is slow to hand out a column
        return replace(as_table(_frame_rows(data), origin), names=names, named=True)
    columns = list(columns)
    types = (getattr(column, "type", None) or getattr(column, "dtype", "") for column in columns)
    text = frozenset(n for n, kind in zip(names, types, strict=True) if _is_categorical(kind))
    return replace(join([*map(_from_column, columns)], axis=1), names=names, declared_text=text)


def _is_categorical(kind: Any) -> bool:
    return isinstance(kind, pa.DictionaryType) or getattr(kind, "name", "") == "category"
