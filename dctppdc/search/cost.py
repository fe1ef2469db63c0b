"""What a configuration will cost, worked out before it runs.

The rates are a plain core's. The search corrects them from measured trials; the order of a grid
and the memory held for a trial use them as they are.
"""

import math
from dataclasses import dataclass

from dctppdc.config.settings import PREPROCESSINGS, Settings, Shape, truncated_features
from dctppdc.core.stages import pca_directions

_FLOPS, _STEP_SECONDS = 7e10, 6e-5
_WORKER_BYTES = 600e6  # the libraries and the shelf of stages


@dataclass(frozen=True)
class Cost:
    shape: Shape
    rows: int  # in the training split
    classes: int

    def metrics(self, settings: Settings, features: float | None = None) -> dict[str, float]:
        """`features` is PPDC's expected width. The sizes are exact for the other methods."""
        inputs = math.prod(self.shape)
        features = features or truncated_features(settings, self.shape)
        train, preprocess = self._train(settings, features), self._preprocess(settings, features)
        return {
            "features": features,
            "compression_ratio": inputs / features,
            "bytes_per_sample": features * settings.get("bits", 8 if self.shape[1:] else 32) / 8,
            "parameters": (features + self.classes) * settings["hidden_width"],
            "train_seconds": train,
            "preprocess_seconds": preprocess,
            "total_seconds": train + preprocess,
        }

    def _train(self, settings: Settings, features: float) -> float:
        width, steps = settings["hidden_width"], math.ceil(self.rows / settings["batch_size"])
        row = (4 * features + 10 * self.classes + 30) * width
        step = _STEP_SECONDS + 5e-10 * features * width
        if settings["model"] != "mlp":
            row += features * (5e3 + min(width, 512) ** 2 / 2)
            step += 15 * _STEP_SECONDS
        return settings["epochs"] * (self.rows * row / _FLOPS + steps * step)

    def _preprocess(self, settings: Settings, features: float) -> float:
        inputs, method = math.prod(self.shape), settings["preprocessing"]
        seconds = 0.0 if method == "raw" else 1e-9 * self.rows * inputs
        if method == "pca":
            count = pca_directions(settings, self.shape)
            seconds += inputs * (self.rows * (count + 2 * features) + 8 * count**2) / _FLOPS
        if PREPROCESSINGS[method].learned and settings["ppdc_recipe"] == "paper":
            step = 3e-4 + 400 * features**2 / _FLOPS
            seconds += settings["ppdc_epochs"] * settings["ppdc_rounds"] * self.rows / 32 * step
        elif PREPROCESSINGS[method].learned:
            seconds += (0.4 + 0.4 * settings["ppdc_epochs"]) * min(1, 0.1 + self.rows / 1e4)
        return seconds

    def memory(self, settings: Settings) -> float:
        """A worker's bytes at their peak."""
        features, width = truncated_features(settings, self.shape), settings["hidden_width"]
        method, batch = settings["preprocessing"], min(settings["batch_size"], self.rows)
        values = 8.0 * (features + self.classes) * width + batch * (5 * width + 2 * features)
        if settings["model"] != "mlp":
            values += min(width, 512) * batch * features
        if method not in ("raw", "ppdc") or len(self.shape) == 1:
            values += (1.4 if self.shape[1:] else 2.8) * self.rows * features
        if method == "pca":
            values += 5 * math.prod(self.shape) * pca_directions(settings, self.shape)
        if settings.get("ppdc_recipe") == "paper":
            values += features * (2 * self.rows + 12 * features)
        return _WORKER_BYTES + 4 * values
