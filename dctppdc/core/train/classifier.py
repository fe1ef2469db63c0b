"""Flat codes to class scores: a scale, the code's geometry, and the chosen network."""

import math
import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from dctppdc.config.settings import PREPROCESSINGS, Settings, Shape
from dctppdc.core.compress.dct import DCT
from dctppdc.core.rows import Scale, apply
from dctppdc.core.train import loop, mlp
from dctppdc.core.train.cnn import cnn


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Torch's layers draw from its global generator: seed that, and put it back afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


class _Picture(nn.Module):
    """Flat codes to (C, H, W). DCT coefficients go through a D x D inverse DCT."""

    def __init__(self, shape: Shape, from_dct: bool) -> None:
        super().__init__()
        self.shape = shape
        self.dct = DCT.truncating(shape, shape[-1]) if from_dct else None

    def forward(self, code: Tensor) -> Tensor:
        return (self.dct.inverse(code) if self.dct else code).reshape(-1, *self.shape)


class Classifier(nn.Module):
    def __init__(self, scale: Scale, data_shape: Shape, classes: int, settings: Settings) -> None:
        super().__init__()
        self.scale, self.settings = scale, settings
        self.network: nn.Module
        shape: Shape = (len(scale.shift),)
        if settings["model"] == "mlp":
            self.network = mlp.MLP(*shape, settings["hidden_width"], classes)  # type: ignore[call-arg]
            return
        layout: nn.Module = nn.Identity()
        if len(data_shape) > 1 and PREPROCESSINGS[settings["preprocessing"]].spatial:
            side = settings.get("truncation")
            shape = (data_shape[0], side, side) if side else data_shape
            layout = _Picture(shape, from_dct=side is not None)
        if settings["model"] == "cnn":
            body = cnn(shape, classes, settings["hidden_width"], settings["dropout"])
        else:
            body = pkgutil.resolve_name(settings["model"])(shape, classes, dict(settings))
        if not isinstance(body, nn.Module):
            raise TypeError(f"{settings['model']} returned {body!r:.60}, not a torch module")
        self.network = nn.Sequential(layout, body)
        # One pass gives lazy layers their weights, and shows a wrong output before training.
        if (got := tuple(self.eval()(torch.zeros(2, math.prod(shape))).shape)) != (2, classes):
            raise ValueError(
                f"{settings['model']} maps {(2, *shape)} to {got}; it must give {(2, classes)}"
            )

    def forward(self, code: Tensor) -> Tensor:
        return self.network(self.scale(code))

    def fit(self, x: Tensor, y: Tensor, generator: torch.Generator) -> Iterator[float]:
        """Train, yielding each epoch's mean loss."""
        if isinstance(self.network, mlp.MLP):
            return mlp.train(self.network, x, y, self.scale, self.settings, generator)
        return loop.train(self.network, x, y, self.scale, self.settings, generator)

    def predict(self, codes: Tensor) -> Tensor:
        """Class indices. Small batches keep a wide network's activations in cache."""
        self.eval()
        return apply(lambda part: torch.cat([self._best(rows) for rows in part.split(256)]), codes)

    def _best(self, codes: Tensor) -> Tensor:
        top, index = self(codes).max(1)
        if top.isnan().any():
            raise FloatingPointError("the classifier's scores are not numbers")
        return index
