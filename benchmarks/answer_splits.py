"""How often are independent rows taken for related ones, and what does finding out cost?

Each draw is a random sample of a public table, with an id and a user that mean nothing.
"""

import os
import time
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks.answer import TABLES, read
from benchmarks.common import Row, scratch
from dctppdc import data
from dctppdc.data import assembly, leaks
from dctppdc.data.signals import recordings

DRAWS, SIZES = 50, (100, 300, 1000)


def _is_related(table: pd.DataFrame) -> bool:
    return data.load(
        data.Arrays(table.drop(columns="label"), table["label"]), Path(), 0
    ).info.related


def _false_findings(table: pd.DataFrame) -> Row:
    found = dict.fromkeys(("shuffled", "sorted by class", "sorted by an input"), 0)
    for seed in range(DRAWS):
        random = np.random.default_rng(seed)
        drawn = table.sample(SIZES[seed % len(SIZES)], random_state=random)
        key = random.choice(table.columns[:-1])
        drawn["user"] = random.integers(20, size=len(drawn))
        drawn["sample_id"] = [f"S{random.integers(40)}-{row}" for row in range(len(drawn))]
        for how, by in zip(found, ([], "label", key), strict=True):
            found[how] += _is_related(drawn.sort_values(by, kind="stable"))
    return {how: f"{count} of {DRAWS}" for how, count in found.items()}


def _cost(table: pd.DataFrame, rows: int) -> str:
    """Of a first load of a CSV file, in CPU time and without the imports."""
    spent = []

    def timed(function: object) -> object:
        def run(*arguments: object) -> object:
            start, result = time.process_time(), function(*arguments)
            spent.append(time.process_time() - start)
            return result

        return run

    with scratch() as folder, ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, DCTPPDC_CACHE=os.devnull))
        table.sample(rows, replace=rows > len(table), random_state=0).to_csv(
            folder / "a.csv", index=False
        )
        for module, name in (
            (assembly, "relate"),
            (leaks, "leave_out"),
            (recordings, "as_signals"),
        ):
            stack.enter_context(mock.patch.object(module, name, timed(getattr(module, name))))
        start = time.process_time()
        for _ in range(3):
            data.load(data.DataSpec(source="a.csv"), folder, 0)
        whole = time.process_time() - start
    return f"{1000 * sum(spent) / 3:.0f} of {1000 * whole / 3:,.0f} ms"


def measure() -> list[Row]:
    rows = []
    for name in TABLES:
        table = pd.concat(read(name), axis=1)
        row = {"table": name} | _false_findings(table)
        rows.append(
            row
            | {
                "the test, whole table": _cost(table, len(table)),
                "100,000 rows": _cost(table, 100_000),
            }
        )
    return rows
