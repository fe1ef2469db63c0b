"""What the launcher and the process that drives Ray Tune exchange, beside tasks and outcomes."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Setup:
    address: str | None  # None starts a private local Ray
    cpus: int  # per trial
    memory: float  # bytes per trial
    code: list[Path]  # folders of the user's modules


class Handled:
    """The launcher has sent every task that follows from one more of the driver's messages."""


@dataclass(frozen=True)
class Nodes:
    cores: list[tuple[str, int]]  # host and cores, per node
    slots: int  # trials that fit at once
    by_memory: bool  # whether memory, not cores, limits the slots
