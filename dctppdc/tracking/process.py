"""The process behind `Tracker`. One thread fills MLflow, one listens to the launcher, and the
main one ends the process: on time, even while a call to MLflow hangs.
"""

import gc
import io
import json
import os
import sys
import threading
import time
import traceback
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import NoReturn

from dctppdc.tracking import FINISH, UNFINISHED, Tracked
from dctppdc.tracking.address import Address

PATIENCE_SECONDS = 4.0  # how long MLflow may leave a call unanswered once the launcher waits
RETRY_SECONDS = 1.0, 30.0  # the first pause after an error, and the longest
LOCK = ".mlflow.lock"


class _Scrubbed(io.TextIOWrapper):
    address = Address.from_environment()

    def write(self, text: str) -> int:
        with suppress(OSError):  # a full disk
            super().write(self.address.scrub(text))
        return len(text)


class Session:
    def __init__(self, folder: Path, address: Address, answers: int) -> None:
        self.folder, self.address, self.answers = folder, address, answers
        self.tracked = Tracked(command=address.command, problem=UNFINISHED)
        self.woken, self.finishing = threading.Event(), threading.Event()
        self.stopping, self.done = threading.Event(), threading.Event()
        self.deadline = 0.0
        self.last_error = ""

    def listen(self) -> None:
        while message := os.read(0, 4096):
            if FINISH in message:
                self.finishing.set()
            self.woken.set()
        for event in (self.stopping, self.finishing, self.woken):
            event.set()

    def step(self, seconds: float = PATIENCE_SECONDS) -> None:
        """Called where no run is half written. What comes next may take `seconds`."""
        if self.stopping.is_set():
            raise SystemExit
        self.deadline = time.monotonic() + seconds

    def fill(self) -> None:
        try:
            self._fill()
        finally:
            self.done.set()

    def _fill(self) -> None:
        gc.set_threshold(100_000)  # MLflow's import makes a million objects and little garbage
        from filelock import FileLock

        from dctppdc.results.record import Record

        for name in ("pandas", "pyarrow", "scipy"):
            # MLflow spends half a second on these if it finds them, and tracks as well without.
            sys.modules.setdefault(name, None)  # type: ignore[arg-type]
        from dctppdc.tracking import charts, store, summary
        from dctppdc.tracking.runs import Runs

        record, runs, retried = Record(self.folder), None, False
        # Held until the process ends, so that two never both find a run missing.
        lock = FileLock(self.folder / LOCK, timeout=2)
        pause = RETRY_SECONDS[0]
        while True:
            self.step()
            self.woken.clear()
            last = self.finishing.is_set()
            try:
                if runs is None:
                    lock.acquire()
                    client, experiment = store.connect(record, self.address.uri)
                    view = charts.install(client, experiment, record)
                    self.say(link=self.address.ui and f"{self.address.ui}/{view}")
                    runs = Runs(client, experiment.experiment_id, record, self.step)
                record.refresh()
                runs.sync()
                if last:
                    self.say(model=summary.sync(runs), problem=None)
                    return
            except Exception as error:
                self.note(error)
                # What was known of the store may be out of date, so look again before giving up.
                if retried:
                    self.fail(self.last_error)
                    return
                runs, retried = None, last
                self.finishing.wait(pause)
                pause = min(1.3 * pause, RETRY_SECONDS[1])
            else:
                pause = RETRY_SECONDS[0]
                self.woken.wait()

    def supervise(self) -> NoReturn:
        self.finishing.wait()
        computed = -1.0
        while not self.done.wait(0.1):
            if self.stopping.is_set():
                self.done.wait(1)
                break
            # Importing, or migrating a store, on a busy machine is slow but not stuck.
            if time.process_time() > computed + 0.1:
                computed = time.process_time()
                self.deadline = max(self.deadline, time.monotonic() + PATIENCE_SECONDS / 2)
            if time.monotonic() > self.deadline:
                self.fail("it is locked or does not answer")
                break
        os._exit(0)  # the other threads may be blocked, and unloading MLflow is slow

    def note(self, error: Exception) -> None:
        """Log an error, unless it is the previous one again."""
        cause: BaseException = error
        while deeper := cause.__cause__ or cause.__context__:
            cause = deeper
        summary = " ".join(self.address.scrub(str(cause) or repr(cause)).split())[:200].rstrip(".")
        if summary != self.last_error:
            sys.stderr.write("".join(traceback.format_exception(error)))
        self.last_error = summary

    def fail(self, cause: str) -> None:
        self.say(problem=f"MLflow at {self.address.public} could not be filled: {cause}")

    def say(self, **news: str | None) -> None:
        tracked = replace(self.tracked, **news)
        if tracked != self.tracked:
            self.tracked = tracked
            with suppress(BrokenPipeError):  # the launcher has died
                os.write(self.answers, json.dumps(asdict(tracked)).encode() + b"\n")


def main(folder: Path) -> NoReturn:
    answers = os.dup(1)
    os.dup2(2, 1)  # whatever a library prints goes to the log
    sys.stdout = sys.stderr = _Scrubbed(
        sys.stderr.buffer, "utf-8", "backslashreplace", line_buffering=True
    )
    session = Session(folder, _Scrubbed.address, answers)
    threading.Thread(target=session.listen, daemon=True).start()
    threading.Thread(target=session.fill, daemon=True).start()
    session.supervise()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
