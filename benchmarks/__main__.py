"""python -m benchmarks [NAME...]: print the tables of docs/performance.md. Use an idle machine."""

import importlib
import sys

from benchmarks.common import hardware, markdown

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
    print(hardware())
    for name in sys.argv[1:] or NAMES:
        rows = importlib.import_module(f"benchmarks.{name}").measure()
        print(f"\n## {name}\n\n{markdown(rows)}", flush=True)
