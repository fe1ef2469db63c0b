"""The one table of metrics."""

import math
from dataclasses import dataclass

_LEAST_ERROR, _LEAST_VALUE = 0.002, 1e-6  # these keep logarithms finite


@dataclass(frozen=True)
class Metric:
    meaning: str
    maximize: bool = False
    text: str = "{:.3g}"  # how a value is shown
    choosable: bool = True  # whether search and recommendation may see it

    def loss(self, value: float) -> float:
        """The value, signed so that less is better."""
        return -value if self.maximize else value


METRICS = {
    "accuracy": Metric(
        "Accuracy from 0 to 1, on the validation split or on all out-of-fold rows", True, "{:.2%}"
    ),
    "balanced_accuracy": Metric(
        "The mean of the classes' recalls, on the same rows as `accuracy`", True, "{:.2%}"
    ),
    "roc_auc": Metric(
        "The area under the ROC curve of each class against the rest, averaged over the classes, "
        "on the same rows as `accuracy`",
        True,
        "{:.2%}",
    ),
    "test_accuracy": Metric(
        "`accuracy` on the test split, if there is one", True, "{:.2%}", choosable=False
    ),
    "test_balanced_accuracy": Metric(
        "`balanced_accuracy` on the test split", True, "{:.2%}", choosable=False
    ),
    "test_roc_auc": Metric("`roc_auc` on the test split", True, "{:.2%}", choosable=False),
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
SCORES = ("accuracy", "balanced_accuracy", "roc_auc")
DEPLOYED_COSTS = ("model_bytes", "multiply_adds", "inputs")
SAME_SECONDS = 0.25  # a difference in time below this decides nothing
TIMES = ("train_seconds", "preprocess_seconds", "total_seconds")


def show(name: str, value: float) -> str:
    return METRICS[name].text.format(value)


def log_loss(name: str, value: float) -> float:
    """The scale on which effects add up, less being better: log error, log time, -log ratio."""
    if name in SCORES:
        return math.log(max(1 - value, 0) + _LEAST_ERROR)
    if name in TIMES:
        return math.log(value + SAME_SECONDS)
    return METRICS[name].loss(math.log(max(value, _LEAST_VALUE)))


def projected(
    metrics: dict[str, float], epochs: list[dict[str, float]], planned: int
) -> dict[str, float]:
    """The metrics with times as they would be after all `planned` epochs."""
    done, before = epochs[-1]["epoch"], epochs[-2]["epoch"] if len(epochs) > 1 else 0
    left = (planned - done) * epochs[-1]["seconds"] / (done - before)
    return metrics | {name: metrics[name] + left for name in ("train_seconds", "total_seconds")}
