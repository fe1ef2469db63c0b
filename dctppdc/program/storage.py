"""A program as one safetensors file: its arrays, and JSON that says what each is for."""

import dataclasses
import json
from typing import Any

import numpy as np
import safetensors.numpy

from dctppdc.program.operations import Operation
from dctppdc.program.whole import Program


def dump(program: Program) -> bytes:
    arrays: dict[str, np.ndarray] = {}

    def described(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[name := str(len(arrays))] = np.ascontiguousarray(value)
            return {"is": "array", "name": name}
        if isinstance(value, np.generic):
            return value.item()
        stored = (each.name for each in dataclasses.fields(value) if each.repr)
        return {"is": type(value).__name__} | {name: getattr(value, name) for name in stored}

    return safetensors.numpy.save(arrays, {"program": json.dumps(program, default=described)})


def metadata(content: bytes) -> dict[str, str]:
    """safetensors gives it only of a file, which a later sweep may replace while it is read."""
    return json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])["__metadata__"]


def read(content: bytes) -> Program:
    """Raises KeyError for an operation that is not known."""
    arrays = safetensors.numpy.load(content)

    def built(fields: dict[str, Any]) -> Any:
        match fields.pop("is", None):
            case None:
                return fields
            case "array":
                return arrays[fields["name"]]
            case "Program":
                return Program(**fields)
            case name:
                tuples = {key: tuple(each) for key, each in fields.items() if type(each) is list}
                return Operation.BY_NAME[name](**fields | tuples)

    return json.loads(metadata(content)["program"], object_hook=built)
