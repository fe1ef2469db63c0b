"""What untried configurations will measure: cost arithmetic, corrected by Gaussian processes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dctppdc.config import domains
from dctppdc.config.metrics import ACCURACIES, METRICS, TIMES
from dctppdc.config.settings import PREPROCESSINGS, SETTINGS, Settings, truncated_features
from dctppdc.config.space import Space
from dctppdc.search.cost import Cost

_SIZES = ("features", "compression_ratio", "bytes_per_sample")


def log_loss(name: str, value: float) -> float:
    """The scale that the search works on, less being better: log error, log time, -log ratio."""
    if name in ACCURACIES:
        return math.log(max(1 - value, 0) + 0.002)  # finite for a perfect score
    return METRICS[name].loss(math.log(max(value, 1e-6)))


@dataclass(frozen=True)
class Point:
    settings: Settings
    compressor: list[float]  # the settings that shape the code, each on 0..1
    classifier: list[float]
    method: int
    learned: bool
    most_features: int


class Forecast:
    def __init__(self, space: Space, cost: Cost, names: Sequence[str]) -> None:
        self.cost, self.names = cost, names
        self.methods = space.listed("preprocessing")
        self.varied = {
            name: (domain, domains.is_numeric(domain))
            for name, domain in space.domains.items()
            if domains.count(domain) > 1 and name != "preprocessing"
        }
        self.widest = math.log(math.prod(space.shape) + 1)

    def point(self, settings: Settings) -> Point:
        compressor: list[float] = []
        classifier: list[float] = []
        for name, (domain, numeric) in self.varied.items():
            part = compressor if name in SETTINGS and SETTINGS[name].compressor else classifier
            if numeric:
                part.append(domains.to_unit(domain, settings[name]) if name in settings else 0.5)
            else:
                part += [0.7 * (settings.get(name) == word) for word in domains.values(domain)]
        method = settings["preprocessing"]
        return Point(
            settings,
            compressor,
            classifier,
            self.methods.index(method),
            PREPROCESSINGS[method].learned,
            truncated_features(settings, self.cost.shape),
        )

    def predict(
        self, known: Sequence[Point], measured: Sequence[dict[str, float]], asked: Sequence[Point]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Mean and deviation of each name's `log_loss`, both (asked, names)."""
        points, n = [*known, *asked], len(known)
        method = np.array([point.method for point in points])
        same = method[:, None] == method[:n]
        compressor = _distances([point.compressor for point in points], n)
        classifier = _distances([point.classifier for point in points], n)
        features, doubt = self._features(points, measured, same * _bell(compressor, 0.6))
        width = _distances(np.log(features)[:, None] / self.widest, n)
        # Width sets most of the error, much alike for all methods; the classifier adds its part.
        terms = (
            0.3,
            0.6 * _bell(width, 0.3),
            same * (0.05 + 0.15 * _bell(width + 0.05 * compressor, 0.3)),
            0.05 * _bell(classifier + 4 * width, 1.2),
            0.02 * same * _bell(classifier + compressor + 9 * width, 0.7),
        )
        kernel = np.asarray(sum(terms), float)
        priors = [self.cost.metrics(p.settings, f) for p, f in zip(points, features, strict=True)]
        prior = np.array([[log_loss(k, p[k]) if k in p else 0 for k in self.names] for p in priors])
        residual = np.array([[log_loss(k, m[k]) for k in self.names] for m in measured]) - prior[:n]
        mean, deviation = _posterior(kernel, residual, noise=0.002)
        for column, name in enumerate(self.names):
            if name in _SIZES:
                mean[:, column], deviation[:, column] = 0, 0
            if name in (*_SIZES, *TIMES):
                deviation[:, column] = np.hypot(
                    deviation[:, column], doubt * (name in _SIZES) + 0.02
                )
        return prior[n:] + mean, deviation

    def _features(
        self, points: Sequence[Point], measured: Sequence[dict[str, float]], alike: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each point's code width, and the doubt in its logarithm for those asked."""
        n = len(measured)
        features = np.array([point.most_features for point in points], float)
        learned = np.array([point.learned for point in points])
        # PPDC ends the narrower, the lower its threshold.
        share = np.array([min(1, 1.2 * p.settings.get("cosine_threshold", 1)) for p in points])
        prior = share * np.log(np.minimum(features, 100))
        doubt = np.full(len(points), 0.5)
        found = np.flatnonzero(learned[:n])
        if len(found):
            residual = np.log([measured[i]["features"] for i in found.tolist()]) - prior[found]
            kernel = 0.5 + alike[[*found, *range(n, len(points))]][:, found]
            mean, deviation = _posterior(kernel, residual[:, None], noise=0.1)
            prior[n:] += mean[:, 0]
            doubt[n:] = np.hypot(deviation[:, 0], 0.2)
        features = np.where(learned, np.exp(prior).clip(1, features), features)
        features[:n] = [metrics["features"] for metrics in measured]
        return features, (doubt * learned)[n:]


def _distances(rows: Sequence[Sequence[float]] | np.ndarray, known: int) -> np.ndarray:
    """Squared, from every row to the first `known`."""
    x = np.array(rows)
    norms = (x * x).sum(1)
    return (norms[:, None] + norms[:known] - 2 * x @ x[:known].T).clip(min=0)


def _bell(squared: np.ndarray, length: float) -> np.ndarray:
    """The Matérn 3/2 kernel."""
    reach = np.sqrt(3 * squared, dtype=np.float32) / np.float32(length)
    return (1 + reach) * np.exp(-reach)


def _posterior(kernel: np.ndarray, y: np.ndarray, noise: float) -> tuple[np.ndarray, np.ndarray]:
    """`kernel` is (known + asked, known) with an even diagonal; each `y` column scales it."""
    n = len(y)
    inverse = np.linalg.inv(kernel[:n] + noise * np.eye(n))
    centre = y.mean(0)
    weights = inverse @ (y - centre)
    power = (((y - centre) * weights).sum(0) + 0.5) / (n + 1)
    unexplained = kernel[0, 0] + noise - ((kernel[n:] @ inverse) * kernel[n:]).sum(1)
    return centre + kernel[n:] @ weights, np.sqrt(unexplained.clip(min=noise)[:, None] * power)
