"""What untried configurations will measure: the cost estimates, corrected by Gaussian processes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dctppdc.config import domains
from dctppdc.config.declarations import Settings
from dctppdc.config.metrics import DEPLOYED_COSTS, log_loss
from dctppdc.config.preprocessings import PREPROCESSINGS, expected_width
from dctppdc.config.settings import COMPRESSOR_SETTINGS
from dctppdc.config.space import Space
from dctppdc.search import cost
from dctppdc.search.regression import learned_variances, matern, posterior, squared_distances

_CATEGORY = math.sqrt(0.5)  # a one-hot entry, such that two categories lie 1 apart
# The logarithm of the error falls about like this power of the code's width, and of the number
# of hidden units. Before any trial, it is taken to do so by these factors.
_NARROWNESS_EXPONENT, _WIDTH_FACTOR, _UNITS_FACTOR = -0.9, 8.0, 10.0
_CLASSES = 10  # for which that holds; fewer classes get by with narrower codes and networks
_LINEAR_UNITS = 16  # what a model with no hidden layer is likened to
_NOISE = 0.002  # the prior variance of the logarithm of an error, from seed to seed
_LEAST_SCALE, _UNESTIMATED_SCALE = 0.002, 0.5  # of another metric's variance, to the score's
# For the logarithm of a width that is known only after fitting.
_WIDTH_OFFSET_VARIANCE, _WIDTH_LENGTH, _WIDTH_NOISE = 0.3, 0.6, 0.04


@dataclass(frozen=True)
class Point:
    """A configuration, with its varied settings each placed from 0 to 1."""

    settings: Settings
    place: list[float]
    preprocessing: int
    width: float  # expected
    width_is_learned: bool
    estimates: dict[str, float]


class Forecast:
    """The first of `names` is the score."""

    def __init__(self, space: Space, names: Sequence[str]) -> None:
        self.space, self.names = space, names
        self._varied = {
            name: None if domains.is_numeric(domain) else domains.values(domain)
            for name, domain in space.domains.items()
            if domains.count(domain) > 1 and name != "preprocessing"
        }
        owners = [name for name, words in self._varied.items() for _ in words or [name]]
        self._columns = {name: np.equal(owners, name) for name in self._varied}
        self._of_compressor = np.isin(owners, list(COMPRESSOR_SETTINGS))
        # Preprocessings that end in the same step make alike codes.
        ends = [PREPROCESSINGS[name].steps[-1:] for name in space.preprocessings]
        self._families = np.array([ends.index(end) for end in ends])
        self._variances: np.ndarray | None = None

    def point(self, settings: Settings) -> Point:
        place: list[float] = []
        for name, words in self._varied.items():
            if words:
                place += [_CATEGORY if settings.get(name) == word else 0 for word in words]
            elif name in settings:
                place.append(domains.to_unit(self.space.domains[name], settings[name], fitted=True))
            else:
                place.append(0.5)
        method, data = PREPROCESSINGS[settings["preprocessing"]], self.space.data
        width = expected_width(settings, data)
        return Point(
            settings,
            place,
            self.space.preprocessings.index(settings["preprocessing"]),
            width,
            width < method.width(settings, data),
            self._estimates(settings, width),
        )

    def _estimates(self, settings: Settings, width: float) -> dict[str, float]:
        """Building a program takes longer than all the rest, so it is done only if it counts."""
        found = cost.metrics(settings, self.space.data, width)
        if wanted := {*DEPLOYED_COSTS, "parameters"}.intersection(self.names):
            found |= cost.deployed(settings, self.space.data, width, wanted != {"inputs"})
        return found

    def predict(
        self, known: Sequence[Point], measured: Sequence[dict[str, float]], asked: Sequence[Point]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and deviation of each name's `log_loss`, both (asked, names).

        A cost that a known point did not report is taken to be as estimated.
        """
        points, n, data = [*known, *asked], len(known), self.space.data
        places = np.array([point.place for point in points], np.float32)
        preprocessing = np.array([point.preprocessing for point in points])
        same = preprocessing[:, None] == preprocessing[:n]
        widths, doubt = self._widths(points, measured, places, same)
        estimates = [
            self._estimates(point.settings, width) if point.width_is_learned else point.estimates
            for point, width in zip(points, widths, strict=True)
        ]
        units = [point.settings.get("hidden_width", _LINEAR_UNITS) for point in points]
        narrow = (np.array([widths, units]) ** _NARROWNESS_EXPONENT).astype(np.float32)
        prior = self._losses(estimates)
        found = self._losses([each | got for each, got in zip(estimates, measured, strict=False)])
        prior[:, 0] = _WIDTH_FACTOR * narrow[0] + _UNITS_FACTOR * narrow[1]
        prior[:, 0] *= min(1, (data.classes - 1) / (_CLASSES - 1))
        centre = np.median(found - prior[:n], 0)
        residual = found - prior[:n] - centre
        size = np.log(widths, dtype=np.float32) / math.log(data.inputs + 1)
        terms = list(self._terms(places, size, narrow, same, preprocessing))
        kernels = np.array([kernel for _, kernel, _ in terms], np.float32)
        expected = np.array([*(variance for variance, _, _ in terms), _NOISE])
        self._variances = learned_variances(
            np.concatenate([kernels[:, :n], np.eye(n)[None]]),
            residual[:, 0],
            expected if self._variances is None else self._variances,
            expected,
        )
        *variances, noise = self._variances
        own = np.array(variances) @ np.broadcast_arrays(*(entry for _, _, entry in terms))
        kernel = np.tensordot(np.array(variances, np.float32), kernels, 1)
        mean, variance, scale = posterior(kernel, own[n:], residual, noise)
        # An estimate that has been right so far is trusted; a metric with none is as uncertain as
        # the score until trials tell.
        estimated = np.array([name in estimates[0] for name in self.names])
        scale = scale + np.where(estimated, _LEAST_SCALE, _UNESTIMATED_SCALE / n)
        scale[0] = 1.0
        deviation = np.sqrt(variance[:, None] * scale)
        deviation[:, estimated] = np.hypot(deviation[:, estimated], doubt[:, None])
        return prior[n:] + centre + mean, deviation

    def _terms(
        self,
        places: np.ndarray,
        size: np.ndarray,
        narrow: np.ndarray,
        same: np.ndarray,
        preprocessing: np.ndarray,
    ) -> Iterator[tuple[float, np.ndarray, np.ndarray | float]]:
        """Each part of the kernel: its prior variance, its matrix, and each point's own entry.

        The code's width sets most of the error, much alike for every preprocessing. Each setting
        adds a part of its own, so that the trials tell which ones matter. The variances were tuned
        on the grids that docs/search.md names.
        """
        n, family = same.shape[1], self._families[preprocessing]
        kindred = family[:, None] == family[:n]
        by_size = squared_distances(size[:, None], n)
        by_width, by_units = (np.outer(each, each[:n]) for each in narrow)
        smooth, close = matern(by_size, 0.6), matern(by_size, 0.25)
        yield 0.2, np.ones_like(close), 1
        yield 12.0, by_width, narrow[0] ** 2
        # Each preprocessing departs from the others by a variance of its own, so that one poor
        # control does not make all uncertain.
        departure = 0.01 + 1.2 * by_width + 0.004 * close
        for each in range(len(self.space.preprocessings)):
            own = preprocessing == each
            yield 1.0, np.outer(own, own[:n]) * departure, own * (0.014 + 1.2 * narrow[0] ** 2)
        yield 15.0, kindred * by_width, narrow[0] ** 2
        yield 20.0, by_units * smooth, narrow[1] ** 2
        yield 0.02, close, 1
        by_all = by_size.copy()
        for columns in self._columns.values():
            by_setting = squared_distances(places[:, columns], n)
            effect = matern(by_setting, 0.7) * smooth
            if self._of_compressor[columns].any():
                yield 0.004, same * effect, 1
            else:
                yield 0.01, effect, 1
            by_all += by_setting
        yield 0.004, matern(by_all, 0.8) * (0.5 + 0.5 * same), 1

    def _losses(self, rows: Sequence[dict[str, float]]) -> np.ndarray:
        return np.array([[log_loss(k, m[k]) if k in m else 0 for k in self.names] for m in rows])

    def _widths(
        self,
        points: Sequence[Point],
        measured: Sequence[dict[str, float]],
        places: np.ndarray,
        same: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each point's code width, and for those asked, the deviation of its logarithm."""
        n, data = len(measured), self.space.data
        widths = np.array([point.width for point in points], float)
        learned = np.array([point.width_is_learned for point in points])
        variance = np.full(len(points) - n, _WIDTH_OFFSET_VARIANCE)
        if found := [i for i in range(n) if learned[i] and "features" in measured[i]]:
            residual = np.log([measured[i]["features"] / widths[i] for i in found])
            alike = matern(squared_distances(places[:, self._of_compressor], n), _WIDTH_LENGTH)
            kernel = _WIDTH_OFFSET_VARIANCE * (1 + same * alike)
            kernel = kernel[[*found, *range(n, len(points))]][:, found]
            own = 2 * _WIDTH_OFFSET_VARIANCE
            mean, variance, _ = posterior(kernel, own, residual[:, None], _WIDTH_NOISE)
            widths[found] *= np.exp(residual)
            widths[n:] *= np.exp(np.where(learned[n:], mean[:, 0], 0))
        return widths.clip(1, data.inputs), np.where(learned[n:], np.sqrt(variance), 0)
