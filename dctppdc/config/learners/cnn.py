"""The CNN's layers before its hidden ones."""

import math

from dctppdc.config.declarations import Operations, Settings, Shape
from dctppdc.program.layers import Convolution, Dense
from dctppdc.program.transforms import Average

_UNITS_PER_FILTER, _FILTERS = 8, (4, 64)  # for the first convolution
_MOST_SIDE = 8  # larger pictures are averaged down, which bounds the first hidden layer
_KERNEL, _MOST_STEPS = 9, 256  # along a signal; the first convolution strides over a longer one


def outline(shape: Shape, settings: Settings) -> Operations:
    """Two convolutions, each pooled while there is room. `hidden_width` sets their size too."""
    first = min(max(_FILTERS[0], settings["hidden_width"] // _UNITS_PER_FILTER), _FILTERS[1])
    height, width = (1, *shape[1:])[-2:]
    found: Operations = []
    for channels, filters in ((shape[0], first), (first, 2 * first)):
        if len(shape) == 3:
            kernel, stride, pool = (3, 3), 1, (2, 2) if min(height, width) >= 4 else (1, 1)
        else:
            stride = math.ceil(width / _MOST_STEPS)
            kernel = 1, 2 * max(_KERNEL // 2, stride) + 1
            pool = 1, max(1, min(4, math.ceil(width / stride) // _MOST_SIDE))
        dense = Dense.outline(channels * math.prod(kernel), filters, settings["weight_bits"])
        padding = kernel[0] // 2, kernel[1] // 2
        found.append(
            last := Convolution(dense, (height, width), kernel, padding, (1, stride), pool)
        )
        height, width = last.result
    if (averaged := (min(height, _MOST_SIDE), min(width, _MOST_SIDE))) != (height, width):
        found.append(Average(filters, (height, width), averaged))
    return found
