"""Columns that give the class away."""

import math

import numpy as np

from dctppdc.data.chunk import Reading
from dctppdc.data.schema import Schema
from dctppdc.data.wording import listed

_LEAST_ROWS_PER_CLASS = 10
_HEAD_ROWS = 200


def leave_out(x: np.ndarray, y: np.ndarray, schema: Schema, reading: Reading) -> None:
    if names := _giveaways(x, y, schema, reading):
        reading.note(f"Left out {listed(names)}: this gives the class away. `keep` overrides that.")
        reading.find(ignore=(*reading.options.ignore, *names))


def _giveaways(x: np.ndarray, y: np.ndarray, schema: Schema, reading: Reading) -> list[str]:
    """A table's copies of the label, or its parts. Each is constant within every class."""
    names, kept = schema.names, set(reading.options.keep)
    _, first, y = np.unique(y, return_index=True, return_inverse=True)
    if len(first) < 2 or len(y) < 3 * len(first):
        return []

    def constant(columns: np.ndarray, rows: slice) -> np.ndarray:
        own, usual = x[rows, columns], x[first][:, columns][y[rows]]
        return columns[((own == usual) | (np.isnan(own) & np.isnan(usual))).all(0)]

    columns = constant(constant(np.arange(len(names)), slice(_HEAD_ROWS)), slice(None))
    values = np.nan_to_num(x[first], nan=-np.inf)
    levels = {i: len(np.unique(values[:, i])) for i in columns.tolist() if names[i] not in kept}
    found = [i for i, count in levels.items() if count == len(first)]
    parts = [i for i, count in levels.items() if 1 < count < len(first)]
    plenty = len(y) >= _LEAST_ROWS_PER_CLASS * len(first)
    if plenty and parts and len(np.unique(values[:, parts], axis=0)) == len(first):
        # Real features can tell the classes apart too. Parts have a class per combination, and
        # a one-hot copy has a column per class.
        one_hot = len(parts) == len(first) and (values[:, parts].sum(1) == 1).all()
        if one_hot or math.prod(levels[i] for i in parts) == len(first):
            found += parts
        else:
            reading.note(
                f"Together, {listed(names[i] for i in parts)} give the class away; `ignore` them "
                "if they are its parts."
            )
    if len(found) == len(names):  # then the table is a list of rules, and there is nothing else
        return []
    return [names[i] for i in sorted(found)]
