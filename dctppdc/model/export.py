"""Writing a trial's model folder. torch is imported late, since the launcher loads none."""

import hashlib
import json
import shutil
import warnings
from pathlib import Path

from dctppdc import data, files
from dctppdc.config import domains
from dctppdc.config.settings import label
from dctppdc.data.dataset import Samples
from dctppdc.errors import InputError
from dctppdc.model import usercode
from dctppdc.model.manifest import (
    CODE,
    FORMAT,
    MANIFEST,
    WEIGHTS,
    Files,
    Manifest,
    code_files,
    manifest_of,
    read_files,
)
from dctppdc.program import storage
from dctppdc.results.recommendation import recommend
from dctppdc.results.record import Record, Trial


def model_files(record: Record, number: int | None) -> tuple[Trial, Files]:
    """Of that trial, or else of the recommended one."""
    trial = _choose(record, number)
    if not (weights := _kept_weights(record, trial)):
        weights, trial = _retrain(record, trial)
    manifest = Manifest(
        format=FORMAT,
        digest=hashlib.sha256(weights).hexdigest(),
        sweep=record.header.name,
        trial=trial.trial,
        seed=trial.seed,
        settings=trial.settings,
        metrics=trial.metrics,
        schema=record.data.schema_,
    )
    held = {MANIFEST: manifest.model_dump_json(indent=2).encode(), WEIGHTS: weights}
    return trial, held | code_files(record.code(trial.settings["model"]))


def export(record: Record, number: int | None, out: Path, aside: Path | None = None) -> Trial:
    """Write `model_files` in place of any model that is in `out`.

    With `aside`, all that `out` holds is first moved to that new folder.
    """
    (trial, held), out = model_files(record, number), out.resolve()
    # The files move in one by one, so that the folder keeps its mode and any shell that is in it.
    with files.staging(out / MANIFEST) as staged:
        usercode.write(held, staged)
        out.mkdir(parents=True, exist_ok=True)
        with files.locked(out, writing=True):
            if aside:
                aside.mkdir()
                for path in filter(files.is_content, list(out.iterdir())):
                    shutil.move(path, aside)
            if (out / CODE).exists():
                shutil.rmtree(out / CODE)
            for name in (MANIFEST, WEIGHTS, CODE):
                if (staged / name).exists():
                    files.move(staged / name, out / name)
    return trial


def publish(record: Record) -> None:
    """Write the sweep's own `model/`. What the record cannot give back is moved aside first."""
    out = record.folder / "model"
    foreign = (out.is_file() or files.contents(out)) and not _is_from(record, out)
    if foreign and (out.is_file() or out.is_symlink()):
        files.set_aside(out)
    # A folder stays where it is, so that a reader always finds a model there.
    export(record, None, out, files.dated(out) if foreign and out.exists() else None)


def _kept_weights(record: Record, trial: Trial) -> bytes:
    """Empty if they are absent or damaged."""
    path = record.weights(trial.trial)
    weights = path.read_bytes() if path.is_file() else b""
    return weights if trial.digest in (None, hashlib.sha256(weights).hexdigest()) else b""


def _is_from(record: Record, folder: Path) -> bool:
    """Whether it holds a trial's model as `export` gives it, and nothing else.

    The record serves as the receipt, since a results folder travels and outlives the cache.
    """
    try:
        found = manifest_of(held := read_files(folder), folder)
        trial = record.trials[found.trial]
    except (InputError, IndexError, OSError):
        return False
    others = len(files.contents(folder)) - len(held)
    written, weights = json.loads(held.pop(MANIFEST)), held.pop(WEIGHTS)
    kept = _kept_weights(record, trial)
    return (
        written.keys() == found.model_dump().keys()
        and (found.sweep, found.settings) == (record.header.name, trial.settings)
        and any(found.schema_ == launch.data.schema_ for launch in record.launches)
        # A model that was trained again may have rounded otherwise.
        and (not kept or (weights, found.metrics) == (kept, trial.metrics))
        and (held, others) == (code_files(record.code(trial.settings["model"])), 0)
    )


def _choose(record: Record, number: int | None) -> Trial:
    if number is None:
        if advice := recommend(record):
            return record.trials[advice.trial]
        raise InputError(f"{record.folder} has no complete trial, so it has no model.")
    if not 0 <= number < len(record.trials):
        raise InputError(
            f"{record.folder} has no trial {number}; its trials are 0 to {len(record.trials) - 1}."
        )
    trial = record.trials[number]
    if trial.status != "complete":
        raise InputError(
            f"trial {number} is marked {trial.status}; only complete ones have models."
        )
    return trial


def sweep_data(record: Record, purpose: str) -> Samples:
    """The rows that the sweep had. `purpose` begins the error if they are gone or changed."""
    try:
        loaded = data.load(
            record.spec.data, Path(record.launches[-1].base), record.spec.seed, like=record.data
        )
    except InputError as error:
        raise InputError(f"{purpose} needs the sweep's data: {error}") from None
    if loaded.info.fingerprint != record.data.fingerprint:
        raise InputError(f"{purpose} needs the sweep's data, which has changed.")
    return loaded.samples


def _retrain(record: Record, trial: Trial) -> tuple[bytes, Trial]:
    """A large sweep does not keep every trial's weights; data, settings and seed give them back.

    Another machine or release may round differently. The trial then has the new model's metrics.
    """
    import torch

    from dctppdc.core.trial import run_trial

    lacking = f"{record.weights(trial.trial)} is absent or damaged, and training it again"
    try:
        for name in ("preprocessing", "model"):
            domains.single(name, trial.settings[name])
    except ValueError:
        raise InputError(f"{lacking} needs the release that has {label(trial.settings)}.") from None
    samples, score = sweep_data(record, lacking), record.spec.score
    threads = torch.get_num_threads()
    torch.set_num_threads(record.spec.cpus_per_trial)
    try:
        with usercode.importable(record.code(trial.settings["model"])):
            result = run_trial(
                trial.settings, samples.dataset(), trial.seed, task=record.profile.task
            )
    finally:
        torch.set_num_threads(threads)
    if (got := result.metrics[score]) != trial.metrics[score]:
        warnings.warn(
            f"{lacking} gave {score} {got:.4f}, not {trial.metrics[score]:.4f}, as this "
            "machine or release rounds differently. The model states its own metrics.",
            stacklevel=1,
        )
        trial = trial.model_copy(update={"metrics": result.metrics})
    return storage.dump(result.program), trial
