"""Running MLflow's own commands on loopback, and reading back what a store holds."""

import hashlib
import os
import shlex
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy
from mlflow import MlflowClient
from mlflow.tracking._tracking_service.utils import _artifact_repos_cache

from dctppdc.model.manifest import FORMAT, MANIFEST, WEIGHTS, Manifest
from dctppdc.results.front import front
from dctppdc.tracking.address import SERVING_PORT, Address
from dctppdc.tracking.mirror import Mirror
from dctppdc.tracking.notes import NOTE_TAG

STATUS = {"complete": "FINISHED", "stopped": "KILLED", "failed": "FAILED"}


def store(folder):
    return sqlalchemy.URL.create("sqlite", database=str(folder / "mlflow.db")).render_as_string()


def connect(record, uri):
    """What the tracking process does, without the process."""
    _artifact_repos_cache.clear()
    return Mirror(record, Address(uri, uri, ()), lambda _: None, lambda: None)


def sync(record, uri):
    mirror = connect(record, uri)
    mirror.add_trials()
    mirror.add_results()
    return mirror.add_model()


def put_model(record, weights=b"a", trial=0):
    """A model that can be logged, but not loaded."""
    folder, digest = record.folder / "model", hashlib.sha256(weights).hexdigest()
    folder.mkdir(exist_ok=True)
    (folder / WEIGHTS).write_bytes(weights)
    described = record.trials[trial].model_dump(include={"trial", "seed", "settings", "metrics"})
    manifest = Manifest(
        format=FORMAT, digest=digest, sweep="demo", schema=record.data.schema_, **described
    )
    (folder / MANIFEST).write_text(manifest.model_dump_json())


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)


def serving(*arguments, port, folder, env=None):
    """Run `mlflow ARGUMENTS` in `folder`, from when it answers until the block ends."""
    command = shlex.join(["mlflow", *map(str, arguments), "--workers", "1", "--port", str(port)])
    return running(command, port, folder, env)


@contextmanager
def running(command, port, folder, env=None, python=sys.executable):
    """Likewise for a line of shell, with the programs of that Python's environment."""
    path = os.pathsep.join([str(Path(python).parent), os.environ["PATH"]])
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "PATH": path}
    for name in ("MLFLOW_TRACKING_URI", "PYTHONPATH"):
        environment.pop(name, None)
    process = subprocess.Popen(
        command, shell=True, cwd=folder, env=environment | (env or {}), start_new_session=True
    )

    def answers():
        assert process.poll() is None
        try:
            return urllib.request.urlopen(f"http://127.0.0.1:{port}/health").read() is not None
        except OSError:
            return False

    try:
        until(answers)
        yield f"http://127.0.0.1:{port}"
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def all_runs(uri, name="demo"):
    client = MlflowClient(uri)
    experiment = client.get_experiment_by_name(name)
    return client.search_runs([experiment.experiment_id]) if experiment else []


def runs_of(uri, name="demo"):
    """The trials' runs in order, and the summaries."""
    runs = all_runs(uri, name)
    trials = [run for run in runs if "trial" in run.data.tags]
    trials.sort(key=lambda run: int(run.data.tags["trial"]))
    return trials, [run for run in runs if run.info.run_name == "summary"]


def serve_command(uri, port, name="demo"):
    """The command that the summary shows, but for its port."""
    command = runs_of(uri, name)[1][0].data.tags[NOTE_TAG].splitlines()[-1]
    assert command.endswith(f" --port {SERVING_PORT}")
    return command.removesuffix(str(SERVING_PORT)) + str(port)


def assert_mirrored(record, uri, name="demo"):
    runs, others = runs_of(uri, name)
    best = front(record.trials, record.spec.objectives)
    assert [(run.info.run_name, run.info.status) for run in others] == [("summary", "FINISHED")]
    for trial, run in zip(record.trials, runs, strict=True):
        assert run.data.tags["trial"] == str(trial.trial)
        assert run.info.status == STATUS[trial.status]
        assert run.data.tags["pareto"] == str(trial in best)
        assert run.data.params == {key: str(value) for key, value in trial.settings.items()}
        assert trial.metrics.items() <= run.data.metrics.items()
        assert run.data.metrics.get("repeats", 0) == len(record.repeats.get(trial.trial, []))
