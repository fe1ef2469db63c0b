"""Costs that only a worker's first trials would pay, and the timing that compares hosts."""

import numpy as np

from dctppdc.config.data_options import Kind
from dctppdc.config.declarations import Settings
from dctppdc.config.learners import DEFAULT
from dctppdc.config.preprocessings import RAW
from dctppdc.config.settings import with_defaults
from dctppdc.core.trial import run_trial
from dctppdc.data.dataset import Dataset, Split

_FEW_ROWS, _SMALL_SHAPES = 32, {"image": (1, 4, 4), "table": (16,), "signal": (1, 16)}
_PAGE_STRIDE = 1024  # values; a page of memory holds at least so many
# Records store each host's time for this trial, so it must not change.
_TIMED_ROWS, _TIMED_SHAPE, _TIMED_RUNS = 1024, (1, 12, 12), 10
_TIMED = {"preprocessing": "dct", "truncation": 10, "hidden_width": 256, "epochs": 3}
_TIMED |= {"dropout": 0.2, "learning_rate": 0.003, "weight_decay": 0.0}


def _noise(rows: int, shape: tuple[int, ...], kind: Kind) -> Dataset:
    generator = np.random.default_rng(0)
    x = generator.integers(256, size=(rows, *shape), dtype=np.uint8)
    split = Split(x if kind == "image" else x.astype(np.float32), generator.integers(10, size=rows))
    few = Split(split.x[:_FEW_ROWS], split.y[:_FEW_ROWS])
    return Dataset(split, few, few, 10, kind)


def host_seconds() -> float:
    data = _noise(_TIMED_ROWS, _TIMED_SHAPE, "image")
    settings = with_defaults(_TIMED, data.profile)
    return min(run_trial(settings, data, 0).metrics["total_seconds"] for _ in range(_TIMED_RUNS))


class WarmUp:
    """Keeps page faults, imports and the loading of kernels out of every trial's times."""

    def __init__(self, data: Dataset) -> None:
        self.data, self._done = data, {RAW, DEFAULT}
        data.train.x.reshape(-1)[::_PAGE_STRIDE].sum()

    def before(self, settings: Settings, task: str = "classification") -> None:
        data, preprocessing, model = self.data, settings["preprocessing"], settings["model"]
        if preprocessing not in self._done:
            small = _noise(_FEW_ROWS, _SMALL_SHAPES[data.kind], data.kind)
            given = {"preprocessing": preprocessing, "epochs": 1}
            run_trial(with_defaults(given, small.profile), small, 0)
        if model not in self._done:  # a user's model may take nothing but its true input
            few = Split(data.train.x[:_FEW_ROWS], data.train.y[:_FEW_ROWS])
            few_rows = Dataset(few, few, few, data.n_classes, data.kind)
            run_trial(settings | {"epochs": 1}, few_rows, 0, task=task)
        self._done |= {preprocessing, model}
