"""Work that trials share. It is done once, cached, and charged to every trial that uses it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from cachetools import LRUCache

from dctppdc.config.settings import fold_prefix

T = TypeVar("T")
Charges = dict[str, float]  # a stage's key -> the seconds that it took, without its inner stages

# A thread's CPU time leaves out whatever else the machine runs.
now = time.thread_time


@dataclass(frozen=True)
class Stage:
    value: Any
    charges: Charges
    size: float  # bytes; infinite if it is not to be cached


def stage_cache(max_bytes: int) -> LRUCache[str, Stage]:
    return LRUCache(max_bytes, getsizeof=lambda stage: stage.size)


class Stages:
    """One trial's use of a cache, and what that is charged.

    A key must name all that its value depends on, except the data and the seed: a cache serves
    one of each. `fetch` looks for a stage that another worker made.
    """

    def __init__(
        self,
        cache: LRUCache[str, Stage] | None = None,
        fetch: Callable[[str], Stage | None] = lambda key: None,
    ) -> None:
        self.cache, self.fetch = stage_cache(0) if cache is None else cache, fetch
        self.charges: Charges = {}
        self.made: dict[str, Stage] = {}  # the shared stages that this trial was first to need
        self._uncharged, self._prefix = 0.0, ""

    def for_fold(self, fold: int) -> "Stages":
        """The same cache under a fold's own keys. What it costs is not charged to the trial."""
        stages = Stages(self.cache, self.fetch)
        stages.made, stages._prefix = self.made, fold_prefix(fold)
        return stages

    def shared(self, key: str, compute: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """A stage of NumPy arrays, which is worth sending to other workers."""
        key = self._prefix + key
        stage = self.cache.get(key) or self.fetch(key)
        if stage is None:
            stage = self._compute(key, compute, lambda v: sum(a.nbytes for a in v.values()))
            self.made[key] = stage
        return self._use(key, stage)

    def local(self, key: str, compute: Callable[[], T], size: Callable[[T], float]) -> T:
        """A stage that is quicker to compute again than to send."""
        key = self._prefix + key
        return self._use(key, self.cache.get(key) or self._compute(key, compute, size))

    def make_room(self, size: int) -> None:
        """Evict before a large stage is computed, so that both are never held at once."""
        with self.uncharged():
            while self.cache and self.cache.currsize + size > self.cache.maxsize:
                self.cache.popitem()

    def clock(self) -> float:
        """Seconds that stand still while a stage is computed or time is `uncharged`."""
        return now() - self._uncharged

    @contextmanager
    def uncharged(self) -> Iterator[None]:
        """Leave this time out of the stage being computed."""
        before, start = self._uncharged, now()
        yield
        self._uncharged = before + now() - start

    def _compute(self, key: str, compute: Callable[[], T], size: Callable[[T], float]) -> Stage:
        outer, self.charges = self.charges, {}
        with self.uncharged():
            start = self.clock()
            value = compute()
            own = {key: self.clock() - start}
        inner, self.charges = self.charges, outer
        return Stage(value, inner | own, size(value))

    def _use(self, key: str, stage: Stage) -> Any:
        if stage.size <= self.cache.maxsize:
            self.cache[key] = stage
        self.charges |= stage.charges
        return stage.value
