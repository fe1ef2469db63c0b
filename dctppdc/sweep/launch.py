"""One launch of a sweep, from its spec to its results."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from dctppdc.config import spec as specs
from dctppdc.errors import SweepError
from dctppdc.model import export
from dctppdc.report import outputs
from dctppdc.results import recommendation
from dctppdc.results.record import Record
from dctppdc.sweep import resume
from dctppdc.sweep.plan import Plan, plan
from dctppdc.sweep.schedule import Schedule
from dctppdc.sweep.watcher import Watcher
from dctppdc.tracking.tracker import Tracker
from dctppdc.tune.engine import Engine, check_local_cores, cluster_address
from dctppdc.tune.messages import Nodes, Setup
from dctppdc.tune.tasks import Outcome

_INTERRUPTED_SYNC_SECONDS = 1.2


def launch(request: specs.Request, fresh: bool, address: str | None, watcher: Watcher) -> Record:
    """Results are written however the sweep ends. Raises SweepError if no trial is complete."""
    if not (address := cluster_address(address)):
        check_local_cores(request.spec.cpus_per_trial)
    with closing(Engine(local=address is None)) as engine:
        made = plan(request, watcher.progress, fresh)
        with resume.locked(made.folder):
            record, moved = resume.begin(made, fresh, address)
            watcher.planned(made, record, moved)
            with publishing(record.folder, watcher) as grew, closing(engine):
                run_trials(made, record, engine, address, grew, watcher)
    return record


@contextmanager
def publishing(folder: Path, watcher: Watcher) -> Iterator[Callable[[], None]]:
    """Yields what to call when the record grew, and writes the results however the block ends."""
    tracker, interrupted = Tracker(folder, watcher.linked), False
    with ExitStack() as stack:
        stack.callback(tracker.finish, 0)
        try:
            yield tracker.notify
        except KeyboardInterrupt:
            interrupted = True
            raise
        finally:
            record = Record(folder)  # an interrupt may have cut an append short
            if record.trials:
                publish(record)
                tracked = tracker.finish(_INTERRUPTED_SYNC_SECONDS if interrupted else None)
                watcher.ended(record, tracked, interrupted)
    if not record.complete:
        errors = [trial.error for trial in record.current if trial.error]
        cause = max(errors, key=errors.count) if errors else "the time limit came first"
        raise SweepError(f"no trial completed: {cause}")


def publish(record: Record) -> None:
    """Write all that a results folder holds beside the record."""
    recommendation.publish(record)
    outputs.write(record)
    if record.complete:
        export.publish(record)


def run_trials(
    plan: Plan,
    record: Record,
    engine: Engine,
    address: str | None,
    grew: Callable[[], None],
    watcher: Watcher,
) -> None:
    schedule, slots = Schedule(record, plan.space), 1
    first = list(schedule.tasks(slots))
    if not first:
        return
    code = [record.code(model).resolve() for model in plan.code]
    setup = Setup(address, plan.spec.cpus_per_trial, plan.memory, code)
    engine.start(setup, plan.loaded.samples)
    for task in first:
        engine.send(task)
    preload = threading.Thread(target=outputs.preload)
    while schedule.running and not (schedule.all_failed or schedule.out_of_time):
        message, trial = engine.receive(timeout=0.25), None
        if isinstance(message, Nodes):
            slots = max(1, message.slots)
            watcher.nodes(message)
        elif isinstance(message, Outcome) and (trial := schedule.finish(message)):
            grew()
            watcher.finished(trial, record)
            if preload.ident is None:
                preload.start()
        for task in schedule.tasks(slots):
            engine.send(task)
    if schedule.all_failed and record.complete:
        raise SweepError(f"every trial of this launch failed: {record.trials[-1].error}")
