"""What a table's cell means: a number, text, or nothing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dctppdc.data.chunk import Chunk, listed, tidy
from dctppdc.errors import InputError

# These are empty cells among numbers only: among text, NA may be Namibia.
MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "?", "-", "--", ".", "\\n")
_NUMBER_TYPES = ("integer", "floating", "decimal", "boolean", "null")
_EXPONENT = r"(?:e[-+]?\d+)?"
_PLAIN = rf"^[-+]?(?:(?:\d+\.?\d*|\.\d+){_EXPONENT}|inf|infinity)$"
_ORNAMENT = "[$€£¥% \u00a0\u202f'\u2019]"
_SIGN = "[-+\u2212]?"
# A number as any locale may write it, whether or not its value is certain.
NUMERIC = (
    rf"^{_SIGN}{_ORNAMENT}*{_SIGN}"
    rf"(?:(?:\d+|\d{{1,3}}(?:(?:[.,]|{_ORNAMENT})\d{{2,3}})*(?:[.,]|{_ORNAMENT})\d{{3}})(?:[.,]\d*)?"
    rf"|[.,]\d+){_EXPONENT}{_ORNAMENT}*$"
)
_ACCOUNTING = r"^\(([^-]*\d[^-]*)\)$|^([^-]*\d)-$"  # (1.5) and 1.5- are negative


def is_number(cell: str) -> bool:
    return bool(re.match(NUMERIC, re.sub(_ACCOUNTING, r"-\1\2", cell.strip()), re.IGNORECASE))


def key(text: object) -> str:
    """What names and categories are matched by. It undoes the guard of `files.as_text`."""
    return re.sub(r"^'(?=[-+=@])", "", unicodedata.normalize("NFKC", tidy(text))).casefold()


def column_names(cells: Iterable[object], origin: str) -> list[str]:
    names = [tidy(cell) or f"column{i}" for i, cell in enumerate(cells, 1)]
    counts = Counter(map(key, names))
    if repeated := sorted({name for name in names if counts[key(name)] > 1}):
        raise InputError(
            f"{origin} has several columns named {listed(repeated)}; rename them, or set "
            "`header: false` if the first row is data."
        )
    return names


def numbered(count: int) -> list[str]:
    return column_names([""] * count, "")


def as_table(data: Any, origin: str) -> pa.Table:
    """From a 2-D array, a data frame, an Arrow table or a dict of columns."""

    def column(values: Any) -> pa.Array | pa.ChunkedArray:
        if isinstance(values, pa.Array | pa.ChunkedArray):
            return values
        try:
            return pa.array(values, from_pandas=True)
        except (pa.ArrowInvalid, pa.ArrowTypeError):  # numbers and text together
            return pa.array([None if v is None or v != v else str(v) for v in values], pa.string())

    if isinstance(data, np.ndarray):
        if data.ndim != 2 or data.dtype.kind not in "biufOSU":
            raise InputError(
                f"{origin} holds {data.dtype} values of shape {data.shape}; give one row of real "
                "numbers per sample."
            )
        return pa.table([column(values) for values in data.T], numbered(data.shape[1]))
    given = list(data if isinstance(data, Mapping) else getattr(data, "column_names", data.columns))
    names = column_names(given, origin)
    return pa.table([column(data[name]) for name in given], names)


def _is(column: pa.ChunkedArray, *kinds: str) -> bool:
    held = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return any(getattr(pa.types, f"is_{kind}")(held) for kind in kinds)


def is_readable(column: pa.ChunkedArray) -> bool:
    return _is(column, *_NUMBER_TYPES, "string", "large_string", "string_view")


def texts(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Trimmed, with "" for an empty cell."""
    return pc.utf8_trim_whitespace(pc.fill_null(column.cast(pa.string()), ""))


def values(column: pa.ChunkedArray) -> list[Any]:
    """Labels or groups as Python values, None where there is none."""
    cells = column.to_pylist() if _is(column, *_NUMBER_TYPES) else texts(column).to_pylist()
    words = {cell for cell in set(cells) if isinstance(cell, str)}
    gaps = {word for word in words if word.lower() in MISSING}
    if gaps == words or not all(map(is_number, words - gaps)):
        gaps = {""}
    return [None if cell in gaps or cell != cell else cell for cell in cells]


def _matching(cells: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(cells, pattern, ignore_case=True)


def _bare(column: pa.ChunkedArray) -> tuple[pa.ChunkedArray, np.ndarray]:
    """The cells with numbers stripped of ornament, and a mask of those numbers."""
    cells = pc.replace_substring_regex(texts(column), _ACCOUNTING, r"-\1\2")
    numeric = _matching(cells, NUMERIC)
    bare = pc.replace_substring(pc.replace_substring_regex(cells, _ORNAMENT, ""), "\u2212", "-")
    return pc.if_else(numeric, bare, cells), numeric.to_numpy()


def numbers(column: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """float64 values with NaN for all else, and a mask of the cells that hold text."""
    try:
        return column.cast(pa.float64(), safe=False).to_numpy(), np.zeros(len(column), bool)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        cells = pc.utf8_lower(_bare(column)[0])
    for word, digit in (("true", "1"), ("false", "0")):
        cells = pc.if_else(pc.equal(cells, word), digit, cells)
    plain = _matching(cells, _PLAIN)
    known = pc.or_(plain, pc.is_in(cells, pa.array(MISSING)))
    return pc.if_else(plain, cells, None).cast(pa.float64()).to_numpy(), ~known.to_numpy()


def look_numeric(column: pa.ChunkedArray) -> np.ndarray:
    return _bare(column)[1]


def _written_with(mark: str) -> str:
    """Numbers whose decimal mark can be `mark`."""
    other = "," if mark == "." else r"\."
    whole = rf"(?:\d*|[1-9]\d{{0,2}}(?:{other}\d{{2,3}})*{other}\d{{3}})"
    return rf"^{_SIGN}{whole}(?:[{mark}]\d*)?{_EXPONENT}$"


class Decimals:
    """Rewrites one file's numbers with a decimal point and no thousands marks.

    A column's own unambiguous cells decide its mark, else those of the other columns, else
    `usual`. `given` overrules them all.
    """

    def __init__(self, given: str | None, usual: str | None, semicolons: bool) -> None:
        self.given, self.usual, self.semicolons = given, usual, semicolons
        self.marks: dict[str, set[str]] = {}

    def rewrite(self, chunk: Chunk) -> None:
        table = chunk.table
        assert table is not None
        suspects = (
            "[.,]" if self.semicolons or "," in (self.given, self.usual) or self.marks else ","
        )
        if not any(_holds(column, suspects) for column in table.columns):
            return
        found = {}
        for name, column in zip(table.column_names, table.columns, strict=True):
            if _holds(column, "[.,]"):
                bare, numeric = _bare(column)
                fits = {m: _matching(bare, _written_with(m)).to_numpy() & numeric for m in ".,"}
                found[name] = bare, fits
                sure = {m for m, other in (".,", ",.") if (fits[m] & ~fits[other]).any()}
                # 1,234 and 1.234 fit either mark; 1,23 and 1.23 fit one.
                self.marks.setdefault(name, set()).update(sure)
        overall = set().union(*self.marks.values())
        columns = dict(zip(table.column_names, table.columns, strict=True))
        for name, (bare, fits) in found.items():
            marks = {self.given} if self.given else self.marks[name] or overall
            mark = next(iter(marks)) if len(marks) == 1 else None if marks else self.usual
            if mark:
                plain = pc.replace_substring(bare, "," if mark == "." else ".", "")
                plain = pc.replace_substring(plain, ",", ".")
                columns[name] = pc.if_else(fits[mark], plain, columns[name])
                doubtful = fits["."] & ~fits[","] if mark == "," else None
            else:
                doubt = "[.,]" if self.semicolons else ","
                doubtful = fits["."] & fits[","] & _matching(bare, doubt).to_numpy()
            if doubtful is not None and doubtful.any() and not self.given:
                row = int(doubtful.argmax())
                raise InputError(
                    f"{chunk.where(row)}: {bare[row].as_py()!r} in column {name!r} may hold a "
                    "decimal or a thousands mark; set `decimal` to '.' or ','."
                )
        chunk.table = pa.table(columns)


def _holds(column: pa.ChunkedArray, marks: str) -> bool:
    """Searches a text column's bytes as one string, which is far quicker than cell by cell."""
    contents = (part.buffers()[2] for part in column.chunks)
    return any(data and re.search(marks.encode(), memoryview(data).cast("B")) for data in contents)
