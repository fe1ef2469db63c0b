"""A plan as files for the head, which may have another Python and other libraries.

Nothing is pickled. The record's last launch states the plan, and the rows go as plain arrays.
"""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from dctppdc.config.space import Space
from dctppdc.data import Loaded
from dctppdc.data.dataset import Samples
from dctppdc.data.encoding import Encoding
from dctppdc.results.record import FILE, Record
from dctppdc.sweep.plan import Plan

_SAMPLES, _ENCODING = "samples.npz", "encoding.npz"


def write(plan: Plan, folder: Path) -> None:
    """Fill an empty folder. The plan's launch must be in its record."""
    if (plan.folder / "code").is_dir():
        shutil.copytree(plan.folder / "code", folder / "code")
    shutil.copy(plan.folder / FILE, folder)
    samples = plan.loaded.samples
    _save(folder / _SAMPLES, vars(samples) | {"encoding": None})
    _save(folder / _ENCODING, vars(samples.encoding) if samples.encoding else {})


def read(record: Record) -> Plan:
    """The plan in the record's folder. It only names its models, whose code stays on disk."""
    launch, encoding = record.launches[-1], _load(record.folder / _ENCODING)
    fields: dict[str, Any] = {"fold": None} | _load(record.folder / _SAMPLES)
    samples = Samples(**fields, encoding=Encoding(**encoding) if encoding else None)
    return Plan(
        record.header.name,
        launch.spec,
        Path(launch.base),
        Loaded(samples, launch.data),
        Space(launch.spec, launch.profile, launch.defaults),
        {model: {} for model in launch.code},
    )


def _save(path: Path, fields: dict[str, Any]) -> None:
    """Uncompressed, so that rsync can skip the blocks that the head has."""
    np.savez(path, **{name: value for name, value in fields.items() if value is not None})


def _load(path: Path) -> dict[str, Any]:
    with np.load(path) as arrays:
        return {name: array if array.ndim else array.item() for name, array in arrays.items()}
