"""Which settings mattered.

A metric is fitted as a sum of one smooth effect per setting. A setting's importance is how much
worse trials left out of the fit are predicted without it. Unlike a setting's plain correlation
with the metric, this gives no credit for what the search happened to try alongside it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dctppdc.config.metrics import log_loss
from dctppdc.results.record import Trial

MIN_TRIALS = 12
_RIDGE = 0.1
_DEGREE = 3  # of the polynomial that is a numeric setting's effect


def importance(trials: Sequence[Trial], metric: str) -> dict[str, float]:
    """Shares that add up to 1, or all 0, for the settings that vary. Empty with too few trials."""
    if len(trials) < MIN_TRIALS:
        return {}
    names = dict.fromkeys(name for trial in trials for name in trial.settings)
    effects = {name: _effect([trial.settings.get(name) for trial in trials]) for name in names}
    effects = {name: columns for name, columns in effects.items() if columns.size}
    # Errors and costs change by factors, so their logarithms are what adds up.
    target = np.array([log_loss(metric, trial.metrics[metric]) for trial in trials])
    full = _held_out_error(list(effects.values()), target)
    losses = {
        name: max(0.0, _held_out_error([e for n, e in effects.items() if n != name], target) - full)
        for name in effects
    }
    total = sum(losses.values()) if np.ptp(target) else 0
    return {name: loss / total if total else 0.0 for name, loss in losses.items()}


def _effect(values: list[Any]) -> np.ndarray:
    """(trials, k) columns, centred over the trials that have the setting and 0 in the others."""
    applies = np.array([value is not None for value in values])
    given = [value for value in values if value is not None]
    levels = list(dict.fromkeys(given))
    if len(levels) < 2:
        return np.empty((len(values), 0))
    if all(isinstance(level, int | float) for level in levels):
        rank = np.searchsorted(sorted(levels), given) / (len(levels) - 1)
        basis = np.polynomial.legendre.legvander(2 * rank - 1, min(_DEGREE, len(levels) - 1))[:, 1:]
    else:
        basis = np.array([[value == level for level in levels] for value in given], float)
    columns = np.zeros((len(values), basis.shape[1]))
    columns[applies] = basis - basis.mean(axis=0)
    return columns


def _held_out_error(effects: list[np.ndarray], target: np.ndarray) -> float:
    """Ridge regression's mean squared leave-one-out error, which has a closed form."""
    x = np.hstack([np.ones((len(target), 1)), *effects])
    y = target - target.mean()
    weights = np.linalg.solve(x.T @ x + _RIDGE * np.eye(x.shape[1]), x.T)  # (k, trials)
    leverage = np.einsum("ik,ki->i", x, weights)
    return float(np.mean(((y - x @ (weights @ y)) / (1 - leverage)) ** 2))
