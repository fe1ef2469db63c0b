"""The one test of whether rows are related: do they lie closer than others of their class do?

Related rows leak across a random split, since a model can recognise a row by its relatives.
"""

import math
from collections.abc import Collection

import numpy as np

from dctppdc.data.schema import Schema

Pairs = tuple[np.ndarray, np.ndarray]

_PAIRS, _VALUES = 600, 128  # that many pairs of rows are compared, on that many values
_LEAST_PAIRS = 10
# Related rows lie within such a share of the usual distance, over all values or in some one. Each
# has its number of standard errors, which chance exceeds under once in 4,000 times.
_OF_GROUPS, _OF_NEIGHBOURS, _ERRORS = 0.9, 0.83, 3.5
_OF_ONE_VALUE, _ERRORS_OF_ONE = 0.5, 6.0
_IN_RUNS = 0.75  # classes that change less often than this times chance come in runs
_FARTHEST = 3  # times a value's usual distance, so that outliers decide nothing
_FRAME, _FRAMES, _BANDS, _POINTS, _CHANNELS = 128, 8, 16, 16, 6  # that describe a signal
_SORTED_ROWS, _SORT_KEYS, _LEAST_TIES, _NEARBY_ROWS, _FOLLOWS_KEY = 1000, 3, 4, 6, 0.6


class Resemblance:
    """Compares rows of the decoded `x`, which are given by their indices."""

    def __init__(self, x: np.ndarray, y: np.ndarray, schema: Schema, without: Collection[str]):
        """`without` names the columns of a table that are not compared."""
        self._x, self._y, self._schema = x, y, schema
        columns = np.arange(x[0].size)
        if schema.kind == "table":
            columns = np.flatnonzero([name not in without for name in schema.names])
        self._columns = np.random.default_rng(0).permutation(columns)[:_VALUES]
        self._is_text = np.isin(self._columns, schema.text_columns)
        self._signals: dict[int, np.ndarray] = {}

    def of_groups(
        self, rows: np.ndarray, groups: np.ndarray, nearby: np.ndarray | int = 0
    ) -> float | None:
        """The distance within groups as a share of that within `nearby`. None if not less."""
        generator, y = np.random.default_rng(0), self._y[rows]
        near = _pairs(rows, _joined(y, groups), generator)
        return self._closer(near, _pairs(rows, _joined(y, nearby), generator), _OF_GROUPS)

    def share_class(self, rows: np.ndarray, groups: np.ndarray) -> bool:
        """Whether the rows of a group have the same class more often than chance explains."""
        a, b = _pairs(rows, groups, np.random.default_rng(0))
        chance = _chance(self._y[rows])
        excess = (self._y[a] == self._y[b]).sum() - chance * len(a)
        return bool(excess > _ERRORS * math.sqrt(chance * (1 - chance) * len(a)))

    def of_neighbours(
        self, rows: np.ndarray, within: np.ndarray | int, copies: np.ndarray | None, timed: bool
    ) -> bool:
        """Whether rows that follow each other in `rows` are related, other than by being copies.

        Unless that order is a clock's, what a sort by some inputs explains does not count.
        """
        generator, y = np.random.default_rng(0), self._y[rows]
        # One value that drifts tells a row's place, which gives its class away only in such runs.
        in_runs = np.mean(np.diff(y) != 0) < _IN_RUNS * (1 - _chance(y))
        strata = _joined(y, within)
        order = np.argsort(strata, kind="stable")
        rows, strata, compared = rows[order], strata[order], np.ones(len(self._columns), bool)
        if self._schema.kind == "table" and not timed:
            for _ in range(_SORT_KEYS):
                if (finer := self._sorted_strata(rows, strata, compared)) is None:
                    break
                strata = finer
        pairs = [_pairs(rows, strata, generator, in_order) for in_order in (True, False)]
        if copies is not None:
            pairs = [(a[copies[a] != copies[b]], b[copies[a] != copies[b]]) for a, b in pairs]
        near, far = pairs
        used = compared if self._schema.kind == "table" else True
        return self._closer(near, far, _OF_NEIGHBOURS, used, in_runs) is not None

    def _sorted_strata(
        self, rows: np.ndarray, strata: np.ndarray, compared: np.ndarray
    ) -> np.ndarray | None:
        """If a column is sorted within `strata`: strata in which it hardly varies.

        That column, and those that follow it, are taken out of `compared`.
        """
        step = math.ceil(len(rows) / _SORTED_ROWS)
        x, same = self._values(rows[::step]), np.diff(strata[::step]) == 0
        steps = np.diff(x, axis=0)[same]
        rises, falls = (steps > 0).sum(0), (steps < 0).sum(0)
        # Text may be sorted in any order, but then changes no more often than it has values.
        runs = np.fmax.reduce(x) * (1 + (~same).sum())
        is_sorted = (np.minimum(rises, falls) == 0) | (self._is_text & (rises + falls <= runs))
        if not len(keys := np.flatnonzero(is_sorted & compared & (rises + falls > 0))):
            return None
        key = keys[(rises + falls)[keys].argmax()]
        ranks = x.argsort(0).argsort(0) - (len(x) - 1) / 2
        compared &= np.abs(ranks[:, key] @ ranks) < _FOLLOWS_KEY * np.square(ranks[:, key]).sum()
        changes = np.diff(np.nan_to_num(self._x[rows, self._columns[key]]), prepend=np.nan) != 0
        if _LEAST_TIES * changes.sum() > len(rows):
            at = np.flatnonzero(changes)
            changes[at[1:][np.diff(at // _NEARBY_ROWS) == 0]] = False
        return np.cumsum(changes | (np.diff(strata, prepend=-1) != 0))

    def _closer(
        self,
        near: Pairs,
        far: Pairs,
        share: float,
        used: np.ndarray | bool = True,
        by_one: bool = True,
    ) -> float | None:
        if min(len(near[0]), len(far[0])) < _LEAST_PAIRS:
            return None
        close, usual = self._distances(near), self._distances(far)
        scale = np.concatenate([close, usual]).mean(0)
        used = (scale > 0) & used
        if not used.any():
            return None
        close, usual = (np.minimum(d[:, used] / scale[used], _FARTHEST) for d in (close, usual))

        def nearer(close: np.ndarray, usual: np.ndarray, share: float, errors: float) -> bool:
            spread = np.concatenate([close, usual]).std(0)
            error = spread * math.sqrt(1 / len(close) + 1 / len(usual))
            a, b = close.mean(0), usual.mean(0)
            return bool(((a < share * b) & (b - a > errors * error)).any())

        in_one = by_one and nearer(close, usual, _OF_ONE_VALUE, _ERRORS_OF_ONE)
        if in_one or nearer(close.sum(1), usual.sum(1), share, _ERRORS):
            return float(close.mean() / usual.mean())
        return None

    def _distances(self, pairs: Pairs) -> np.ndarray:
        distances = np.nan_to_num(np.abs(self._values(pairs[0]) - self._values(pairs[1])))
        if self._schema.kind == "table":
            distances[:, self._is_text] = distances[:, self._is_text] > 0
        return distances

    def _values(self, rows: np.ndarray) -> np.ndarray:
        if not (signal := self._schema.signal):
            at = np.unravel_index(self._columns, self._x.shape[1:])
            return self._x[(rows[:, None], *at)].astype(np.float64)
        if new := sorted(set(rows.tolist()) - self._signals.keys()):
            self._signals |= zip(new, _described(self._x, np.array(new), signal.sound), strict=True)
        return np.array([self._signals[row] for row in rows.tolist()])


def _described(x: np.ndarray, rows: np.ndarray, is_sound: bool) -> np.ndarray:
    """Log band energies, which show a voice or a machine, and some samples, which show a shape."""
    channels, length = np.arange(min(x.shape[1], _CHANNELS))[:, None], x.shape[2]
    frame = min(length, _FRAME)
    starts = np.linspace(0, length - frame, min(_FRAMES, length // frame)).astype(int)
    windows = np.lib.stride_tricks.sliding_window_view(x, frame, 2)
    frames = windows[rows[:, None, None], channels, starts] * np.hanning(frame + 2)[1:-1]
    power = np.square(np.abs(np.fft.rfft(frames))).sum(2)
    edges = np.unique(np.linspace(0, power.shape[2], _BANDS, False, dtype=int))
    values = np.log(np.add.reduceat(power, edges, 2) + np.finfo(np.float32).tiny)
    if not is_sound:
        points = np.unique(np.linspace(0, length - 1, _POINTS, dtype=int))
        values = np.concatenate([values, x[rows[:, None, None], channels, points]], 2)
    return values.reshape(len(rows), -1)


def _chance(y: np.ndarray) -> float:
    """That two rows have the same class."""
    return float(np.square(np.bincount(y) / len(y)).sum())


def _joined(y: np.ndarray, other: np.ndarray | int) -> np.ndarray:
    return other * (y.max() + 1) + y


def _pairs(
    rows: np.ndarray, keys: np.ndarray, generator: np.random.Generator, in_order: bool = False
) -> Pairs:
    """Rows with the same key: those that follow each other, or else any."""
    order = np.argsort(keys if in_order else keys + generator.random(len(keys)), kind="stable")
    same = np.flatnonzero(np.diff(keys[order]) == 0)
    same = generator.choice(same, min(len(same), _PAIRS), replace=False)
    return rows[order[same]], rows[order[same + 1]]
