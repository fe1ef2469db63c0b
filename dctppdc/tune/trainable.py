"""Tune's side of a worker. Every actor imports this module, so it needs nothing of the driver's."""

import gc
from dataclasses import dataclass
from typing import Any

from ray import tune

from dctppdc.core.stages import Stage
from dctppdc.tune.tasks import Outcome

INPUTS = "__inputs__"  # in a config: the task, and the shared stages that it can use
OUTPUTS = "__outputs__"  # in a result


@dataclass(repr=False)  # Tune formats each result for its debug log, which would include weights
class _Outputs:
    outcome: Outcome
    made: dict[str, Stage]  # the shared stages that the trial computed


class Trainable(tune.Trainable):
    """Runs one whole trial per step, in an actor that Tune reuses."""

    def setup(self, config: dict[str, Any], data: Any, threads: int) -> None:  # type: ignore[override]
        from dctppdc.tune.worker import Worker  # here, so that the driver does not import torch

        self.worker = Worker(data, threads)
        gc.freeze()  # no trial then pays for a collection that looks through those objects
        gc.enable()  # `private.SETUP_HOOK` turned it off

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        task, offered = self.config.pop(INPUTS)
        # Not the config's copy of the settings, from which Tune takes keys of its own.
        outcome, made = self.worker.run(task, offered)
        result = {"status": outcome.status, "done": True, OUTPUTS: _Outputs(outcome, made)}
        return outcome.metrics | result
