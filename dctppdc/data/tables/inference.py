"""Which columns of a table are features, and of what type. The training rows decide, once."""

from collections import Counter, defaultdict
from collections.abc import Container

import numpy as np

from dctppdc.data.chunk import Reading, Where
from dctppdc.data.names import is_id_name
from dctppdc.data.schema import Column
from dctppdc.data.tables import cells
from dctppdc.data.tables.columns import decimal_marks
from dctppdc.data.tables.table import Table
from dctppdc.data.wording import listed
from dctppdc.errors import InputError

MAX_CATEGORIES = 100
_NUMERIC_SHARE = 0.8  # from this share of numbers on, a column's text is taken for mistakes
_COUNTER_VALUES = 8  # fewer different values than this are not taken for row numbers
_LEAST_ID = 10_000  # a measurement seldom has five digits in every row
_UNEVEN = 0.1  # sorted ids stay within this share of their span from a straight line
_LEAST_SHUFFLED = 20  # fewer rows than this may fill a range by chance


def _are_row_numbers(values: np.ndarray, n_classes: int) -> np.ndarray:
    """Row numbers fall, or rise with about one restart per class, or fill a range in any order."""
    rows, steps = (~np.isnan(values)).sum(0), np.diff(values, axis=0)
    distinct = 1 + (np.diff(np.sort(values.T)) > 0).sum(1)
    restarts = rows - 1 - (steps > 0).sum(0)
    span = np.fmax.reduce(values) - np.fmin.reduce(values)
    dense = (rows >= _LEAST_SHUFFLED) & (distinct == rows) & (span <= 2 * rows)
    rising = restarts <= np.minimum(2 * n_classes, rows / _COUNTER_VALUES)
    falling = (steps < 0).sum(0) == rows - 1
    # A measurement that the file is sorted by rises too, but crowds around its usual values.
    line = np.linspace(values[0], values[-1], len(values))
    even = (np.abs(values - line) <= _UNEVEN * span).all(0) | (
        2 * (np.abs(steps) <= 3).sum(0) > rows
    )
    return (distinct >= _COUNTER_VALUES) & (dense | ((rising | falling) & even))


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
    table: Table,
    keep: set[str],
    n_classes: int,
    where: Where,
    reading: Reading,
    clocks: Container[str] = (),
) -> tuple[Column, ...]:
    """The feature columns of these training rows, without their fill values."""
    values, rows = table.values, len(table)
    kept = np.array([name in keep for name in table.names], bool)
    numbers, words = (~np.isnan(values)).sum(0), table.has(cells.TEXT).sum(0)
    others = table.has(cells.OTHER).sum(0)
    is_text = (words > 0) & (kept | (numbers < _NUMERIC_SHARE * (numbers + words)))
    most = min(MAX_CATEGORIES, max(2, rows / 2))
    for i in (i for i, name in enumerate(table.names) if name in table.declared_text):
        is_text[i] |= len(np.unique(values[:, i])) <= most
    whole = ~(values > np.floor(values)).any(0)
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    counting = whole & (words == 0) & ~kept
    counting[counting] = _are_row_numbers(values[:, counting], n_classes)
    constant = (words == 0) & ((numbers == 0) | ((low == high) & (numbers == rows)))
    reasons = {
        "dates, or neither numbers nor text": 2 * others > numbers + words,
        "ids, which can leak the label": [is_id_name(name) for name in table.names],
        "row numbers, which can leak the label": counting,
        "clocks or counters, which new rows will have moved on from": [
            name in clocks for name in table.names
        ],
        "constant or empty": constant,
    }
    reason = np.select([np.array(mask, bool) & ~kept for mask in reasons.values()], [*reasons], "")
    left_out, columns = defaultdict(list), []
    text = np.flatnonzero(is_text & (reason == "")).tolist()
    categories = dict(zip(text, _categories(table.select(text)), strict=True))
    numeric = np.flatnonzero(~is_text & (reason == "")).tolist()
    marks = np.zeros(len(kept), np.uint8)
    marks[numeric] = decimal_marks(table.select(numeric), reading.options.decimal, where)
    grouped = table.has(cells.GROUPED) | (table.has(cells.UNSURE) & (table.flags & marks == 0))
    largest, grouped = np.nan_to_num(np.fmax(-low, high)), grouped.any(0)
    for i, (name, why) in enumerate(zip(table.names, reason.tolist(), strict=True)):
        if i in categories:
            found, gap = categories[i]
            column = Column(name=name, categories=found, gap=gap)
            if len(found) > most and not kept[i]:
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
