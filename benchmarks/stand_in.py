"""A sweep whose workers sleep in place of training, so that only the engine's own cost is left."""

import functools
import math
import random
import socket
import sys
import time
from unittest import mock

from dctppdc.config.metrics import METRICS
from dctppdc.tune.messages import Setup
from dctppdc.tune.tasks import Outcome, Task


class Sleeper:
    """Sleeps for 1000 x `learning_rate` x `epochs` seconds, give or take a fifth."""

    def __init__(self, data: object, threads: int) -> None:
        pass

    def run(self, task: Task, offered: dict) -> tuple[Outcome, dict]:
        started, settings = time.time(), task.settings
        time.sleep(1000 * settings["learning_rate"] * settings["epochs"] * random.uniform(0.8, 1.2))
        features = settings["truncation"] ** 2
        seconds = 1e-5 * features * settings["hidden_width"] * random.uniform(1, 1.2)
        scores = dict.fromkeys(
            ("accuracy", "balanced_accuracy"),
            0.95
            - 1 / (1 + features)
            - random.uniform(1, 1.2) / math.sqrt(9 + settings["hidden_width"]),
        )
        metrics = dict.fromkeys(METRICS, 0.5) | scores
        metrics |= {
            "train_seconds": seconds,
            "features": features,
            "compression_ratio": 64 / features,
        }
        outcome = Outcome(
            task.id,
            "complete",
            started,
            time.time(),
            host=socket.gethostname(),
            reference_seconds=1.0,
            metrics=metrics,
            epochs=[{"loss": 1.0} | scores] * settings["epochs"],
            weights=bytes(100_000),
        )
        return outcome, {}


def command(trials: int, seconds: float, *options: str) -> list[str]:
    return [sys.executable, "-m", __name__, str(trials), str(seconds), *options]


if __name__ == "__main__":
    from dctppdc import run_sweep

    trials, seconds, *address = sys.argv[1:]
    space = {
        "preprocessing": ["dct", "dct_end"],
        "truncation": {"low": 2, "high": 8},
        "hidden_width": {"low": 8, "high": 1024, "log": True},
        "dropout": {"low": 0, "high": 0.5},
        "epochs": 5,
        "learning_rate": max(1e-8, float(seconds) / 5000),
    }
    spec = {"data": "digits", "space": space, "trials": int(trials), "repeats": 0}
    sleeping = functools.partial(Setup, worker="benchmarks.stand_in:Sleeper")
    with mock.patch("dctppdc.sweep.launch.Setup", sleeping):
        run_sweep(spec, address=next(iter(address), None))
