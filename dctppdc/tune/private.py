"""Every use of Ray's private names. tests/tune/test_tuning.py checks the effect of each.

They apply in the driver's own process, and never to a user's cluster. docs/performance.md says
what each saves.
"""

import functools
import importlib
import os
import time
from typing import Any

from ray._private import ray_constants, utils
from ray._private.node import Node

# What a worker calls first. Its imports make many objects and little garbage.
SETUP_HOOK = "gc.disable"
_RAYLET_WAIT_SECONDS = 3  # after this, Ray's own wait takes over
_POLL_SECONDS = 0.02


def trim_local_ray() -> None:
    """Call this before `ray.init`."""
    # `ray.init` has no switch for these three processes. A sweep needs none of them, and the first
    # asks cloud metadata addresses where it is, even with usage statistics off.
    for name in ("start_api_server", "start_monitor", "start_log_monitor"):
        _replace(Node, name, lambda *args, **kwargs: None)

    # If Ray thinks that the dashboard's libraries are missing, its agent starts no web server. That
    # server's port is fixed, and the agent tries for seconds if another Ray or sweep holds it.
    _replace(utils, "get_dashboard_dependency_error", ImportError)

    # The public way to give a hook is a runtime environment, which rules out prestarted workers.
    os.environ[ray_constants.WORKER_PROCESS_SETUP_HOOK_ENV_VAR] = SETUP_HOOK

    # Ray looks for its new raylet once a second. This imports Tune meanwhile, then looks often.
    start_raylet = Node.start_raylet

    def start_and_wait(node: Node, *args: Any, **kwargs: Any) -> None:
        start_raylet(node, *args, **kwargs)
        importlib.import_module("ray.tune")
        deadline = time.monotonic() + _RAYLET_WAIT_SECONDS
        while not node.get_gcs_client().get_all_node_info() and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)

    _replace(Node, "start_raylet", start_and_wait)


def share_environment_with_actors() -> None:
    """Call this after `ray.init`, which imports Tune.

    Tune gives its actors a setting for Lightning's trainer, which no trial uses, and variables
    that local workers inherit anyway. An actor with any variable cannot use a prestarted worker,
    and its own worker imports Ray twice.
    """
    class_cache = importlib.import_module("ray.tune.execution.class_cache")
    class_cache.DEFAULT_ENV_VARS.clear()
    class_cache.ENV_VARS_TO_PROPAGATE.clear()


def trim_trials() -> None:
    """Call this before `tune.run`. A trial then takes two remote calls: `reset` and `train`."""
    trial = importlib.import_module("ray.tune.experiment.trial")
    # For each trial, Tune asks Ray's control store for the same trainable several times.
    for name in ("validate_trainable", "get_trainable_cls"):
        _replace(trial, name, functools.cache(getattr(trial, name)))

    # Twice a trial, Tune asks the actor for its host and process, for a table that is never shown.
    def set_ray_actor(self: Any, actor: Any) -> None:
        self.temporary_state.ray_actor = actor

    _replace(trial.Trial, "set_ray_actor", set_ray_actor)


def _replace(owner: object, name: str, value: object) -> None:
    getattr(owner, name)  # fails if Ray has renamed it, before anything can call out
    setattr(owner, name, value)
