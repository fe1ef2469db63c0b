"""The Ray Tune adapter: it runs the launcher's tasks, one Tune trial each."""

import gc
import pkgutil
import queue
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from dctppdc.core.stages import stage_cache
from dctppdc.tune import connect
from dctppdc.tune.messages import Channel, Nodes, Setup
from dctppdc.tune.parcel import Parcel
from dctppdc.tune.tasks import Outcome, Task

SHARED_BYTES = 512 << 20


class Relay(Searcher):
    """Suggests what the launcher sent, for as many trials as the cluster has room for."""

    def __init__(self, channel: Channel, inbox: queue.Queue, setup: Setup, data: Any) -> None:
        super().__init__()
        self.channel, self.inbox, self.setup, self.data = channel, inbox, setup, data
        self.shelf = stage_cache(SHARED_BYTES)
        self.running: dict[str, tuple[Parcel, float]] = {}
        self.nodes = Nodes([], 0, False)
        self.counted, self.dry = -1.0, False
        self.memory = connect.memory_request(setup)

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        while not (task := self._next_task()):
            if self.running:  # with none, Tune would answer None by sleeping for a second
                return None
        offered = {key: stage for key in task.shares if (stage := self.shelf.get(key))}
        parcel = Parcel((self.data, task, offered))
        self.running[trial_id] = (parcel, time.time())
        return {"parcel": parcel}

    def _next_task(self) -> Task | None:
        """Tune ends actors that it finds idle, so wait a moment if the launcher is just behind."""
        self._count_nodes()
        if len(self.running) >= max(1, self.nodes.slots):
            return None
        try:
            task = self.inbox.get(block=not (self.dry and self.running), timeout=0.3)
        except queue.Empty:
            task = None
        self.dry = task is None
        return task

    def on_trial_complete(
        self, trial_id: str, result: dict | None = None, error: bool = False
    ) -> None:
        if result and not error:
            self.running.pop(trial_id)[0].take()
            outcome, made = result["parcel"].take()
            for key, stage in made.items():
                if stage.size <= SHARED_BYTES and not self.shelf.get(key):
                    self.shelf[key] = replace(stage, value=ray.put(stage.value))
            self.channel.send(outcome)

    def lost(self, trial: Trial) -> None:
        parcel, started = self.running.pop(trial.trial_id)
        lines = str(trial.get_error() or "no cause given").splitlines()
        cause = next((line for line in reversed(lines) if line.strip()), "").strip()[:300]
        self.counted = -1.0
        self.channel.send(Outcome(parcel.take()[1].id, "lost", started, time.time(), cause))

    def _count_nodes(self) -> None:
        if time.monotonic() - self.counted > 1:
            self.counted, nodes = time.monotonic(), connect.nodes(self.setup.cpus, self.memory)
            if nodes != self.nodes:
                self.nodes = nodes
                self.channel.send(nodes)


class NewestFirst(FIFOScheduler):
    """Hands a freed actor to the newest trial.

    An older one has an actor on its way, and would cancel it by taking this one. With trials
    shorter than an actor's start, that core would never be used.
    """

    def __init__(self, relay: Relay) -> None:
        super().__init__()
        self.relay = relay
        self._order: dict[Trial, int] = {}

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        self._order[trial] = len(self._order)

    def on_trial_error(self, tune_controller: Any, trial: Trial) -> None:
        # A callback could do this too, but given any, Tune spends a second importing MLflow.
        self.relay.lost(trial)

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        live = tune_controller.get_live_trials()
        live -= {trial for trial in live if trial.is_finished()}  # Tune leaves lost trials in
        pending = [trial for trial in live if trial.status == Trial.PENDING]
        return max(pending, key=self._order.__getitem__, default=None)


def _trainable(name: str, threads: int) -> type:
    """A stand-in that becomes the named class in the worker, so torch is not imported here."""

    class Trainable(tune.Trainable):
        def setup(self, config: dict[str, Any]) -> None:
            gc.disable()  # torch's import makes many objects and little garbage
            self.inner = pkgutil.resolve_name(name)(config["parcel"].content[0], threads)
            gc.freeze()  # and no trial pays for looking through them
            gc.enable()

        def reset_config(self, new_config: dict[str, Any]) -> bool:
            return True

        def step(self) -> dict[str, Any]:
            _, task, offered = self.config["parcel"].take()
            return {"done": True, "parcel": Parcel(self.inner.run(task, offered))}

    return Trainable


def run(setup: Setup, channel: Channel, inbox: queue.Queue, scratch: Path) -> None:
    """Never returns. `inbox` gives the data set, and then tasks."""
    relay = Relay(channel, inbox, setup, ray.put(inbox.get()))
    resources: dict[str, float] = {"CPU": setup.cpus, "memory": relay.memory}
    tune.run(
        _trainable(setup.worker, setup.cpus),
        search_alg=relay,
        scheduler=NewestFirst(relay),
        num_samples=-1,
        resources_per_trial=tune.PlacementGroupFactory([resources]),
        reuse_actors=True,
        name="tune",
        storage_path=str(scratch),
        trial_dirname_creator=lambda trial: trial.trial_id,
        verbose=0,
    )
