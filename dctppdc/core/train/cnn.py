"""A small convolutional classifier for images of any size."""

import torch
from torch import nn

from dctppdc.config.declarations import Shape


def cnn(shape: Shape, classes: int, width: int, dropout: float) -> nn.Module:
    """Two 3x3 convolutions, each pooled while the picture has room, then the hidden layer.

    The filters go with `width`, so that it sets the size of the whole network.
    """
    channels, height, breadth = shape
    layers: list[nn.Module] = []
    first = min(max(4, width // 8), 64)
    for filters in (first, 2 * first):
        layers.append(nn.Conv2d(channels, filters, 3, padding=1))
        if min(height, breadth) >= 4:
            layers.append(nn.MaxPool2d(2))
            height, breadth = height // 2, breadth // 2
        layers.append(nn.ReLU())
        channels = filters
    if max(height, breadth) > 8:  # keeps the hidden layer's size bounded for large images
        height, breadth = min(height, 8), min(breadth, 8)
        layers.append(nn.AdaptiveAvgPool2d((height, breadth)))
    hidden = nn.Linear(channels * height * breadth, width)
    layers += [nn.Flatten(), hidden, nn.ReLU(), nn.Dropout(dropout), nn.Linear(width, classes)]
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
