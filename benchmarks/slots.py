"""How far one driver goes: many logical CPUs on this machine, and trials that sleep."""

import os

from benchmarks import stand_in
from benchmarks.common import Row, scratch, timed
from benchmarks.engine import busy
from dctppdc.results.record import Record

SLOTS = 64
CASES = [(5.0, 1000), (0.5, 1500)]  # seconds per trial, trials


def measure() -> list[Row]:
    os.environ |= {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
    }
    import ray  # only now, because it reads those settings at import

    rows = []
    for seconds, count in CASES:
        cluster = ray.init(
            address="local",
            num_cpus=SLOTS,
            _memory=SLOTS << 30,
            include_dashboard=False,
            log_to_driver=False,
        )
        try:
            with scratch() as folder:
                command = stand_in.prepare(folder, count, seconds)
                timed([*command, "--address", cluster.address_info["address"]], folder)
                trials = Record(folder / "results/sweep").trials
        finally:
            ray.shutdown()
        # The later half, up to the last start: 64 workers take long to start on a few real cores.
        starts = sorted(trial.started for trial in trials)
        start, end = starts[count // 2], starts[-1]
        rows.append(
            {
                "slots": SLOTS,
                "s per trial": seconds,
                "trials per s": f"{(count - count // 2) / (end - start):.1f}",
                "slots busy": f"{busy(trials, SLOTS, start, end):.0%}",
            }
        )
    return rows
