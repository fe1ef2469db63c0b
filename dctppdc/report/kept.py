"""The kept inputs on a typical image or signal, as the parts of an SVG drawing."""

import base64
import io
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from dctppdc.data.schema import Schema
from dctppdc.report.style import COLOURS
from dctppdc.results.kept import Kept, channel_name
from dctppdc.results.packing import unpack
from dctppdc.results.record import Record

_IMAGE_SIDE, _LEAST_PIXEL = 460, 6
_WIDTH, _ROW, _ONLY_ROW, _CAPTION, _AXIS = 760, 70, 260, 18, 20
_MOST_CHANNELS, _TICKS, _LEAST_SAMPLE = 12, 5, 2.5
_FAINTEST = 0.25  # the opacity of an input that no fold chose

Box = tuple[float, float, float, float]  # left, top, width, height


@dataclass
class Drawing:
    width: float
    height: float
    caption: str
    png: str | None = None  # in base64; it fills the drawing
    marks: list[tuple[Box, float, str]] = field(default_factory=list)  # with opacity and name
    lines: list[tuple[str, str]] = field(default_factory=list)  # points and colour
    texts: list[tuple[float, float, str, str]] = field(default_factory=list)  # x, y, anchor, text
    key: list[tuple[object, str]] = field(default_factory=list)  # a class and its colour


def draw(kept: Kept, record: Record) -> Drawing | None:
    """None for a table."""
    if (packed := record.launches[-1].typical) is None:
        return None
    schema = record.data.schema_
    drawing, boxes = (_image if schema.kind == "image" else _signal)(kept, unpack(packed), schema)
    shares = kept.steadiness or {}
    drawing.marks = [
        (box, _FAINTEST + (1 - _FAINTEST) * shares.get(name, 1), name)
        for box, name in zip(boxes, kept.names, strict=True)
        if box
    ]
    return drawing


def _image(kept: Kept, typical: np.ndarray, schema: Schema) -> tuple[Drawing, list[Box | None]]:
    _, height, width = schema.shape
    pixel = _IMAGE_SIDE / max(height, width)
    side = max(pixel, _LEAST_PIXEL)
    Image.fromarray(typical.astype(np.uint8)).save(png := io.BytesIO(), "PNG")
    caption = "The kept pixels on the mean training image. They are named (row, column), from 0."
    corners = (np.array(np.divmod(kept.places, width)).T + 0.5) * pixel - side / 2
    return (
        Drawing(width * pixel, height * pixel, caption, base64.b64encode(png.getvalue()).decode()),
        [(left, top, side, side) for top, left in corners.tolist()],
    )


def _signal(kept: Kept, typical: np.ndarray, schema: Schema) -> tuple[Drawing, list[Box | None]]:
    """A row per channel. Of many channels, those with a kept input come first."""
    (channels, length), whole = schema.shape, kept.noun == "channel"
    places = [(place, 0) if whole else divmod(place, length) for place in kept.places]
    wanted = dict.fromkeys([*(channel for channel, _ in places), *range(channels)])
    shown = sorted(list(wanted)[:_MOST_CHANNELS])
    row, above = (_ROW, _CAPTION) if channels > 1 else (_ONLY_ROW, 0)
    tops = {channel: i * (row + above) + above for i, channel in enumerate(shown)}
    caption = f"The kept {kept.noun}s on each class's mean training signal."
    if len(shown) < channels:
        caption += f" It shows {len(shown)} of the {channels:,} channels."
    drawing = Drawing(_WIDTH, len(shown) * (row + above) + _AXIS, caption)
    drawing.key = list(zip(schema.classes[: len(typical)], COLOURS, strict=False))
    step = _WIDTH / length
    across = np.linspace(step / 2, _WIDTH - step / 2, typical.shape[2])
    for channel, top in tops.items():
        if channels > 1:
            drawing.texts.append((0, top - 4, "start", channel_name(channel, schema)))
        for line, (_, colour) in zip(typical[:, channel], drawing.key, strict=True):
            points = zip(across, top + row * (0.97 - 0.94 * line / 255), strict=True)
            drawing.lines.append((" ".join(f"{x:.1f},{y:.1f}" for x, y in points), colour))
    named = channels == 1 and schema.named and len(schema.columns) == length
    for at in np.unique(np.linspace(0, length - 1, _TICKS).round().astype(int)).tolist():
        anchor = {0: "start", length - 1: "end"}.get(at, "middle")
        text = schema.names[at] if named else f"{at:,}"
        drawing.texts.append(((at + 0.5) * step, drawing.height - 4, anchor, text))
    width = _WIDTH if whole else max(step, _LEAST_SAMPLE)
    return drawing, [
        (0 if whole else (at + 0.5) * step - width / 2, tops[channel], width, row)
        if channel in tops
        else None
        for channel, at in places
    ]
