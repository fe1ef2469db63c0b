import math

from torch import nn


def deep(shape, classes, settings):
    width = settings["hidden_width"]
    layers = [nn.Flatten(), nn.Linear(math.prod(shape), width), nn.ReLU()]
    for _ in range(settings["depth"] - 1):
        layers += [nn.Linear(width, width), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(width, classes))
