"""The one durable record of a sweep: `record.jsonl`, a line per event, appended and synced.

Everything else in a results folder, the Optuna study and MLflow are rebuilt from it.
"""

import json
import os
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter

from dctppdc.config.declarations import Profile
from dctppdc.config.spec import Spec
from dctppdc.data import DataInfo
from dctppdc.errors import InputError
from dctppdc.results import migration

FORMAT = 3
FILE = "record.jsonl"

Run = Literal["trial", "repeat", "shuffled", "unrounded"]


_Influence = Annotated[
    str | None, Field(validation_alias=AliasChoices("influence", "auc_influence"))
]


class _Entry(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings")


class Header(_Entry):
    """The first line. It is written again where lines of a later format begin."""

    kind: Literal["header"] = "header"
    format: int = FORMAT
    id: str = ""  # random; tells this sweep from others of its name
    name: str = ""  # with the fallback's suffix, if there was one
    replaces: dict[str, str] = {}  # id of a sweep that was moved aside -> its new folder's name


class Launch(_Entry):
    kind: Literal["launch"] = "launch"
    started: float  # seconds since the epoch
    spec: Annotated[
        Spec, BeforeValidator(migration.known_spec)
    ]  # with every default of `space` filled in
    base: str  # the spec's folder
    data: DataInfo
    profile: Profile
    defaults: dict[str, Any] = {}  # what stands for a setting that the spec leaves out
    # Packed arrays: the label and the group of each scored row, and the test rows per stratum.
    labels: str | None = None
    units: str | None = None
    test_counts: str | None = None
    splits: tuple[str, str] | None = None  # `Samples.by_position`, packed
    typical: str | None = None  # `data.typical.typical`, packed; kept inputs are drawn on it
    versions: dict[str, str]
    code: dict[str, str] = {}  # each model of the user's own -> the digest of its source
    place: str | None = None  # the machine or cluster that its trials run on
    # Earlier trials that count no longer: they lie outside this space, or are to run again.
    set_aside: frozenset[int] = frozenset()


class Host(_Entry):
    """A machine's speed. Times are scaled to the first host of the record."""

    kind: Literal["host"] = "host"
    host: str
    reference_seconds: float


class Trial(_Entry):
    """A finished trial, or another run of it.

    A "repeat" trains its classifier again with `seed`. A "shuffled" run has a split that takes no
    notice of related rows, and an "unrounded" one has all 32 bits. Neither can be recommended.
    """

    kind: Run = "trial"
    trial: int
    status: Literal["complete", "stopped", "failed"]
    error: str | None = None
    host: str | None = None
    seed: int
    settings: dict[str, Any]
    metrics: dict[str, float] = {}  # a failed trial has none, a stopped one no test metrics
    epochs: list[dict[str, float]] = []  # epoch, loss, seconds, accuracy, balanced_accuracy
    # Packed, per scored row, as in `core.trial.Scored`. The second is kept if the score needs it.
    errors: str | None = None
    influence: _Influence = None
    rounds: list[dict[str, float]] = []  # PPDC: width, reconstruction_mse, perceptual_loss
    # Packed, if it reads only some of an input row's columns or values: their positions, the most
    # useful first, and for each the number of folds that chose it too.
    kept: str | None = None
    kept_in_folds: str | None = None
    digest: str | None = None  # SHA-256 of its weights
    started: float
    finished: float


class Reference(_Entry):
    """A model of scikit-learn's, scored on the rows that the trials are. It may have failed."""

    kind: Literal["reference"] = "reference"
    name: str
    score: str = "accuracy"  # that it was trained for
    rows: int = 0  # if its fits were trained on a sample, the sample's size
    metrics: dict[str, float] = {}
    errors: str | None = None
    influence: _Influence = None
    error: str | None = None
    started: float
    finished: float


Entry = Header | Launch | Host | Trial | Reference
_LINE: TypeAdapter[Entry] = TypeAdapter(Annotated[Entry, Field(discriminator="kind")])


def append_lines(folder: Path, end: int, lines: bytes) -> None:
    """Add to the record in `folder`, whose last finished line ends at byte `end`, and sync it."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / FILE).open("ab") as file:
        file.truncate(end)  # drops what a crash or a full disk left half written
        file.write(lines)
        file.flush()
        os.fsync(file.fileno())


class Record:
    """Any number of readers may follow the one writer, which holds the sweep's lock."""

    header: Header

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.launches: list[Launch] = []
        self.hosts: dict[str, float] = {}
        self.trials: list[Trial] = []  # trials[n].trial == n
        self.launched_by: list[Launch] = []  # per trial
        self.repeats: dict[int, list[Trial]] = {}
        self.checks: dict[tuple[Run, int], Trial] = {}  # the shuffled and the unrounded runs
        self.references: dict[str, Reference] = {}
        self._end = self._lines = 0
        self.refresh()

    @classmethod
    def open(cls, folder: str | Path) -> "Record":
        """The record of a sweep that must exist."""
        record = cls(Path(folder))
        if not record.launches:
            raise InputError(f"{folder} holds no sweep; give a folder such as results/mnist_dct.")
        return record

    @property
    def spec(self) -> Spec:
        return self.launches[-1].spec

    @property
    def data(self) -> DataInfo:
        return self.launches[-1].data

    @property
    def profile(self) -> Profile:
        return self.launches[-1].profile

    @property
    def state(self) -> str:
        """It changes whenever the record does."""
        return f"{self.header.id}:{self._lines}"

    @property
    def current(self) -> list[Trial]:
        """The trials that count towards `trials`, the front and the recommendation."""
        aside = self.launches[-1].set_aside if self.launches else ()
        return [t for t in self.trials if t.trial not in aside] if aside else self.trials.copy()

    @property
    def complete(self) -> list[Trial]:
        return [trial for trial in self.current if trial.status == "complete"]

    @property
    def ever_complete(self) -> list[Trial]:
        """With those that are set aside, which a later launch may take back."""
        return [trial for trial in self.trials if trial.status == "complete"]

    def weights(self, trial: int) -> Path:
        """A complete trial's fitted tensors. The file may be absent."""
        return self.folder / "trials" / f"{trial}.safetensors"

    def preview(self, trial: int) -> Path:
        """For images: validation originals above their reconstructions. May be absent."""
        return self.weights(trial).with_suffix(".png")

    def code(self, model: str) -> Path:
        """The copy of a model's source. Absent for a built-in model."""
        digests = {name: code for launch in self.launches for name, code in launch.code.items()}
        return self.folder / "code" / digests.get(model, "built-in")

    def refresh(self) -> None:
        """Take in lines written since the last call. A line with no end was never finished."""
        path = self.folder / FILE
        if not path.is_file():
            return
        with path.open("rb") as file:
            file.seek(self._end)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                try:
                    entry = self._parse(line)
                except (ValueError, LookupError, TypeError, AttributeError):
                    raise self._damaged("is damaged") from None
                if problem := self._out_of_place(entry):
                    raise self._damaged(f"{problem}, so a line is lost or misplaced")
                self._take(entry, len(line))

    def _parse(self, line: bytes) -> Entry:
        if not self._lines or self.header.format == FORMAT:
            return _LINE.validate_json(line)
        kind = self.profile.kind if self.launches else None
        return _LINE.validate_python(migration.line(json.loads(line), self.header.format, kind))

    def _out_of_place(self, entry: Entry) -> str | None:
        if not self._lines and not isinstance(entry, Header):
            return "is not the header"
        if not self.launches and not isinstance(entry, Header | Launch):
            return "comes before any launch"
        match entry:
            case Trial(kind="trial") if entry.trial != len(self.trials):
                return f"has trial {entry.trial} where trial {len(self.trials)} is due"
            case Trial() if entry.kind != "trial" and not 0 <= entry.trial < len(self.trials):
                return f"repeats trial {entry.trial}, which is not above it"
        return None

    def _damaged(self, problem: str) -> InputError:
        return InputError(
            f"{self.folder / FILE}, line {self._lines + 1}, {problem}; restore the file, or cut it "
            "off before that line to keep the earlier trials."
        )

    def append(self, entry: Entry) -> None:
        """The entry is on disk when this returns."""
        line = entry.model_dump_json().encode() + b"\n"
        append_lines(self.folder, self._end, line)
        self._take(entry, len(line))

    def _take(self, entry: Entry, size: int) -> None:
        match entry:
            case Header():
                if entry.format > FORMAT:
                    raise InputError(
                        f"{self.folder} has record format {entry.format}, and this dctppdc reads "
                        f"up to {FORMAT}; upgrade dctppdc."
                    )
                self.header = entry
            case Launch():
                self.launches.append(entry)
            case Reference():
                self.references[entry.name] = entry
            case Host():
                self.hosts[entry.host] = entry.reference_seconds
            case Trial(kind="trial"):
                self.trials.append(entry)
                # A cluster's head writes a launch again, with its own versions.
                started = self.launches[-1].started
                self.launched_by.append(next(e for e in self.launches if e.started == started))
            case Trial(kind="repeat"):
                self.repeats.setdefault(entry.trial, []).append(entry)
            case Trial():
                self.checks[entry.kind, entry.trial] = entry
        self._end += size
        self._lines += 1
