import math
from pathlib import Path

import numpy as np
import torch
from torch import nn


def deep(shape, classes, settings):
    width = settings["hidden_width"]
    layers = [nn.Flatten(), nn.Linear(math.prod(shape), width), nn.ReLU()]
    for _ in range(settings["depth"] - 1):
        layers += [nn.Linear(width, width), nn.BatchNorm1d(width), nn.Tanh()]
    return nn.Sequential(*layers, nn.Linear(width, classes))


def pretrained(shape, classes, settings):
    network = nn.Sequential(nn.Flatten(), nn.Linear(64, classes))
    stored = np.load(Path(__file__).parent / "net.npz")
    network.load_state_dict({name: torch.from_numpy(stored[name]) for name in stored})
    return network
