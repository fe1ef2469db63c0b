"""From a table's decoded columns to features. Training, folds and prediction all come here."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True, eq=False)
class Encoding:
    """A number gives one feature and text one per category; a column's gap feature follows them.

    Decoded rows are (N, columns) float32: numbers as they are, a category as its index, -1 for
    text of no known category, and NaN for an empty cell.
    """

    categories: np.ndarray  # per column: how many it has, or 0 for numbers
    gaps: np.ndarray  # per column: whether a feature says that its cell was empty
    fill: np.ndarray  # per column: what stands in for an empty cell, or NaN for no category
    seen: np.ndarray | None = None  # per feature: whether it may be set. None allows all

    @property
    def widths(self) -> np.ndarray:
        """Each column's number of features."""
        return np.maximum(self.categories, 1) + self.gaps

    @property
    def starts(self) -> np.ndarray:
        """Each column's first feature."""
        return np.cumsum(self.widths) - self.widths

    def fit(self, train: np.ndarray) -> "Encoding":
        """The same features, with the fill values, categories and gaps of these rows alone."""
        empty, starts = np.isnan(train), self.starts
        numeric = self.categories == 0
        fill = np.full(len(numeric), np.nan, np.float32)
        # NaN sorts last. np.nanmedian would loop over the columns in Python.
        ordered, counts = np.sort(train.T[numeric]), (~empty).sum(0)[numeric]
        middle = np.take_along_axis(ordered, np.stack([(counts - 1) // 2, counts // 2], 1), 1)
        fill[numeric] = np.nan_to_num(middle.mean(1, np.float64))
        seen = np.ones(self.widths.sum(), bool)
        seen[(starts + self.widths - 1)[self.gaps]] = empty.any(0)[self.gaps]
        for column in np.flatnonzero(~numeric):
            codes, size = train[:, column], self.categories[column]
            rows = np.bincount(codes[codes >= 0].astype(int), minlength=size)
            seen[starts[column] : starts[column] + size] = rows > 0
            if not np.isnan(self.fill[column]):
                fill[column] = rows.argmax()
        return replace(self, fill=fill, seen=seen)

    def apply(self, rows: np.ndarray) -> np.ndarray:
        """(N, features) float32; `rows` itself where it is all numbers and has no empty cell."""
        empty, text = np.isnan(rows), self.categories > 0
        if empty.any():
            rows = np.where(empty, self.fill, rows)
        if not (text.any() or self.gaps.any()):
            return rows
        starts = self.starts
        x = np.zeros_like(rows, np.float32, shape=(len(rows), self.widths.sum()))
        x[:, starts[~text]] = rows[:, ~text]
        x[:, (starts + self.widths - 1)[self.gaps]] = empty[:, self.gaps]
        if x.flags.c_contiguous:
            codes = rows[:, text]
            row, column = np.nonzero(codes >= 0)
            x[row, starts[text][column] + codes[row, column].astype(int)] = 1
        else:
            for i in np.flatnonzero(text):
                levels = np.arange(self.categories[i], dtype=np.float32)
                x.T[starts[i] :][: len(levels)] = levels[:, None] == rows[:, i]
        if self.seen is not None:
            x[:, ~self.seen] = 0
        return x
