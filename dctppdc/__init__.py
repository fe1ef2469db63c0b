"""How far can you shrink your inputs and your model before accuracy suffers?

Names load on first use, so importing the package costs nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dctppdc.api import run_sweep
    from dctppdc.errors import InputError, SweepError
    from dctppdc.model.estimators import PPDC, DCTTruncate, InputSelector
    from dctppdc.model.inference import load

__version__ = "0.2.0"
__all__ = ["PPDC", "DCTTruncate", "InputError", "InputSelector", "SweepError", "load", "run_sweep"]

_HOMES = {
    "PPDC": "model.estimators",
    "DCTTruncate": "model.estimators",
    "InputSelector": "model.estimators",
    "InputError": "errors",
    "SweepError": "errors",
    "load": "model.inference",
    "run_sweep": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dctppdc' has no attribute {name!r}")
    return getattr(importlib.import_module(f"dctppdc.{_HOMES[name]}"), name)
