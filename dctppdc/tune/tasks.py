"""What a worker is asked to run, and what it answers."""

from dataclasses import dataclass, field

from dctppdc.config.declarations import Settings
from dctppdc.core.stages import Charges

REPLACED = "the worker has leaked memory, and is replaced"  # its task is not to blame


@dataclass(frozen=True)
class Task:
    """A trial or a reference model. Settings may have any name, so they hold nothing else."""

    id: int
    settings: Settings
    seed: int
    score: str
    shares: tuple[str, ...] = ()  # keys of its shared stages
    memory: float = 0
    seconds: float | None = None  # the time limit
    classifier_seed: int | None = None  # for a repeat
    shuffled: bool = False  # whether its split takes no notice of related rows
    reference: str | None = None  # one of `learners.REFERENCES`, which has no settings


@dataclass(frozen=True)
class Outcome:
    """Times are as measured on `host`."""

    id: int
    status: str  # complete, failed, or lost with its worker
    started: float
    finished: float
    error: str | None = None
    host: str | None = None
    reference_seconds: float = 0.0
    metrics: dict[str, float] = field(default_factory=dict)
    charges: Charges = field(default_factory=dict)
    epochs: list[dict[str, float]] = field(default_factory=list)
    rounds: list[dict[str, float]] = field(default_factory=list)
    errors: str | None = None  # this and the next three are packed as in the record
    influence: str | None = None
    kept: str | None = None
    kept_in_folds: str | None = None
    rows: int = 0  # of the sample that a reference was trained on, if it was
    weights: bytes | None = None
    preview: bytes | None = None
