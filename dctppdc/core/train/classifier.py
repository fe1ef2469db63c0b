"""Flat codes to class scores: a scale, the code's geometry, and the chosen network."""

import pkgutil
import statistics
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from dctppdc.config.declarations import Settings, Shape
from dctppdc.core import weight_rounding
from dctppdc.core.rows import apply
from dctppdc.core.steps import Scale
from dctppdc.core.train import autograd, fast
from dctppdc.core.train.cnn import cnn
from dctppdc.core.train.contract import Examples
from dctppdc.core.train.mlp import MLP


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
        if settings["model"] == "mlp":
            widths = [settings["hidden_width"] for _ in range(settings["hidden_layers"])]
            self.network = MLP(len(scale.shift), widths, classes)
        else:
            self._build(picture, classes)
        if settings["weight_bits"] < 32:
            weight_rounding.add_steps(self.network)

    def _build(self, picture: tuple[nn.Module, Shape] | None, classes: int) -> None:
        settings, features, model = self.settings, len(self.scale.shift), self.settings["model"]
        layout, shape = picture or (nn.Identity(), (features,))
        if model == "cnn":
            body = cnn(shape, classes, settings)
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

    def log_probabilities(self, codes: Tensor) -> Tensor:
        """(N, classes). Small batches keep a wide network's activations in cache."""
        self.eval()
        scores = apply(lambda part: torch.cat([self(rows) for rows in part.split(256)]), codes)
        if scores.isnan().any():
            raise FloatingPointError("the classifier's scores are not numbers")
        return scores.log_softmax(1)


def fit_together(
    classifiers: Sequence[Classifier], parts: Sequence[Examples], generator: torch.Generator
) -> Iterator[float]:
    """Train classifiers of the same settings, yielding their mean loss at each checkpoint."""
    settings, networks = classifiers[0].settings, [each.network for each in classifiers]
    if mlps := [network for network in networks if isinstance(network, MLP)]:
        return fast.train(mlps, parts, settings, generator)
    runs = [
        autograd.train(*pair, settings, generator) for pair in zip(networks, parts, strict=True)
    ]
    return map(statistics.fmean, zip(*runs, strict=True))
