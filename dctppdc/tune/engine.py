"""The launcher's handle on Ray Tune, which runs in a child process and session of its own.

Ray reads its settings from the environment at import, takes over signals and logs freely. In a
child none of that touches the caller, the caller's own Ray is left alone, and ending the session
ends every process that the sweep started.
"""

import multiprocessing
import os
import pickle
import queue
import secrets
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import psutil

import dctppdc
from dctppdc.errors import InputError, SweepError
from dctppdc.tune.messages import Handled, Nodes, Setup
from dctppdc.tune.tasks import Outcome, Task

WORKER_ENVIRONMENT = {
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    # Page faults would charge a trial for memory that the one before gave back. These settings
    # keep the heap, and take large blocks as huge pages.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.mmap_threshold=33554432"
    ":glibc.malloc.trim_threshold=67108864",
    "OMP_NUM_THREADS": "1",  # the worker sets torch's threads itself
    "OPENBLAS_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",  # Accelerate, the BLAS of NumPy and torch on macOS
}
_DRIVER_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # or under `uv run` Ray uploads the current folder
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",  # the record is the only state
    "TUNE_MAX_PENDING_TRIALS_PG": "100000",  # the searcher sets the limit
    "TUNE_RESULT_BUFFER_LENGTH": "1",
}
_LOCAL_ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Ray then listens on loopback alone
    "RAY_AUTH_MODE": "token",
    # Only the dashboard reads metrics and task events, and a local sweep has none.
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
}
_LONGEST_TEMP = 20  # bytes; Ray's socket paths add about 80, of the 104 that macOS allows


def cluster_address(given: str | None) -> str | None:
    """The cluster that `--address` or RAY_ADDRESS names, or None for a private local Ray."""
    address = given or os.environ.get("RAY_ADDRESS")
    return None if address in ("", "local") else address


def check_local_cores(cpus: int) -> None:
    """Refuse a `cpus_per_trial` that this machine cannot give."""
    if cpus > 1:
        import joblib  # here, because it would delay every launch

        if cpus > (cores := joblib.cpu_count()):
            raise InputError(
                f"cpus_per_trial is {cpus}, but this machine has {cores} cores; use {cores} or "
                "less, or run the sweep on a cluster."
            )


class Engine:
    """The child starts importing Ray at once. Ray itself waits for `start`."""

    def __init__(self, local: bool) -> None:
        temp = tempfile.gettempdir()
        short = temp if len(temp.encode()) <= _LONGEST_TEMP else "/tmp"
        self.scratch = Path(tempfile.mkdtemp(prefix="dp", dir=short))
        environment = os.environ | WORKER_ENVIRONMENT | _DRIVER_ENVIRONMENT
        paths = [str(Path(dctppdc.__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        if local:
            environment = {k: v for k, v in environment.items() if not k.startswith("RAY_JOB_")}
            environment |= _LOCAL_ENVIRONMENT
            environment |= {"RAY_AUTH_TOKEN": secrets.token_hex(), "RAY_TMPDIR": str(self.scratch)}
        self.connection, theirs = multiprocessing.Pipe()
        module = [sys.executable, "-P", "-m", "dctppdc.tune.driver"]
        with theirs, (self.scratch / "ray.log").open("wb") as log:
            self.process = subprocess.Popen(
                [*module, str(theirs.fileno()), str(self.scratch)],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=environment,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self.inbox: queue.Queue = queue.Queue()
        self.thread: threading.Thread | None = None
        self.received = False

    def start(self, setup: Setup, data: object) -> None:
        """Start Ray. Every worker is given `data`."""
        self.send(setup)
        self.thread = threading.Thread(target=self._exchange, args=(data,), daemon=True)
        self.thread.start()

    def _exchange(self, data: object) -> None:
        """Send the data, then queue the answers, so that neither process waits for the other."""
        assert self.process.stdin
        with suppress(EOFError, OSError):
            # A connection would copy the data whole on both sides. Pickle 5 streams its arrays.
            with self.process.stdin as stream:
                pickle.dump(data, stream, protocol=5)
            del data
            while True:
                self.inbox.put(self.connection.recv())
        self.inbox.put("Ray's driver process ended unexpectedly")

    def send(self, message: Setup | Task | Handled) -> None:
        with suppress(OSError):  # `receive` reports that the child has gone
            self.connection.send(message)

    def receive(self, timeout: float) -> Nodes | Outcome | None:
        """Call this after sending every task that follows from the previous message."""
        if self.received:
            self.send(Handled())
            self.received = False
        try:
            message = self.inbox.get(timeout=timeout)
        except queue.Empty:
            return None
        if isinstance(message, Exception):
            raise message
        if isinstance(message, str):
            raise SweepError(f"{message}. Run the same command again to carry on.")
        self.received = True
        return message

    def close(self) -> None:
        if self.process.returncode is None:
            end_session(self.process.pid)
            self.process.wait()
        if self.thread:
            self.thread.join()
        assert self.process.stdin
        self.process.stdin.close()
        self.connection.close()
        shutil.rmtree(self.scratch, ignore_errors=True)


def end_session(leader: int) -> None:
    """Kill the other processes of a session, those that lost their parent included.

    A local Ray keeps nothing that we need, and its own shutdown takes seconds.
    """
    while members := [p for p in psutil.process_iter() if _alive_in(p, leader)]:
        for process in members:
            with suppress(psutil.Error):
                process.kill()


def _alive_in(process: psutil.Process, leader: int) -> bool:
    try:
        member = process.pid != os.getpid() and os.getsid(process.pid) == leader
        return member and process.status() != psutil.STATUS_ZOMBIE
    except (OSError, psutil.Error):
        return False
