"""The Ray job on the head. It runs the trials of the sweep in a folder, and nothing else.

Its log has a line of JSON for each change of the nodes, and one for the error that ended it. The
laptop imports this module too, so Ray is imported inside a function.
"""

import json
import sys
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from dctppdc.cluster import transfer
from dctppdc.config.spec import MAX_TRIALS
from dctppdc.errors import InputError, SweepError
from dctppdc.results.record import Record
from dctppdc.sweep import resume
from dctppdc.sweep.launch import run_trials
from dctppdc.sweep.watcher import Watcher
from dctppdc.tune.engine import Engine
from dctppdc.tune.messages import Nodes

EVENT = "dctppdc: "
BAD_INPUT = 2  # the exit status for an InputError


def _log_event(**event: object) -> None:
    print(EVENT + json.dumps(event), flush=True)


class _Log(Watcher):
    def nodes(self, nodes: Nodes) -> None:
        _log_event(nodes=asdict(nodes))


def _run(folder: Path) -> None:
    with resume.locked(folder), closing(Engine(local=False)) as engine:
        import ray

        from dctppdc.cluster.autoscaling import keep_requesting

        record = Record(folder)
        plan = transfer.read(record)
        if record.launches[-1].versions != (versions := resume.versions()):
            # The launch was written on the laptop, but the trials run with these.
            record.append(record.launches[-1].model_copy(update={"versions": versions}))
        ray.init(log_to_driver=False)
        total = plan.trials or MAX_TRIALS
        keep_requesting(lambda: total - len(record.current), plan.spec.cpus_per_trial)
        run_trials(plan, record, engine, "auto", lambda: None, _Log())


if __name__ == "__main__":
    try:
        _run(Path.home() / sys.argv[1])
    except (InputError, SweepError, OSError) as error:
        _log_event(error=str(error))
        sys.exit(BAD_INPUT if isinstance(error, InputError) else 1)
