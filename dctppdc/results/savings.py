"""What a trial saves, in the units that users pay in, and the words for each cost."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from dctppdc.config.metrics import METRICS, TIMES, show
from dctppdc.data.schema import Schema
from dctppdc.results.choice import same_time
from dctppdc.results.record import Record, Trial

_LEAST_RATIO = 1.05  # a smaller one would be shown as 1.0x
_ALWAYS = ("features", "bytes_per_sample", "inputs", "model_bytes", "total_seconds")


class Words(NamedTuple):
    title: str  # of an axis or a column
    best: str  # "It has ... of the trials"
    amount: str = "{}"  # "It takes ..."
    less: str = "fewer"
    more: str = "more"


_WORDS = {
    "total_seconds": Words(
        "total training time", "about the shortest time", "{} to train", "faster", "slower"
    ),
    "compression_ratio": Words("compression in values", "the fewest values per sample"),
    "features": Words(
        "values per sample", "the fewest values per sample", "{} value{s} per sample"
    ),
    "bytes_per_sample": Words("bytes per sample", "the fewest bytes per sample", "{} per sample"),
    "model_bytes": Words("model size", "the smallest model", "{} of flash", "less"),
    "multiply_adds": Words(
        "multiply-adds per prediction", "the fewest multiply-adds", "{} multiply-adds"
    ),
    "inputs": Words("inputs to measure", "the fewest inputs", "{} input{s}"),
}


def plain(name: str) -> str:
    return name.replace("roc_auc", "ROC AUC").replace("_", " ")


def words(metric: str) -> Words:
    name = plain(metric)
    return _WORDS.get(metric) or Words(name, f"the least {name}", f"{{}} {name}")


def in_values(metrics: Iterable[str]) -> list[str]:
    """A count of values says more plainly what `compression_ratio` does."""
    return list(dict.fromkeys("features" if n == "compression_ratio" else n for n in metrics))


def amounts(metrics: Mapping[str, float], names: Iterable[str]) -> str:
    """Such as `97.20% accuracy, 16 values per sample`."""
    known = [name for name in in_values(names) if name in metrics]
    return ", ".join(
        words(name).amount.format(show(name, metrics[name]), s="" if metrics[name] == 1 else "s")
        for name in known
    )


def bound(metric: str, value: float) -> str:
    """A requirement, such as `accuracy at least 97.00%`."""
    return f"{metric} at {'least' if METRICS[metric].maximize else 'most'} {show(metric, value)}"


class Saving(BaseModel, frozen=True):
    metric: str
    value: float
    before: float | None = None  # what it is without shrinking, if that is known
    source: str | None = None  # of `before`, such as "the input"

    @property
    def change(self) -> str | None:
        """Such as `4.9x fewer`."""
        if self.before is None:
            return None
        low, high = sorted((self.value, self.before))
        if high < _LEAST_RATIO * low or not low or (self.metric in TIMES and same_time(low, high)):
            return "about the same"
        said = words(self.metric)
        return f"{high / low:,.1f}x {said.less if self.value < self.before else said.more}"

    def __str__(self) -> str:
        amount = amounts({self.metric: self.value}, [self.metric])
        if self.before is None or self.before == self.value:
            return amount
        of = f" for {self.source}" if self.source and self.source.startswith("raw") else ""
        return f"{amount} instead of {show(self.metric, self.before)}{of} ({self.change})"


def savings(trial: Trial, raw: Mapping[str, Mapping[str, float]], record: Record) -> list[Saving]:
    """The spec's own costs come first. A ratio of values is given as `features`.

    Sizes are set against the input itself, since a raw trial widens its values to float32. Each
    other cost is set against the least that any of the `raw` baselines has.
    """
    data, size = record.profile, _value_bytes(record.data.schema_)
    measured = math.prod(data.axes) if data.kind == "image" else data.original_inputs  # pixels
    inputs = {
        "features": (data.inputs, "the encoded input" if data.widths else "the input"),
        "bytes_per_sample": (size * data.original_inputs, f"the input as {8 * size}-bit values"),
        "inputs": (measured, "the input"),
    }
    found = []
    for name in in_values(n for n in (*record.spec.costs, *_ALWAYS) if n in trial.metrics):
        others = [(metrics[name], source) for source, metrics in raw.items() if name in metrics]
        before, source = inputs.get(name) or min(others, default=(None, None))
        found.append(Saving(metric=name, value=trial.metrics[name], before=before, source=source))
    return found


def _value_bytes(schema: Schema) -> int:
    """The bytes that one input value needs. Pixels of 0 to 255 need one, even in int64."""
    if (pixels := schema.pixels) and pixels.whole:
        return min(4, np.min_scalar_type(int(pixels.high - min(pixels.low, 0))).itemsize)
    is_sound = schema.signal and schema.signal.rate and not schema.columns
    return min(2 if is_sound else 4, np.dtype(schema.dtype or np.float32).itemsize)
