"""The estimates of time and memory, against real trials in a process of their own."""

import json
import statistics
import sys

import pytest
from support import ROOT, run

TRIALS = """
import json, sys
import numpy as np, psutil
from support import blobs
from dctppdc.config.settings import with_defaults
from dctppdc.core.trial import run_trial
from dctppdc.search import cost

def peak():
    return 1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])

data, found = blobs((1, 24, 24), np.uint8, rows=6000, classes=10), []
run_trial(with_defaults({"preprocessing": "dct", "epochs": 1}, data.profile), data, 0)
for given in json.loads(sys.argv[1]):
    settings = with_defaults(given, data.profile)
    open("/proc/self/clear_refs", "w").write("5")  # which resets the peak
    before, metrics = peak(), run_trial(settings, data, 0).metrics
    found.append({
        "seconds": metrics["total_seconds"] / cost.seconds(settings, data.profile),
        "peak": peak() / cost.memory(settings, data.profile),
        "growth": (peak() - before) / (cost.memory(settings, data.profile) - cost._WORKER_BYTES),
    })
print(json.dumps(found))
"""
CHOSEN = [
    {"preprocessing": "dct", "truncation": 4, "hidden_width": 16, "epochs": 40},
    {"preprocessing": "raw", "hidden_width": 256, "epochs": 3, "weight_bits": 4},
    {"preprocessing": "pca", "truncation": 10, "hidden_width": 64, "epochs": 5},
    {"preprocessing": "dct_ppdc", "truncation": 8, "hidden_width": 16, "epochs": 1},
    {"preprocessing": "dct", "truncation": 8, "model": "cnn", "hidden_width": 64, "epochs": 2},
    {"preprocessing": "raw", "hidden_width": 8192, "epochs": 1, "batch_size": 2048},
]


@pytest.fixture(scope="module")
def ratios():
    """Each trial's figures over their estimates."""
    if sys.platform != "linux":
        pytest.skip("needs /proc")
    return json.loads(
        run(sys.executable, "-c", TRIALS, json.dumps(CHOSEN), cwd=ROOT / "tests").stdout
    )


def test_cpu_times_are_in_proportion_to_their_estimates(ratios):
    """The search compares trials, so this machine's own speed is divided out."""
    usual = statistics.median(each["seconds"] for each in ratios)
    assert all(1 / 2.5 < each["seconds"] / usual < 2.5 for each in ratios), ratios


def test_a_worker_needs_no_more_memory_than_is_reserved_and_not_far_less(ratios):
    assert all(each["peak"] < 1 for each in ratios), ratios
    assert 0.5 < ratios[-1]["growth"] < 1.2, ratios  # the others are too small to tell
