"""The launcher's handle on Ray Tune, which runs in a child process and session of its own.

Ray reads its settings from the environment at import, takes over signals and logs freely. In a
child none of that touches the caller, the caller's own Ray is left alone, and ending the session
ends every process that the sweep started.
"""

import os
import queue
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import dctppdc
from dctppdc.errors import SweepError
from dctppdc.tune.messages import Channel, Nodes, end_session
from dctppdc.tune.tasks import Outcome

WORKER_ENVIRONMENT = {
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    # Page faults would charge a trial for memory that the one before gave back. Keep the heap,
    # and take large blocks as huge pages.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.mmap_threshold=33554432"
    ":glibc.malloc.trim_threshold=67108864",
    "OMP_NUM_THREADS": "1",  # the worker sets torch's threads itself
    "OPENBLAS_NUM_THREADS": "1",
}
_DRIVER = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # or under `uv run` Ray uploads the current folder
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",  # the record is the only state
    "TUNE_MAX_PENDING_TRIALS_PG": "100000",  # the searcher sets the limit
    "TUNE_RESULT_BUFFER_LENGTH": "1",
}
_LONGEST_TEMP = 20  # Ray's socket paths add about 80 characters, of the 104 that are allowed


class Engine:
    """Starts importing Ray at once. Ray itself starts when a `Setup` is sent."""

    def __init__(self, local: bool) -> None:
        temp = tempfile.gettempdir()
        short = temp if len(temp.encode()) <= _LONGEST_TEMP else "/tmp"
        self.scratch = Path(tempfile.mkdtemp(prefix="dp", dir=short))
        self.log = self.scratch / "ray.log"
        environment = os.environ | WORKER_ENVIRONMENT | _DRIVER
        paths = [str(Path(dctppdc.__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        if local:
            environment = {k: v for k, v in environment.items() if not k.startswith("RAY_JOB_")}
            environment |= {
                "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # listen on loopback alone
                # Tune's actors have an environment of their own, and get new workers anyway.
                "RAY_enable_worker_prestart": "0",
                "RAY_prestart_worker_first_driver": "0",
                "RAY_AUTH_MODE": "token",
                "RAY_AUTH_TOKEN": secrets.token_hex(32),
            }
        ours, theirs = socket.socketpair()
        module = [sys.executable, "-P", "-m", "dctppdc.tune.driver"]
        with theirs, self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [*module, str(theirs.fileno()), str(self.scratch)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self.channel = Channel(ours)
        self.inbox: queue.Queue = queue.Queue()
        self.outbox: queue.Queue = queue.Queue()
        # Threads, so that neither a large message nor a slow peer ever holds up the launcher.
        self.threads = [threading.Thread(target=f, daemon=True) for f in (self._read, self._write)]
        for thread in self.threads:
            thread.start()

    def _read(self) -> None:
        while (message := self.channel.receive()) is not None:
            self.inbox.put(message)
        self.inbox.put("Ray's driver process ended unexpectedly")

    def _write(self) -> None:
        with suppress(OSError):  # the reader reports that the child is gone
            while (message := self.outbox.get()) is not None:
                self.channel.send(message)

    def send(self, message: object) -> None:
        self.outbox.put(message)

    def receive(self, timeout: float) -> Nodes | Outcome | None:
        try:
            message = self.inbox.get(timeout=timeout)
        except queue.Empty:
            return None
        if isinstance(message, Exception):
            raise message
        if isinstance(message, str):
            raise SweepError(f"{message}. Run the same command again to carry on.")
        return message

    def close(self) -> None:
        if self.process.returncode is None:
            end_session(self.process.pid)
            self.process.wait()
        self.outbox.put(None)
        for thread in self.threads:
            thread.join()
        self.channel.close()
        shutil.rmtree(self.scratch, ignore_errors=True)
