"""Opening a sweep's record for a new launch, such that unlike trials never mix."""

import os
import platform
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import filelock
import numpy as np
import psutil

from dctppdc import __version__
from dctppdc.config.metrics import DEPLOYED_COSTS, SCORES
from dctppdc.config.spec import Spec
from dctppdc.config.tasks import TASKS
from dctppdc.data.dataset import TEST
from dctppdc.data.typical import typical
from dctppdc.errors import InputError
from dctppdc.files import set_aside
from dctppdc.model import usercode
from dctppdc.results import recommendation
from dctppdc.results.packing import pack
from dctppdc.results.record import FILE, FORMAT, Header, Launch, Record
from dctppdc.sweep.outdated import outdated
from dctppdc.sweep.plan import Plan
from dctppdc.tracking.tracker import LOG

_LIBRARIES = ("torch", "numpy", "ray", "optuna", "mlflow")
_WRITTEN = (
    "report.html",
    "tradeoff.png",
    "trials.parquet",
    "front.csv",
    "trials",
    "model",
    LOG,
    "splits.parquet",
    recommendation.FILE,
)


def versions() -> dict[str, str]:
    ours = {"dctppdc": __version__, "python": platform.python_version()}
    return ours | {name: version(name) for name in _LIBRARIES}


def _machine() -> str:
    """What may decide whether a trial fails. The host's name is new in each container."""
    return f"{platform.machine()}, {os.cpu_count()} cores, {psutil.virtual_memory().total >> 30} GB"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The lock lies beside the folder, which `--fresh` moves. It ends with its process."""
    folder = folder.resolve()
    try:
        lock = filelock.FileLock(folder.with_name(f".{folder.name}.lock")).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"the sweep in {folder} is running already; wait for it, or give this one another "
            "name with --set name=NAME."
        ) from None
    with lock:
        yield


def foreign_files(folder: Path) -> list[str]:
    """What a sweep would replace in a folder that holds no record."""
    if (folder / FILE).exists():
        return []
    return [name for name in _WRITTEN if os.path.lexists(folder / name)]


def check(plan: Plan, record: Record) -> None:
    """Refuse a plan whose trials could not be compared with the record's."""
    if held := foreign_files(plan.folder):
        raise InputError(
            f"{plan.folder} has no {FILE}, and a sweep would replace its {', '.join(held)}. Use "
            "another name (--set name=NAME), or move the folder aside with --fresh."
        )
    if not record.ever_complete:
        return
    for metric in DEPLOYED_COSTS:
        wanted = metric in (*plan.spec.objectives, *plan.spec.require)
        if wanted and not all(metric in trial.metrics for trial in record.ever_complete):
            raise InputError(
                f"{plan.folder} holds trials of an older dctppdc that did not measure {metric}. "
                "Take it out of `objectives` and `require`, use another name (--set name=NAME), "
                "or move them aside with --fresh."
            )
    old, used = record.spec, {trial.settings["model"] for trial in record.ever_complete}
    changes = (
        {
            f"seed {old.seed}": old.seed != plan.spec.seed,
            "other data, or another split or folds": record.data.fingerprint
            != plan.loaded.info.fingerprint,
            f"cpus_per_trial {old.cpus_per_trial}": old.cpus_per_trial != plan.spec.cpus_per_trial,
        }
        | {f"no {score} as their score": _lacks(score, plan.spec, record) for score in SCORES}
        | {
            f"other weights or other code for {model}": record.code(model).name
            != usercode.digest(sources)
            for model, sources in plan.code.items()
            if model in used
        }
    )
    if change := next((what for what, changed in changes.items() if changed), None):
        raise InputError(
            f"{plan.folder} holds trials made with {change}, and new ones cannot join them. Undo "
            "the change, use another name (--set name=NAME), or move them aside with --fresh."
        )


def _lacks(score: str, spec: Spec, record: Record) -> bool:
    """The influences that the errors do not give are kept only for the sweep's own score."""
    if score == spec.score and SCORES[score].of_outputs:
        return not all(t.influence and score in t.metrics for t in record.ever_complete)
    used = score in (*spec.objectives, *spec.require)
    return used and not all(score in trial.metrics for trial in record.ever_complete)


def begin(plan: Plan, fresh: bool, cluster: str | None = None) -> tuple[Record, Path | None]:
    """The record with this launch in it, and where earlier results were moved, if they were."""
    moved, replaces = None, {}
    try:
        record = Record(plan.folder)
    except InputError:
        if not fresh:
            raise
        record = None
    # A record of failures alone would keep those trials from running once their cause is mended.
    spent = record is None or (record.trials and not record.ever_complete)
    if plan.folder.exists() and (fresh or spent):
        moved = set_aside(plan.folder)
        if record and record.launches:
            replaces = record.header.replaces | {record.header.id: moved.name}
    if record is None or moved:
        record = Record(plan.folder)
    check(plan, record)
    if not hasattr(record, "header"):
        record.append(Header(id=uuid.uuid4().hex, name=plan.name, replaces=replaces))
    elif record.header.format < FORMAT:
        record.append(record.header.model_copy(update={"format": FORMAT}))
    for sources in plan.code.values():
        usercode.write(sources, record.folder / "code" / usercode.digest(sources))
    samples = plan.loaded.samples
    scored, tested = samples.scored_rows(), samples.y[samples.rows(TEST)]
    split, fold = samples.by_position()
    units = np.unique(samples.units[scored], return_inverse=True)[1]
    launch = Launch(
        started=time.time(),
        spec=plan.spec,
        base=str(plan.base),
        data=plan.loaded.info,
        profile=plan.space.data,
        defaults=plan.space.defaults,
        labels=pack(samples.y[scored]),
        units=pack(units) if units.max() + 1 < len(units) else None,
        test_counts=pack(np.bincount(TASKS[plan.space.data.task].strata(tested)))
        if len(tested)
        else None,
        splits=(pack(split), pack(fold)),
        typical=None if samples.kind == "table" else pack(typical(samples)),
        versions=versions(),
        code={model: usercode.digest(sources) for model, sources in plan.code.items()},
        place=cluster or _machine(),
    )
    record.append(launch.model_copy(update={"set_aside": outdated(record, launch, plan.space)}))
    return record, moved
