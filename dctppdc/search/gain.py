"""What a trial is expected to add to the curves that users read: the best score at each cost.

Everything here is a `log_loss`, so less is better. Column 0 is the score, and the costs follow.
"""

import math
from dataclasses import dataclass

import numpy as np

_BUDGETS = 32  # per cost, evenly spaced over what trials cost
_FIRST_COST_WEIGHT = 2  # against 1 for each other cost
# Budgets near the recommendation's cost count this much more, over this distance.
_FOCUS_WEIGHT, _FOCUS_WIDTH = 1.5, 0.6
_SLACK = 0.02  # so that a size exactly at its bound counts as within it


def normal_cdf(z: np.ndarray) -> np.ndarray:
    """Page's approximation (1977), which spares the launcher SciPy's import."""
    return 0.5 + 0.5 * np.tanh(math.sqrt(2 / math.pi) * (z + 0.044715 * z * z * z))


def chance_within(bound: np.ndarray | float, mean: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    return normal_cdf((bound + _SLACK - mean) / deviation)


def expected_improvement(best: np.ndarray, mean: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    z = (best - mean) / deviation
    density = np.exp(-0.5 * z * z) / math.sqrt(2 * math.pi)
    return deviation * (z * normal_cdf(z) + density).clip(min=0)


@dataclass(frozen=True)
class Band:
    wanted: float  # the score that the recommendation must reach
    edge: float  # nobody would deploy a trial past this
    floor: float  # what a budget has until a trial fits it


def on_curves(
    mean: np.ndarray,
    deviation: np.ndarray,
    reached: np.ndarray,
    rivals: np.ndarray,
    band: Band,
) -> np.ndarray:
    """Each candidate's gain in score, averaged over the budgets of each cost on its own.

    `mean` and `deviation` are (candidates, columns), and `reached` is (trials, columns). The gain
    is over the trials that `rivals`, (groups, trials), marks, and so is (groups, candidates).
    """
    if mean.shape[1] == 1:
        return on_top(mean, deviation, reached, rivals, band.floor)
    gain = np.zeros((len(rivals), len(mean)))
    scores = np.where(rivals, reached[:, 0], band.floor)
    for column in range(1, mean.shape[1]):
        costs = reached[:, column]
        known = np.concatenate([costs, mean[:, column]])
        budgets = np.linspace(known.min(), known.max(), _BUDGETS)
        recommended = costs[reached[:, 0] <= band.wanted].min(initial=known.max())
        weights = 1 + _FOCUS_WEIGHT * np.exp(-0.5 * ((budgets - recommended) / _FOCUS_WIDTH) ** 2)
        weights *= (_FIRST_COST_WEIGHT if column == 1 else 1) / weights.sum()
        fits = chance_within(budgets, mean[:, column, None], deviation[:, column, None])
        within = costs[:, None] <= budgets + _SLACK
        best = np.where(within, scores[:, :, None], band.floor).min(1, initial=band.floor)
        better = expected_improvement(best[:, None], mean[:, :1], deviation[:, :1])
        gain += (better * fits) @ weights
    return gain


def on_top(
    mean: np.ndarray, deviation: np.ndarray, reached: np.ndarray, rivals: np.ndarray, floor: float
) -> np.ndarray:
    """As `on_curves`, but whatever a trial costs."""
    best = np.where(rivals, reached[:, 0], floor).min(1, initial=floor, keepdims=True)
    return expected_improvement(best, mean[:, 0], deviation[:, 0])
