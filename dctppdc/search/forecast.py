"""What untried configurations will measure: the cost estimates, corrected by Gaussian processes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dctppdc.config import domains
from dctppdc.config.declarations import Settings
from dctppdc.config.metrics import TIMES, log_loss
from dctppdc.config.preprocessings import PREPROCESSINGS, expected_width
from dctppdc.config.settings import COMPRESSOR_SETTINGS
from dctppdc.config.space import Space
from dctppdc.search import cost

_SIZES = ("features", "compression_ratio", "bytes_per_sample")  # these follow from the code's width
_CATEGORY = math.sqrt(0.5)  # a one-hot entry, such that two categories lie 1 apart


@dataclass(frozen=True)
class _Term:
    """One Matérn term of the kernel. Its squared distance is a weighted sum of three."""

    variance: float
    length: float
    width: float = 0  # of the logarithm of the code's width
    compressor: float = 0
    classifier: float = 0
    within_preprocessing: bool = False


# The code's width sets most of the error, much alike for every preprocessing, and the classifier
# adds its part. These figures, and those below, were tuned on a grid of MNIST trials.
_KERNEL = (
    _Term(0.3, 1),
    _Term(0.6, 0.3, width=1),
    _Term(0.05, 1, within_preprocessing=True),
    _Term(0.15, 0.3, width=1, compressor=0.05, within_preprocessing=True),
    _Term(0.05, 1.2, width=4, classifier=1),
    _Term(0.02, 0.7, width=9, compressor=1, classifier=1, within_preprocessing=True),
)
_NOISE = 0.002
_PRIOR_AMPLITUDE = 0.5  # what the kernel is scaled by before any trial tells
_COST_DEVIATION = 0.02  # the least doubt in the logarithm of a time or a size
# For the logarithm of a width that is known only after fitting.
_WIDTH_OFFSET_VARIANCE, _WIDTH_LENGTH, _WIDTH_NOISE = 0.5, 0.6, 0.1
_WIDTH_DEVIATION, _LEAST_WIDTH_DEVIATION = 0.5, 0.2


@dataclass(frozen=True)
class Point:
    """A configuration, with its varied settings each placed from 0 to 1."""

    settings: Settings
    compressor: list[float]
    classifier: list[float]
    preprocessing: int
    width: float  # expected
    most_width: int
    width_is_learned: bool


class Forecast:
    def __init__(self, space: Space, names: Sequence[str]) -> None:
        self.space, self.names = space, names
        self._varied = {
            name: (domain, domains.is_numeric(domain))
            for name, domain in space.domains.items()
            if domains.count(domain) > 1 and name != "preprocessing"
        }

    def point(self, settings: Settings) -> Point:
        compressor: list[float] = []
        classifier: list[float] = []
        for name, (domain, numeric) in self._varied.items():
            part = compressor if name in COMPRESSOR_SETTINGS else classifier
            if numeric:
                part.append(domains.to_unit(domain, settings[name]) if name in settings else 0.5)
            else:
                words = domains.values(domain)
                part += [_CATEGORY if settings.get(name) == word else 0 for word in words]
        method, data = PREPROCESSINGS[settings["preprocessing"]], self.space.data
        return Point(
            settings,
            compressor,
            classifier,
            self.space.preprocessings.index(settings["preprocessing"]),
            expected_width(settings, data),
            method.width(settings, data),
            method.expected_width is not None,
        )

    def predict(
        self, known: Sequence[Point], measured: Sequence[dict[str, float]], asked: Sequence[Point]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and deviation of each name's `log_loss`, both (asked, names).

        A cost that a known point did not report is taken to be as estimated.
        """
        points, n, data = [*known, *asked], len(known), self.space.data
        preprocessing = np.array([point.preprocessing for point in points])
        same = preprocessing[:, None] == preprocessing[:n]
        compressor = _squared_distances([point.compressor for point in points], n)
        classifier = _squared_distances([point.classifier for point in points], n)
        widths, doubt = self._widths(points, measured, same * _matern(compressor, _WIDTH_LENGTH))
        width = _squared_distances(np.log(widths)[:, None] / math.log(data.inputs + 1), n)
        kernel = np.zeros(same.shape)
        for term in _KERNEL:
            squared = (
                term.width * width + term.compressor * compressor + term.classifier * classifier
            )
            covariance = term.variance * _matern(squared, term.length)
            kernel += same * covariance if term.within_preprocessing else covariance
        estimates = [cost.metrics(p.settings, data, w) for p, w in zip(points, widths, strict=True)]
        prior = self._losses(estimates)
        found = self._losses([each | got for each, got in zip(estimates, measured, strict=False)])
        mean, deviation = _posterior(kernel, found - prior[:n], _NOISE)
        for column, name in enumerate(self.names):
            if name in _SIZES:
                mean[:, column], deviation[:, column] = 0, doubt + _COST_DEVIATION
            elif name in TIMES:
                deviation[:, column] = np.hypot(deviation[:, column], _COST_DEVIATION)
        return prior[n:] + mean, deviation

    def _losses(self, rows: Sequence[dict[str, float]]) -> np.ndarray:
        return np.array([[log_loss(k, m[k]) if k in m else 0 for k in self.names] for m in rows])

    def _widths(
        self, points: Sequence[Point], measured: Sequence[dict[str, float]], similarity: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each point's code width, and for those asked, the deviation of its logarithm."""
        n = len(measured)
        logs = np.log([point.width for point in points])
        learned = np.array([point.width_is_learned for point in points])
        doubt = np.full(len(points) - n, _WIDTH_DEVIATION)
        if found := [i for i in range(n) if learned[i] and "features" in measured[i]]:
            residual = np.log([measured[i]["features"] for i in found]) - logs[found]
            kernel = _WIDTH_OFFSET_VARIANCE + similarity[[*found, *range(n, len(points))]][:, found]
            mean, deviation = _posterior(kernel, residual[:, None], _WIDTH_NOISE)
            logs[found] += residual
            logs[n:] += np.where(learned[n:], mean[:, 0], 0)
            doubt = np.hypot(deviation[:, 0], _LEAST_WIDTH_DEVIATION)
        widths = np.exp(logs).clip(1, [point.most_width for point in points])
        return widths, np.where(learned[n:], doubt, 0)


def _squared_distances(rows: Sequence[Sequence[float]] | np.ndarray, known: int) -> np.ndarray:
    """From every row to each of the first `known`."""
    x = np.array(rows, np.float32)
    norms = (x * x).sum(1)
    return (norms[:, None] + norms[:known] - 2 * x @ x[:known].T).clip(min=0)


def _matern(squared_distance: np.ndarray, length: float) -> np.ndarray:
    """The Matérn 3/2 kernel."""
    scaled = np.sqrt(3 * squared_distance) / length
    return (1 + scaled) * np.exp(-scaled)


def _posterior(kernel: np.ndarray, y: np.ndarray, noise: float) -> tuple[np.ndarray, np.ndarray]:
    """`kernel` is (known + asked, known). Each column of `y` gets an amplitude of its own."""
    n = len(y)
    inverse = np.linalg.inv(kernel[:n] + noise * np.eye(n))
    centre = y.mean(0)
    weights = inverse @ (y - centre)
    amplitude = (((y - centre) * weights).sum(0) + _PRIOR_AMPLITUDE) / (n + 1)
    unexplained = kernel[0, 0] + noise - ((kernel[n:] @ inverse) * kernel[n:]).sum(1)
    return centre + kernel[n:] @ weights, np.sqrt(unexplained.clip(min=noise)[:, None] * amplitude)
