"""What the launcher, the process that drives Ray Tune, and the workers say to each other."""

import os
import pickle
import socket
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil


@dataclass(frozen=True)
class Setup:
    """The launcher's first message. The data set is its second."""

    address: str | None
    cpus: int  # per trial
    memory: float  # bytes per trial
    code: list[Path]  # folders of the user's modules
    worker: str = "dctppdc.tune.worker:Worker"


@dataclass(frozen=True)
class Nodes:
    cores: list[tuple[str, int]]  # host and cores, per node
    slots: int  # trials that fit at once
    by_memory: bool  # whether memory, not cores, sets that


class Channel:
    """Objects over a socket pair, between a process and the child that it started."""

    def __init__(self, end: socket.socket) -> None:
        self.socket = end
        self._in, self._out = end.makefile("rb"), end.makefile("wb")

    def send(self, message: object) -> None:
        pickle.dump(message, self._out, protocol=5)  # protocol 5 writes arrays without a copy
        self._out.flush()

    def receive(self) -> Any:
        """None once the other side has gone."""
        try:
            return pickle.load(self._in)
        except (EOFError, OSError, pickle.UnpicklingError):
            return None

    def close(self) -> None:
        for part in (self._out, self._in, self.socket):
            with suppress(OSError):
                part.close()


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
        mine = process.pid != os.getpid() and os.getsid(process.pid) == leader
        return mine and process.status() != psutil.STATUS_ZOMBIE
    except (OSError, psutil.Error):
        return False
