"""A frozen model of the user's, and the digest that holds a sweep to its weights.

A sweep keeps the digest in a small module beside its copy of the user's code, so the digest goes
wherever that code goes.
"""

import hashlib
import importlib.util

import torch
from torch import Tensor, nn

from dctppdc.config.declarations import Profile, Settings, Shape
from dctppdc.config.settings import digest_module
from dctppdc.core.steps import Scale
from dctppdc.core.train.classifier import Classifier, own_model


def checked_digest(model: str, data: Profile) -> str:
    """Raises whatever building the model raises, or running it on rows of the data's shape."""
    settings = {"model": model, "frozen": True}
    network, layout = own_model(data.shape, data.classes, settings), nn.Unflatten(1, data.shape)
    digest = _digest(network)
    Classifier(Scale.unit(data.inputs), (layout, data.shape), data.classes, settings, network)
    return digest


def load_frozen(settings: Settings, shape: Shape, classes: int) -> nn.Module:
    network, name = own_model(shape, classes, settings), digest_module(settings["model"])
    if importlib.util.find_spec(name) and _digest(network) != importlib.import_module(name).DIGEST:
        raise ValueError(
            f"{settings['model']} gives other weights than when the sweep began; put the earlier "
            "ones back, or start again with --fresh"
        )
    return network


def _digest(network: nn.Module) -> str:
    digest = hashlib.sha256()
    for name, tensor in network.state_dict().items():
        digest.update(name.encode())
        if isinstance(tensor, Tensor):
            digest.update(tensor.reshape(-1).contiguous().view(torch.uint8).numpy().data)
    return digest.hexdigest()
