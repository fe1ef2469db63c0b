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
    "accuracy": Metric("on the validation rows, or all out-of-fold rows; 0 to 1", True, "{:.2%}"),
    "balanced_accuracy": Metric("mean recall per class, on those rows", True, "{:.2%}"),
    "roc_auc": Metric(
        "area under the ROC curve on those rows; the mean of each class against the rest",
        True,
        "{:.2%}",
    ),
    "test_accuracy": Metric("on the test split, if there is one", True, "{:.2%}", choosable=False),
    "test_balanced_accuracy": Metric("likewise", True, "{:.2%}", choosable=False),
    "test_roc_auc": Metric("likewise", True, "{:.2%}", choosable=False),
    "train_seconds": Metric("training the classifier", text="{:.3g} s"),
    "preprocess_seconds": Metric(
        "fitting the compressor and applying it to the training split, PPDC's own classifier "
        "included; a cached stage is charged what it first cost",
        text="{:.3g} s",
    ),
    "total_seconds": Metric(
        "their sum: what the configuration costs someone who runs it alone", text="{:.3g} s"
    ),
    "features": Metric("values per sample after preprocessing", text="{:.0f}"),
    "compression_ratio": Metric("input values divided by `features`", True, "{:,.1f}x"),
    "bytes_per_sample": Metric("the stored code's size", text="{:.0f} B"),
    "parameters": Metric("the classifier's weights", text="{:,.0f}"),
    "model_bytes": Metric(
        "every constant needed to get from a raw input to its class, as the C export packs them",
        text="{:,.0f} B",
    ),
    "multiply_adds": Metric("per prediction, the compressor's included", text="{:,.0f}"),
    "inputs": Metric("original columns, pixels or samples that must be measured", text="{:,.0f}"),
    "reconstruction_mse": Metric(
        "validation error after decompressing, in the input's units (pixels scaled to 0..1)"
    ),
    "perceptual_loss": Metric(
        "PPDC only: MSE between its classifier's probabilities before and after, on validation"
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
