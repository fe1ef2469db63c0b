"""One entry per preprocessing. Its torch code is a file in `core/compress/`."""

from dctppdc.config.declarations import Picture, Profile, Settings
from dctppdc.config.preprocessings import dct, pca, plain, ppdc, select
from dctppdc.config.preprocessings.plain import RAW

__all__ = ["PREPROCESSINGS", "RAW", "expected_width", "picture"]

PREPROCESSINGS = plain.ENTRIES | dct.ENTRIES | pca.ENTRIES | ppdc.ENTRIES | select.ENTRIES


def expected_width(settings: Settings, data: Profile) -> float:
    method = PREPROCESSINGS[settings["preprocessing"]]
    return (method.expected_width or method.width)(settings, data)


def picture(settings: Settings, data: Profile, width: int) -> Picture:
    """How a network sees the code. It stays flat if it has no picture."""
    laid_out = PREPROCESSINGS[settings["preprocessing"]].picture
    return laid_out(settings, data) if laid_out and data.kind != "table" else ([], (width,))
