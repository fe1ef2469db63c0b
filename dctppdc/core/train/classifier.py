"""Flat codes to class scores: a scale, the code's geometry, and the chosen network."""

import pkgutil
import statistics
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor, nn

from dctppdc.config.declarations import Settings, Shape
from dctppdc.config.settings import is_frozen, weight_bits
from dctppdc.core import weight_rounding
from dctppdc.core.rows import apply
from dctppdc.core.steps import Scale
from dctppdc.core.train import autograd, fast
from dctppdc.core.train.cnn import cnn
from dctppdc.core.train.contract import Examples
from dctppdc.core.train.mlp import MLP

SCORED_ROWS = 256  # at a time, which keeps a wide network's activations in cache


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Torch's layers draw from its global generator: seed that, and put it back afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def own_model(shape: Shape, classes: int, settings: Settings) -> nn.Module:
    """What the user's factory returns. A frozen model is the same in every trial."""
    model = settings["model"]
    factory, frozen = pkgutil.resolve_name(model), is_frozen(settings)
    with seeded(0) if frozen else nullcontext():
        given = {"model": model, "frozen": True} if frozen else dict(settings)
        network = factory(shape, classes, given)
    if not isinstance(network, nn.Module):
        raise TypeError(f"{model} returned {network!r:.60}, not a torch module")
    if frozen:
        for weight in network.eval().parameters():
            weight.requires_grad_(False)
    return network


class Classifier(nn.Module):
    """`picture` is a layer that lays the scaled codes out as images, and the images' shape.

    `body` is the user's model, if it has been made already.
    """

    def __init__(
        self,
        scale: Scale,
        picture: tuple[nn.Module, Shape] | None,
        classes: int,
        settings: Settings,
        body: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.scale, self.settings = scale, settings
        self.network: nn.Module
        if settings["model"] == "mlp":
            widths = [settings["hidden_width"] for _ in range(settings["hidden_layers"])]
            self.network = MLP(len(scale.shift), widths, classes)
        else:
            self._build(picture, classes, body)
        if weight_bits(settings) < 32:
            weight_rounding.add_steps(self.network)

    def _build(
        self, picture: tuple[nn.Module, Shape] | None, classes: int, body: nn.Module | None
    ) -> None:
        settings, features, model = self.settings, len(self.scale.shift), self.settings["model"]
        layout, shape = picture or (nn.Identity(), (features,))
        if body is None:
            body = (cnn if model == "cnn" else own_model)(shape, classes, settings)
        self.network = nn.Sequential(layout, body)
        # One pass gives lazy layers their weights, and shows a wrong output before training.
        if (got := tuple(self.eval()(torch.zeros(2, features)).shape)) != (2, classes):
            raise ValueError(f"{model} maps {(2, *shape)} to {got}; it must give {(2, classes)}")

    def forward(self, code: Tensor) -> Tensor:
        return self.network(self.scale(code))

    def log_probabilities(self, codes: Tensor) -> Tensor:
        """(N, classes)."""
        self.eval()
        scores = apply(
            lambda part: torch.cat([self(rows) for rows in part.split(SCORED_ROWS)]), codes
        )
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
