"""What lives in a Ray actor: it runs trial after trial, and keeps what they share."""

import faulthandler
import signal
import socket
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import psutil
import ray
import torch

from dctppdc.config.metrics import SCORES
from dctppdc.config.tasks import task_of
from dctppdc.core.preview import preview
from dctppdc.core.stages import Stage, Stages, stage_cache
from dctppdc.core.trial import Scored, run_reference, run_trial
from dctppdc.data.dataset import Samples
from dctppdc.program import storage
from dctppdc.results.packing import pack
from dctppdc.tune.tasks import REPLACED, Outcome, Task
from dctppdc.tune.warm_up import WarmUp, host_seconds

CACHE_BYTES = 160 << 20
_MOST_LEAKED_BYTES = 400 << 20  # beyond what it held after its first task, and its cache
_GRACE_SECONDS = 10  # after a time limit, before the worker is ended
_ERROR_CHARACTERS = 2000


class Worker:
    def __init__(self, samples: Samples, threads: int) -> None:
        torch.set_num_threads(threads)
        self.samples, self.data = samples, samples.dataset()
        self.host, self.cache = socket.gethostname(), stage_cache(CACHE_BYTES)
        self.reference_seconds, self.warm_up = host_seconds(), WarmUp(self.data)
        self._process, self._held_at_first = psutil.Process(), 0

    def _held(self) -> int:
        memory = self._process.memory_info()
        return memory.rss - getattr(memory, "shared", 0) - int(self.cache.currsize)

    def run(self, task: Task, offered: dict[str, Stage]) -> tuple[Outcome, dict[str, Stage]]:
        """The outcome, and the shared stages that it made. `offered` holds object references."""

        def fetch(key: str) -> Stage | None:
            stage = offered.get(key)
            return stage and replace(stage, value=ray.get(stage.value))

        if self._held_at_first and self._held() - self._held_at_first > _MOST_LEAKED_BYTES:
            # Tune ends the actor, and the launcher sends the task again.
            raise MemoryError(REPLACED)
        stages, started = Stages() if task.shuffled else Stages(self.cache, fetch), time.time()
        try:
            with _time_limit(task.seconds):
                found = self._reference(task) if task.reference else self._trial(task, stages)
        except (Exception, SystemExit) as error:  # an exception would make Tune end the actor
            found = {"status": "failed", "error": _cause(error, task)}
        outcome = Outcome(
            task.id,
            started=started,
            finished=time.time(),
            host=self.host,
            reference_seconds=self.reference_seconds,
            charges=stages.charges,
            **found,
        )
        self._held_at_first = self._held_at_first or self._held()
        return outcome, {} if task.shuffled else stages.made

    def _reference(self, task: Task) -> dict[str, Any]:
        assert task.reference
        rows, scored = run_reference(task.reference, self.data, task.seed, task.score)
        found = {"status": "complete", "rows": rows, "metrics": scored.metrics}
        return found | _packed(scored, task)

    def _trial(self, task: Task, stages: Stages) -> dict[str, Any]:
        if task.memory > (total := psutil.virtual_memory().total):
            raise MemoryError(f"needs about {task.memory / 1e9:.1f} GB of {total / 1e9:.1f} GB")
        self.warm_up.before(task.settings, task_of(task.score))
        data = self.samples.shuffled(task.seed).dataset() if task.shuffled else self.data
        result = run_trial(
            task.settings, data, task.seed, stages, task.classifier_seed, task_of(task.score)
        )
        kept = {"kept": result.program.kept, "kept_in_folds": result.kept_in_folds}
        return {
            "status": "complete",
            "metrics": result.metrics,
            "epochs": result.epochs,
            "rounds": result.rounds,
            "weights": storage.dump(result.program),
            "preview": preview(result.program, self.data),
            **_packed(result.scored, task),
            **{name: pack(array) for name, array in kept.items() if array is not None},
        }


def _packed(scored: Scored, task: Task) -> dict[str, Any]:
    influence = pack(scored.influences[task.score]) if SCORES[task.score].of_outputs else None
    return {"errors": pack(scored.errors), "influence": influence}


def _cause(error: BaseException, task: Task) -> str:
    """The error, and the last line of the user's model that it passed through."""
    module = task.settings.get("model", "").partition(":")[0]
    places = [
        f" ({module}, line {line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__") == module
    ]
    return f"{type(error).__name__}: {error}"[:_ERROR_CHARACTERS] + "".join(places[-1:])


@contextmanager
def _time_limit(seconds: float | None) -> Iterator[None]:
    if seconds is None:
        yield
        return

    def expire(*_: object) -> None:
        raise TimeoutError(f"the trial passed its limit of {seconds:g} s")

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    # Native code that never returns cannot be interrupted; only ending the worker stops it.
    faulthandler.dump_traceback_later(seconds + _GRACE_SECONDS, exit=True, file=sys.__stderr__ or 2)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        faulthandler.cancel_dump_traceback_later()
