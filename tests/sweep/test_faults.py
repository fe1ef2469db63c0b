"""Run the same command again and it carries on."""

import os
import random
import re
import resource
import signal
import subprocess
import time

import psutil
import pytest
from support import CLI, LAUNCH, mlflow_runs, processes_in, run

from dctppdc.config.settings import identity
from dctppdc.results.record import Record

KILLS = int(os.environ.get("DCTPPDC_TEST_KILLS", "4"))
SPEC = """
data: digits
search: random
repeats: 0
space: {preprocessing: [dct, pca], hidden_width: {low: 8, high: 64}, epochs: 60}
"""
MODELS = """
import os, time
import torch
from helper import width

class NaN(torch.nn.Linear):
    def forward(self, x):
        return super().forward(x) * (float("nan") if self.training else 1)

def make(shape, classes, settings):
    fault = settings["fault"]
    if fault == "raises":
        raise RuntimeError("no such layer")
    if fault == "hangs":
        time.sleep(600)
    if fault == "dies once" and not os.path.exists("died"):
        open("died", "w").close()
        os._exit(1)
    layer = NaN if fault == "diverges" else torch.nn.Linear
    return torch.nn.Sequential(torch.nn.Flatten(), layer(width(shape), classes))
"""


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def start(folder, *options, **how):
    with (folder / "shown").open("a") as shown:
        return subprocess.Popen([*LAUNCH, "a.yaml", *options], cwd=folder, stdout=shown, **how)


def finished(folder):
    return Record(folder / "results/a").trials


def assert_whole(folder, total):
    trials = finished(folder)
    assert [each.trial for each in trials] == list(range(total))
    assert len({identity(each.settings) for each in trials}) == total
    shown = re.findall(
        r"^trial (\d+) complete: .*? ([\d.]+%)", (folder / "shown").read_text(), re.M
    )
    assert len({number for number, _ in shown}) == len(shown) > 0
    for number, accuracy in shown:
        assert f"{trials[int(number)].metrics['accuracy']:.2%}" == accuracy
    runs = mlflow_runs(folder, "a")
    assert [each.data.metrics["accuracy"] for each in runs] == [
        t.metrics["accuracy"] for t in trials
    ]


def test_kills_at_random_moments_lose_and_double_nothing(tmp_path):
    (tmp_path / "a.yaml").write_text(SPEC)
    draw, launcher, endless = random.Random(0), None, "--set=trials=100000"

    def workers():
        return [p for p in processes_in(tmp_path) if ".train" in " ".join(p.info["cmdline"])]

    for kill in range(KILLS):
        count, launcher = len(finished(tmp_path)), launcher or start(tmp_path, endless)
        victim = ("worker", "launcher", "starting launcher", "everything")[kill % 4]
        if victim == "starting launcher":
            time.sleep(draw.uniform(0, 6))
        else:
            until(lambda: len(finished(tmp_path)) > count)  # noqa: B023
            time.sleep(draw.uniform(0, 0.5))
        if victim == "worker":
            draw.choice(until(workers)).kill()
            continue
        doomed = psutil.Process(launcher.pid).children(recursive=True) * (victim == "everything")
        launcher.kill()
        subprocess.run(["kill", "-9", *(str(each.pid) for each in doomed)], capture_output=True)
        launcher.wait()
        launcher = None
        until(lambda: not processes_in(tmp_path), 30)
    if launcher:
        launcher.terminate()
        launcher.wait()
    total = len(finished(tmp_path)) + 5
    assert start(tmp_path, f"--set=trials={total}").wait() == 0
    assert_whole(tmp_path, total)


def test_signals_a_second_launch_and_a_full_disk(tmp_path):
    (tmp_path / "a.yaml").write_text(SPEC)
    for number in (signal.SIGINT, signal.SIGTERM):
        count, launcher = len(finished(tmp_path)), start(tmp_path, "--set=trials=100000")
        until(lambda: len(finished(tmp_path)) > count)  # noqa: B023
        if number == signal.SIGINT:
            assert "running already" in run(*LAUNCH, "a.yaml", cwd=tmp_path, status=2).stderr
        launcher.send_signal(number)
        assert launcher.wait() == 130
        assert not processes_in(tmp_path)
        assert (tmp_path / "results/a/model/model.json").exists()

    # A limit on the launcher's file sizes fails its writes as a full disk does, in mid-line.
    count = len(finished(tmp_path))
    launcher = start(tmp_path, "--set=trials=100000", stderr=subprocess.PIPE, text=True)
    until(lambda: len(finished(tmp_path)) > count)
    room = (tmp_path / "results/a/record.jsonl").stat().st_size + 9000
    psutil.Process(launcher.pid).rlimit(resource.RLIMIT_FSIZE, (room, room))
    _, error = launcher.communicate()
    assert launcher.returncode == 1
    assert error.startswith("error: ")
    assert not processes_in(tmp_path)

    total = len(finished(tmp_path)) + 2
    assert start(tmp_path, f"--set=trials={total}").wait() == 0
    assert_whole(tmp_path, total)


@pytest.fixture
def project(tmp_path):
    (tmp_path / "specs").mkdir()
    (tmp_path / "specs/models.py").write_text(MODELS)
    (tmp_path / "specs/helper.py").write_text("from math import prod as width")
    (tmp_path / "specs/a.yaml").write_text(
        "data: digits\nsearch: grid\ntrial_minutes: 0.1\n"
        "space: {preprocessing: dct, truncation: 5, model: 'models:make', epochs: 3}"
    )
    return tmp_path


def test_faulty_trials_are_recorded_and_the_sweep_goes_on(project):
    faults = "--set=space.fault=[none, raises, hangs, diverges, dies once]"
    run(*LAUNCH, "specs/a.yaml", faults, cwd=project)
    trials = finished(project)
    assert {each.settings["fault"]: each.error for each in trials} == {
        "none": None,
        "dies once": None,
        "raises": "RuntimeError: no such layer (models, line 13)",
        "hangs": "TimeoutError: the trial passed its limit of 6 s (models, line 15)",
        "diverges": "FloatingPointError: training diverged: the loss is nan in epoch 1",
    }
    assert (project / "died").exists()
    states = [each.info.status for each in mlflow_runs(project, "a")]
    assert states == ["FAILED" if each.error else "FINISHED" for each in trials]

    (project / "specs/helper.py").write_text("width = None")
    refused = run(*LAUNCH, "specs/a.yaml", faults, cwd=project, status=2)
    assert "other code for models:make" in refused.stderr
    run(*CLI, "predict", "results/a/model", "digits", "-o", "out.csv", cwd=project)
    assert len((project / "out.csv").read_text().splitlines()) == 1 + 1797


LEAKING = """
import torch

LEAKED = []

def make(shape, classes, settings):
    LEAKED.append(b"x" * (100 << 20))
    with open("leaks", "a") as file:
        print(len(LEAKED), file=file)
    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.LazyLinear(classes))
"""


def test_a_worker_that_leaks_is_replaced_and_no_trial_fails(project):
    (project / "specs/models.py").write_text(LEAKING)
    options = ["--set=space.hidden_width={low: 1, high: 20}", "--set=folds=1"]
    run(*LAUNCH, "specs/a.yaml", *options, cwd=project)
    assert [each.status for each in finished(project)] == ["complete"] * 20
    assert max(map(int, (project / "leaks").read_text().split())) <= 7


def test_a_sweep_whose_trials_all_fail_stops_early(project):
    options = ["--set=space.fault=raises", "--set=space.hidden_width={low: 1, high: 500}"]
    done = run(*LAUNCH, "specs/a.yaml", *options, cwd=project, status=1)
    assert (
        done.stderr == "error: no trial completed: RuntimeError: no such layer (models, line 13)\n"
    )
    assert len(finished(project)) == 8


def test_a_time_limit_ends_the_launch(tmp_path):
    (tmp_path / "a.yaml").write_text(SPEC + "minutes: 0.001")
    assert "time limit" in run(*LAUNCH, "a.yaml", cwd=tmp_path, status=1).stderr
    assert not processes_in(tmp_path)
