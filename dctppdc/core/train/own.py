"""A user's own module: trained, or frozen, and as operations wherever its layers have them.

A sweep keeps the digest of a frozen model's weights in a small module beside its copy of the user's
code, so the digest goes wherever that code goes.
"""

import hashlib
import importlib.util
import math
import pkgutil
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from dctppdc.config.declarations import Operations, Profile, Settings, Shape
from dctppdc.config.settings import digest_module, weight_bits
from dctppdc.config.tasks import outputs
from dctppdc.core import modules, weight_rounding
from dctppdc.core.rows import seeded
from dctppdc.core.train import layers
from dctppdc.core.train.contract import Checkpoint, Lesson
from dctppdc.core.train.networks import fit_module
from dctppdc.program.layers import Foreign

_ROWS = 2  # of a probe; a user's model may squeeze a batch of one away


def fit(lesson: Lesson) -> Iterator[Checkpoint]:
    return fit_module(lesson, _build, partial(_lowered, settings=lesson.settings))


def fit_frozen(lesson: Lesson) -> Iterator[Checkpoint]:
    """It is given the reconstructed inputs."""

    def heads() -> list[Operations]:
        network = _lowered(lesson.pretrained, lesson.data.shape, lesson.settings)
        return [(part.compressor.decoder or []) + network for part in lesson.parts]

    yield Checkpoint(heads)


def _build(shape: Shape, classes: int, settings: Settings) -> nn.Module:
    """What the user's factory returns. A frozen model is the same in every trial."""
    model = settings["model"]
    factory, frozen = pkgutil.resolve_name(model), settings.get("frozen")
    with seeded(0) if frozen else nullcontext():
        given = {"model": model, "frozen": True} if frozen else dict(settings)
        network = factory(shape, classes, given)
    if not isinstance(network, nn.Module):
        raise TypeError(f"{model} returned {network!r:.60}, not a torch module")
    # One pass gives lazy layers their weights, and shows a wrong output before training.
    if (got := tuple(network.eval()(torch.zeros(_ROWS, *shape)).shape)) != (_ROWS, classes):
        raise ValueError(
            f"{model} maps {(_ROWS, *shape)} to {got}; it must give {(_ROWS, classes)}"
        )
    return network.requires_grad_(False) if frozen else network


@torch.no_grad()
def _lowered(network: nn.Module, shape: Shape, settings: Settings) -> Operations:
    """Operations stand for it only if they give its outputs, which a hook might change."""
    x = torch.rand(_ROWS, *shape, generator=torch.Generator().manual_seed(0))
    expected, obstacle = network(x.clone()), type(network).__name__
    try:
        found = layers.lower(network, shape)
        if torch.allclose(modules.run(found, x), expected, 1e-3, 1e-4 * expected.abs().max()):
            return found
    except NotImplementedError as error:
        obstacle = str(error)
    state = network.state_dict()
    stored = {key: each.clone(memory_format=torch.contiguous_format) for key, each in state.items()}
    content = np.frombuffer(safetensors.torch.save(stored), np.uint8)
    counts = _counts(network, x, weight_bits(settings))
    return [Foreign(settings, shape, expected.shape[1], content, obstacle, counts, module=network)]


def _counts(network: nn.Module, x: Tensor, bits: int) -> tuple[int, int, int]:
    """Every tensor counts, at `bits` if it is rounded, as does each product of torch's."""
    from torch.utils.flop_counter import FlopCounterMode

    with FlopCounterMode(display=False) as counter:
        network(x)
    tensors = dict(network.named_parameters()) | dict(network.named_buffers())
    nbytes = sum(
        math.ceil(tensor.numel() * bits / 8) if f"{name}_step" in tensors else tensor.nbytes
        for name, tensor in tensors.items()
    )
    parameters = sum(weight.numel() for weight in network.parameters())
    return nbytes, counter.get_total_flops() // (2 * _ROWS), parameters


def restored(stored: Foreign) -> Operations:
    """With its module, from the factory and the stored tensors."""
    with seeded(0):  # leaves the caller's random numbers alone
        network = _build(stored.shape, stored.size, stored.settings)
    if weight_bits(stored.settings) < 32:
        weight_rounding.add_steps(network)
    state, prefix = safetensors.torch.load(stored.state.tobytes()), stored.prefix
    own = {name.removeprefix(prefix): state[name] for name in state if name.startswith(prefix)}
    network.load_state_dict(own)
    return _lowered(network, stored.shape, stored.settings)


def checked_digest(model: str, data: Profile) -> str:
    """Raises whatever building the model raises, or running it on rows of the data's shape."""
    return _digest(_build(data.shape, outputs(data), {"model": model, "frozen": True}))


def load_frozen(settings: Settings, data: Profile) -> nn.Module:
    network, name = _build(data.shape, outputs(data), settings), digest_module(settings["model"])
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
