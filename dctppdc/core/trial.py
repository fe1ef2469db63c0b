"""One trial: settings, data and a seed in, metrics and a fitted model out."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor

from dctppdc.config.declarations import Settings
from dctppdc.config.metrics import projected
from dctppdc.config.preprocessings import PREPROCESSINGS
from dctppdc.config.settings import compressor_settings, identity
from dctppdc.core.compress.contract import Compressor
from dctppdc.core.compress.fitting import Coded, compress, picture
from dctppdc.core.rows import as_tensor
from dctppdc.core.stages import Stages, now
from dctppdc.core.steps import Scale, fit_scale
from dctppdc.core.train.classifier import Classifier, seeded
from dctppdc.data.dataset import Dataset

Metrics = dict[str, float]


@dataclass(frozen=True)
class Result:
    metrics: Metrics
    epochs: list[Metrics]
    rounds: list[Metrics]
    stopped: bool
    compressor: Compressor
    classifier: Classifier


@contextmanager
def _no_denormals() -> Iterator[None]:
    """Adam's averages for idle weights decay into denormals, which are many times slower."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@_no_denormals()
def run_trial(
    settings: Settings,
    data: Dataset,
    seed: int,
    stages: Stages | None = None,
    should_stop: Callable[[float, Metrics], bool] = lambda done, metrics: False,
    classifier_seed: int | None = None,
) -> Result:
    """Accuracy depends on settings, data and seed alone. `stages` must serve this data only.

    Between epochs `should_stop` gets the share done and the metrics, times projected to the last
    epoch, and may stop the trial. `classifier_seed` gives the same codes another classifier.
    """
    stages = stages or Stages()
    coded, scale, scale_seconds = _prepare(settings, data, seed, stages)
    y, epochs, stopped = as_tensor(data.train.y), list[Metrics](), False
    seed = seed if classifier_seed is None else classifier_seed
    with seeded(seed):
        start = now()
        classifier = Classifier(scale, picture(settings, data.profile), data.n_classes, settings)
        metrics = coded.metrics | {
            "parameters": sum(map(Tensor.numel, classifier.parameters())),
            "preprocess_seconds": sum(stages.charges.values()),
            "train_seconds": scale_seconds,
        }
        metrics["train_seconds"] += now() - start
        start = now()
        for loss in classifier.fit(coded.train, y, torch.Generator().manual_seed(seed)):
            seconds = now() - start
            metrics["train_seconds"] += seconds
            metrics["total_seconds"] = metrics["preprocess_seconds"] + metrics["train_seconds"]
            if not math.isfinite(loss):
                raise FloatingPointError(
                    f"training diverged: the loss is {loss} in epoch {len(epochs) + 1}"
                )
            scores = _scores(classifier, coded.validation, as_tensor(data.validation.y))
            metrics |= scores
            epochs.append({"loss": loss, "seconds": seconds} | scores)
            done = len(epochs) / settings["epochs"]
            if stopped := done < 1 and should_stop(
                done, projected(metrics, epochs, settings["epochs"])
            ):
                break
            start = now()
        if not stopped:
            scores = _scores(classifier, coded.test, as_tensor(data.test.y))
            metrics |= {f"test_{name}": value for name, value in scores.items()}
    return Result(metrics, epochs, coded.rounds, stopped, coded.compressor, classifier)


def _prepare(
    settings: Settings, data: Dataset, seed: int, stages: Stages
) -> tuple[Coded, Scale, float]:
    """The codes, the classifier's input scale, and the seconds that the scale took."""
    method = PREPROCESSINGS[settings["preprocessing"]]
    raw = not method.steps
    rows = sum(len(split.y) for split in (data.train, data.validation, data.test))

    def compute() -> tuple[Coded, Scale, float]:
        stages.make_room(0 if raw else 4 * rows * method.width(settings, data.profile))
        coded = compress(data, settings, seed, stages)
        with stages.uncharged():
            start = now()
            scale = fit_scale(coded.train, each=raw and data.kind == "table")
            return coded, scale, now() - start

    def size(value: tuple[Coded, Scale, float]) -> int:
        codes = 0 if raw else rows * value[0].train[0].nbytes
        return codes + sum(buffer.nbytes for buffer in value[0].compressor.buffers())

    return stages.local(f"codes {identity(compressor_settings(settings))}", compute, size)


def _scores(classifier: Classifier, codes: Tensor, y: Tensor) -> Metrics:
    right = y[classifier.predict(codes) == y]
    counts = y.bincount()
    recalls = right.bincount(minlength=len(counts))[counts > 0].double() / counts[counts > 0]
    return {"accuracy": len(right) / len(y), "balanced_accuracy": recalls.mean().item()}
