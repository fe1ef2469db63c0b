"""The engine on a real local Ray: what Tune is shown of a trial, and which processes run."""

import os
import pickle
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import psutil
import pytest
from support import LAUNCH, loaded, run, settings

from dctppdc.errors import SweepError
from dctppdc.tune.engine import Engine
from dctppdc.tune.messages import Setup
from dctppdc.tune.tasks import Outcome, Task

# The real driver, with a callback through which Tune reports each trial as it keeps it.
WATCHED_DRIVER = """
import pickle, sys, ray
from dctppdc.tune import driver

def init(*args, init=ray.init, **kwargs):
    init(*args, **kwargs)
    open("tune imported during init", "w").write(str("ray.tune" in sys.modules))
    from ray import tune

    class Watch(tune.Callback):
        def on_trial_complete(self, iteration, trials, trial):
            with open(f"{trial.config['truncation']}.pickle", "wb") as file:
                pickle.dump((trial.evaluated_params, trial.config, trial.last_result), file)
            open("calls", "a").write(" ".join(calls) + "\\n")
            calls.clear()

    def noted(function, name):
        return lambda *args, **kwargs: calls.append(name(*args)) or function(*args, **kwargs)

    calls, method, registry = [], ray.actor.ActorMethod, tune.registry
    method.remote = noted(method.remote, lambda self, *args: self._method_name)
    registry._internal_kv_get = noted(registry._internal_kv_get, lambda key: "registry")

    tune.run = lambda *args, run=tune.run, **kwargs: run(*args, **kwargs, callbacks=[Watch()])

ray.init = init
driver.main()
"""
MODEL = """
import gc, math, os, ray
from torch import nn
def build(shape, classes, settings):
    if settings["truncation"] == 4:
        os._exit(1)
    open("collecting", "w").write(f"{gc.isenabled()} {gc.get_freeze_count() > 0}")
    open("home", "w").write(os.environ["HOME"])
    open("runtime env", "w").write(ray.get_runtime_context().get_runtime_env_string())
    return nn.Sequential(nn.Flatten(), nn.Linear(math.prod(shape), classes))
"""
TASKS = [
    Task(0, settings("dct", truncation=2), seed=0, score="accuracy"),
    Task(1, settings("pca", truncation=3, model="own:build"), seed=0, score="accuracy"),
    Task(
        2, settings("dct", truncation=4, model="own:build"), seed=0, score="accuracy"
    ),  # ends its worker
    Task(3, settings("pca", truncation=5), seed=0, score="accuracy"),
]


def outcome(engine):
    while not isinstance(message := engine.receive(timeout=120), Outcome):
        assert message is not None
    return message


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    folder, popen = tmp_path_factory.mktemp("tune"), subprocess.Popen
    (folder / "own.py").write_text(MODEL)

    def watched(command, **options):
        return popen([sys.executable, "-c", WATCHED_DRIVER, *command[-2:]], cwd=folder, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(subprocess, "Popen", watched)
        engine = Engine(local=True)
    with closing(engine):
        engine.start(Setup(None, 1, 1e6, [folder]), loaded("digits").samples)
        outcomes = []
        for task in TASKS:  # one by one, so that one worker runs at a time
            made = {key for each in outcomes for key in each.charges}
            engine.send(replace(task, shares=tuple(made)))
            outcomes.append(outcome(engine))
        children = psutil.Process(engine.process.pid).children(recursive=True)
        commands = [" ".join(child.cmdline()) for child in children]
    return SimpleNamespace(folder=folder, outcomes=outcomes, commands=commands)


@pytest.mark.parametrize("task", TASKS[:2])
def test_a_trials_config_is_its_settings_and_its_result_holds_its_metrics(ran, task):
    kept = (ran.folder / f"{task.settings['truncation']}.pickle").read_bytes()
    suggested, config, result = pickle.loads(kept)
    assert suggested == config == result["config"] == task.settings
    sent = ran.outcomes[task.id]
    assert result["status"] == sent.status == "complete"
    assert "accuracy" in sent.metrics
    assert sent.metrics.items() <= result.items()
    assert sent.weights not in kept


def test_a_lost_worker_is_reported_and_the_next_one_is_given_its_shared_stage(ran):
    _, first, lost, later = ran.outcomes
    assert (lost.id, lost.status) == (2, "lost")
    assert "worker process has died" in lost.error
    (key,) = first.charges.keys() & later.charges.keys()
    assert later.charges[key] == first.charges[key]  # computed again, it would take another time


def test_a_trial_on_a_reused_actor_takes_two_remote_calls(ran):
    assert (ran.folder / "calls").read_text().splitlines()[1] == "reset train"


def test_garbage_is_collected_again_once_a_worker_has_started(ran):
    assert (ran.folder / "collecting").read_text() == "True True"


def test_a_users_model_sees_the_users_home(ran):
    assert (ran.folder / "home").read_text() == os.environ["HOME"]


def test_a_local_ray_starts_no_dashboard_and_no_monitor(ran):
    programs = [command.partition(" --")[0] for command in ran.commands]
    assert any("gcs_server" in program for program in programs)
    assert not [p for p in programs if p.endswith(("monitor.py", "dashboard.py"))]


def test_a_local_rays_agent_is_minimal(ran):
    (raylet,) = (command for command in ran.commands if "--dashboard_agent_command" in command)
    assert " --minimal " in raylet


def test_a_local_actor_has_no_runtime_environment(ran):
    assert (ran.folder / "runtime env").read_text() == "{}"


def test_tune_is_imported_while_the_raylet_starts(ran):
    assert (ran.folder / "tune imported during init").read_text() == "True"


def test_a_driver_that_dies_is_reported():
    with closing(Engine(local=True)) as engine:
        engine.process.kill()
        engine.start(Setup(None, 1, 1e6, []), bytes(1 << 20))
        engine.send(TASKS[0])
        with pytest.raises(SweepError, match="ended unexpectedly"):
            engine.receive(timeout=60)


def test_more_cores_than_this_machine_has_are_refused_before_the_data_is_read(tmp_path):
    (tmp_path / "a.yaml").write_text(f"data: absent.csv\ncpus_per_trial: {os.cpu_count() + 1}")
    for options in ([], ["--check"], ["--address=local"]):
        refused = run(*LAUNCH, "a.yaml", *options, cwd=tmp_path, status=2)
        assert "but this machine has" in refused.stderr
    # A cluster may have larger machines. `--check` does not contact it.
    check = [*LAUNCH, "a.yaml", "--check", "--set=data=digits"]
    run(*check, "--address=auto", cwd=tmp_path)
    run(*check, cwd=tmp_path, env={"RAY_ADDRESS": "auto"})
