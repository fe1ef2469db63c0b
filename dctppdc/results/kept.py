"""The inputs that a trial kept, in the user's terms: columns, pixels, channels or samples."""

import math
from dataclasses import dataclass

import numpy as np

from dctppdc.data.schema import Schema
from dctppdc.results.packing import unpack
from dctppdc.results.record import Record, Trial


@dataclass(frozen=True)
class Kept:
    """`places`, `names` and `steadiness` have the most useful input first."""

    noun: str
    total: int  # how many there are to choose from
    places: list[int]  # among those, from 0
    names: list[str]
    # By name, the share of the folds that chose it too. None with a single split.
    steadiness: dict[str, float] | None
    needed: list[str] | None  # in the input's order: its columns, or else the names. None is all
    columns: list[str] | None  # the needed ones as the schema names them. None is all


def kept_by(trial: Trial, record: Record) -> Kept | None:
    """None if the trial needs every input."""
    schema, data = record.data.schema_, record.profile
    if trial.kept is None or len(positions := unpack(trial.kept)) == data.original_inputs:
        return None
    noun, total, places = _units(positions, schema)
    first = np.sort(np.unique(places, return_index=True)[1])
    places = places[first]
    names = [_name(noun, place, schema) for place in places.tolist()]
    needed: list[str] | None = [names[i] for i in places.argsort()]
    columns = None
    if schema.columns_of(positions) is not None:
        narrowed = schema.updated(needed=sorted(positions.tolist())).narrowed.names
        columns = None if narrowed == schema.names else list(narrowed)
        needed = columns and [column_name(name, schema) for name in columns]
    steadiness = None
    if trial.kept_in_folds:
        shares = unpack(trial.kept_in_folds)[first] / data.folds
        steadiness = dict(zip(names, shares.tolist(), strict=True))
    return Kept(noun, total, places.tolist(), names, steadiness, needed, columns)


def noun_of(schema: Schema) -> str:
    """What the metric `inputs` counts."""
    return {"table": "column", "image": "pixel", "signal": "sample"}[schema.kind]


def _units(positions: np.ndarray, schema: Schema) -> tuple[str, int, np.ndarray]:
    """What was chosen, how many of them there are, and the one that each position is part of."""
    noun, plane = noun_of(schema), math.prod(schema.shape[1:])
    if schema.kind == "table":
        return noun, len(schema.columns) or schema.shape[0], positions
    if schema.kind == "image":
        return noun, plane, positions % plane
    if len(np.unique(positions // plane)) * plane == len(positions):
        return "channel", schema.shape[0], positions // plane
    return noun, math.prod(schema.shape), positions


def column_name(name: str, schema: Schema) -> str:
    """An array's column goes by its NumPy index. The schema counts from 1, as it does in a file."""
    is_array = not (schema.named or schema.delimiter or schema.label)
    return f"column {schema.header.index(name)}" if is_array and name in schema.header else name


def channel_name(channel: int, schema: Schema) -> str:
    recording = schema.signal and schema.signal.recording
    return schema.names[channel] if recording else f"channel {channel}"


def _name(noun: str, place: int, schema: Schema) -> str:
    if noun == "column":
        return column_name(schema.names[place], schema) if schema.columns else f"column {place}"
    if noun == "channel":
        return channel_name(place, schema)
    major, minor = divmod(place, schema.shape[-1])
    if noun == "pixel":
        return f"pixel ({major}, {minor})"
    column = schema.columns_of(np.array([place]))
    if column is not None and schema.signal and not schema.signal.recording:
        return column_name(schema.names[column[0]], schema)
    return f"sample {minor}" + (f" of {channel_name(major, schema)}" if schema.shape[0] > 1 else "")
