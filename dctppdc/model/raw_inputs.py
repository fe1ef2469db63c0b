"""The raw input `x` that the C and ONNX files take: what it holds, and rows of it.

For a table it holds the needed columns, decoded as `Encoding` describes. For images and signals
it is a whole sample in the training data's own units.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from dctppdc.data.images.pixels import rescale
from dctppdc.data.schema import Column, Signal
from dctppdc.model.stored import Stored
from dctppdc.results.kept import column_name

_LISTED_PER_LINE = 8
_EMPTY_SHARE = 0.05  # of a made-up table's cells


def count(model: Stored) -> int:
    return len(model.deployed.needed) if model.schema.encoding else math.prod(model.schema.shape)


def dtype(model: Stored) -> np.dtype:
    """The training data's type. Tables and stretched signals hold fractions whatever that was."""
    schema = model.schema
    if schema.dtype and not (schema.signal and schema.signal.unequal == "stretch"):
        return np.dtype(schema.dtype)
    return np.dtype(np.uint8 if model.deployed.source.is_bytes else np.float32)


def _typed(model: Stored, x: np.ndarray) -> np.ndarray:
    return (x if dtype(model).kind == "f" else np.rint(x)).astype(dtype(model))


def from_samples(model: Stored, x: np.ndarray) -> np.ndarray:
    """From rows of `Samples.x`."""
    if model.schema.encoding:
        return x[:, model.deployed.needed]
    return _typed(model, x * np.float32(1 if x.dtype == np.uint8 else model.deployed.source.unit))


def encoded(model: Stored, x: np.ndarray) -> np.ndarray:
    """To the rows that `Stored.outputs` takes."""
    if encoding := model.schema.encoding:
        cells = np.full((len(x), len(encoding.fill)), np.nan, np.float32)
        cells[:, model.deployed.needed] = x
        return encoding.apply(cells)
    return rescale(x, model.schema.pixels) if model.schema.pixels else x.astype(np.float32)


def made_up(model: Stored, rows: int) -> np.ndarray:
    """Random rows, for when the data is not at hand."""
    random, pixels = np.random.default_rng(0), model.schema.pixels
    if not (encoding := model.schema.encoding):
        low, high = (pixels.low, pixels.high) if pixels else (0, 1)
        x = random.uniform(low, high, (rows, *model.schema.shape))
        return _typed(model, np.rint(x) if model.deployed.source.is_bytes else x)
    size = (rows, len(encoding.fill))
    numbers = np.where(encoding.fill, encoding.fill, 1) * random.normal(1, 0.5, size)
    x = np.where(encoding.categories, random.integers(-1, encoding.categories, size), numbers)
    x[random.random(size) < _EMPTY_SHARE] = np.nan
    return from_samples(model, x.astype(np.float32))


def columns(model: Stored) -> list[Column]:
    """Under the names by which the recommendation lists them."""
    schema = model.schema
    needed = [schema.columns[i] for i in model.deployed.needed] if schema.encoding else []
    return [each.model_copy(update={"name": column_name(each.name, schema)}) for each in needed]


def description(model: Stored, quoted: Callable[[str], str]) -> list[str]:
    """Lines of text. A user's names go through `quoted`."""
    if model.schema.encoding:
        return list(_table(model, quoted))
    sizes = " x ".join(map(str, model.schema.shape))
    if pixels := model.schema.pixels:
        extent = f"from {pixels.low:g} to {pixels.high:g}"
        lines = [f"x holds {sizes} values (channels x rows x columns), {extent}."]
    else:
        lines = list(_signal(model.schema.signal or Signal(), sizes))
        if model.schema.signal and model.schema.signal.recording:
            lines += [f"  channel {i}: {quoted(name)}" for i, name in enumerate(model.schema.names)]
    if len(needed := model.deployed.needed) < count(model):
        runs = np.split(needed, np.flatnonzero(np.diff(needed) > 1) + 1)
        words = [f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
        lines.append("Only these positions of the flat sample are read, so the others may be 0:")
        starts = range(0, len(words), _LISTED_PER_LINE)
        lines += ["  " + ", ".join(words[i : i + _LISTED_PER_LINE]) for i in starts]
    return lines


def _signal(signal: Signal, sizes: str) -> Iterator[str]:
    rate = f" at {signal.rate:g} Hz" if signal.rate else ""
    unit = "from -1 to 1" if signal.sound else "in the training data's units"
    yield f"x holds {sizes} samples (channels x time){rate}, {unit}, with no gaps."
    if signal.unequal == "pad":
        yield "Fill up a shorter signal with zeros, and cut off a longer one."
    elif signal.unequal:
        yield "Stretch a signal of another length to this one, by linear interpolation."


def _table(model: Stored, quoted: Callable[[str], str]) -> Iterator[str]:
    yield "x holds these columns. Give NAN for an empty cell. Give a text column's category by its"
    yield "number, and any other text as -1."
    yield ""
    for i, column in enumerate(columns(model)):
        fill = "no category" if column.fill is None else column.fill
        if column.fill is not None:
            fill = quoted(fill) if isinstance(fill, str) else str(np.float32(fill))
        yield f"x[{i}]  {quoted(column.name)}; empty counts as {fill}"
        yield from (f"        {n} = {quoted(name)}" for n, name in enumerate(column.categories))
