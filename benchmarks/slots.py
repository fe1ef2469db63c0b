"""How far one driver goes: many logical CPUs on this machine, and trials that sleep."""

import os
import time

from benchmarks import stand_in
from benchmarks.common import Row, scratch, timed
from benchmarks.engine import busy
from dctppdc.results.record import Record

SLOTS = 64
# Seconds per trial, and trials. The cases follow each other in one sweep, as the workers take a
# minute to start on a few real cores. They do so during the first half of the first case.
CASES = [(5.0, 700), (0.5, 1500)]


def measure() -> list[Row]:
    os.environ |= {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
    }
    import ray  # only now, because it reads those settings at import

    cluster = ray.init(
        address="local",
        num_cpus=SLOTS,
        _memory=SLOTS << 30,
        include_dashboard=False,
        log_to_driver=False,
    )
    try:
        with scratch() as folder:
            command = stand_in.prepare(folder, [each for each, n in CASES for _ in range(n)])
            timed([*command, "--address", cluster.address_info["address"]], folder)
            ended, trials = time.time(), Record(folder / "results/sweep").trials
    finally:
        ray.shutdown()

    rows, starts = [], sorted(trial.started for trial in trials)
    for seconds, count in CASES:
        later_half, starts = starts[count // 2 : count], starts[count:]
        start, end = later_half[0], later_half[-1]
        rows.append(
            {
                "slots": SLOTS,
                "s per trial": seconds,
                "trials per s": f"{len(later_half) / (end - start):.1f}",
                "slots busy": f"{busy(trials, SLOTS, start, end):.0%}",
            }
        )
    # MLflow gives way to the search, so this is where its backlog shows.
    rows[-1]["last trial to exit"] = f"{ended - max(trial.finished for trial in trials):.0f} s"
    return rows
