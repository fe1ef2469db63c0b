"""One trial: settings, data and a seed in; metrics and a program out."""

import pkgutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from dctppdc.config.declarations import Learner, Operations, Settings
from dctppdc.config.learners import REFERENCES, learner_of
from dctppdc.config.learners.networks import gains
from dctppdc.config.metrics import SCORES
from dctppdc.config.preprocessings import PREPROCESSINGS, RAW
from dctppdc.config.settings import compressor_settings, identity, weight_bits
from dctppdc.config.tasks import TASKS, task_of
from dctppdc.core import modules
from dctppdc.core.augmentation import Augmented
from dctppdc.core.compress.fitting import Coded, compress
from dctppdc.core.rows import as_tensor, seeded, to_float
from dctppdc.core.scale import Scale, fit_column_scale, fit_common_scale
from dctppdc.core.stages import Stages, now
from dctppdc.core.train.contract import Examples, Lesson
from dctppdc.data.dataset import Dataset, Split
from dctppdc.program.operations import Encode
from dctppdc.program.whole import BYTE, Program, Source

Metrics = dict[str, float]
_SCORED_ROWS = 256  # at a time, which keeps a wide network's activations in cache


@dataclass(frozen=True)
class Scored:
    """The scores of some rows, and for each row what their sampling error is worked out from."""

    metrics: Metrics
    errors: np.ndarray  # as the task has them
    influences: dict[str, np.ndarray]  # by score


@dataclass(frozen=True)
class Result:
    metrics: Metrics
    epochs: list[Metrics]  # one per checkpoint that has an epoch
    rounds: list[Metrics]
    scored: Scored  # of the validation or out-of-fold rows
    program: Program
    # For each of the program's `kept`, the number of folds that kept it too.
    kept_in_folds: np.ndarray | None


@dataclass(frozen=True)
class _Part:
    """One data set, and its codes."""

    data: Dataset
    coded: Coded
    examples: Examples
    scale_seconds: float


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
    classifier_seed: int | None = None,
    task: str = "classification",
) -> Result:
    """Scores depend on settings, data and seed alone. `stages` must serve this data and seed.

    The program, its sizes, times and test scores are those of one fit on `data.train`. The other
    metrics come from the validation rows or, if the data has folds, from a fit per fold, which is
    not charged. `classifier_seed` gives the same codes another classifier.
    """
    stages, own_seed = stages or Stages(), seed if classifier_seed is None else classifier_seed
    with seeded(own_seed):
        fitter = _Fitter(learner_of(settings), settings, data, seed, own_seed, task)
        parts = [final := fitter.prepare(data, stages)]
        steps, programs = fitter.fit(parts, stages, validates=not data.folds)
        [program] = programs
        if data.folds:
            parts = [fitter.prepare(fold, stages.for_fold(i)) for i, fold in enumerate(data.folds)]
            out_of_fold, programs = fitter.fit(parts, Stages(), validates=True)
            steps = [found | step for found, step in zip(out_of_fold, steps, strict=True)]
    scored = _scored(programs, [part.data.validation for part in parts])
    steps[-1] |= {name: value for name, value in scored.metrics.items() if name in steps[-1]}
    metrics = final.coded.sizes | _validation_metrics(parts) | program.deployed(_source(data)).costs
    train = (
        0
        if fitter.learner.pretrained
        else final.scale_seconds + sum(each["seconds"] for each in steps)
    )
    metrics |= _times(stages, train) | {"parameters": program.parameters} | scored.metrics
    if len(data.test.y):
        metrics |= {f"test_{n}": v for n, v in _scored([program], [data.test]).metrics.items()}
    kept_in_folds = None
    if data.folds and program.kept is not None:
        kept: list[Any] = [each.kept for each in programs]
        kept_in_folds = np.sum([np.isin(program.kept, each) for each in kept], 0)
    epochs = [step for step in steps if "epoch" in step]
    return Result(metrics, epochs, final.coded.rounds, scored, program, kept_in_folds)


def run_reference(name: str, data: Dataset, seed: int, score: str) -> tuple[int, Scored]:
    """The size of the sample that it was trained on, or 0 for all rows; and its scores."""
    settings = {"preprocessing": RAW, **SCORES[score].settings}
    fitter = _Fitter(REFERENCES[name], settings, data, seed, seed, task_of(score))
    parts = [fitter.prepare(each, Stages()) for each in data.folds or (data,)]
    steps, programs = fitter.fit(parts, Stages(), validates=False)
    return int(steps[-1].get("rows", 0)), _scored(programs, [p.data.validation for p in parts])


def _named(name: str) -> Any:
    return pkgutil.resolve_name(f"{__package__}.train.{name}")


class _Fitter:
    """What the fit on all training rows and those of the folds have in common."""

    def __init__(
        self,
        learner: Learner,
        settings: Settings,
        data: Dataset,
        seed: int,
        own_seed: int,
        task: str,
    ) -> None:
        self.learner, self.settings, self.seed, self.own_seed = learner, settings, seed, own_seed
        self.task, self.profile = TASKS[task], replace(data.profile, task=task)
        self.pretrained = None
        if learner.pretrained:
            self.pretrained = _named(learner.pretrained)(settings, self.profile)

    def prepare(self, data: Dataset, stages: Stages) -> _Part:
        settings, rows = self.settings, len(data.train.y) + len(data.validation.y)
        method = PREPROCESSINGS[settings["preprocessing"]]
        # With no step and no rounding, the codes are views of the data.
        value_bytes = 4 if method.steps or settings.get("bits", 32) < 32 else 0

        def compute() -> tuple[Coded, Scale, float]:
            stages.make_room(value_bytes * rows * method.width(settings, self.profile))
            coded = compress(data, settings, self.seed, stages, self.pretrained)
            with stages.uncharged():  # the scale is part of the classifier, and so of its time
                start = now()
                if count := gains(settings, self.profile, coded.compressor.encoder):
                    scale = fit_common_scale(coded.train, count)
                else:
                    scale = fit_column_scale(coded.train, settings.get("scaling") == "robust")
                return coded, scale, now() - start

        def size(value: tuple[Coded, Scale, float]) -> int:
            decoder = value[0].compressor.decoder or ()  # the encoder has as many constants
            codes = value_bytes * rows * value[0].train.shape[1]
            return codes + 2 * sum(each.nbytes(32) for each in decoder)

        key = f"codes {identity(compressor_settings(settings))}"
        coded, scale, scale_seconds = stages.local(key, compute, size)
        augmented, y = None, as_tensor(data.train.y)
        if settings.get("augment"):
            images, epochs = as_tensor(data.train.x), settings["epochs"]
            augmented = Augmented(images, coded.compressor, scale, epochs, self.seed, stages, key)
        loss = _named(self.task.loss)
        examples = Examples(coded.train, y, scale, augmented, coded.compressor, loss)
        return _Part(data, coded, examples, scale_seconds)

    def fit(
        self, parts: Sequence[_Part], stages: Stages, validates: bool
    ) -> tuple[list[Metrics], list[Program]]:
        """Each checkpoint's progress and seconds, and each part's program."""
        examples, fit = [part.examples for part in parts], _named(self.learner.fit)
        lesson = Lesson(examples, self.profile, self.settings, self.own_seed, self.pretrained)
        y = np.concatenate([part.data.validation.y for part in parts])
        steps, start = [], stages.clock()
        for checkpoint in fit(lesson):
            steps.append(checkpoint.progress | {"seconds": stages.clock() - start})
            if validates and "epoch" in checkpoint.progress:
                found = map(_outputs, checkpoint.heads(), (p.coded.validation for p in parts))
                measured = self.task.measure(_checked([*found]), y, cheap=True)
                steps[-1] |= {name: value for name, (value, _) in measured.items()}
            start = stages.clock()
        bits, own = weight_bits(self.settings), [part.coded.compressor for part in parts]
        return steps, [
            Program(each.encoder, head, each.decoder, bits, each.kept, self.profile.task)
            for each, head in zip(own, checkpoint.heads(), strict=True)
        ]


@torch.no_grad()
def _outputs(head: Operations, codes: torch.Tensor) -> torch.Tensor:
    """For the curve of training. To be quick, it may round by the batch as a program does not."""
    return torch.cat([modules.run(head, to_float(rows)) for rows in codes.split(_SCORED_ROWS)])


def _scored(programs: Sequence[Program], splits: Sequence[Split]) -> Scored:
    task, y = TASKS[programs[0].task], np.concatenate([split.y for split in splits])
    found = _checked([each.outputs(split.x) for each, split in zip(programs, splits, strict=True)])
    measured = task.measure(found, y)
    values, influences = ({name: pair[i] for name, pair in measured.items()} for i in (0, 1))
    return Scored(values, task.errors(found, y), influences)  # type: ignore[arg-type]


def _checked(outputs: Sequence[Any]) -> np.ndarray:
    if np.isnan(joined := np.concatenate(outputs)).any():
        raise FloatingPointError("the classifier's scores are not numbers")
    return joined


def _source(data: Dataset) -> Source:
    """A trial does not know the unit of floats, and no cost depends on it."""
    if data.kind == "table":
        plain = Encode.outline((1,) * data.shape[0])
        return Source(data.shape, Encode.of(data.encoding) if data.encoding else plain)
    is_bytes = data.train.x.dtype == np.uint8
    return Source(data.shape, None, BYTE if is_bytes else 1, is_bytes)


def _times(stages: Stages, train_seconds: float) -> Metrics:
    preprocess_seconds = sum(stages.charges.values())
    return {
        "preprocess_seconds": preprocess_seconds,
        "train_seconds": train_seconds,
        "total_seconds": preprocess_seconds + train_seconds,
    }


def _validation_metrics(parts: Sequence[_Part]) -> Metrics:
    rows, found = [len(p.data.validation.y) for p in parts], [p.coded.measured for p in parts]
    return {n: float(np.average([each[n] for each in found], weights=rows)) for n in found[0]}
