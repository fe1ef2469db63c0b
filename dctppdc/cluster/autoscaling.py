"""Asking an autoscaler for room. It would not grow otherwise, as Tune runs only what fits.

A Ray cluster has one resource request. Each call replaces it, and it outlives its caller. So no
job makes that call: each holds a lease with one actor, which requests the sum of the leases.
"""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import ray
from ray.autoscaler.sdk import request_resources
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
from ruamel.yaml import YAML

LEASE_SECONDS = 10
_RENEW_SECONDS = 1
_MOST_TRIALS = 1000  # per job; the autoscaler looks at no more than this
_CONFIG = "~/ray_bootstrap_config.yaml"  # `ray up` puts it on the head, with each node type's cores


def fitting(bundles: list[dict], config: dict[str, Any]) -> list[dict]:
    """As much of a request as the cluster of this file has room for.

    Autoscaler v2 starts no node at all for a request that it cannot meet in full.
    """
    types = config.get("available_node_types", {})
    cores = {name: each.get("resources", {}).get("CPU") for name, each in types.items()}
    # A list of machines states no cores. It runs under v1, which goes as far as it can.
    if not (bundles and cores) or None in cores.values():
        return bundles
    widest = max(bundle["CPU"] for bundle in bundles)
    slots = {name: int(count // widest) for name, count in cores.items()}
    # The autoscaler chooses among the types, so count on the smallest that can hold a trial.
    workers = sorted(
        slots[name]
        for name, each in types.items()
        for _ in range(each["max_workers"] if slots[name] else 0)
    )
    room = slots[config["head_node_type"]] + sum(workers[: config["max_workers"]])
    if len(bundles) <= room:
        return bundles
    needed = math.ceil(sum(bundle["CPU"] for bundle in bundles) / widest)
    return [{"CPU": widest}] * min(room, needed)


def _config() -> dict[str, Any]:
    with suppress(OSError):
        return YAML(typ="safe").load(Path(_CONFIG).expanduser().read_bytes())
    return {}


class Leases:
    """It stays until Ray stops. If it is killed, Ray starts it again and the jobs renew."""

    def __init__(self) -> None:
        self._leases: dict[str, tuple[float, list[dict]]] = {}  # by job: its end and its bundles
        threading.Thread(target=self._request, daemon=True).start()

    def renew(self, job: str, trials: int, cpus: int, seconds: float) -> None:
        self._leases[job] = time.monotonic() + seconds, [{"CPU": cpus}] * trials

    def _request(self) -> None:
        requested, config = None, _config()
        while True:
            held = [each for end, each in list(self._leases.values()) if end > time.monotonic()]
            if (wanted := fitting(list(chain(*held)), config)) != requested:
                with suppress(ray.exceptions.RayError):  # a busy head; the next round tries again
                    request_resources(bundles=wanted)
                    requested = wanted
            time.sleep(_RENEW_SECONDS)


def keep_requesting(trials: Callable[[], int], cpus: int) -> None:
    """Ask for room for so many trials until this process ends, however it does.

    Call this on the head, after `ray.init`.
    """
    context = ray.get_runtime_context()
    leases: Any = ray.remote(Leases).options(
        name="leases",
        namespace="dctppdc",
        get_if_exists=True,
        lifetime="detached",
        max_restarts=-1,
        num_cpus=0,
        scheduling_strategy=NodeAffinitySchedulingStrategy(context.get_node_id(), soft=False),
    )
    actor, job = leases.remote(), context.get_job_id()

    def renew() -> None:
        while True:
            actor.renew.remote(job, min(trials(), _MOST_TRIALS), cpus, LEASE_SECONDS)
            time.sleep(_RENEW_SECONDS)

    threading.Thread(target=renew, daemon=True).start()
