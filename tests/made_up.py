"""Records of sweeps that never ran, with metrics shaped like a real sweep's."""

import math
import random
import uuid

from dctppdc.config.declarations import Profile
from dctppdc.config.preprocessings import PREPROCESSINGS
from dctppdc.config.spec import Spec
from dctppdc.data import DataInfo, Schema
from dctppdc.results.record import Header, Launch, Record, Trial

START = 1_700_000_000.0


def sweep(
    folder, trials=0, *, name="demo", replaces=None, fallback=None, notes=(), data=None, **spec
):
    record = Record(folder)
    record.append(Header(id=uuid.uuid4().hex, name=name, replaces=replaces or {}))
    data = data or DataInfo(
        source=fallback or "mnist",
        fallback=fallback,
        fingerprint=f"fingerprint-of-{fallback or 'mnist'}",
        rows={"train": 54_000, "validation": 6_000, "test": 10_000},
        majority_accuracy=0.1124,
        notes=list(notes),
        schema_=Schema(kind="image", shape=(1, 28, 28), classes=list(range(10))),
    )
    schema, rows = data.schema_, data.rows["train"]
    profile = Profile(schema.kind, schema.shape, rows, len(schema.classes), 1, rows)
    spec = Spec(name=name, data="mnist", **spec)
    record.append(
        Launch(
            started=START,
            spec=spec,
            base=".",
            data=data,
            profile=profile,
            versions={"torch": "2.13"},
        )
    )
    return grow(record, trials)


def grow(record, trials):
    for _ in range(trials):
        add(record)
    return record


def add(record, status="complete", *, settings=None, metrics=None, error=None, started=None):
    """Accuracy depends on the features kept, time on those and the width; dropout does nothing."""
    number = len(record.trials)
    draw = random.Random(number)
    name = list(PREPROCESSINGS)[number % len(PREPROCESSINGS)]
    method = PREPROCESSINGS[name]
    learned = method.expected_width is not None
    width = round(2 ** draw.uniform(5, 10))
    chosen = {"preprocessing": name, "model": "mlp", "hidden_layers": 1, "hidden_width": width}
    chosen |= {"dropout": round(draw.uniform(0, 0.5), 2), "epochs": 3, "weight_bits": 32}
    features = 784
    if "truncation" in method.settings:
        chosen["truncation"] = draw.randint(2, 20)
        features = chosen["truncation"] ** 2
    elif "code_width" in method.settings and not method.settings["code_width"].optional:
        features = chosen["code_width"] = draw.randint(4, 400)
    if learned:
        chosen["cosine_threshold"] = draw.uniform(0.25, 0.96)
        features = max(2, round(min(features, 60) * chosen["cosine_threshold"] ** 2))
    lost = 3 / features**1.3 + 0.8 * (name == "dct_end") * math.exp(-features / 150)
    accuracy = max(0.1, 0.984 - lost - 0.9 / width - draw.uniform(0, 0.003))
    seconds = 0.1 + (features + 30) * width * 4e-6 + 1.2 * learned + 0.4 * (name == "pca")
    measured = {"accuracy": accuracy, "balanced_accuracy": accuracy - 0.02}
    if status == "complete":
        measured |= {f"test_{key}": value - 0.002 for key, value in measured.items()}
    measured |= {"total_seconds": seconds, "features": features, "bytes_per_sample": 4 * features}
    measured |= {"compression_ratio": 784 / features, "reconstruction_mse": lost * (name != "raw")}
    rounds = [
        {"width": features * 2**left, "reconstruction_mse": lost / 2**left, "perceptual_loss": lost}
        for left in (2, 1, 0)
    ]
    started = started or START + number
    trial = Trial(
        trial=number,
        status=status,
        error=error,
        host="laptop",
        seed=0,
        settings=chosen | (settings or {}),
        metrics={} if status == "failed" else measured | (metrics or {}),
        epochs=[
            {"epoch": epoch, "loss": 1 / epoch, "accuracy": accuracy * epoch / 3}
            for epoch in (1, 2, 3)
        ],
        rounds=rounds if learned else [],
        started=started,
        finished=started + seconds,
    )
    record.append(trial)
    return trial


def repeat(record, trial, *accuracies):
    for accuracy in accuracies:
        seed = 1 + len(record.repeats.get(trial.trial, []))
        again = {"kind": "repeat", "seed": seed, "finished": trial.finished + 100 * seed}
        again["metrics"] = trial.metrics | {"accuracy": accuracy}
        record.append(trial.model_copy(update=again))
