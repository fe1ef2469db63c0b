"""The process behind `Tracker`. One thread fills MLflow, one listens to the launcher, and the
main one ends the process on time, even while a call to MLflow hangs.

MLflow is imported by the thread that fills it, so that the process can be stopped meanwhile.
"""

import gc
import io
import json
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import NoReturn

from filelock import FileLock

from dctppdc.errors import InputError
from dctppdc.results.record import Record, Trial
from dctppdc.tracking.address import Address
from dctppdc.tracking.tracker import FINISH, PATIENCE_SECONDS, STOP_SECONDS, UNFINISHED, Tracked

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS, PAUSE_GROWTH = 1.0, 30.0, 1.3  # between retries
POLL_SECONDS = 0.1
LOCK, LOCK_SECONDS = ".mlflow.lock", 2
ERROR_CHARACTERS = 200
NICENESS = 15  # that of Ray's workers
RUNS_AT_ONCE = 8  # a run takes three requests in a row, and a distant server is slow to answer
GC_THRESHOLD = 100_000  # MLflow's import makes a million objects and little garbage


class _Scrubbed(io.TextIOWrapper):
    """A stream that leaves out the tracking server's credentials."""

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
        self.lacking = "could not be filled"  # what is true of MLflow if the next call fails

    def listen(self) -> None:
        while message := os.read(0, io.DEFAULT_BUFFER_SIZE):
            if FINISH in message:
                self.finishing.set()
            self.woken.set()
        for event in (self.stopping, self.finishing, self.woken):
            event.set()

    def allow(self, seconds: float) -> None:
        """Give the next call to MLflow that long."""
        self.deadline = time.monotonic() + seconds

    def checkpoint(self) -> None:
        """Stop here if asked to, as no run is half written."""
        if self.stopping.is_set():
            raise SystemExit

    def fill(self) -> None:
        try:
            self._fill()
        finally:
            self.done.set()

    def _fill(self) -> None:
        from dctppdc.tracking.mirror import Mirror

        record, mirror, retried = Record(self.folder), None, False
        # The lock is held until the process ends, so that two never both find a run missing.
        lock = FileLock(self.folder / LOCK, timeout=LOCK_SECONDS)
        pause = FIRST_PAUSE_SECONDS
        while True:
            self.checkpoint()
            self.allow(PATIENCE_SECONDS)
            self.woken.clear()
            last = self.finishing.is_set()
            try:
                if mirror is None:
                    lock.acquire()
                    mirror = Mirror(record, self.address, self.allow, self.checkpoint)
                    self.report(link=self.tracked.link or self.in_ui(mirror.links.trials))
                mirror.add_trials(self.write_each)
                if last:
                    mirror.add_results()
                    links = mirror.links
                    overlay = self.in_ui(links.overlay) if links.others else None
                    self.report(link=self.in_ui(links.curves), overlay=overlay)
                    self.lacking = "has the trials and the report, but did not take the model"
                    self.report(model=mirror.add_model(), problem=None)
                    return
            except Exception as error:
                self.log_error(error)
                # What was known of the store may be out of date, so look again before giving up.
                if retried:
                    self.fail(self.last_error)
                    return
                mirror, retried = None, last
                self.finishing.wait(pause)
                pause = min(PAUSE_GROWTH * pause, LONGEST_PAUSE_SECONDS)
            else:
                pause = FIRST_PAUSE_SECONDS
                self.woken.wait()

    def write_each(self, write: Callable[[Trial], None], trials: list[Trial]) -> list[None]:
        """Write runs. While trials are running, leave the cores to them and to the search."""

        def paced(trial: Trial) -> None:
            # Niceness cannot be taken back, but on Linux it is a thread's own.
            return write(trial) if self.finishing.is_set() else nice.submit(write, trial).result()

        count = RUNS_AT_ONCE if self.address.remote else 1
        with (
            ThreadPoolExecutor(count, initializer=os.nice, initargs=(NICENESS,)) as nice,
            ThreadPoolExecutor(count) as threads,
        ):
            return list(threads.map(paced, trials))

    def in_ui(self, link: str) -> str | None:
        return self.address.ui and f"{self.address.ui}/{link}"

    def supervise(self) -> NoReturn:
        self.finishing.wait()
        cpu_seconds = -1.0
        while not self.done.wait(POLL_SECONDS):
            if self.stopping.is_set():
                self.done.wait(STOP_SECONDS)
                break
            # Importing, or migrating a store, on a busy machine is slow but not stuck.
            if time.process_time() > cpu_seconds + POLL_SECONDS:
                cpu_seconds = time.process_time()
                self.deadline = max(self.deadline, time.monotonic() + PATIENCE_SECONDS / 2)
            if time.monotonic() > self.deadline:
                self.fail("it is locked or does not answer")
                break
        os._exit(0)  # the other threads may be blocked, and unloading MLflow is slow

    def log_error(self, error: Exception) -> None:
        """Log an error, unless it is the previous one again."""
        cause: BaseException = error
        while not isinstance(cause, InputError) and (
            deeper := cause.__cause__ or cause.__context__
        ):
            cause = deeper
        summary = " ".join(self.address.scrub(str(cause) or repr(cause)).split())
        summary = summary[:ERROR_CHARACTERS].rstrip(".")
        if summary != self.last_error:
            sys.stderr.write("".join(traceback.format_exception(error)))
        self.last_error = summary

    def fail(self, cause: str) -> None:
        self.report(problem=f"MLflow at {self.address.public} {self.lacking}: {cause}")

    def report(self, **changes: str | None) -> None:
        tracked = replace(self.tracked, **changes)
        if tracked != self.tracked:
            self.tracked = tracked
            with suppress(BrokenPipeError):  # the launcher has died
                os.write(self.answers, json.dumps(asdict(tracked)).encode() + b"\n")


def main(folder: Path) -> NoReturn:
    gc.set_threshold(GC_THRESHOLD)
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
