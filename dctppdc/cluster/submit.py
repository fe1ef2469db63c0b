"""A launch whose trials run on a cluster. Data is read, and results are written, on this side."""

import logging
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from dctppdc.cluster.head import reach
from dctppdc.cluster.job import BAD_INPUT
from dctppdc.cluster.remote import Remote
from dctppdc.config.spec import Request
from dctppdc.errors import InputError, SweepError
from dctppdc.model import usercode
from dctppdc.results.record import Record, Trial
from dctppdc.sweep import resume
from dctppdc.sweep.launch import publishing
from dctppdc.sweep.plan import Plan, plan
from dctppdc.sweep.watcher import Watcher
from dctppdc.tune.messages import Nodes

POLL_SECONDS = 2


@contextmanager
def _remote(cluster: Path, request: Request, fresh: bool, watcher: Watcher) -> Iterator[Remote]:
    made = plan(request, watcher.progress, fresh)
    with reach(cluster) as head, tempfile.TemporaryDirectory() as scratch:
        logging.disable(logging.INFO)  # the job client logs each upload
        try:
            yield Remote(head, made, Path(scratch))
        finally:
            logging.disable(logging.NOTSET)


def submit(cluster: Path, request: Request, fresh: bool, watcher: Watcher) -> None:
    """Start the sweep, or attach to it if it runs, and fetch its results as they come."""
    with _remote(cluster, request, fresh, watcher) as remote, resume.locked(remote.plan.folder):
        made, job = remote.plan, remote.last_job()
        running = bool(job and not job.status.is_terminal())
        if running and fresh:
            raise InputError(
                f"{made.name} is running on the cluster; leave out --fresh to follow it, or end "
                "it first with --stop."
            )
        news = remote.fetch()
        if news is None and not fresh:
            raise _other_sweep(made)
        if news and not fresh:  # the record that came home may hold a split and defaults to keep
            made = remote.plan = plan(request, watcher.progress)
        job_id, moved = None, None
        # A job that finished unwatched is only fetched, since a new one would restart a time limit.
        if job and not fresh and (running or (news and job.status == "SUCCEEDED")):
            record = Record.open(made.folder)
            if _planned_as(made, record):
                job_id = job.submission_id
            elif running:
                raise InputError(
                    f"{made.name} is running on the cluster with another spec, data or model "
                    "code; end it first with --stop, or use another name (--set name=NAME)."
                )
        if job_id is None:
            record, moved = resume.begin(made, fresh, str(cluster))
        watcher.planned(made, record, moved)
        with publishing(made.folder, watcher) as grew:
            if job_id is None:
                watcher.progress("Sending the sweep to the head", 0, 0)
                job_id = remote.start()
            _follow(remote, job_id, record, grew, watcher)


def stop(cluster: Path, request: Request, watcher: Watcher) -> None:
    """End the sweep on the cluster, if it runs, and fetch its results."""
    with _remote(cluster, request, False, watcher) as remote, ExitStack() as stack:
        made, job = remote.plan, remote.last_job()
        if job and job.submission_id:
            remote.stop(job.submission_id)
        try:
            stack.enter_context(resume.locked(made.folder))
        except InputError:
            return  # the command that follows the sweep fetches them
        if remote.fetch() is None:
            raise _other_sweep(made)
        record = Record(made.folder)
        if not record.launches:
            raise InputError(f"the cluster has no sweep named {made.name}.")
        if record.complete:
            stack.enter_context(publishing(made.folder, watcher))


def _other_sweep(made: Plan) -> InputError:
    return InputError(
        f"{made.folder} and the cluster hold different sweeps of that name. Rename the folder to "
        "fetch the cluster's, use another name (--set name=NAME), or move both aside with --fresh."
    )


def _planned_as(made: Plan, record: Record) -> bool:
    last = record.launches[-1]
    return (
        last.spec.model_dump_json() == made.spec.model_dump_json()
        and last.data.fingerprint == made.loaded.info.fingerprint
        and last.code == {model: usercode.digest(code) for model, code in made.code.items()}
    )


def _finished(record: Record) -> list[Trial]:
    return [*record.trials, *(run for runs in record.repeats.values() for run in runs)]


def _follow(
    remote: Remote, job_id: str, record: Record, grew: Callable[[], None], watcher: Watcher
) -> None:
    nodes = None
    while True:
        job, events = remote.state(job_id)  # before the fetch, which then misses nothing
        if events.get("nodes") != nodes:
            nodes = events["nodes"]
            watcher.nodes(Nodes(**nodes))
        if (news := remote.fetch()) is None:
            raise _other_sweep(remote.plan)
        if news:
            shown = set(map(id, _finished(record)))
            record.refresh()
            for trial in _finished(record):
                if id(trial) not in shown:
                    watcher.finished(trial, record)
            grew()
        if job.status.is_terminal():
            break
        time.sleep(POLL_SECONDS)
    if job.status == "STOPPED":
        raise KeyboardInterrupt
    if job.status == "FAILED":
        kind = InputError if job.driver_exit_code == BAD_INPUT else SweepError
        raise kind(events.get("error") or f"the job {job_id} failed on the head: {job.message}")
