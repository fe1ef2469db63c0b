"""Data that a Python caller hands over, as the `x` and `y` of a spec."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from dctppdc.data.names import LABEL_NAMES
from dctppdc.errors import InputError


def with_arrays(given: Any) -> dict[str, Any]:
    """The spec, or one for data alone. `data`, or its `source` and `test`, may be in memory."""
    spec = dict(given) if isinstance(given, Mapping) else {"data": given}
    data = spec.get("data")
    options = dict(data) if isinstance(data, Mapping) else {"source": data}
    if not (rows := _rows(options.get("source"), label := options.get("label"))):
        return spec
    options = {key: each for key, each in options.items() if key not in ("source", "label")}
    if tested := _rows(options.get("test"), label):
        options["x_test"], options["y_test"] = tested
        del options["test"]
    return spec | {"data": options | {"x": rows[0], "y": rows[1]}}


def _rows(source: Any, label: object) -> tuple[Any, Any] | None:
    if isinstance(source, tuple | list) and len(source) == 2:
        return source[0], source[1]
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        name = _class_column(list(source.columns), label)
        return source.drop(columns=[name]), source[name]
    if (torch := sys.modules.get("torch")) and isinstance(source, torch.utils.data.Dataset):
        items = [source[i] for i in range(len(source))] if _is_indexed(source) else list(source)
        if not all(isinstance(item, tuple | list) and len(item) == 2 for item in items):
            raise InputError("data: each item of a torch Dataset must be a sample and its label.")
        return [np.asarray(x) for x, _ in items], [np.asarray(y).tolist() for _, y in items]
    if hasattr(source, "shape"):
        raise InputError("data: an array has no labels; give (X, y).")
    return None


def _is_indexed(dataset: Any) -> bool:
    return hasattr(dataset, "__len__") and not hasattr(dataset, "__iter__")


def _class_column(names: list[Any], label: object) -> Any:
    """As in a file: the one that is asked for, one that is named as such, or else the last."""
    if not names or (label is not None and label not in names):
        raise InputError(f"data: the frame has no column {label!r}; give its name as `label`.")
    named = (name for word in LABEL_NAMES for name in names if str(name).lower() == word)
    return next(named, names[-1]) if label is None else label
