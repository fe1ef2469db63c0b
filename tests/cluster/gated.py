"""A user's model whose trials wait for a ticket, so a test decides what runs where and when."""

import math
import time
from pathlib import Path

from torch import nn


def build(shape, classes, settings):
    gate = Path.home() / "gate"
    trial = f"{settings['truncation']}-{settings['hidden_width']}"
    waiting, ticket = gate / f"waiting-{trial}", gate / f"ticket-{trial}"
    while gate.exists() and not ((gate / "open").exists() or ticket.exists()):
        waiting.touch()
        time.sleep(0.1)
    waiting.unlink(missing_ok=True)
    width = settings["hidden_width"]
    return nn.Sequential(
        nn.Flatten(), nn.Linear(math.prod(shape), width), nn.ReLU(), nn.Linear(width, classes)
    )
