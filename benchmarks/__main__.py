"""python -m benchmarks [NAME...]: measure and rewrite the manual's tables, on an idle machine."""

import importlib
import subprocess
import sys
import time

from benchmarks.common import hardware, markdown, publish

NAMES = (
    "equal_work",
    "folds",
    "answer",
    "trainer",
    "timing",
    "search",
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
    "signals",
    "signal_speed",
    "codecs",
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
