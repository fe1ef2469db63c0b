"""Running MLflow's own commands on loopback, and reading back what a store holds."""

import os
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

from dctppdc.results.front import front

STATUS = {"complete": "FINISHED", "stopped": "KILLED", "failed": "FAILED"}


def store(folder):
    return sqlalchemy.URL.create("sqlite", database=str(folder / "mlflow.db")).render_as_string()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)


@contextmanager
def serving(*arguments, port, folder):
    """Run `mlflow ARGUMENTS` in `folder`, from when it answers until the block ends."""
    # MLflow starts its server by name, from PATH.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "PATH": path}
    environment.pop("MLFLOW_TRACKING_URI", None)
    command = [sys.executable, "-m", "mlflow", *arguments, "--workers", "1", "--port", str(port)]
    process = subprocess.Popen(command, cwd=folder, env=environment, start_new_session=True)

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


def runs_of(uri, name="demo"):
    """The trials' runs in order, and the other runs."""
    client = MlflowClient(uri)
    experiment = client.get_experiment_by_name(name)
    runs = client.search_runs([experiment.experiment_id]) if experiment else []
    trials = [run for run in runs if "trial" in run.data.tags]
    trials.sort(key=lambda run: int(run.data.tags["trial"]))
    return trials, [run for run in runs if "trial" not in run.data.tags]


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
