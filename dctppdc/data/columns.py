"""From a table's columns to features: which to leave out, how to fill and encode the rest."""

import difflib
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dctppdc.data import cells
from dctppdc.data.chunk import LABEL_NAMES, Chunk, Reading, counted, listed, tidy
from dctppdc.data.schema import Column, Schema
from dctppdc.errors import InputError

MAX_CATEGORIES = 100
Where = Callable[[int], str]
_ID_WORDS = {"id", "uuid", "guid", "mrn"}
_ID_NAMES = {"idx", "rowid", "row", "rownumber", "rownum", "rowno", "rownames", "indexlevel0"}


def find_column(name: str, names: Sequence[str], option: str, origin: str) -> str:
    by_key = {cells.key(other): other for other in names}
    if cells.key(name) in by_key:
        return by_key[cells.key(name)]
    nearest = difflib.get_close_matches(name, names, 1)
    raise InputError(
        f"{origin} has no column {name!r}, which `{option}` names; "
        + (f"did you mean {nearest[0]!r}?" if nearest else f"it has {listed(names, 12)}.")
    )


def _is_id_name(name: str) -> bool:
    words = re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    joined = "".join(words)
    ends = {*words[:1], *words[-1:]}
    return (
        bool(ends & _ID_WORDS) or joined in _ID_NAMES or bool(re.fullmatch(r"unnamed\d+", joined))
    )


def _counts_rows(values: np.ndarray, n_classes: int) -> bool:
    """Whole numbers that rise or fall with the rows, restart with each class, or fill a range."""
    if len(values) < 8 or not (values == np.rint(values)).all():
        return False
    steps, distinct = np.diff(values), len(np.unique(values))
    restarts = np.count_nonzero(steps <= 0)
    dense = len(values) >= 20 and distinct == len(values) and np.ptp(values) <= 2 * len(values)
    restarting = restarts <= 2 * n_classes and restarts <= len(values) / 8 and distinct >= 8
    return bool(dense or restarting or (steps < 0).all())


def _fit_column(
    name: str, column: pa.ChunkedArray, keep: bool, n_classes: int, where: Where
) -> Column | str:
    """The column's encoding, from its training cells, or the reason to leave it out."""
    if not cells.is_readable(column):
        return "neither numbers nor text"
    if not keep and _is_id_name(name):
        return "ids, which can leak the label"
    values, is_text = cells.numbers(column)
    present = values[np.isfinite(values)]
    if not is_text.any():
        if not keep and not np.isinf(values).any():
            if not len(present) or (present.min() == present.max() and len(present) == len(values)):
                return "constant or empty"
            if _counts_rows(present, n_classes):
                return "row numbers, which can leak the label"
        return Column(name=name, fill=float(np.median(present)) if len(present) else 0.0)
    if not keep and cells.look_numeric(column).sum() >= 0.8 * (len(present) + is_text.sum()):
        _finite(name, column, where)
    counts: dict[str, int] = defaultdict(int)
    spelling: dict[str, str] = {}
    for entry in pc.value_counts(cells.texts(column)).to_pylist():
        if entry["values"]:
            counts[cells.key(entry["values"])] += entry["counts"]
            spelling.setdefault(cells.key(entry["values"]), tidy(entry["values"]))
    if not keep and len(counts) > min(MAX_CATEGORIES, max(2, len(column) / 2)):
        return "text with too many different values"
    if not keep and len(counts) == 1 and sum(counts.values()) == len(column):
        return "constant or empty"
    order = sorted(counts)
    # A column of ticks has one value, and its empty cells mean "no".
    fill = spelling[max(order, key=counts.__getitem__)] if len(order) > 1 else None
    return Column(name=name, fill=fill, categories=tuple(spelling[k] for k in order))


def fit_columns(
    table: pa.Table,
    train: np.ndarray,
    keep: set[str],
    n_classes: int,
    where: Where,
    reading: Reading,
) -> tuple[Column, ...]:
    kept, left_out = [], defaultdict(list)
    for name, column in zip(table.column_names, table.columns, strict=True):
        fitted = _fit_column(
            name, column.take(train), name in keep, n_classes, lambda row: where(train[row])
        )
        if isinstance(fitted, str):
            left_out[fitted].append(name)
        else:
            kept.append(fitted)
    reasons = [f"{listed(names)}: {reason}" for reason, names in left_out.items()]
    if not kept:
        raise InputError(
            f"{reading.options.source} has no usable feature column"
            + (f" ({'; '.join(reasons)}); name some in `keep`." if reasons else "; add some.")
        )
    for reason in reasons:
        reading.note(f"Left out {reason}." + " `keep` overrides that." * ("neither" not in reason))
    if text := [column.name for column in kept if column.categories]:
        reading.note(f"Encoded text as one feature per value: {listed(text)}.")
    return tuple(kept)


def point_out(table: pa.Table, y: np.ndarray, reading: Reading) -> None:
    """Notes on training columns that are features, but perhaps should not be."""
    ids, twins, n_classes = [], [], len(np.unique(y))
    for name, column in zip(table.column_names, table.columns, strict=True):
        codes = pc.dictionary_encode(cells.texts(column).combine_chunks()).indices.to_numpy()
        distinct = codes.max() + 1
        if distinct == n_classes == len(np.unique(y * distinct + codes)):
            twins.append(name)
        elif len(y) >= 20 and distinct >= 0.9 * len(y):
            values = cells.numbers(column)[0]
            ids += [name] if (values == np.rint(values)).all() else []
    if ids:
        reading.note(
            f"Nearly every row has its own whole number in {listed(ids)}; `ignore` any ids."
        )
    if twins:
        reading.note(f"The class can be read straight from {listed(twins)}; `ignore` any copies.")


def _finite(name: str, column: pa.ChunkedArray, where: Where) -> np.ndarray:
    """The column's numbers, NaN where a cell is empty."""
    values, is_text = cells.numbers(column)
    for bad, fault in (
        (is_text, "is not a number like the column's other cells"),
        (np.abs(values) > np.finfo(np.float32).max, "is infinite or too large"),
    ):
        if bad.any():
            row = int(bad.argmax())
            raise InputError(
                f"{where(row)}: {str(column[row].as_py())[:60]!r} in column {name!r} {fault}; "
                "correct or empty the cell, or `ignore` the column."
            )
    return values


def read_columns(
    table: pa.Table, columns: Sequence[Column], where: Where, reading: Reading
) -> np.ndarray:
    """Decoded rows, as `Encoding` describes them."""
    x = np.zeros((len(columns), len(table)), np.float32)
    filled, unseen = {}, []
    for start, column in enumerate(columns):
        given = table[column.name]
        if not cells.is_readable(given):
            raise InputError(
                f"{where(0)}: column {column.name!r} holds {given.type}; give numbers or text."
            )
        if column.categories:
            coded = pc.dictionary_encode(cells.texts(given).combine_chunks())
            index = {cells.key(category): i for i, category in enumerate(column.categories)}
            words, rows = coded.dictionary.to_pylist(), coded.indices.to_numpy()
            found = np.array([index.get(cells.key(w), -1) if w else np.nan for w in words])
            x[start] = found[rows]
            unseen += [
                f"{column.name}={w}" for w, i in zip(words, found, strict=True) if w and i < 0
            ]
        else:
            x[start] = _finite(column.name, given, where)
        if column.fill is not None and (empty := np.isnan(x[start])).any():
            filled[column.name] = int(empty.sum())
    if filled:
        reading.note(
            f"Filled {counted(sum(filled.values()), 'empty cell')} with the training rows' median "
            f"or commonest value: {listed(filled)}."
        )
    if unseen:
        sentence = f"Values that no training row has count as no category: {listed(unseen)}."
        reading.note(sentence)
        if reading.schema:
            warnings.warn(sentence, stacklevel=2)
    return np.ascontiguousarray(x.T)


def match_columns(chunk: Chunk, schema: Schema) -> tuple[pa.Table, Sequence[Column]]:
    """New input under the training names: by name, or by position if either side has no names."""
    table = chunk.table
    assert table is not None
    if not schema.columns:  # images that came as arrays, now flat
        table = table.select([n for n in table.column_names if cells.key(n) not in LABEL_NAMES])
        return table, [Column(name=name) for name in table.column_names]
    wanted = [column.name for column in schema.columns]
    have = {cells.key(name): name for name in table.column_names}
    missing = [name for name in wanted if cells.key(name) not in have]
    if chunk.named and not missing:
        return table.select([have[cells.key(n)] for n in wanted]).rename_columns(
            wanted
        ), schema.columns
    if schema.named and chunk.array is None:
        raise InputError(
            f"{chunk.origin} lacks {listed(missing or wanted)}; "
            "columns are matched by the names in the header."
        )
    unlabelled = [name for name in schema.header if name != schema.label]
    for names in (wanted, unlabelled, list(schema.header)):
        if len(names) == table.num_columns:
            return table.rename_columns(names), schema.columns
    raise InputError(
        f"{chunk.origin} has {counted(table.num_columns, 'column')}, but the model takes "
        f"{len(unlabelled):,}; give them in the training table's order."
    )


def decode_columns(x: np.ndarray, columns: Sequence[Column]) -> pa.Table:
    """The inverse of encoding: each text column gets its strongest category."""
    decoded, start = {}, 0
    for column in columns:
        block = x[:, start : start + (len(column.categories) or 1)]
        start += block.shape[1]
        decoded[column.name] = block[:, 0]
        if column.categories:
            empty = block.max(1) < (0.5 if column.fill is None else -np.inf)
            decoded[column.name] = pa.array(column.categories).take(
                pa.array(block.argmax(1), mask=empty)
            )
    return pa.table(decoded)
