"""A sweep whose workers sleep in place of training, so that only the engine's own cost is left.

It runs from a copy of the package in which this file replaces tune/worker.py.
"""

import json
import math
import random
import shutil
import socket
import sys
import time
from pathlib import Path

import dctppdc
from dctppdc.config.metrics import METRICS
from dctppdc.tune.tasks import Outcome, Task

EPOCHS = 5
_SECONDS = Path(__file__).with_name("seconds.json")  # how long each task sleeps


class Worker:
    """Sleeps for the time asked, give or take a fifth, and makes up plausible metrics."""

    def __init__(self, data: object, threads: int) -> None:
        self.seconds = json.loads(_SECONDS.read_bytes())

    def run(self, task: Task, offered: dict) -> tuple[Outcome, dict]:
        started, settings = time.time(), task.settings
        time.sleep(self.seconds[task.id] * random.uniform(0.8, 1.2))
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
            epochs=[{"epoch": n + 1, "loss": 1.0} | scores for n in range(EPOCHS)],
            weights=bytes(100_000),
        )
        return outcome, {}


def prepare(folder: Path, seconds: list[float]) -> list[str]:
    """The command that, run in `folder`, sweeps into results/sweep with a trial for each time."""
    package = shutil.copytree(Path(dctppdc.__file__).parent, folder / "dctppdc")
    shutil.copy(__file__, package / "tune/worker.py")
    (package / "tune" / _SECONDS.name).write_text(json.dumps(seconds))
    space = {
        "preprocessing": ["dct", "dct_end"],
        "truncation": {"low": 2, "high": 8},
        "hidden_width": {"low": 8, "high": 1024, "log": True},
        "dropout": {"low": 0, "high": 0.5},
        "epochs": EPOCHS,
        "learning_rate": 0.0001,
    }
    spec = {"data": "digits", "space": space, "trials": len(seconds), "repeats": 0}
    (folder / "sweep.yaml").write_text(json.dumps(spec))
    return [sys.executable, "-m", "dctppdc", "sweep", "sweep.yaml"]
