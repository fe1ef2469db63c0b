"""The sizes of the CNN's layers."""

import math
from dataclasses import dataclass

from dctppdc.config.declarations import Shape

Plane = tuple[int, int]  # height and width; a signal's channel is a plane of height one

_UNITS_PER_FILTER, _FILTERS = 8, (4, 64)  # for the first convolution
_MOST_SIDE = 8  # larger pictures are averaged down, which bounds the first hidden layer
_KERNEL, _MOST_STEPS = 9, 256  # along a signal; the first convolution strides over a longer one


@dataclass(frozen=True)
class Block:
    """A convolution, padded by half its kernel, and a max pool."""

    channels: int
    filters: int
    kernel: Plane
    stride: Plane
    pool: Plane
    result: Plane


def blocks(shape: Shape, hidden_width: int) -> list[Block]:
    """Two, each pooled while there is room. `hidden_width` sets the size of the whole network."""
    first = min(max(_FILTERS[0], hidden_width // _UNITS_PER_FILTER), _FILTERS[1])
    (height, width), found = (1, *shape[1:])[-2:], []
    for channels, filters in ((shape[0], first), (first, 2 * first)):
        if len(shape) == 3:
            kernel, stride, pool = (3, 3), 1, (2, 2) if min(height, width) >= 4 else (1, 1)
        else:
            stride = math.ceil(width / _MOST_STEPS)
            kernel, width = (1, 2 * max(_KERNEL // 2, stride) + 1), math.ceil(width / stride)
            pool = 1, max(1, min(4, width // _MOST_SIDE))
        height, width = height // pool[0], width // pool[1]
        found.append(Block(channels, filters, kernel, (1, stride), pool, (height, width)))
    return found


def averaged(last: Block) -> Plane:
    """What the hidden layers get of each filter."""
    return min(last.result[0], _MOST_SIDE), min(last.result[1], _MOST_SIDE)
