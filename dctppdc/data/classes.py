"""From labels to classes and their indices."""

import re
import unicodedata
from collections import Counter
from typing import Any

import numpy as np

from dctppdc.data.chunk import Reading, listed, tidy
from dctppdc.data.schema import Label
from dctppdc.errors import InputError

MAX_CLASSES = 10_000
# A leading zero marks a code, such as 007, which stays text.
_NUMBER = re.compile(r"[-+]?(0|[1-9]\d{0,17})(\.\d+)?([eE][-+]?\d{1,2})?", re.ASCII)


def _typed(rows: Counter[Any], reading: Reading) -> dict[Any, Label]:
    """Gives all labels one type and spelling, so that 1, 1.0 and "1" are one class."""
    if all(isinstance(value, bool) for value in rows):
        return {value: value for value in rows}
    texts = {value: tidy(value) for value, _ in rows.most_common()}
    if not all(_NUMBER.fullmatch(text) for text in texts.values()):
        return _respelled(texts, reading)
    if all(float(text).is_integer() for text in texts.values()):
        return {v: int(t) if t.lstrip("+-").isdigit() else int(float(t)) for v, t in texts.items()}
    numbers = {v: float(text) for v, text in texts.items()}
    # Codes such as 1.1 and 1.10 are two classes.
    return {**numbers} if len(set(numbers.values())) == len(set(texts.values())) else {**texts}


def _respelled(texts: dict[Any, str], reading: Reading) -> dict[Any, Label]:
    """Yes, YES and "yes." take the first one's spelling. Single letters keep their case."""
    first: dict[str, str] = {}
    spelled: dict[Any, Label] = {}
    for value, text in texts.items():
        word = unicodedata.normalize("NFKC", text).casefold().rstrip(".")
        spelled[value] = first.setdefault(word if len(word) > 1 else text, text)
    if merged := {f"{text} as {spelled[v]}" for v, text in texts.items() if text != spelled[v]}:
        reading.note(
            f"Counted other spellings of a label as its commonest: {listed(sorted(merged))}."
        )
    return spelled


def index_classes(labels: list[Any], origin: str, reading: Reading) -> tuple[np.ndarray, list[Any]]:
    """Returns each row's class index and the sorted classes."""
    typed = _typed(Counter(labels), reading)
    classes: list[Any] = sorted(set(typed.values()))
    index = {name: i for i, name in enumerate(classes)}
    y = np.fromiter((index[typed[label]] for label in labels), np.int64, len(labels))
    if len(classes) < 2:
        raise InputError(
            f"{origin} has only one class, {listed(classes)}; a classifier needs two or more. "
            "Give a folder per class, or name the class column with `label`."
        )
    counts = np.bincount(y)
    fractions = sum(isinstance(name, float) for name in classes)
    if fractions > 20 or len(classes) > MAX_CLASSES or np.median(counts) < 3:
        raise InputError(
            f"{origin} has {len(classes):,} different labels in {len(y):,} rows "
            f"({listed(classes, 3)}), which looks like a continuous value or an id. Most classes "
            f"need 3 rows or more, and the limit is {MAX_CLASSES:,} classes; name the class column "
            "with `label`, or bin the values."
        )
    if rare := [name for name, count in zip(classes, counts, strict=True) if count < 10]:
        reading.note(
            f"Classes with under 10 rows are measured poorly or not at all: {listed(rare)}."
        )
    return y, classes
