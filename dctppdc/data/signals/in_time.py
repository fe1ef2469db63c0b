"""Whether the rows of a table follow each other in time, as a recording's samples do."""

import numpy as np

from dctppdc.data.names import is_id_name, source_word
from dctppdc.data.signals.columns import are_text
from dctppdc.data.signals.windows import LEAST_BOUT, changes
from dctppdc.data.tables.table import Table

_HEAD_ROWS = 200  # columns of text are judged by their first rows
# A recording's channels vary within a window, as slow sensors do not. Without a clock to go by,
# they must also follow their own past.
_LEAST_RATE, _LEAST_UNTIMED_ROWS = 2, 2000
_LAGS, _LEAST_MEMORY, _LEAST_WITHIN, _WINDOW = (1, 2, 3, 4), 0.3, 0.25, 32


def lists_cases(table: Table) -> bool:
    """Whether an id or a word changes every few rows, as where each patient has several rows."""
    head = table.take(slice(_HEAD_ROWS))
    named = are_text(head) | [bool(is_id_name(n) or source_word(n)) for n in head.names]
    shares = (changes(head.labels(i)).mean() for i in np.flatnonzero(named).tolist())
    return any(1 / LEAST_BOUT < share < 0.99 for share in shares)


def _measured(table: Table) -> np.ndarray:
    x = table.values[:, ~are_text(table) & ~np.array([*map(is_id_name, table.names)], bool)]
    x = x[:, 2 * np.isfinite(x).sum(0) > len(x)].astype(np.float64)
    if not x.size:
        return x
    x = np.where(np.isfinite(x), x, np.nanmedian(x, 0))
    return x.clip(*np.quantile(x, [0.001, 0.999], axis=0))  # a spike decides nothing


def _most(able: np.ndarray) -> bool:
    return len(able) > 0 and 2 * able.sum() >= len(able)


def has_memory(table: Table, lengths: list[int]) -> bool:
    """Whether the rows of each stretch follow their own past."""
    x = _measured(table)
    stretches = [each for each in np.split(x, np.cumsum(lengths)) if len(each)]
    x = np.concatenate([each - each.mean(0) for each in stretches])
    return _most(_memory(x) > _LEAST_MEMORY * np.square(x).mean(0))


def _memory(x: np.ndarray) -> np.ndarray:
    return np.abs([(x[lag:] * x[:-lag]).mean(0) for lag in _LAGS]).max(0)


def moves(table: Table, rate: float | None) -> bool:
    """Whether a long table varies quickly enough to be cut into windows."""
    if rate < _LEAST_RATE if rate else len(table) < _LEAST_UNTIMED_ROWS:
        return False
    x = _measured(table)[: len(table) // _WINDOW * _WINDOW]
    if not x.size:
        return False
    stretches = x.reshape(-1, _WINDOW, x.shape[1])
    centred = (stretches - stretches.mean(1, keepdims=True)).reshape(x.shape)
    within = np.square(centred).mean(0)
    moving = within > _LEAST_WITHIN * x.var(0) + np.finfo(float).tiny
    return _most(moving if rate else moving & (_memory(centred) > _LEAST_MEMORY * within))
