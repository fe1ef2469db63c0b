"""What several test modules share."""

import functools
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from dctppdc import data
from dctppdc.config import spec
from dctppdc.config.declarations import Profile
from dctppdc.config.settings import applies, with_defaults
from dctppdc.config.space import Space
from dctppdc.data import Dataset, Split
from dctppdc.results.packing import pack
from dctppdc.results.record import Header, Launch, Record, Trial

ROOT = Path(__file__).parents[1]
LAUNCH = [sys.executable, str(ROOT / "launch.py")]
CLI = [sys.executable, "-m", "dctppdc"]


MNIST_5K = Profile("image", (1, 28, 28), 5000, 10, folds=1, balanced_rows=5000)
TABLE = replace(MNIST_5K, kind="table", shape=(11,))


def settings(preprocessing, **changes):
    """Small, with every setting stated, and `scaling` too so that they fit either kind of data."""
    small = {"preprocessing": preprocessing, "truncation": 3, "epochs": 2, "hidden_width": 16}
    small |= {"dropout": 0.2, "learning_rate": 0.003, "weight_decay": 0.0}
    given = {k: v for k, v in small.items() if applies(k, small | changes, "table")}
    return with_defaults(given | changes, TABLE)


def blobs(shape, dtype=np.float32, rows=300, classes=3, seed=0):
    """Noisy copies of one pattern per class."""
    random = np.random.default_rng(seed)
    patterns = random.uniform(0.2, 0.8, (classes, *shape))

    def split(count):
        y = np.sort(np.arange(count) % classes)
        x = (patterns[y] + random.normal(0, 0.1, (count, *shape))).clip(0, 1)
        return Split((x * 255 if dtype == np.uint8 else x).astype(dtype), y)

    kind = ("table", "signal", "image")[len(shape) - 1]
    return Dataset(split(rows), split(60), split(60), classes, kind)


@functools.cache
def loaded(source, seed=0, folds=1):
    """With `folds=1`, the three splits whatever the data's size."""
    share = 0.2 if source in ("wine", "breast-cancer") and folds == 1 else None
    return data.load(data.DataSpec(source=source, test_share=share), Path(), seed, folds=folds)


def launch_of(spec, loaded):
    samples = loaded.samples
    labels = pack(samples.y[samples.scored_rows()])
    known = {"data": loaded.info, "profile": samples.profile, "labels": labels}
    return Launch(started=0, spec=spec, base=".", versions={}, **known)


def space_of(data=MNIST_5K, /, **written):
    read = spec.read({"data": "digits"} | written).spec
    (space := Space(read, data)).check(read, "spec")
    return read, space


def new_record(folder, **written):
    record = Record(folder)
    record.append(Header(id="a", name="a"))
    record.append(launch_of(spec.read({"data": "digits"} | written).spec, loaded("digits")))
    return record


def trial(number, accuracy, seconds, features=10, method="dct", **fields):
    metrics = {
        "accuracy": accuracy,
        "total_seconds": seconds,
        "train_seconds": seconds,
        "preprocess_seconds": 0.0,
        "features": features,
        "compression_ratio": 100 / features,
    }
    given = {"status": "complete", "seed": 0, "settings": settings(method), "metrics": metrics}
    return Trial(trial=number, started=0, finished=1, **given | fields)


def run(*command, cwd, status=0, env=None):
    done = subprocess.run(
        [str(part) for part in command],
        cwd=cwd,
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stdout + done.stderr, done.stdout + done.stderr
    return done


def processes_in(folder):
    """Live processes working in a test's own folder: those that its sweeps started."""
    return [
        process
        for process in psutil.process_iter(["cwd", "status", "cmdline"])
        if process.info["cwd"] == str(folder)
        and process.info["status"] != psutil.STATUS_ZOMBIE
        and process.pid != os.getpid()
    ]


def mlflow_runs(folder, name):
    """The runs of trials, by trial number."""
    import mlflow

    client = mlflow.MlflowClient(f"sqlite:///{folder}/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name(name).experiment_id], max_results=5000)
    assert not [each for each in runs if each.info.status == "RUNNING"]
    runs = [each for each in runs if "trial" in each.data.tags]
    return sorted(runs, key=lambda each: int(each.data.tags["trial"]))
