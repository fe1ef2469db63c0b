"""The settings and the arithmetic that several preprocessings share."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from dctppdc.config.data_options import Kind
from dctppdc.config.declarations import Goal, Operations, Profile, Setting, Settings, Shape
from dctppdc.program.layers import Dense, Plane
from dctppdc.program.operations import Affine, Tame

UNITS = "units:fit"  # the step that keeps the units of columns and channels from mattering
_PASS_SECONDS = 1e-9  # per value, for one pass over the training rows
_CODE_COPIES = {"image": 1.4, "table": 2.8, "signal": 1.4}  # tables are scaled first
_MOST_DEFAULT_TRUNCATION = {"image": 24, "table": 256, "signal": 256}
_MOST_DEFAULT_WIDTH = 256


def _shorter_side(data: Profile) -> int:
    return min(data.axes)


def _truncations(data: Profile) -> dict[str, int]:
    most = min(_shorter_side(data) * 3 // 4, _MOST_DEFAULT_TRUNCATION[data.kind])
    return {"low": 1, "high": max(1, most), "log": True}


def _code_widths(data: Profile) -> dict[str, int]:
    return {"low": 1, "high": min(data.original_inputs, _MOST_DEFAULT_WIDTH), "log": True}


def on(kinds: tuple[Kind, ...], *goals: Goal) -> Callable[[Profile], tuple[Goal, ...]]:
    return lambda data: ("time", "bytes", *goals) if data.kind in kinds else ()


def planes(settings: Settings, data: Profile) -> tuple[int, Plane, Plane]:
    """Their number, their size and their truncated size. A row of one axis has a height of one."""
    kept, is_image = settings["truncation"], data.kind == "image"
    plane = data.axes[0] if is_image else 1, data.axes[-1]
    return data.channels, plane, (kept if is_image else 1, kept)


def truncated_shape(settings: Settings, data: Profile) -> Shape:
    return data.channels, *(settings["truncation"] for _ in data.axes)


def columns_outline(settings: Settings, width: int) -> Operations:
    fences = [Tame(np.zeros((3, width), np.float32))] if settings.get("scaling") == "robust" else []
    return [*fences, Affine.outline(width, width)]


def units_outline(settings: Settings, data: Profile) -> Operations:
    if data.kind == "table":
        return columns_outline(settings, data.inputs)
    return [Affine.outline(data.inputs, data.channels, False)] if data.kind == "signal" else []


def matrix_outline(settings: Settings, inputs: int, width: int) -> Operations:
    return [Dense.outline(inputs, width, settings.get("weight_bits", 32), steps=width)]


def truncated_width(settings: Settings, data: Profile) -> int:
    if "truncation" not in settings:
        return data.inputs
    return data.channels * settings["truncation"] ** len(data.axes)


def pass_seconds(settings: Settings, data: Profile) -> float:
    return _PASS_SECONDS * data.rows * data.inputs


def code_values(settings: Settings, data: Profile) -> float:
    scaled = data.inputs if data.kind == "signal" else 0
    return data.rows * (scaled + _CODE_COPIES[data.kind] * truncated_width(settings, data))


TRUNCATION = {
    "truncation": Setting(
        int,
        "The number D of values kept along each axis. With C channels, that makes D·D·C values "
        "for an image, D·C for a signal and D for a table row",
        default=_truncations,
        suggested=_truncations,
        low=1,
        limit=_shorter_side,
        label="D={}".format,
    )
}
BITS = {
    "bits": Setting(
        int,
        "The bits stored for each value of the code; raw pixels that came as bytes never take "
        "more than 8",
        default=32,
        by_goal={"bytes": [4, 8]},
        choices=(32, 16, 8, 4),
        label=lambda bits: f"{bits}-bit" if bits < 32 else "",
    )
}

CODE_WIDTH = {
    "code_width": Setting(
        int,
        "The number of inputs that `select` and its variants keep. If the spec gives it, it is "
        "also the number of values that PCA and PPDC keep",
        default=_code_widths,
        by_goal={"inputs": _code_widths, "bytes": _code_widths, "model": _code_widths},
        low=1,
        limit=lambda data: data.inputs,
        label="k={}".format,
    )
}
OPTIONAL_WIDTH = {"code_width": replace(CODE_WIDTH["code_width"], optional=True)}
