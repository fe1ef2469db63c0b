"""A user's model whose trials wait for a ticket, so a test decides what runs where and when."""

import math
import time
from pathlib import Path

from torch import nn


def build(shape, classes, settings):
    gate = Path.home() / "gate"
    waiting = gate / f"waiting-{settings['truncation']}-{settings['hidden_width']}"
    while gate.exists() and not ((gate / "open").exists() or _take(gate / "ticket")):
        waiting.touch()
        time.sleep(0.1)
    waiting.unlink(missing_ok=True)
    width = settings["hidden_width"]
    return nn.Sequential(
        nn.Flatten(), nn.Linear(math.prod(shape), width), nn.ReLU(), nn.Linear(width, classes)
    )


def _take(ticket):
    try:
        ticket.unlink()
    except FileNotFoundError:
        return False
    return True
