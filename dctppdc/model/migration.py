"""The weights of formats 1 and 2, which were torch's tensors by name, as programs."""

import json
import math
from typing import Any

import numpy as np
import safetensors.numpy

from dctppdc.config.declarations import Operations, Settings, Shape
from dctppdc.config.learners import cnn
from dctppdc.program.layers import Convolution, Dense, Foreign, Relu
from dctppdc.program.operations import Affine, Snap, Spread, Take, Tame
from dctppdc.program.transforms import Average, BandEnergies, Cosines
from dctppdc.program.whole import Program

_TYPES = {"F32": "<f4", "I64": "<i8"}  # a user's module may have others, which torch reads


def program_from_2(
    content: bytes, steps: str, settings: Settings, shape: Shape, classes: int
) -> Program:
    tensors = {
        name: np.frombuffer(each["data"], _TYPES[each["dtype"]]).reshape(each["shape"])
        for name, each in safetensors.deserialize(content)
        if each["dtype"] in _TYPES
    }

    def under(prefix: str) -> dict[str, Any]:
        return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}

    encoder: Operations = []
    decoder: Any = []
    seen, kept = shape, None  # as the classifier saw the code
    for i, name in enumerate(json.loads(steps)):
        forth, back, seen = _step(name, own := under(f"compressor.{i}."), seen)
        encoder, kept = encoder + forth, own.get("inputs", kept)
        decoder = None if None in (back, decoder) else back + decoder
    if len(shape) == 1 or settings["preprocessing"] == "select":
        seen = (math.prod(seen),)
    head = _step("scale", under("classifier.scale."), seen)[0]
    if settings.get("frozen"):
        head, seen = list(decoder), shape
    elif small := under("classifier.network.0.dct."):
        plane = len(small["rows"]), len(small["columns"])
        head.append(Cosines(seen[0], plane, plane, inverse=True))
    if settings["model"] in ("mlp", "cnn"):
        head += _network(under("classifier.network."), settings, seen)
    else:
        state = np.frombuffer(content, np.uint8)
        head.append(Foreign(settings, seen, classes, state, prefix="classifier.network.1."))
    return Program(encoder, head, decoder, settings.get("weight_bits", 32), kept)


def _step(name: str, t: dict[str, Any], shape: Shape) -> tuple[Operations, Any, Shape]:
    """Its encoder, its decoder, and the shape of what it gives."""
    match name:
        case "scale":
            affine, fences = Affine(t["shift"], t["gain"]), t.get("fences")
            return [affine] if fences is None else [Tame(fences), affine], affine.undone(), shape
        case "round":
            return [Snap(t["low"], t["step"], int(t["top"]))], [], shape
        case "linear":
            dense = Dense(t["encoder"], t["bias"], t.get("encoder_step"))
            back = Dense(t["decoder"], t["offset"])
            return [Affine.minus(t["centre"]), dense], [back], (dense.size,)
        case "select":
            count, length = len(t["values"]), shape[-1]
            is_channels = len(shape) == 2 and count % length == 0
            shape = (count // length, length) if is_channels else (count,)
            return [Take(t["values"])], [Spread(t["values"], t["mean"])], shape
        case "bands":
            channels, length, frames = t["sizes"].tolist()
            bands = BandEnergies(np.ones(channels), length, frames, t["edges"])
            return [bands], None, (bands.size,)
    axes = t["sizes"].tolist() if name == "resize" else (t["rows"].T.shape, t["columns"].T.shape)
    plane, kept = zip(*axes, strict=True)
    planes = math.prod(shape) // math.prod(plane)
    shape = (planes, *kept[-max(1, len(shape) - 1) :])
    if name == "resize":
        return [average := Average(planes, plane, kept)], [average.undone()], shape
    high = bool(np.ptp(t["rows"][0]) or np.ptp(t["columns"][0]))
    first = high * (plane[0] - kept[0]), high * (plane[1] - kept[1])
    cosines = Cosines(planes, plane, kept, first)
    return [cosines], [cosines.undone()], shape


def _network(t: dict[str, Any], settings: Settings, shape: Shape) -> Operations:
    def place(name: str) -> tuple[int, int]:
        kind, _, number = name.partition(".")
        return {"hidden": 0, "output": 2}.get(kind, 1), int(number or 0)

    names = sorted((key.removesuffix(".weight") for key in t if key.endswith(".weight")), key=place)
    layers = iter(
        Dense(weight.reshape(len(weight), -1).T, t[f"{name}.bias"], t.get(f"{name}.weight_step"))
        for name in names
        for weight in [t[f"{name}.weight"]]
    )
    found: Operations = []
    for each in cnn.outline(shape, settings) if settings["model"] == "cnn" else ():
        found.append(each)
        if isinstance(each, Convolution):
            each.dense = next(layers)
            found.append(Relu(each.size))
    return [*found, *(each for dense in layers for each in (dense, Relu(dense.size)))][:-1]
