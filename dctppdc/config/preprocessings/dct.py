"""The truncated DCT, and the energy in its bands."""

import math
from dataclasses import replace

import numpy as np

from dctppdc.config.declarations import FLOPS, Picture, Preprocessing, Profile, Setting, Settings
from dctppdc.config.preprocessings.common import (
    BITS,
    TRUNCATION,
    UNITS,
    code_values,
    on,
    pass_seconds,
    planes,
    truncated_shape,
    truncated_width,
    units_outline,
)
from dctppdc.program.transforms import BandEnergies, Cosines

# A window may hold _WINDOW samples, or _WINDOW_PER_BAND for each band if that is more. It passes
# _MOST_WINDOW only where the bands themselves are more than that.
_WINDOW, _WINDOW_PER_BAND, _MOST_WINDOW = 128, 8, 4096
_MOST_BANDS = 64  # that a range of `truncation` offers
_MOST_FRAMES, _LEAST_FRAME = 8, 16  # `init` offers up to 8 frames, of at least 16 samples each


def _frames(data: Profile) -> dict[str, int] | None:
    most = min(_MOST_FRAMES, data.shape[-1] // _LEAST_FRAME)
    return {"low": 1, "high": most, "log": True} if data.kind == "signal" and most > 1 else None


def cosines(settings: Settings, data: Profile, high: bool = False) -> Cosines:
    count, plane, kept = planes(settings, data)
    return Cosines(count, plane, kept, (high * (plane[0] - kept[0]), high * (plane[1] - kept[1])))


def _picture(settings: Settings, data: Profile) -> Picture:
    """Each channel's coefficients, through an inverse DCT of their own size."""
    count, _, kept = planes(settings, data)
    return [Cosines(count, kept, kept, inverse=True)], truncated_shape(settings, data)


def _window(settings: Settings, data: Profile) -> int:
    """The samples in each window of `dct_bands`. A frame holds a whole number of windows."""
    bands, frame = settings["truncation"], data.shape[-1] / settings["frames"]
    most = min(max(_WINDOW, _WINDOW_PER_BAND * bands), _MOST_WINDOW)
    return max(bands, math.ceil(frame / math.ceil(frame / most)))


def _band_width(settings: Settings, data: Profile) -> int:
    return settings["frames"] * truncated_width(settings, data)


def _band_seconds(settings: Settings, data: Profile) -> float:
    products = 2 * data.rows * data.inputs * _window(settings, data)
    return 4 * pass_seconds(settings, data) + products / FLOPS


def bands(settings: Settings, data: Profile) -> BandEnergies:
    """The bands widen with frequency, as the ear's do. Each has at least one frequency."""
    count, number = settings["truncation"], np.arange(settings["truncation"] + 1)
    edges = number + np.rint((_window(settings, data) - count) * (number / count) ** 2).astype(int)
    return BandEnergies(np.ones(data.channels), data.shape[-1], settings["frames"], edges)


_FRAMES = {
    "frames": Setting(
        int,
        "The number of equal stretches of time, each of which gets `truncation` bands per channel",
        default=1,
        suggested=_frames,
        low=1,
        limit=lambda data: data.shape[-1],
        label=lambda frames: f"x{frames}" if frames > 1 else "",
    )
}
_DCT = Preprocessing(
    steps=(UNITS, "fixed:fit_low"),
    settings=TRUNCATION | BITS,
    width=truncated_width,
    seconds=pass_seconds,
    memory=code_values,
    outline=lambda s, data, width: [*units_outline(s, data), cosines(s, data)],
    picture=_picture,
)

ENTRIES = {
    "dct": replace(_DCT, default_for=("image", "signal"), goals=on(("image", "signal"), "model")),
    "dct_end": replace(_DCT, steps=(UNITS, "fixed:fit_high")),
    "dct_bands": replace(
        _DCT,
        steps=(UNITS, "fixed:fit_bands"),
        settings=TRUNCATION | _FRAMES | BITS,
        width=_band_width,
        seconds=_band_seconds,
        memory=lambda s, data: code_values(s, data) * s["frames"],
        outline=lambda s, data, width: [*units_outline(s, data), bands(s, data)],
        kinds=("signal",),
        useful_limits=lambda data: {"truncation": _MOST_BANDS},
        invertible=False,
        picture=None,
        default_for=("signal",),
        goals=on(("signal",), "model"),
    ),
}
