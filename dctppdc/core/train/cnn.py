"""A small convolutional classifier for images and signals of any size."""

import math

import torch
from torch import nn

from dctppdc.config.cnn import averaged, blocks
from dctppdc.config.declarations import Settings, Shape
from dctppdc.core.train.pooling import PooledInParts


def cnn(shape: Shape, classes: int, settings: Settings) -> nn.Module:
    """The blocks of `config.cnn`, then the hidden layers."""
    width = settings["hidden_width"]
    # A signal becomes a picture of height one, as torch's fast layout has no 1-D form.
    layers: list[nn.Module] = [nn.Unflatten(2, (1, shape[1]))] if len(shape) == 2 else []
    for block in blocks(shape, width):
        padding = block.kernel[0] // 2, block.kernel[1] // 2
        layers.append(nn.Conv2d(block.channels, block.filters, block.kernel, block.stride, padding))
        if block.pool != (1, 1):
            layers.append(nn.MaxPool2d(block.pool))
        layers.append(nn.ReLU())
    if averaged(block) != block.result:
        layers.append(nn.AdaptiveAvgPool2d(averaged(block)))
    layers.append(nn.Flatten())
    features = block.filters * math.prod(averaged(block))
    for _ in range(settings["hidden_layers"]):
        layers += [nn.Linear(features, width), nn.ReLU(), nn.Dropout(settings["dropout"])]
        features = width
    layers.append(nn.Linear(features, classes))
    network = PooledInParts if isinstance(layers[1], nn.MaxPool2d) else nn.Sequential
    return network(*layers).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
