"""Starting, notifying and stopping the process that fills MLflow from the record.

The process reads `GREW` and `FINISH` on its standard input and stops when that closes. It writes
a `Tracked` as a line of JSON whenever it knows more, first when it knows the link.
"""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

LOG = "mlflow.log"
_PROCESS = "dctppdc.tracking.process"
GREW, FINISH = b".", b"!"
PATIENCE_SECONDS = 4.0  # how long MLflow may leave a call unanswered once the launcher waits
UNFINISHED = "MLflow was not filled to the end"
STOP_SECONDS = 1.0  # how long the process may take to end its current run, once told to stop

_PRIVACY = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    # MLflow would upload the current folder's pyproject.toml and uv.lock with the model.
    "MLFLOW_UV_AUTO_DETECT": "false",
}
_DEFAULTS = {
    # By default a dead server is retried for minutes. Retrying from the record is also safer,
    # as a repeated request can create a run twice.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
    # Printing a run's address costs a request.
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "OPENBLAS_NUM_THREADS": "1",
}


@dataclass(frozen=True)
class Tracked:
    link: str | None = None  # the curves; until they are there, the trials as they come
    overlay: str | None = None  # this sweep's curve with those of others on its data, if any
    command: str | None = None  # what opens the UI; None for a server
    problem: str | None = None  # why MLflow lacks something that the record has
    model: str | None = None  # the recommended model's URI


class Tracker:
    """The record in `folder` must have its header and a launch. Call `finish` on every path.

    Another thread calls `linked` once, as soon as the link is known, unless `finish` came first.
    """

    def __init__(self, folder: Path, linked: Callable[[Tracked], None] | None = None) -> None:
        self._folder, self._linked = folder, linked
        self._process: subprocess.Popen[bytes] | None = None
        self._tracked = Tracked(problem=self._advice(UNFINISHED))
        self._start()

    def _start(self) -> None:
        # The package may run from a checkout that is not installed.
        paths = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
        environment = {"PYTHONPATH": os.pathsep.join(paths), **_PRIVACY}
        try:
            with (self._folder / LOG).open("wb") as log:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", _PROCESS, self._folder.absolute()],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    env={**_DEFAULTS, **os.environ, **environment},
                    # Ctrl-C is for the launcher to handle. A new session would do that too, but
                    # Linux gives each session an equal share of the cores, however nice it is.
                    process_group=0,
                )
        except OSError as error:
            self._tracked = Tracked(problem=self._advice(f"MLflow was not filled: {error}"))
        else:
            assert self._process.stdin
            os.set_blocking(self._process.stdin.fileno(), False)
            answers = self._process.stdout
            self._reader = threading.Thread(target=self._read, args=[answers], daemon=True)
            self._reader.start()

    def _read(self, answers: IO[bytes]) -> None:
        for line in answers:
            if not line.endswith(b"\n"):  # the process was killed while writing it
                return
            said = Tracked(**json.loads(line))
            self._tracked = replace(said, problem=said.problem and self._advice(said.problem))
            if said.link and (linked := self._linked):
                self._linked = None
                linked(replace(said, problem=None))

    def notify(self) -> None:
        """Say that the record grew. Never blocks."""
        self._send(GREW)

    def finish(self, timeout: float | None = None) -> Tracked:
        """Say that the outputs are written, and wait for MLflow. No process is left after it.

        With no timeout this waits for as long as MLflow keeps taking runs.
        """
        self._linked = None
        if timeout is None and self._process and self._process.poll() is not None:
            self._end(self._process)  # it was killed; another takes over from the record
            self._start()
        process = self._process
        if process is None:
            return self._tracked
        assert process.stdin
        self._send(FINISH)
        try:
            process.wait(timeout)
        except subprocess.TimeoutExpired:
            process.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(STOP_SECONDS)
        finally:
            self._end(process)
        return self._tracked

    def _end(self, process: subprocess.Popen[bytes]) -> None:
        self._process = None
        with process:
            process.kill()
            self._reader.join()

    def _send(self, message: bytes) -> None:
        if self._process and self._process.stdin:
            with suppress(OSError):  # the process has gone; `finish` reports that
                self._process.stdin.write(message)

    def _advice(self, problem: str) -> str:
        return (
            f"{problem}. Nothing is lost: the next launch or `dctppdc report` tries again "
            f"(details in {self._folder / LOG})."
        )
