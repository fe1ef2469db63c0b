"""One entry per preprocessing. Its torch code is a file in `core/compress/`."""

from dctppdc.config.declarations import Profile, Settings
from dctppdc.config.preprocessings import dct, pca, plain, ppdc, select
from dctppdc.config.preprocessings.plain import RAW

__all__ = ["PREPROCESSINGS", "RAW", "expected_width"]

PREPROCESSINGS = plain.ENTRIES | dct.ENTRIES | pca.ENTRIES | ppdc.ENTRIES | select.ENTRIES


def expected_width(settings: Settings, data: Profile) -> float:
    method = PREPROCESSINGS[settings["preprocessing"]]
    return (method.expected_width or method.width)(settings, data)
