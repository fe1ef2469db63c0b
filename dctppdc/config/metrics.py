"""The one table of metrics."""

import math

from dctppdc.config.declarations import Metric
from dctppdc.config.tasks import TASKS

_LEAST_ERROR, _LEAST_VALUE = 0.002, 1e-6  # these keep logarithms finite

SCORES = {name: score for task in TASKS.values() for name, score in task.scores.items()}
METRICS: dict[str, Metric] = {
    **SCORES,
    **{
        f"test_{name}": Metric(f"`{name}` on the test split", each.maximize, each.text, False)
        for name, each in SCORES.items()
    },
    "train_seconds": Metric("The time to train the classifier", text="{:.3g} s"),
    "preprocess_seconds": Metric(
        "The time to fit the compressor, with PPDC's own classifier, and to encode the training "
        "rows. Cached work counts at the time that it first took",
        text="{:.3g} s",
    ),
    "total_seconds": Metric(
        "`train_seconds` plus `preprocess_seconds`: the time to run this configuration alone",
        text="{:.3g} s",
    ),
    "features": Metric("The number of values in one sample's code", text="{:.0f}"),
    "compression_ratio": Metric(
        "The number of values in one raw sample divided by `features`. It counts values, not bytes",
        True,
        "{:,.1f}x",
    ),
    "bytes_per_sample": Metric("The size of one sample's stored code", text="{:.0f} B"),
    "parameters": Metric("The number of the classifier's parameters", text="{:,.0f}"),
    "model_bytes": Metric(
        "The size of all constants that lead from a raw input to its class, as the C export packs "
        "them",
        text="{:,.0f} B",
    ),
    "multiply_adds": Metric(
        "The multiply-adds of one prediction, including the compressor's", text="{:,.0f}"
    ),
    "inputs": Metric(
        "The number of original columns, pixels or signal samples that must be measured",
        text="{:,.0f}",
    ),
    "reconstruction_mse": Metric(
        "The mean squared error of the held-out rows after decompression, in the input's units, "
        "with pixels from 0 to 1"
    ),
    "perceptual_loss": Metric(
        "For PPDC only, the mean squared difference between its classifier's probabilities for a "
        "held-out row and for that row's reconstruction"
    ),
}
DEPLOYED_COSTS = ("model_bytes", "multiply_adds", "inputs")
SAME_SECONDS = 0.25  # a difference in time below this decides nothing
TIMES = ("train_seconds", "preprocess_seconds", "total_seconds")


def show(name: str, value: float) -> str:
    return METRICS[name].text.format(value)


def log_loss(name: str, value: float) -> float:
    """The scale on which effects add up, less being better: log error, log time, -log ratio."""
    if score := SCORES.get(name):
        return math.log(score.shortfall(value) + (_LEAST_ERROR if score.is_share else _LEAST_VALUE))
    if name in TIMES:
        return math.log(value + SAME_SECONDS)
    return METRICS[name].loss(math.log(max(value, _LEAST_VALUE)))
