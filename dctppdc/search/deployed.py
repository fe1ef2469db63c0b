"""What a configuration will cost once deployed, worked out before it runs.

`core.program` counts the true figures, and a test holds these close to them. A user's model is
taken for an MLP, until its trials correct that.
"""

import math
from itertools import pairwise
from typing import NamedTuple

from dctppdc.config import cnn
from dctppdc.config.declarations import Profile, Settings
from dctppdc.config.preprocessings import PREPROCESSINGS
from dctppdc.config.settings import weight_bits

_FLOAT, _SHORT = 4, 2  # bytes


class _Layer(NamedTuple):
    inputs: float
    outputs: float
    uses: int = 1  # per prediction


def costs(settings: Settings, data: Profile, features: float) -> dict[str, float]:
    own = PREPROCESSINGS[settings["preprocessing"]].footprint(settings, data, features)
    measured = math.prod(data.axes) if data.kind == "image" else data.original_inputs
    share = 1 if own.inputs is None else min(1, own.inputs / measured)
    channels = max(1, round(share * data.channels))
    bits, layers = weight_bits(settings), _layers(settings, data, channels, features)
    biases = sum(layer.outputs for layer in layers)
    nbytes = own.nbytes + own.matrix * bits / 8
    nbytes += sum(math.ceil(layer.inputs * bits / 8) * layer.outputs for layer in layers)
    if bits < 32:  # a layer has a step and its biases' unit, and a matrix a step for each output
        nbytes += _SHORT * biases + 2 * _FLOAT * (len(layers) + features * bool(own.matrix))
    else:
        nbytes += _FLOAT * (biases + features * bool(own.matrix))
    if settings.get("bits", 32) < (8 if data.kind == "image" and features == data.inputs else 32):
        nbytes += 2 * _FLOAT * features
    if settings["model"] == "cnn":  # a convolution cannot take in the codes' centres
        one_scale = data.kind == "image" or channels == 1
        nbytes += features * (_SHORT if bits < 32 and one_scale else _FLOAT)
    if data.kind == "table":
        nbytes += share * _column_bytes(settings, data, bits)
    products = sum(math.prod(layer) for layer in layers) + own.matrix + own.multiply_adds
    return {"model_bytes": nbytes, "multiply_adds": products, "inputs": share * measured}


def _column_bytes(settings: Settings, data: Profile, bits: int) -> float:
    """Fill values, layouts, the fences of numbers, and the gains that rounded weights leave."""
    numbers = data.widths.count(1) if data.widths else data.inputs
    fences = 2 * numbers if settings.get("scaling") == "robust" else 0
    gains = data.inputs if bits < 32 else 0
    return _FLOAT * (data.original_inputs + fences + gains) + len(data.widths)


def _layers(settings: Settings, data: Profile, channels: int, features: float) -> list[_Layer]:
    layers, width = [], settings.get("hidden_width", 0)
    if settings["model"] == "cnn":
        side = round((features / channels) ** (1 / len(data.axes)))
        axes = data.axes if features == data.inputs else [side for _ in data.axes]
        for block in cnn.blocks((channels, *axes), width):
            taps = block.channels * math.prod(block.kernel)
            layers.append(_Layer(taps, block.filters, math.prod(block.result + block.pool)))
        features = block.filters * math.prod(cnn.averaged(block))
    sizes = [features, *[width] * settings.get("hidden_layers", 0), data.classes]
    return layers + [_Layer(*pair) for pair in pairwise(sizes)]
