"""Gaussian process regression with a kernel that is a weighted sum, its weights learned."""

import numpy as np

_PRIOR_WEIGHT = 1.0  # a kernel's prior variance counts as this many observed effects
_UPDATES = 3  # of the variances per fit; each fit carries on from the one before


def squared_distances(rows: np.ndarray, known: int) -> np.ndarray:
    """From every row to each of the first `known`."""
    norms = (rows * rows).sum(1)
    return np.maximum(norms[:, None] + norms[:known] - 2 * rows @ rows[:known].T, 0)


def matern(squared_distance: np.ndarray, length: float) -> np.ndarray:
    """The Matérn 3/2 kernel."""
    scaled = np.sqrt(3 * squared_distance) / length
    return (1 + scaled) * np.exp(-scaled)


def learned_variances(
    kernels: np.ndarray, y: np.ndarray, variances: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """MacKay's updates towards the most probable variances of `kernels`, which is (terms, n, n)."""
    flat = kernels.reshape(len(kernels), -1).astype(np.float64, copy=False)
    for _ in range(_UPDATES):
        inverse = np.linalg.inv((variances @ flat).reshape(len(y), len(y)))
        weights = inverse @ y
        explained = variances**2 * (flat @ np.outer(weights, weights).ravel())
        effects = variances * (flat @ inverse.ravel())
        variances = (explained + _PRIOR_WEIGHT * prior) / (effects + _PRIOR_WEIGHT)
    return variances


def posterior(
    kernel: np.ndarray, own: np.ndarray | float, y: np.ndarray, noise: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean and the variance of new observations, and how far `y` exceeds the kernel's scale.

    `kernel` is (known + asked, known), `own` the prior variance of each point that is asked, and
    `y` (known, columns).
    """
    n = len(y)
    inverse = np.linalg.inv(kernel[:n] + noise * np.eye(n))
    weights = inverse @ y
    variance = (own - ((kernel[n:] @ inverse) * kernel[n:]).sum(1)).clip(min=0) + noise
    return kernel[n:] @ weights, variance, (y * weights).sum(0) / n
