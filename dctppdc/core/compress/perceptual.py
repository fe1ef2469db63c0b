"""PPDC's frozen classifier, and the perceptual terms that it gives."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dctppdc.config.declarations import Settings, Shape
from dctppdc.core.compress.contract import Job
from dctppdc.core.modules import Compressor
from dctppdc.core.rows import apply, as_tensor, seeded
from dctppdc.core.scale import Scale
from dctppdc.core.train import autograd, fast
from dctppdc.core.train.contract import Examples
from dctppdc.core.train.mlp import MLP

# Rows to hidden activations (B, units) and log-probabilities (classes, B).
View = Callable[[Tensor], tuple[Tensor, Tensor]]

_PLAIN: Settings = {"weight_decay": 0.0, "class_weight": "none"}
_PAPER = _PLAIN | {"epochs": 10, "batch_size": 32, "learning_rate": 0.001}
_FAST = _PLAIN | {"batch_size": 128, "learning_rate": 0.01, "dropout": 0.1}
_FAST_WIDTH, _FAST_STEPS, _FAST_MOST_EPOCHS = 128, 800, 20
_PRETRAINED_ROWS = 256  # at a time, which keeps a wide network's activations in cache


def fit_classifier(job: Job, x: Tensor, held_out: Tensor, paper: bool) -> dict[str, np.ndarray]:
    """The weights of a classifier with one hidden layer."""
    width, generator = x.shape[1], torch.Generator().manual_seed(job.seed)
    with seeded(job.seed):
        network = MLP(width, [max(1, width // 2) if paper else _FAST_WIDTH], job.data.classes)
    examples = Examples(x, job.y, Scale.unit(width))
    if paper:
        epochs = autograd.train(network, examples, _PAPER, generator, sgd=True)
    else:
        count = min(_FAST_MOST_EPOCHS, math.ceil(_FAST_STEPS * _FAST["batch_size"] / len(x)))
        epochs = fast.train([network], [examples], _FAST | {"epochs": count}, generator)
    best, right, weights = 0, 0, {}
    for _ in epochs:
        if job.settings["ppdc_classifier_epoch"] == "best":
            right = int((apply(network, held_out).argmax(1) == job.validation_y).sum())
        if right >= best:
            best, weights = right, {k: v.numpy().copy() for k, v in network.state_dict().items()}
    return weights


def _own_view(arrays: dict[str, np.ndarray]) -> View:
    w = {name: as_tensor(array).clone() for name, array in arrays.items()}

    def view(x: Tensor) -> tuple[Tensor, Tensor]:
        hidden = functional.linear(x, w["layers.0.weight"], w["layers.0.bias"]).relu_()
        scores = torch.addmm(w["layers.1.bias"][:, None], w["layers.1.weight"], hidden.T)
        return hidden, scores.log_softmax(0)

    return view


def _pretrained_view(network: nn.Module, back: Compressor, shape: Shape) -> View:
    """The layers of a user's model are not known, so its scores stand for its activations."""

    def view(x: Tensor) -> tuple[Tensor, Tensor]:
        inputs = (back.inverse(rows).reshape(-1, *shape) for rows in x.split(_PRETRAINED_ROWS))
        scores = torch.cat([*map(network, inputs)])
        return scores, scores.T.log_softmax(0)

    return view


class PerceptualLoss:
    def __init__(self, view: View) -> None:
        self.view = view

    @classmethod
    def fit(cls, job: Job, x: Tensor, held_out: Tensor, projection: Compressor) -> "PerceptualLoss":
        """For rows `x`, which `projection` made. A pretrained model serves, if there is one."""
        if job.pretrained is not None:
            return cls(
                _pretrained_view(job.pretrained, job.before.then(projection), job.data.shape)
            )
        paper = job.settings["ppdc_recipe"] == "paper"
        train = partial(fit_classifier, job, x, held_out, paper)
        return cls(_own_view(job.stages.shared(job.keys["classifier"], train)))

    def __call__(self, term: str, decoded: Tensor, original: Tensor) -> Tensor:
        hidden, log_p = self.view(decoded)
        true_hidden, true_log_p = self.view(original)
        if term == "mse":
            return functional.mse_loss(log_p.exp(), true_log_p.exp())
        divergence = (true_log_p.exp() * (true_log_p - log_p)).sum() / len(original)
        if term == "kl":
            return divergence
        power = true_hidden.square().mean().clamp(min=1e-12)
        return divergence + functional.mse_loss(hidden, true_hidden) / power

    def measure(self, decoded: Tensor, original: Tensor) -> float:
        """The paper's perceptual loss."""
        return self("mse", decoded, original).item()
