"""Flat codes to class scores: a scale, the code's geometry, and the chosen network."""

import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from dctppdc.config.declarations import Settings, Shape
from dctppdc.core.rows import apply
from dctppdc.core.steps import Scale
from dctppdc.core.train import loop, mlp
from dctppdc.core.train.cnn import cnn


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Torch's layers draw from its global generator: seed that, and put it back afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


class Classifier(nn.Module):
    """`picture` is a layer that lays the scaled codes out as images, and the images' shape."""

    def __init__(
        self,
        scale: Scale,
        picture: tuple[nn.Module, Shape] | None,
        classes: int,
        settings: Settings,
    ) -> None:
        super().__init__()
        self.scale, self.settings = scale, settings
        self.network: nn.Module
        features, model = len(scale.shift), settings["model"]
        if model == "mlp":
            self.network = mlp.MLP(features, settings["hidden_width"], classes)
            return
        layout, shape = picture or (nn.Identity(), (features,))
        if model == "cnn":
            body = cnn(shape, classes, settings["hidden_width"], settings["dropout"])
        else:
            body = pkgutil.resolve_name(model)(shape, classes, dict(settings))
        if not isinstance(body, nn.Module):
            raise TypeError(f"{model} returned {body!r:.60}, not a torch module")
        self.network = nn.Sequential(layout, body)
        # One pass gives lazy layers their weights, and shows a wrong output before training.
        if (got := tuple(self.eval()(torch.zeros(2, features)).shape)) != (2, classes):
            raise ValueError(f"{model} maps {(2, *shape)} to {got}; it must give {(2, classes)}")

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
