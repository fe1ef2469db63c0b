"""One trial: settings, data and a seed in; metrics and a fitted model out."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch

from dctppdc.config.declarations import Settings
from dctppdc.config.metrics import projected
from dctppdc.config.preprocessings import PREPROCESSINGS
from dctppdc.config.settings import compressor_settings, identity, is_frozen
from dctppdc.core import scores
from dctppdc.core.augmentation import Augmented
from dctppdc.core.compress.contract import Compressor
from dctppdc.core.compress.fitting import Coded, compress, picture
from dctppdc.core.program.lowering import Source, lower
from dctppdc.core.rows import as_tensor
from dctppdc.core.stages import Stages, now
from dctppdc.core.steps import Scale, fit_column_scale, fit_common_scale
from dctppdc.core.train.classifier import Classifier, fit_together, seeded
from dctppdc.core.train.contract import Examples, checkpoints
from dctppdc.core.train.frozen import load_frozen
from dctppdc.data.dataset import Dataset

Metrics = dict[str, float]


@dataclass(frozen=True)
class Result:
    metrics: Metrics
    epochs: list[Metrics]  # one per checkpoint
    rounds: list[Metrics]
    scored: scores.Scored | None  # of the validation or out-of-fold rows; None if stopped early
    compressor: Compressor
    classifier: Classifier
    # For each of the compressor's `kept_inputs`, the number of folds that kept it too.
    kept_in_folds: np.ndarray | None


@dataclass(frozen=True)
class _Fit:
    """One data set's codes, and a classifier for them."""

    data: Dataset
    coded: Coded
    classifier: Classifier
    examples: Examples
    setup_seconds: float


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
    """Accuracy depends on settings, data and seed alone. `stages` must serve this data and seed.

    The model, its sizes, times and test scores are those of one fit on `data.train`. The other
    metrics come from the validation rows or, if the data has folds, from a fit per fold.

    On a single split, `should_stop` gets the share of training done and the metrics so far, with
    times projected to the end. `classifier_seed` gives the same codes another classifier.
    """
    stages = stages or Stages()
    classifier_seed = seed if classifier_seed is None else classifier_seed
    with seeded(classifier_seed):
        final = _prepare(settings, data, seed, stages)
        costs = lower(Source.of(data), final.coded.compressor, final.classifier).costs
        metrics = (
            final.coded.metrics
            | costs
            | _times(stages, 0.0 if is_frozen(settings) else final.setup_seconds)
        )
        metrics["parameters"] = sum(weight.numel() for weight in final.classifier.parameters())
        epochs, stopped = [], False
        for epoch in _train([final], classifier_seed, stages.clock):
            metrics |= _times(stages, metrics["train_seconds"] + epoch["seconds"])
            epochs.append(epoch)
            if not data.folds:
                metrics |= (found := _accuracies([final]))
                epoch |= found
                done = epoch["epoch"] / settings["epochs"]
                if stopped := done < 1 and should_stop(
                    done, projected(metrics, epochs, settings["epochs"])
                ):
                    break
        scored = kept_in_folds = None
        if not stopped:
            fits = [final]
            if data.folds:
                fits = _cross_validate(settings, data, seed, stages, classifier_seed, epochs)
                metrics |= _out_of_fold_means(fits)
                kept_in_folds = _kept_in_folds(final, fits)
            scored = scores.score(*_validated(fits))
            metrics |= scored.metrics | _test_scores(final)
    return Result(
        metrics,
        epochs,
        final.coded.rounds,
        scored,
        final.coded.compressor,
        final.classifier,
        kept_in_folds,
    )


def _times(stages: Stages, train_seconds: float) -> Metrics:
    preprocess_seconds = sum(stages.charges.values())
    return {
        "preprocess_seconds": preprocess_seconds,
        "train_seconds": train_seconds,
        "total_seconds": preprocess_seconds + train_seconds,
    }


def _cross_validate(
    settings: Settings,
    data: Dataset,
    seed: int,
    stages: Stages,
    classifier_seed: int,
    epochs: list[Metrics],
) -> list[_Fit]:
    """Fit every fold, and add the out-of-fold accuracies to `epochs`. None of it is charged."""
    fits = [_prepare(settings, fold, seed, stages.for_fold(i)) for i, fold in enumerate(data.folds)]
    for epoch, _ in zip(epochs, _train(fits, classifier_seed), strict=True):
        epoch |= _accuracies(fits)
    return fits


def _prepare(settings: Settings, data: Dataset, seed: int, stages: Stages) -> _Fit:
    method = PREPROCESSINGS[settings["preprocessing"]]
    rows = sum(len(split.y) for split in (data.train, data.validation, data.test))
    # With no step and no rounding, the codes are views of the data.
    value_bytes = 4 if method.steps or settings.get("bits", 32) < 32 else 0
    frozen = load_frozen(settings, data.shape, data.n_classes) if is_frozen(settings) else None

    def compute() -> tuple[Coded, Scale, float]:
        stages.make_room(value_bytes * rows * method.width(settings, data.profile))
        coded = compress(data, settings, seed, stages, frozen)
        with stages.uncharged():  # the scale is part of the classifier, and so of its time
            start = now()
            scale = _scale(coded.train, settings, data)
            return coded, scale, now() - start

    def size(value: tuple[Coded, Scale, float]) -> int:
        tensors = sum(buffer.nbytes for buffer in value[0].compressor.buffers())
        return tensors + value_bytes * rows * value[0].train.shape[1]

    key = f"codes {identity(compressor_settings(settings))}"
    coded, scale, scale_seconds = stages.local(key, compute, size)
    start = now()
    classifier = Classifier(
        scale,
        picture(settings, data.kind, data.shape, coded.compressor),
        data.n_classes,
        settings,
        frozen,
    )
    augmented = None
    if settings.get("augment"):
        images, epochs = as_tensor(data.train.x), settings["epochs"]
        augmented = Augmented(images, coded.compressor, scale, epochs, seed, stages, key)
    examples = Examples(coded.train, as_tensor(data.train.y), scale, augmented)
    return _Fit(data, coded, classifier, examples, scale_seconds + now() - start)


def _scale(codes: torch.Tensor, settings: Settings, data: Dataset) -> Scale:
    """Where no step has evened out the units of columns or channels, the classifier does."""
    method = PREPROCESSINGS[settings["preprocessing"]]
    if is_frozen(settings):
        return Scale.unit(codes.shape[1])
    if method.table_scaling or data.kind == "image":
        return fit_common_scale(codes)
    if data.kind == "signal" and method.picture:
        return fit_common_scale(codes, data.shape[0])
    return fit_column_scale(codes, robust=settings.get("scaling") == "robust")


def _train(fits: Sequence[_Fit], seed: int, clock: Callable[[], float] = now) -> Iterator[Metrics]:
    """Yields each checkpoint's epoch, training loss, and seconds since the one before."""
    if is_frozen(fits[0].classifier.settings):
        return
    classifiers, generator = [fit.classifier for fit in fits], torch.Generator().manual_seed(seed)
    losses = fit_together(classifiers, [fit.examples for fit in fits], generator)
    start = clock()
    for epoch, loss in zip(checkpoints(classifiers[0].settings["epochs"]), losses, strict=True):
        if not math.isfinite(loss):
            raise FloatingPointError(f"training diverged: the loss is {loss} in epoch {epoch}")
        yield {"epoch": epoch, "loss": loss, "seconds": clock() - start}
        start = clock()


def _validated(fits: Sequence[_Fit]) -> tuple[np.ndarray, np.ndarray]:
    """The log-probabilities and the labels of all their validation rows."""
    found = [fit.classifier.log_probabilities(fit.coded.validation).numpy() for fit in fits]
    return np.concatenate(found), np.concatenate([fit.data.validation.y for fit in fits])


def _accuracies(fits: Sequence[_Fit]) -> Metrics:
    log_probabilities, y = _validated(fits)
    return scores.accuracies(log_probabilities.argmax(1), y)


def _out_of_fold_means(fits: Sequence[_Fit]) -> Metrics:
    rows = [len(fit.data.validation.y) for fit in fits]
    return {
        name: float(np.average([fit.coded.validation_metrics[name] for fit in fits], weights=rows))
        for name in fits[0].coded.validation_metrics
    }


def _kept_in_folds(final: _Fit, folds: Sequence[_Fit]) -> np.ndarray | None:
    kept, *others = (fit.coded.compressor.kept_inputs() for fit in (final, *folds))
    if kept is None:
        return None
    return np.sum([np.isin(kept, each) for each in others if each is not None], 0)


def _test_scores(fit: _Fit) -> Metrics:
    if not len(fit.data.test.y):
        return {}
    found = scores.score(fit.classifier.log_probabilities(fit.coded.test).numpy(), fit.data.test.y)
    return {f"test_{name}": value for name, value in found.metrics.items()}
