"""The Ray Tune adapter: each of the launcher's tasks is one Tune trial.

A trial's config is its settings, and its result holds its status and metrics. Tune keeps both for
ever, so what is large goes under a key of its own and is removed on arrival.
"""

import queue
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from dctppdc.core.stages import stage_cache
from dctppdc.tune import connect, private
from dctppdc.tune.messages import Handled, Nodes, Setup
from dctppdc.tune.tasks import Outcome, Task
from dctppdc.tune.trainable import INPUTS, OUTPUTS, Trainable

SHARED_BYTES = 512 << 20  # of stages, in the object store
_RECOUNT_SECONDS = 1
_TASK_WAIT_SECONDS = 0.3
_LONGEST_CAUSE = 300  # characters

Send = Callable[[Nodes | Outcome], None]


class TaskSearcher(Searcher):
    """Suggests the settings of the launcher's tasks, as many at once as the nodes have room for."""

    def __init__(self, inbox: queue.Queue, send: Send, cpus: int, memory: int) -> None:
        super().__init__()
        self.inbox, self.send, self.cpus, self.memory = inbox, send, cpus, memory
        self.tasks: dict[str, Task] = {}  # by the id of each unfinished trial
        self.nodes = Nodes([], 0, False)
        self.recount_at = 0.0
        self.unhandled = 0  # reports that the launcher has yet to act on

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        while not (task := self._next_task()):
            if self.tasks:  # with no trial running, Tune would answer None by sleeping a second
                return None
        self.tasks[trial_id] = task
        return task.settings

    def on_trial_complete(
        self, trial_id: str, result: dict | None = None, error: bool = False
    ) -> None:
        del self.tasks[trial_id]
        if error:  # its node may have gone
            self.recount_at = 0.0

    def report(self, message: Nodes | Outcome) -> None:
        self.unhandled += 1
        self.send(message)

    def _next_task(self) -> Task | None:
        """Tune ends actors that it finds idle, so this waits while a task may be on its way."""
        self._count_nodes()
        with suppress(queue.Empty):
            while len(self.tasks) < max(1, self.nodes.slots):
                wait = self.unhandled > 0 or not self.tasks
                message = self.inbox.get(block=wait, timeout=_TASK_WAIT_SECONDS)
                if not isinstance(message, Handled):
                    return message
                self.unhandled -= 1
        return None

    def _count_nodes(self) -> None:
        if time.monotonic() > self.recount_at:
            self.recount_at = time.monotonic() + _RECOUNT_SECONDS
            if (nodes := connect.nodes(self.cpus, self.memory)) != self.nodes:
                self.nodes = nodes
                self.report(nodes)


class TaskScheduler(FIFOScheduler):
    """Gives each trial its inputs, and the launcher its outcome.

    A `tune.Callback` would suit this too, but given any, Tune spends a second importing MLflow.
    """

    def __init__(self, tasks: dict[str, Task], send: Send) -> None:
        super().__init__()
        self.tasks, self.send = tasks, send
        self.stages = stage_cache(SHARED_BYTES)
        self.started: dict[Trial, float] = {}  # the unfinished trials, oldest first

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        task = self.tasks[trial.trial_id]
        offered = {key: stage for key in task.shares if (stage := self.stages.get(key))}
        trial.config[INPUTS] = (task, offered)
        self.started[trial] = time.time()

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        """A freed actor goes to the newest trial.

        An older one has an actor on its way, and would cancel it by taking this one. With trials
        shorter than an actor's start, that core would never be used.
        """
        return next((t for t in reversed(self.started) if t.status == Trial.PENDING), None)

    def on_trial_complete(self, tune_controller: Any, trial: Trial, result: dict) -> None:
        del self.started[trial], trial.config[INPUTS]
        trial.metric_n_steps.clear()  # Tune's moving averages of one step would double its memory
        outputs = trial.last_result.pop(OUTPUTS)
        for key, stage in outputs.made.items():
            if stage.size <= SHARED_BYTES and key not in self.stages:
                self.stages[key] = replace(stage, value=ray.put(stage.value))
        self.send(outputs.outcome)

    def on_trial_error(self, tune_controller: Any, trial: Trial) -> None:
        task, _ = trial.config.pop(INPUTS)
        # `trial.get_error` reads a copy of this file that only a snapshot would make.
        error = Path(trial.error_file).read_text()
        cause = error.strip().splitlines()[-1].strip()[:_LONGEST_CAUSE]
        self.send(Outcome(task.id, "lost", self.started.pop(trial), time.time(), cause))


def run(setup: Setup, inbox: queue.Queue, send: Send, scratch: Path) -> None:
    """Run tasks for ever. `inbox` gives the data first, and then the tasks."""
    private.trim_trials()
    memory = connect.memory_request(setup)
    searcher = TaskSearcher(inbox, send, setup.cpus, memory)
    trainable = tune.with_parameters(Trainable, data=inbox.get(), threads=setup.cpus)
    trainable.__qualname__ = Trainable.__qualname__  # `ps` shows it as the workers' name
    tune.run(
        trainable,
        search_alg=searcher,
        scheduler=TaskScheduler(searcher.tasks, searcher.report),
        num_samples=-1,
        resources_per_trial=tune.PlacementGroupFactory([{"CPU": setup.cpus, "memory": memory}]),
        reuse_actors=True,
        name="tune",
        storage_path=str(scratch),
        trial_dirname_creator=lambda trial: trial.trial_id,
        verbose=0,
    )
