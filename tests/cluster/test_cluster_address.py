"""`--address`, RAY_ADDRESS and requests to the autoscaler, against a Ray of the test's own."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack

import psutil
import pytest
from cluster_lab import until

from dctppdc.results.record import Record
from dctppdc.tune.engine import end_session

# Prints its address, then for each line of input claims to be that version of Ray.
SERVER = """
import json, sys, ray
from ray.experimental import internal_kv as kv
context = ray.init(address="local", num_cpus=1, include_dashboard=False, _temp_dir=sys.argv[1])
print(context.address_info["gcs_address"], flush=True)
where = {"key": b"CLUSTER_METADATA", "namespace": b"cluster"}
for version in sys.stdin:
    known = json.loads(kv._internal_kv_get(**where)) | {"ray_version": version.strip()}
    kv._internal_kv_put(value=json.dumps(known), **where)
    print(flush=True)
"""
SPEC = """
data: digits
search: grid
space: {preprocessing: dct, truncation: [3, 4], epochs: 1, model: "_own:build"}
"""
MODEL = """
import math
from torch import nn
def build(shape, classes, settings):
    return nn.Sequential(nn.Flatten(), nn.Linear(math.prod(shape), classes))
"""
# Asks for room as a job does. For each line of input, it prints what the autoscaler would read.
JOB = """
import json, sys, ray
from ray.autoscaler.v2.sdk import get_cluster_status
from dctppdc.cluster import autoscaling
address, trials, cpus = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
ray.init(address, log_to_driver=False)
autoscaling.LEASE_SECONDS = 3
autoscaling.keep_requesting(lambda: trials, cpus)
for _ in sys.stdin:
    requests = get_cluster_status(address).resource_demands.cluster_constraint_demand
    counts = [each for request in requests for each in request.bundles_by_count]
    print(json.dumps(sorted([each.count, each.bundle["CPU"]] for each in counts)), flush=True)
"""
LIMITS = {
    "available_node_types": {
        "head": {"resources": {"CPU": 2}, "max_workers": 0},
        "worker": {"resources": {"CPU": 16}, "max_workers": 2},
    },
    "head_node_type": "head",
    "max_workers": 2,
}
PRIVATE = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # loopback alone
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_enable_autoscaler_v2": "1",  # as on AWS; `make test-cluster` has the older one
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": os.urandom(32).hex(),
}


@pytest.fixture
def server(tmp_path):
    # With this file in its home, Ray does not ask cloud metadata addresses where it is.
    (tmp_path / "ray_bootstrap_config.yaml").write_text(json.dumps(LIMITS))
    with (
        tempfile.TemporaryDirectory(prefix="dp", dir="/tmp") as scratch,
        subprocess.Popen(
            [sys.executable, "-c", SERVER, scratch],
            cwd=scratch,
            env=os.environ | PRIVATE | {"HOME": str(tmp_path)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as process,
    ):
        try:
            yield process
        finally:
            end_session(process.pid)


def sweep(folder, *options, spec="data: digits", **environment):
    (folder / "spec.yaml").write_text(spec)
    return subprocess.run(
        [sys.executable, "-m", "dctppdc", "sweep", "spec.yaml", *options],
        cwd=folder,
        env=os.environ | PRIVATE | {"DCTPPDC_CACHE": str(folder / "cache")} | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )


def refusal(done):
    assert done.returncode == 2 and "Traceback" not in done.stderr, done.stderr
    return done.stderr


def test_a_running_ray_is_used_left_running_and_refused_once_its_version_differs(server, tmp_path):
    address = server.stdout.readline().strip()
    (tmp_path / "_own.py").write_text(MODEL)
    done = sweep(tmp_path, spec=SPEC, RAY_ADDRESS=address)
    assert done.returncode == 0, done.stderr
    assert "1 trials at a time" in done.stdout
    assert len(Record(tmp_path / "results/spec").complete) == 2

    print("2.0.0", file=server.stdin, flush=True)
    assert server.stdout.readline() == "\n"
    message = refusal(sweep(tmp_path, "--address", address, "--set", "name=other"))
    assert "Version mismatch" in message and "Ray: 2.0.0" in message


def test_the_requests_of_jobs_add_up_and_each_ends_with_its_job(server):
    address = server.stdout.readline().strip()
    with ExitStack() as stack:

        def job(trials, cpus):
            command = [sys.executable, "-c", JOB, address, str(trials), str(cpus)]
            pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
            process = subprocess.Popen(command, env=os.environ | PRIVATE, text=True, **pipes)
            stack.callback(stack.enter_context(process).kill)
            return process

        def becomes(*requested):
            def asked():
                print(file=finished.stdin, flush=True)
                return json.loads(finished.stdout.readline()) == list(requested)

            until(asked, 90)

        def kill_the_actor():
            children = psutil.Process(server.pid).children(recursive=True)
            (actor,) = (child for child in children if child.name().startswith("ray::Leases"))
            actor.kill()

        first = job(5, 1)  # it makes the actor, which must outlive it
        until(lambda: "ray::Leases" in str(psutil.Process(server.pid).children(True)), 90)
        second, finished = job(7, 2), job(0, 1)
        becomes([5, 1], [7, 2])
        first.kill()
        becomes([7, 2])
        second.kill()
        endless = job(100_000, 1)
        becomes([34, 1])  # all that the cluster's file allows
        endless.kill()
        kill_the_actor()
        becomes()


def test_an_unreachable_address_is_bad_input(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert f"{address}: nothing answers" in refusal(sweep(tmp_path, "--address", address))


def test_a_ray_client_address_is_refused_with_what_to_use(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"ray://127.0.0.1:{closed.getsockname()[1]}"
        assert "HOST:PORT" in refusal(sweep(tmp_path, "--address", address))
