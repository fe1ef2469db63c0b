"""Writing a trial's model folder."""

import hashlib
import shutil
from pathlib import Path

from dctppdc import data
from dctppdc.errors import InputError
from dctppdc.files import replacing
from dctppdc.model import usercode
from dctppdc.model.manifest import CODE, FORMAT, MANIFEST, WEIGHTS, Manifest
from dctppdc.results.recommendation import recommend
from dctppdc.results.record import Record, Trial


def holds_other_files(out: Path) -> bool:
    """Whether writing a model there would lose anything but an earlier model."""
    held = {path.name for path in out.glob("*")} - {".DS_Store"}
    return out.is_file() or not (not held or {MANIFEST} <= held <= {MANIFEST, WEIGHTS, CODE})


def export(record: Record, number: int | None, out: Path) -> Trial:
    """Write that trial's model, or else the recommended one's."""
    trial = _choose(record, number)
    if holds_other_files(out):
        raise InputError(f"{out} exists and holds something other than a model; name a new folder.")
    path = record.weights(trial.trial)
    weights = path.read_bytes() if path.is_file() else b""
    if not weights or trial.digest not in (None, hashlib.sha256(weights).hexdigest()):
        weights = _retrain(record, trial)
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
    with replacing(out.resolve()) as folder:
        folder.mkdir()
        (folder / WEIGHTS).write_bytes(weights)
        (folder / MANIFEST).write_text(manifest.model_dump_json(indent=2), encoding="utf-8")
        if (code := record.code(trial.settings["model"])).is_dir():
            shutil.copytree(code, folder / CODE, ignore=shutil.ignore_patterns("__pycache__"))
    return trial


def _choose(record: Record, number: int | None) -> Trial:
    if number is None:
        if advice := recommend(record):
            return advice.choice.trial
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


def _retrain(record: Record, trial: Trial) -> bytes:
    """A large sweep does not keep every trial's weights; data, settings and seed give them back."""
    import torch

    from dctppdc.core import weights
    from dctppdc.core.trial import run_trial

    lacking = f"{record.weights(trial.trial)} is absent or damaged, and training it again"
    try:
        loaded = data.load(record.spec.data, Path(record.launches[-1].base), record.spec.seed)
    except InputError as error:
        raise InputError(f"{lacking} needs the sweep's data: {error}") from None
    if loaded.info.fingerprint != record.data.fingerprint:
        raise InputError(f"{lacking} needs the sweep's data, which has changed.")
    threads = torch.get_num_threads()
    torch.set_num_threads(record.spec.cpus_per_trial)
    try:
        with usercode.importable(record.code(trial.settings["model"])):
            result = run_trial(trial.settings, loaded.samples.dataset(), trial.seed)
    finally:
        torch.set_num_threads(threads)
    if (got := result.metrics["accuracy"]) != trial.metrics["accuracy"]:
        raise InputError(
            f"{lacking} gave accuracy {got:.4f}, not {trial.metrics['accuracy']:.4f}: this "
            f"machine or torch rounds differently. Export it on {trial.host}."
        )
    return weights.dump(result.compressor, result.classifier)
