"""The trials as rows, in parquet and CSV. Arrow is imported late, so that a sweep starts sooner."""

import csv
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dctppdc.config.metrics import METRICS
from dctppdc.config.settings import SETTINGS
from dctppdc.data.dataset import SPLITS
from dctppdc.files import as_text
from dctppdc.results.evidence import fresh_runs
from dctppdc.results.front import front
from dctppdc.results.packing import unpack
from dctppdc.results.record import Record, Trial

Row = dict[str, Any]
_ARROW_TYPES = {bool: "bool", int: "int64", float: "float64", str: "string"}


def repeated(record: Record, trial: Trial, score: str | None = None) -> dict[str, float | None]:
    """How many fresh seeds completed, and the score's mean and spread over them."""
    score = score or record.spec.score
    values = [run.metrics[score] for run in fresh_runs(record, trial) if score in run.metrics]
    return {
        "repeats": len(values),
        f"{score}_mean": statistics.fmean(values) if values else None,
        f"{score}_std": statistics.stdev(values) if len(values) > 1 else None,
    }


def columns(record: Record) -> dict[str, type]:
    """Each column's type. A setting of the user's own that mixes types is text."""
    own: dict[str, set[type]] = {}
    for trial in record.trials:
        for name in trial.settings.keys() - SETTINGS.keys():
            own.setdefault(name, set()).add(type(trial.settings[name]))
    score = record.spec.score
    return {
        **{"trial": int, "status": str, "error": str, "host": str, "current": bool, "pareto": bool},
        **{name: setting.kind for name, setting in SETTINGS.items()},
        **{name: _common_type(own[name]) for name in sorted(own)},
        **dict.fromkeys(METRICS, float),
        **{"repeats": int, f"{score}_mean": float, f"{score}_std": float},
    }


def _common_type(kinds: set[type]) -> type:
    if kinds == {int, float}:
        return float
    return next(iter(kinds)) if len(kinds) == 1 else str


def rows(record: Record) -> list[Row]:
    """One row per trial, in order, each with every column."""
    kinds = columns(record)
    best = {trial.trial for trial in front(record.current, record.spec.objectives)}
    current = {trial.trial for trial in record.current}
    table = []
    for trial in record.trials:
        row = {name: getattr(trial, name) for name in ("trial", "status", "error", "host")}
        row |= {"current": trial.trial in current, "pareto": trial.trial in best}
        row |= trial.settings | trial.metrics
        row |= repeated(record, trial)
        table.append({k: None if row.get(k) is None else kind(row[k]) for k, kind in kinds.items()})
    return table


def write_parquet(path: Path, kinds: dict[str, type], table: Sequence[Row]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema = pa.schema([(name, _ARROW_TYPES[kind]) for name, kind in kinds.items()])
    pq.write_table(pa.Table.from_pylist(table, schema), path)


def write_csv(path: Path, kinds: dict[str, type], table: Sequence[Row]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([kinds, *(map(as_text, row.values()) for row in table)])


def write_splits(path: Path, packed: tuple[str, str]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    split, fold = map(unpack, packed)
    names = pa.array([*SPLITS, "left_out"]).take(split)
    pq.write_table(pa.table({"split": names, "fold": pa.array(fold - 1, mask=fold == 0)}), path)
