"""Starting a private local Ray or joining the user's, and counting what it can run."""

import os
import socket
from pathlib import Path
from urllib.parse import urlsplit

import joblib
import psutil
import ray

import dctppdc
from dctppdc.errors import InputError
from dctppdc.model import usercode
from dctppdc.tune import private
from dctppdc.tune.engine import WORKER_ENVIRONMENT
from dctppdc.tune.messages import Nodes, Setup

_CONNECT_SECONDS = 5


def connect(setup: Setup, scratch: Path) -> None:
    if setup.address is None:
        _start(setup)
    else:
        _join(setup, setup.address, scratch)
    most = max(cores for _, cores in nodes(1, 1).cores)
    if 0 < most < setup.cpus:
        raise InputError(
            f"cpus_per_trial is {setup.cpus}, but no machine has more than {most} cores; "
            f"use {most} or less."
        )


def _start(setup: Setup) -> None:
    os.environ["PYTHONPATH"] = os.pathsep.join([*map(str, setup.code), os.environ["PYTHONPATH"]])
    private.trim_local_ray()
    ray.init(
        address="local",
        num_cpus=joblib.cpu_count(),  # unlike Ray's count, it heeds affinity as well as quota
        num_gpus=0,
        include_dashboard=False,
        log_to_driver=False,
    )
    private.share_environment_with_actors()


def _join(setup: Setup, address: str, scratch: Path) -> None:
    # Ray puts this folder first on every worker's path, where a stale checkout might lie.
    os.chdir(scratch)
    os.environ["RAY_OVERRIDE_JOB_RUNTIME_ENV"] = "1"  # or Ray refuses a job's own `py_modules`
    modules = [Path(dctppdc.__file__).parent]
    modules += [p for folder in setup.code for p in usercode.top_modules(folder)]
    try:
        _check(address)
        ray.init(
            address=address,
            log_to_driver=False,
            runtime_env={
                "py_modules": list(map(str, modules)),
                "excludes": ["__pycache__"],
                "env_vars": dict(WORKER_ENVIRONMENT),  # Ray adds to it
                "worker_process_setup_hook": private.SETUP_HOOK,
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
            socket.create_connection((where.hostname, where.port), _CONNECT_SECONDS).close()
        except OSError as error:
            raise OSError(f"nothing answers there ({error}); check it with `ray status`.") from None
    if not _raylet_runs():
        head = "HOST:PORT" if address == "auto" else address
        raise ValueError(
            "no Ray node runs on this machine, and a sweep needs one. Use `dctppdc submit`, or "
            f"join first with `ray start --address={head} --num-cpus=0`."
        )


def _raylet_runs() -> bool:
    return any(
        process.info["name"] == "raylet" and process.info["status"] != psutil.STATUS_ZOMBIE
        for process in psutil.process_iter(["name", "status"])
    )


def _alive() -> list[dict]:
    return [node for node in ray.nodes() if node["Alive"]]


def memory_request(setup: Setup) -> int:
    """What a trial asks of Ray. The estimate is rough, so the largest node always fits a trial."""
    sizes = [node["Resources"] for node in _alive()]
    most = max((size.get("memory", 0) for size in sizes if size.get("CPU")), default=setup.memory)
    return int(min(setup.memory, most))


def nodes(cpus: int, memory: float) -> Nodes:
    cores, slots, slots_by_cores = [], 0, 0
    for node in _alive():
        count = int(node["Resources"].get("CPU", 0))
        cores.append((node["NodeManagerHostname"], count))
        slots_by_cores += count // cpus
        slots += min(count // cpus, int(node["Resources"].get("memory", 0) // memory))
    return Nodes(sorted(cores), slots, by_memory=slots < slots_by_cores)
