"""Runs that stand for no one trial: the summary and the curves.

MLflow cannot take back a metric, so such a run is replaced when its content changes. The new run
takes over the tags and the description that the user gave to the old one.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from mlflow.entities import Metric, Run

from dctppdc.tracking import notes
from dctppdc.tracking.runs import CONTENT_TAG, NAME_TAG, Runs

Point = tuple[str, int, float]  # a metric's name, step and value
_ROLE_TAG, SUMMARY = "dctppdc.role", "summary"
_DIGEST_CHARACTERS = 16
# Tags that we set only at times. Like those that we always set, they are not taken over.
_OCCASIONAL = {"model", "recommended", "data_fallback", NAME_TAG}


@dataclass(frozen=True)
class Derived:
    role: str  # a sweep has one run of each
    name: str
    tags: dict[str, str]
    points: list[Point]
    defaults: dict[str, str] = field(default_factory=dict)  # tags that the user may change
    note: str = ""


def digest(*content: object) -> str:
    return hashlib.sha256(repr(content).encode()).hexdigest()[:_DIGEST_CHARACTERS]


def sync(runs: Runs, wanted: Derived, old: Sequence[Run]) -> Run:
    """Leave one whole run of that role, and return it. `old` is as `Runs.derived` gives it."""
    client, content = runs.client, digest(wanted.name, wanted.tags, wanted.points, wanted.note)
    old = [run for run in old if role(run) == wanted.role]
    run = next((run for run in old if run.data.tags[CONTENT_TAG] == content), None)
    runs.checkpoint()
    if run is None:
        tags = dict(wanted.defaults)
        for earlier in reversed(old):
            tags |= {k: v for k, v in earlier.data.tags.items() if k not in _OCCASIONAL}
        if wanted.note:
            tags |= notes.rewritten(tags, wanted.note)
        tags |= wanted.tags | runs.sweep_tags | {_ROLE_TAG: wanted.role, CONTENT_TAG: content}
        # MLflow lists the newest run first, so the summary leads and the curves follow the trials.
        started = None if wanted.role == SUMMARY else runs.started
        run = client.create_run(runs.experiment, started, tags, wanted.name)
    if run.info.status == "RUNNING":
        when = run.info.start_time
        metrics = [Metric(name, value, when, step) for name, step, value in wanted.points]
        client.log_batch(run.info.run_id, metrics, synchronous=True)
        client.set_terminated(run.info.run_id, "FINISHED", when)
    for other in old:
        if other is not run:
            runs.discard(other)
    return run


def role(run: Run) -> str:
    return run.data.tags.get(_ROLE_TAG, SUMMARY)
