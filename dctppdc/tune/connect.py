"""Starting a private local Ray or joining the user's, and counting what it can run."""

import importlib
import os
import socket
import time
from pathlib import Path
from typing import Any
from unittest import mock
from urllib.parse import urlsplit

import joblib
import ray
from ray._private.node import Node
from ray._private.services import find_node_ids

import dctppdc
from dctppdc.errors import InputError
from dctppdc.tune.engine import WORKER_ENVIRONMENT
from dctppdc.tune.messages import Nodes, Setup


def connect(setup: Setup, scratch: Path) -> None:
    if setup.address is None:
        _start(setup, scratch)
    else:
        _join(setup, setup.address, scratch)
    most = max(cores for _, cores in nodes(1, 1).cores)
    if 0 < most < setup.cpus:
        raise InputError(
            f"cpus_per_trial is {setup.cpus}, but no machine has more than {most} cores; "
            f"use {most} or less."
        )


def _start(setup: Setup, scratch: Path) -> None:
    os.environ["PYTHONPATH"] = os.pathsep.join([*map(str, setup.code), os.environ["PYTHONPATH"]])
    # Ray has no switch for these three processes. A sweep needs none, they take two CPU seconds
    # to start, and the first asks cloud metadata addresses where it is, usage statistics or not.
    unwanted = ("start_api_server", "start_monitor", "start_log_monitor")
    start_raylet = Node.start_raylet

    def start_and_wait(node: Node, *args: Any, **kwargs: Any) -> None:
        """Ray looks for its raylet once a second. Import Tune meanwhile, then look more often."""
        start_raylet(node, *args, **kwargs)
        importlib.import_module("ray.tune")
        for _ in range(150):
            if node.get_gcs_client().get_all_node_info():
                break
            time.sleep(0.02)

    with (
        mock.patch.multiple(Node, **dict.fromkeys(unwanted, mock.DEFAULT)),
        mock.patch.object(Node, "start_raylet", start_and_wait),
        # Told that the dashboard's libraries are missing, Ray's agent starts without them.
        mock.patch("ray._private.utils.get_dashboard_dependency_error", return_value=ImportError()),
    ):
        ray.init(
            address="local",
            num_cpus=joblib.cpu_count(),  # unlike Ray's count, it heeds affinity as well as quota
            num_gpus=0,
            include_dashboard=False,
            log_to_driver=False,
            _temp_dir=str(scratch),
        )


def _join(setup: Setup, address: str, scratch: Path) -> None:
    # Ray puts this folder first on every worker's path, where a stale checkout might lie.
    os.chdir(scratch)
    os.environ["RAY_OVERRIDE_JOB_RUNTIME_ENV"] = "1"  # or Ray refuses a job's own `py_modules`
    modules = [Path(dctppdc.__file__).parent]
    modules += [p for folder in setup.code for p in folder.glob("*") if p.name != "__pycache__"]
    try:
        _check(address)
        ray.init(
            address=address,
            log_to_driver=False,
            runtime_env={
                "py_modules": list(map(str, modules)),
                "excludes": ["__pycache__"],
                "env_vars": WORKER_ENVIRONMENT,
            },
        )
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        # Ray wraps a version mismatch in a failure to connect.
        cause = " ".join(str(error.__cause__ or error).split())
        raise InputError(f"cannot use the Ray cluster at {address}: {cause}") from None


def _check(address: str) -> None:
    """Refuse at once what Ray would try for minutes."""
    if "://" in address:
        # Ray Client would move Tune to the cluster, away from the launcher that feeds it.
        raise ValueError(
            "give the head's own HOST:PORT (6379 by default), or `auto`. Ray Client and dashboard "
            "addresses cannot run a sweep; from outside a cluster, use `dctppdc submit`."
        )
    if address != "auto":
        where = urlsplit(f"//{address}")
        if not (where.hostname and where.port):
            raise ValueError("write it as HOST:PORT, such as head:6379, or as `auto`.")
        try:
            socket.create_connection((where.hostname, where.port), timeout=5).close()
        except OSError as error:
            raise OSError(f"nothing answers there ({error}); check it with `ray status`.") from None
    if not find_node_ids():
        head = "HOST:PORT" if address == "auto" else address
        raise ValueError(
            "no Ray node runs on this machine, and a sweep needs one. Use `dctppdc submit`, or "
            f"join first with `ray start --address={head} --num-cpus=0`."
        )


def _alive() -> list[dict]:
    return [node for node in ray.nodes() if node["Alive"]]


def memory_request(setup: Setup) -> int:
    """What a trial asks of Ray. The estimate is rough, so a node always gets at least one."""
    sizes = [node["Resources"] for node in _alive()]
    most = max((size.get("memory", 0) for size in sizes if size.get("CPU")), default=setup.memory)
    return int(min(setup.memory, most))


def nodes(cpus: int, memory: float) -> Nodes:
    cores, slots, unlimited = [], 0, 0
    for node in _alive():
        has = node["Resources"]
        cores.append((node["NodeManagerHostname"], int(has.get("CPU", 0))))
        unlimited += cores[-1][1] // cpus
        slots += min(cores[-1][1] // cpus, int(has.get("memory", 0) // memory))
    return Nodes(sorted(cores), slots, slots < unlimited)
