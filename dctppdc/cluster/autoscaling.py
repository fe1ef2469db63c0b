"""Asking an autoscaler for room. It would not grow otherwise, as Tune runs only what fits.

A Ray cluster has one resource request. Each call replaces it, and it outlives its caller. So no
job makes that call: each holds a lease with one actor, which requests the sum of the leases.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from typing import Any

import ray
from ray.autoscaler.sdk import request_resources
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

LEASE_SECONDS = 10
_RENEW_SECONDS = 1
_MOST_TRIALS = 1000  # per job; the autoscaler looks at no more than this


class Leases:
    """It stays until Ray stops. If it is killed, Ray starts it again and the jobs renew."""

    def __init__(self) -> None:
        self._leases: dict[str, tuple[float, list[dict]]] = {}  # by job: its end and its bundles
        threading.Thread(target=self._request, daemon=True).start()

    def renew(self, job: str, trials: int, cpus: int, seconds: float) -> None:
        self._leases[job] = time.monotonic() + seconds, [{"CPU": cpus}] * trials

    def _request(self) -> None:
        requested = None
        while True:
            held = [each for end, each in list(self._leases.values()) if end > time.monotonic()]
            if (wanted := list(chain(*held))) != requested:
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
