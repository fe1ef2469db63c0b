"""A small convolutional classifier for images of any size."""

import torch
from torch import nn

from dctppdc.config.declarations import Settings, Shape

_UNITS_PER_FILTER, _FILTERS = 8, (4, 64)  # for the first convolution
_MOST_SIDE = 8  # larger pictures are averaged down, which bounds the first hidden layer


def cnn(shape: Shape, classes: int, settings: Settings) -> nn.Module:
    """Two 3x3 convolutions, each pooled while the picture has room, then the hidden layers.

    The filters go with `hidden_width`, so that it sets the size of the whole network.
    """
    (channels, height, breadth), width = shape, settings["hidden_width"]
    layers: list[nn.Module] = []
    first = min(max(_FILTERS[0], width // _UNITS_PER_FILTER), _FILTERS[1])
    for filters in (first, 2 * first):
        layers.append(nn.Conv2d(channels, filters, 3, padding=1))
        if min(height, breadth) >= 4:
            layers.append(nn.MaxPool2d(2))
            height, breadth = height // 2, breadth // 2
        layers.append(nn.ReLU())
        channels = filters
    if max(height, breadth) > _MOST_SIDE:
        height, breadth = min(height, _MOST_SIDE), min(breadth, _MOST_SIDE)
        layers.append(nn.AdaptiveAvgPool2d((height, breadth)))
    layers.append(nn.Flatten())
    features = channels * height * breadth
    for _ in range(settings["hidden_layers"]):
        layers += [nn.Linear(features, width), nn.ReLU(), nn.Dropout(settings["dropout"])]
        features = width
    layers.append(nn.Linear(features, classes))
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
