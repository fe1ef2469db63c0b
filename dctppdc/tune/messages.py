"""The launcher's first message to the process that drives Ray Tune, and its news of the nodes."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Setup:
    address: str | None  # None starts a private local Ray
    cpus: int  # per trial
    memory: float  # bytes per trial
    code: list[Path]  # folders of the user's modules


@dataclass(frozen=True)
class Nodes:
    cores: list[tuple[str, int]]  # host and cores, per node
    slots: int  # trials that fit at once
    by_memory: bool  # whether memory, not cores, limits the slots
