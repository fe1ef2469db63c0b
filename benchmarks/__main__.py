"""python -m benchmarks [NAME...]: measure the manual's tables, and rewrite them in place."""

import importlib
import subprocess
import sys
import time

from benchmarks.common import hardware, markdown, publish

NAMES = (
    "codecs",
    "answer",
    "answer_in_use",
    "answer_splits",
    "signals",
    "search",
    # From here on, they measure time or memory, so the machine must be idle.
    "equal_work",
    "folds",
    "trainer",
    "timing",
    "end_to_end",
    "widths",
    "engine",
    "slots",
    "memory",
    "interfaces",
    "transform",
    "loading",
    "tables",
    "device",
    "tiny",
    "selection",
    "signal_speed",
)

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(NAMES):
        sys.exit(f"unknown benchmark {', '.join(unknown)}; use {', '.join(NAMES)}")
    if len(names := sys.argv[1:] or NAMES) > 1:
        # In a process each, as some change the environment or torch's threads.
        failed = [n for n in names if subprocess.call([sys.executable, "-m", "benchmarks", n])]
        sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
    name, start = names[0], time.monotonic()
    table = markdown(importlib.import_module(f"benchmarks.{name}").measure())
    print(f"## {name}\n\n{(time.monotonic() - start) / 60:.1f} min on {hardware()}\n\n{table}\n")
    publish(name, table)
