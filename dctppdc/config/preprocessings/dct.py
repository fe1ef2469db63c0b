"""The truncated DCT, and the energy in its bands."""

import math
from dataclasses import replace

from dctppdc.config.declarations import FLOPS, Footprint, Preprocessing, Profile, Setting, Settings
from dctppdc.config.preprocessings.common import (
    BITS,
    TRUNCATION,
    code_values,
    pass_seconds,
    truncated_width,
)

# A window may hold _WINDOW samples, or _WINDOW_PER_BAND for each band if that is more. It passes
# _MOST_WINDOW only where the bands themselves are more than that.
_WINDOW, _WINDOW_PER_BAND, _MOST_WINDOW = 128, 8, 4096
_MOST_BANDS = 64  # that a range of `truncation` offers
_MOST_FRAMES, _LEAST_FRAME = 8, 16  # `init` offers up to 8 frames, of at least 16 samples each


def _frames(data: Profile) -> dict[str, int] | None:
    most = min(_MOST_FRAMES, data.shape[-1] // _LEAST_FRAME)
    return {"low": 1, "high": most, "log": True} if data.kind == "signal" and most > 1 else None


def dct_footprint(settings: Settings, data: Profile, width: float) -> Footprint:
    """A table of cosines for each length of axis. For images it usually has 16 bits."""
    kept, is_image = settings["truncation"], data.kind == "image"
    nbytes = (2 if is_image else 4) * sum(length + 2 for length in set(data.axes))
    products = data.inputs * kept + (data.channels * data.axes[0] * kept**2 if is_image else 0)
    if data.kind == "table":  # its centres, and the gains that float weights would have taken in
        nbytes += data.inputs * (8 if settings.get("weight_bits", 32) == 32 else 4)
    if settings["model"] == "cnn":  # the inverse transform, to a small picture
        nbytes += 4 * (kept + 4)
        products += round(width) * (kept * len(data.axes) + 2)
    return Footprint(nbytes=nbytes, multiply_adds=products)


def band_window(settings: Settings, data: Profile) -> int:
    """The samples in each window of `dct_bands`. A frame holds a whole number of windows."""
    bands, frame = settings["truncation"], data.shape[-1] / settings["frames"]
    most = min(max(_WINDOW, _WINDOW_PER_BAND * bands), _MOST_WINDOW)
    return max(bands, math.ceil(frame / math.ceil(frame / most)))


def _band_width(settings: Settings, data: Profile) -> int:
    return settings["frames"] * truncated_width(settings, data)


def _band_seconds(settings: Settings, data: Profile) -> float:
    products = 2 * data.rows * data.inputs * band_window(settings, data)
    return 4 * pass_seconds(settings, data) + products / FLOPS


def _band_footprint(settings: Settings, data: Profile, width: float) -> Footprint:
    window = band_window(settings, data)
    nbytes = 4 * (window + data.channels) + settings["truncation"]
    return Footprint(nbytes=nbytes, multiply_adds=data.inputs * window)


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
    steps=("dct:fit_low",),
    settings=TRUNCATION | BITS,
    width=truncated_width,
    seconds=pass_seconds,
    memory=code_values,
    footprint=dct_footprint,
    picture="dct:picture",
    goals=lambda data: ("time", "bytes", "model"),
)

ENTRIES = {
    "dct": replace(_DCT, default_for=("image", "signal")),
    "dct_end": replace(_DCT, steps=("dct:fit_high",)),
    "dct_bands": replace(
        _DCT,
        steps=("bands:fit",),
        settings=TRUNCATION | _FRAMES | BITS,
        width=_band_width,
        seconds=_band_seconds,
        memory=lambda s, data: code_values(s, data) * s["frames"],
        footprint=_band_footprint,
        kinds=("signal",),
        useful_limits=lambda data: {"truncation": _MOST_BANDS},
        invertible=False,
        picture=None,
        default_for=("signal",),
    ),
}
