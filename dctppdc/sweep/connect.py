"""Starting a private local Ray or joining the user's, and counting what it can run."""

import os
import socket
from pathlib import Path
from unittest import mock
from urllib.parse import urlsplit

import joblib
import ray
from ray._private.node import Node

import dctppdc
from dctppdc.errors import InputError
from dctppdc.sweep.engine import WORKER_ENVIRONMENT
from dctppdc.sweep.messages import Nodes, Setup


def connect(setup: Setup, scratch: Path) -> None:
    if setup.address is None:
        _start(setup, scratch)
    else:
        _join(setup, setup.address)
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
    with mock.patch.multiple(Node, **dict.fromkeys(unwanted, mock.DEFAULT)):
        ray.init(
            address="local",
            num_cpus=joblib.cpu_count(),  # unlike Ray's count, it heeds affinity as well as quota
            num_gpus=0,
            include_dashboard=False,
            log_to_driver=False,
            _temp_dir=str(scratch),
        )


def _join(setup: Setup, address: str) -> None:
    try:
        if address != "auto":
            # Ray would try a dead address for many minutes.
            where = urlsplit(address if "://" in address else f"//{address}")
            socket.create_connection((where.hostname, where.port or 6379), timeout=5).close()
        modules = [Path(dctppdc.__file__).parent]
        modules += [path for folder in setup.code for path in folder.glob("[!_.]*")]
        ray.init(
            address=address,
            log_to_driver=False,
            runtime_env={"py_modules": list(map(str, modules)), "env_vars": WORKER_ENVIRONMENT},
        )
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise InputError(f"cannot use the Ray cluster at {address}: {error}") from None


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
