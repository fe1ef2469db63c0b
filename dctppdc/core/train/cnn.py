"""A small convolutional classifier for images and signals of any size."""

import math

import torch
from torch import nn

from dctppdc.config.declarations import Settings, Shape

_UNITS_PER_FILTER, _FILTERS = 8, (4, 64)  # for the first convolution
_MOST_SIDE = 8  # larger pictures are averaged down, which bounds the first hidden layer
_KERNEL, _MOST_STEPS = 9, 256  # along a signal; the first convolution strides over a longer one


def cnn(shape: Shape, classes: int, settings: Settings) -> nn.Module:
    """Two convolutions, each pooled while there is room, then the hidden layers.

    The filters go with `hidden_width`, so that it sets the size of the whole network.
    """
    (channels, *axes), width = shape, settings["hidden_width"]
    first = min(max(_FILTERS[0], width // _UNITS_PER_FILTER), _FILTERS[1])
    convolutions = _over_two_axes if len(axes) == 2 else _over_one_axis
    layers, places = convolutions([(channels, first), (first, 2 * first)], *axes)
    layers.append(nn.Flatten())
    features = 2 * first * places
    for _ in range(settings["hidden_layers"]):
        layers += [nn.Linear(features, width), nn.ReLU(), nn.Dropout(settings["dropout"])]
        features = width
    layers.append(nn.Linear(features, classes))
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def _over_two_axes(filters: list[tuple[int, int]], *axes: int) -> tuple[list[nn.Module], int]:
    """The layers, and the number of places that they leave."""
    height, breadth = axes
    layers: list[nn.Module] = []
    for before, after in filters:
        layers.append(nn.Conv2d(before, after, 3, padding=1))
        if min(height, breadth) >= 4:
            layers.append(nn.MaxPool2d(2))
            height, breadth = height // 2, breadth // 2
        layers.append(nn.ReLU())
    if max(height, breadth) > _MOST_SIDE:
        height, breadth = min(height, _MOST_SIDE), min(breadth, _MOST_SIDE)
        layers.append(nn.AdaptiveAvgPool2d((height, breadth)))
    return layers, height * breadth


def _over_one_axis(filters: list[tuple[int, int]], *axes: int) -> tuple[list[nn.Module], int]:
    """A signal is a picture of height one, as torch's fast layout has no 1-D form."""
    (length,) = axes
    layers: list[nn.Module] = [nn.Unflatten(2, (1, length))]
    for before, after in filters:
        stride = math.ceil(length / _MOST_STEPS)
        reach = max(_KERNEL // 2, stride)
        layers.append(nn.Conv2d(before, after, (1, 2 * reach + 1), (1, stride), (0, reach)))
        length = math.ceil(length / stride)
        if (pool := min(4, length // _MOST_SIDE)) > 1:
            layers.append(nn.MaxPool2d((1, pool)))
            length //= pool
        layers.append(nn.ReLU())
    if length > _MOST_SIDE:
        layers.append(nn.AdaptiveAvgPool2d((1, length := _MOST_SIDE)))
    return layers, length
