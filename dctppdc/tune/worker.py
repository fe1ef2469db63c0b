"""What lives in a Ray actor: it runs trial after trial, and keeps what they share."""

import faulthandler
import io
import signal
import socket
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import psutil
import ray
import torch
from PIL import Image

from dctppdc.config.settings import SETTINGS
from dctppdc.core import weights
from dctppdc.core.compress.contract import Compressor
from dctppdc.core.rows import as_tensor, to_float
from dctppdc.core.stages import Stage, Stages, stage_cache
from dctppdc.core.trial import run_trial
from dctppdc.data.dataset import Dataset, Split
from dctppdc.tune.tasks import Outcome, Task

CACHE_BYTES = 160 << 20
_GRACE_SECONDS = 10


class Worker:
    def __init__(self, data: Dataset, threads: int) -> None:
        self.data = data
        self.host, self.cache = socket.gethostname(), stage_cache(CACHE_BYTES)
        torch.set_num_threads(threads)
        self.reference_seconds = warm_up(self.data)
        self.warm_models = {"mlp"}

    def run(self, task: Task, offered: dict[str, Stage]) -> tuple[Outcome, dict[str, Stage]]:
        """The outcome, and the shared stages that it made. `offered` holds object references."""

        def fetch(key: str) -> Stage | None:
            stage = offered.get(key)
            return stage and replace(stage, value=ray.get(stage.value))

        stages, started = Stages(self.cache, fetch), time.time()
        try:
            with _time_limit(task.seconds):
                found = self._run(task, stages)
        except (Exception, SystemExit) as error:  # raising would cost the actor
            found = {"status": "failed", "error": _cause(error, task)}
        outcome = Outcome(
            task.id,
            started=started,
            finished=time.time(),
            host=self.host,
            reference_seconds=self.reference_seconds,
            charges=stages.charges,
            **found,
        )
        return outcome, stages.made

    def _run(self, task: Task, stages: Stages) -> dict[str, Any]:
        if task.memory > (total := psutil.virtual_memory().total):
            raise MemoryError(f"needs about {task.memory / 1e9:.1f} GB of {total / 1e9:.1f} GB")
        if (model := task.settings["model"]) not in self.warm_models:
            # A model's first pass imports its module and loads its kernels.
            run_trial(task.settings | _BRIEF, _first_rows(self.data), task.seed)
            self.warm_models.add(model)
        time_scale = task.time_scales.get(self.host, 1.0)

        def should_stop(done: float, metrics: dict[str, float]) -> bool:
            return task.stopping is not None and task.stopping.stops(done, metrics, time_scale)

        result = run_trial(
            task.settings, self.data, task.seed, stages, should_stop, task.classifier_seed
        )
        found = {"metrics": result.metrics, "epochs": result.epochs, "rounds": result.rounds}
        if result.stopped:
            return found | {"status": "stopped"}
        return found | {
            "status": "complete",
            "weights": weights.dump(result.compressor, result.classifier),
            "preview": _preview(result.compressor, self.data),
        }


def _cause(error: BaseException, task: Task) -> str:
    """The error, and the last line of the user's model that it passed through."""
    module = task.settings["model"].partition(":")[0]
    places = [
        f" ({module}, line {line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__") == module
    ]
    return f"{type(error).__name__}: {error}"[:2000] + "".join(places[-1:])


_BRIEF = {"epochs": 1, "ppdc_epochs": 1, "ppdc_rounds": 2}


def _first_rows(data: Dataset) -> Dataset:
    few = Split(data.train.x[:32], data.train.y[:32])
    return Dataset(few, few, few, data.n_classes, data.kind)


def warm_up(data: Dataset) -> float:
    """Pay the costs that only a first trial would, and time the reference trial on this host."""
    for split in (data.train, data.validation, data.test):
        split.x.reshape(-1)[::1024].sum()  # maps every page
    generator = torch.Generator().manual_seed(0)
    x = torch.randint(256, (1024, 1, 12, 12), dtype=torch.uint8, generator=generator)
    rows = Split(x.numpy(), torch.randint(10, (1024,), generator=generator).numpy())
    reference = Dataset(rows, rows, rows, 10, "image")
    settings = {name: each.default for name, each in SETTINGS.items()} | _BRIEF | {"truncation": 10}
    for method in ("dct_ppdc", "pca"):
        brief = {"preprocessing": method, "truncation": 3, "ppdc_recipe": "paper"}
        run_trial(settings | brief, _first_rows(reference), 0)
    timed = settings | {"preprocessing": "dct", "epochs": 3}
    return min(run_trial(timed, reference, 0).metrics["total_seconds"] for _ in range(10))


@contextmanager
def _time_limit(seconds: float | None) -> Iterator[None]:
    if seconds is None:
        yield
        return

    def expire(*_: object) -> None:
        raise TimeoutError(f"the trial passed its limit of {seconds:g} s")

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    # Native code that never returns cannot be interrupted; only ending the worker stops it.
    faulthandler.dump_traceback_later(seconds + _GRACE_SECONDS, exit=True, file=sys.__stderr__ or 2)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        faulthandler.cancel_dump_traceback_later()


def _preview(compressor: Compressor, data: Dataset) -> bytes | None:
    """A PNG of eight validation images above their reconstructions."""
    if data.kind != "image":
        return None
    x = as_tensor(data.validation.x)
    originals = to_float(x[:: max(1, len(x) // 8)][:8])
    pairs = torch.stack([originals, compressor.inverse(compressor(originals)).view_as(originals)])
    if x.dtype != torch.uint8:
        pairs = (pairs - originals.min()) / (originals.max() - originals.min()).clamp(min=1e-12)
    pairs = pairs[:, :, : 3 if data.shape[0] >= 3 else 1]
    sheet = pairs.permute(0, 3, 1, 4, 2).flatten(2, 3).flatten(0, 1).squeeze(2)  # (2H, 8W, C)
    image = Image.fromarray((255 * sheet.clamp(0, 1)).round().byte().contiguous().numpy())
    image.thumbnail((8 * 96, 2 * 96))
    image.save(png := io.BytesIO(), "PNG", compress_level=1)
    return png.getvalue()
