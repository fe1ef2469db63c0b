"""What a configuration will cost on a plain core and once deployed, worked out before it runs."""

import functools

import numpy as np

from dctppdc.config.declarations import Profile, Settings
from dctppdc.config.learners import is_own, learner_of
from dctppdc.config.learners.training import augmented_copies
from dctppdc.config.metrics import TIMES
from dctppdc.config.preprocessings import PREPROCESSINGS, expected_width
from dctppdc.config.settings import SETTINGS, compressor_settings, identity, weight_bits
from dctppdc.config.spec import Spec
from dctppdc.program.operations import Encode, Snap
from dctppdc.program.whole import Program, Source

_WARP_SECONDS = 2.5e-9  # per input value and augmented copy, with its encoding
_WORKER_BYTES = 600e6  # the libraries and the cache of stages


def metrics(settings: Settings, data: Profile, features: float | None = None) -> dict[str, float]:
    """`features` is the code's width, where that is known better than its settings tell."""
    features = features or expected_width(settings, data)
    train = learner_of(settings).seconds(settings, data, features)
    preprocess = PREPROCESSINGS[settings["preprocessing"]].seconds(settings, data)
    if settings.get("augment"):
        preprocess += augmented_copies(settings["epochs"]) * _WARP_SECONDS * data.rows * data.inputs
    return {
        "features": features,
        "compression_ratio": data.inputs / features,
        "bytes_per_sample": features * settings.get("bits", 8 if data.kind == "image" else 32) / 8,
        "train_seconds": train,
        "preprocess_seconds": preprocess,
        "total_seconds": train + preprocess,
    }


def deployed(
    settings: Settings, data: Profile, features: float, with_head: bool = True
) -> dict[str, float]:
    """The costs of a program that is built from shapes alone. Images are taken to be bytes."""
    settings = settings if with_head else compressor_settings(settings)
    shaping = {n: v for n, v in settings.items() if n not in SETTINGS or SETTINGS[n].shapes}
    return _deployed(identity(shaping), data, round(features), with_head)


@functools.lru_cache(1 << 14)  # a search asks about hundreds of configurations for each trial
def _deployed(shaping: tuple, data: Profile, width: int, with_head: bool) -> dict[str, float]:
    settings = dict(shaping)
    encoder = PREPROCESSINGS[settings["preprocessing"]].outline(settings, data, width)
    if settings.get("bits", 32) < (8 if data.kind == "image" and not encoder else 32):
        width = encoder[-1].size if encoder else data.inputs
        encoder.append(Snap(ramp := np.linspace(1, 2, width), ramp, top=0))
    head = learner_of(settings).outline(settings, data, encoder) if with_head else []
    program = Program(encoder, head, bits=weight_bits(settings))
    return program.deployed(_source(data)).costs | {"parameters": program.parameters}


@functools.lru_cache(1)
def _source(data: Profile) -> Source:
    widths = data.widths or (1,) * data.inputs
    encode = Encode.outline(widths) if data.kind == "table" else None
    return Source(data.shape, encode, is_bytes=data.kind == "image")


def seconds(settings: Settings, data: Profile) -> float:
    return metrics(settings, data)["total_seconds"]


def steady_times(
    settings: Settings, data: Profile, spec: Spec, features: float | None = None
) -> dict[str, float]:
    """Estimates to stand for a trial's measured times, whose noise would steer the search.

    There are none for a model of the user's own, nor where a time is required.
    """
    if is_own(settings["model"]) or not spec.require.keys().isdisjoint(TIMES):
        return {}
    estimates = metrics(settings, data, features)
    return {name: estimates[name] for name in TIMES}


def memory(settings: Settings, data: Profile) -> float:
    """A worker's bytes at their peak."""
    method = PREPROCESSINGS[settings["preprocessing"]]
    features = method.width(settings, data)
    values = method.memory(settings, data) + learner_of(settings).memory(settings, data, features)
    if data.folds > 1:  # each fold also holds its rows as given, and its codes scaled
        given = data.inputs / 4 if data.kind == "image" else data.inputs  # pixels are bytes
        values = (1 + data.folds) * (values + data.rows * (given + features))
    return _WORKER_BYTES + 4 * values
