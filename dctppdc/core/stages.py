"""Work that trials share: done once, kept in bounded memory, charged to every trial using it."""

import math
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from dctppdc.config.settings import (
    PREPROCESSINGS,
    Settings,
    Shape,
    compressor_settings,
    identity,
    truncated_features,
)

T = TypeVar("T")
Charges = dict[str, float]  # a stage's key -> the seconds that it took, less its inner stages'

# The thread's CPU time does not count what else the machine runs. With several threads per
# trial this one takes its share of each product and spins for the rest, so it reads as wall time.
now = time.thread_time


def pca_directions(settings: Settings, shape: Shape) -> int:
    """How many directions PCA computes: all, unless the covariance matrix is too large for that.

    Sizes share a decomposition by rounding up, so a result never depends on which came first.
    """
    if math.prod(shape) <= 4096:
        return math.prod(shape)
    wanted = max(128, 1 << (truncated_features(settings, shape) - 1).bit_length())
    return min(wanted, math.prod(shape))


def shared_keys(settings: Settings, shape: Shape, seed: int) -> dict[str, str]:
    """The key of each stage that this trial shares with others, known before it runs."""
    method = settings["preprocessing"]
    if method == "pca":
        return {"pca": f"pca {pca_directions(settings, shape)}"}
    if not PREPROCESSINGS[method].learned:
        return {}
    source = (method, settings.get("truncation"), settings["ppdc_recipe"], seed)
    whole = (identity(compressor_settings(settings) | {"bits": 32}), seed)
    return {"inputs": f"inputs {source}", "judge": f"judge {source}", "ppdc": f"ppdc {whole}"}


@dataclass(frozen=True)
class Stage:
    value: Any
    charges: Charges
    size: int  # bytes


class Shelf:
    """The most recently used stages that fit in `limit` bytes."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.stages: OrderedDict[str, Stage] = OrderedDict()

    def take(self, key: str) -> Stage | None:
        if key in self.stages:
            self.stages.move_to_end(key)
        return self.stages.get(key)

    def put(self, key: str, stage: Stage) -> None:
        if stage.size <= self.limit:
            self.stages[key] = stage
            self.make_room(0)

    def make_room(self, size: int) -> None:
        used = sum(stage.size for stage in self.stages.values())
        while self.stages and used + size > self.limit:
            used -= self.stages.popitem(last=False)[1].size


class Stages:
    """One trial's use of a shelf, and its bill. A key must name all that its value depends on."""

    def __init__(self, shelf: Shelf, fetch: Callable[[str], Stage | None] = lambda key: None):
        self.shelf, self.fetch = shelf, fetch
        self.charges: Charges = {}
        self.made: dict[str, Stage] = {}  # the shared stages that this trial was first to need
        self._uncharged = 0.0

    def shared(self, key: str, compute: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """A stage of NumPy arrays, worth sending to other workers."""
        known = self.shelf.take(key) or self.fetch(key)
        stage = known or self._compute(key, compute, lambda v: sum(a.nbytes for a in v.values()))
        if known is None:
            self.made[key] = stage
        return self._use(key, stage)

    def local(self, key: str, compute: Callable[[], T], size: Callable[[T], int]) -> T:
        """A stage that is quicker to compute again than to send."""
        return self._use(key, self.shelf.take(key) or self._compute(key, compute, size))

    @contextmanager
    def uncharged(self) -> Iterator[None]:
        """Leave this time out of the stage being computed."""
        before, start = self._uncharged, now()
        yield
        self._uncharged = before + now() - start

    def _compute(self, key: str, compute: Callable[[], T], size: Callable[[T], int]) -> Stage:
        outer, self.charges = self.charges, {}
        with self.uncharged():
            start = now() - self._uncharged
            value = compute()
            own = {key: now() - self._uncharged - start}
        inner, self.charges = self.charges, outer
        return Stage(value, inner | own, size(value))

    def _use(self, key: str, stage: Stage) -> Any:
        self.shelf.put(key, stage)
        self.charges |= stage.charges
        return stage.value
