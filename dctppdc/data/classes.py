"""From labels to classes and their indices."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dctppdc.data.chunk import Reading
from dctppdc.data.dataset import FEW_ROWS
from dctppdc.data.schema import Label
from dctppdc.data.tables import cells
from dctppdc.data.wording import listed, tidy
from dctppdc.errors import InputError

MAX_CLASSES = 10_000
_MOST_LEVELS = 20  # a rating or a grade has no more values than this
_INDEX_RANGE = 1.1  # a tenth of the class indices may be absent
_IMBALANCE = 10  # the most that the largest class may exceed the tenth percentile, as a factor
_LEAST_ROWS = 3  # that the median class must have
# A leading zero marks a code, such as 007, which stays text.
_NUMBER = re.compile(r"[-+]?(0|[1-9]\d{0,17})(\.\d+)?([eE][-+]?\d{1,2})?", re.ASCII)


def typed_labels(rows: Counter[Any], reading: Reading) -> Mapping[object, Label]:
    """Gives all labels one type and spelling, so that 1, 1.0 and "1" are one class."""
    if all(isinstance(value, bool) for value in rows):
        return {value: value for value in rows}
    texts = {value: tidy(value) for value, _ in rows.most_common()}
    if not all(_NUMBER.fullmatch(text) for text in texts.values()):
        spelled = cells.spellings(texts.values(), merge_all=reading.version == 1)
        if merged := sorted(f"{text} as {to}" for text, to in spelled.items() if text != to):
            reading.note(f"Counted other spellings of a label as its commonest: {listed(merged)}.")
        return {value: spelled[text] for value, text in texts.items()}
    if all(float(text).is_integer() for text in texts.values()):
        return {v: int(t) if t.lstrip("+-").isdigit() else int(float(t)) for v, t in texts.items()}
    numbers = {v: float(text) for v, text in texts.items()}
    # Codes such as 1.1 and 1.10 are two classes.
    return numbers if len(set(numbers.values())) == len(set(texts.values())) else texts


def why_not_classes(
    rows: Counter[Any], column: str | None, named_by_files: bool = False
) -> str | None:
    """What labels with these numbers of rows look like instead, if not like classes."""
    counts, texts = np.array(list(rows.values())), map(str, rows)
    if len(rows) > _MOST_LEVELS and not named_by_files:
        values = np.array([np.nan if re.match(r"0\d", t) else cells.parse(t)[0] for t in texts])
        indices = (values == np.rint(values)).all() and 0 <= values.min() <= 1
        indices &= values.max() <= _INDEX_RANGE * len(rows)
        if column and not re.search("label|class|categor", column.lower()):
            # A count starts at 0 too, but its large values are rare.
            indices &= counts.max() <= _IMBALANCE * np.quantile(counts, 0.1)
        if not (np.isnan(values).any() or indices):
            return "a quantity"
    return "a quantity or an id" if len(rows) and np.median(counts) < _LEAST_ROWS else None


def index_classes(
    labels: Sequence[object], column: str | None, named_by_files: bool, reading: Reading
) -> tuple[np.ndarray, list[Any]]:
    """Returns each row's class index and the sorted classes."""
    origin = reading.options.source + (f", column {column!r}," if column else "")
    typed = typed_labels(Counter(labels), reading)
    classes: list[Any] = sorted(set(typed.values()))
    index = {name: i for i, name in enumerate(classes)}
    y = np.fromiter((index[typed[label]] for label in labels), np.int64, len(labels))
    if len(classes) < 2:
        raise InputError(
            f"{origin} has only one class, {listed(classes)}; a classifier needs two or more. "
            "Give a folder per class, or name the class column with `label`." + reading.hint
        )
    rows = Counter(dict(zip(classes, np.bincount(y).tolist(), strict=True)))
    found = (
        f"{origin} has {len(classes):,} different labels in {len(y):,} rows ({listed(classes, 3)})"
    )
    settled = reading.options.force_classes or reading.like
    if not settled and (instead := why_not_classes(rows, column, named_by_files)):
        raise InputError(
            f"{found}, which looks like {instead}, not like classes. Name the class column with "
            f"`label`, bin a continuous value, or insist with `force_classes: true`.{reading.hint}"
        )
    if len(classes) > MAX_CLASSES:
        raise InputError(f"{found}, and the limit is {MAX_CLASSES:,} classes; merge some.")
    if rare := [name for name in classes if rows[name] < FEW_ROWS]:
        reading.note(f"Classes with under {FEW_ROWS} rows are measured poorly: {listed(rare)}.")
    return y, classes
