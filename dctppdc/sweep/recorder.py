"""What each outcome adds to the record and to the results folder."""

import hashlib
import os

from dctppdc.results.record import Host, Record, Reference, Run, Trial
from dctppdc.tune.tasks import Outcome, Task

KEEP_ALL_BYTES = 1 << 30  # past this, only trials that reach the front keep their weights
_ALIKE_HOSTS = 1.1  # like machines measure this far apart, and correcting for it would add error


class Recorder:
    def __init__(self, record: Record) -> None:
        self.record = record
        self._first_cost: dict[str, float] = {}  # by stage
        self._kept_bytes = sum(file.stat().st_size for file in record.folder.glob("trials/*"))

    def entry(self, task: Task, outcome: Outcome, kind: Run, trial: int | None) -> Trial:
        """The outcome as the next trial, or as another run of that one. It is not yet appended."""
        record = self.record
        if outcome.host and outcome.host not in record.hosts:
            record.append(Host(host=outcome.host, reference_seconds=outcome.reference_seconds))
        return Trial(
            kind=kind,
            trial=len(record.trials) if trial is None else trial,
            status=outcome.status,  # type: ignore[arg-type]
            error=outcome.error,
            host=outcome.host,
            seed=task.classifier_seed or task.seed,
            digest=hashlib.sha256(outcome.weights).hexdigest() if outcome.weights else None,
            settings=task.settings,
            metrics=outcome.metrics | self._times(outcome),
            epochs=outcome.epochs,
            rounds=outcome.rounds,
            errors=outcome.errors,
            influence=outcome.influence,
            kept=outcome.kept,
            kept_in_folds=outcome.kept_in_folds,
            started=outcome.started,
            finished=outcome.finished,
        )

    def add_reference(self, name: str, score: str, outcome: Outcome) -> None:
        fields = {key: each for key, each in vars(outcome).items() if key in Reference.model_fields}
        self.record.append(Reference(name=name, score=score, **fields))

    def _times(self, outcome: Outcome) -> dict[str, float]:
        """In the first host's seconds, each stage at what it first cost."""
        hosts, scale = self.record.hosts, 1.0
        if outcome.host:
            scale = next(iter(hosts.values())) / hosts[outcome.host]
            scale = 1.0 if 1 / _ALIKE_HOSTS < scale < _ALIKE_HOSTS else scale
        preprocess = sum(
            self._first_cost.setdefault(key, scale * seconds)
            for key, seconds in outcome.charges.items()
        )
        if not outcome.metrics:
            return {}
        train = scale * outcome.metrics["train_seconds"]
        return {
            "train_seconds": train,
            "preprocess_seconds": preprocess,
            "total_seconds": train + preprocess,
        }

    def keep_files(self, trial: Trial, outcome: Outcome, on_front: bool) -> None:
        """Call this before the trial is appended. Nothing reads its files until then."""
        paths = (self.record.weights(trial.trial), self.record.preview(trial.trial))
        for path, content in zip(paths, (outcome.weights, outcome.preview), strict=True):
            path.unlink(missing_ok=True)  # a killed launch may have left another trial's
            if content and (on_front or self._kept_bytes < KEEP_ALL_BYTES):
                self._kept_bytes += len(content)
                path.parent.mkdir(exist_ok=True)
                with path.open("xb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
