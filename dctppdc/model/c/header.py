"""The header's text, from a model's program."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from dctppdc.config.settings import label
from dctppdc.errors import InputError
from dctppdc.model import raw_inputs
from dctppdc.model.stored import Stored
from dctppdc.program import operations
from dctppdc.program.layers import Foreign
from dctppdc.program.whole import Deployed

_LINE_VALUES = {"f": 6, "i": 12, "u": 18}
_SUM_BITS = 30  # of a sum of whole inputs times levels, which is then doubled
_PLAIN = re.compile(r"[^\"\\?]")


@dataclass(frozen=True)
class _Call:
    operation: operations.Operation
    names: dict[str, Any]  # its function's, each of its constants', and their `sizes`
    reads: str
    writes: str


def prefix(path: Path) -> str:
    """The file's stem as a C identifier that is not reserved."""
    name = re.sub(r"[^A-Za-z0-9]+", "_", path.stem).strip("_")
    return name if name[:1].isalpha() else f"model_{name}".rstrip("_")


def text(model: Stored, path: Path) -> str:
    """`path` is where the header will be, which gives its names."""
    program, name = model.deployed, prefix(path)
    refused = f"trial {model.manifest.trial} ({label(model.settings)}) cannot be written as C"
    environment = _environment()
    macros = vars(environment.get_template("operations.c.j2").module)
    if lacking := next((e for e in program.operations if type(e).__name__ not in macros), None):
        reason = f"{type(lacking).__name__}; use --format onnx."
        if lacking in (model.program.decoder or ()):
            reason = "decompressing its inputs; use --format onnx."
        if isinstance(lacking, Foreign):
            reason = (
                f"this {lacking.obstacle}. Use --format onnx, or an nn.Sequential of plain Linear, "
                "Conv, MaxPool and ReLU layers."
            )
        raise InputError(f"{refused}, which has no code for {reason}")
    places, work = _places(program)
    constants: operations.Constants = {}
    calls = []
    for i, operation in enumerate(program.operations):
        part, own = f"{type(operation).__name__.lower()}{i}", operation.constants(program.bits)
        constants |= {f"{part}_{key}": values for key, values in own.items()}
        names: dict[str, Any] = {key: f"c->{part}_{key}" for key in own}
        names |= {"function": f"{name}_{part}", "sizes": {key: len(own[key]) for key in own}}
        calls.append(_Call(operation, names, places[i], places[i + 1]))
    is_table = model.schema.kind == "table"
    return environment.get_template("header.h.j2").render(
        p=name,
        file=path.name,
        manifest=model.manifest,
        label=label(model.settings),
        costs=program.costs,
        ram=ram(program),
        inputs=raw_inputs.description(model, remark),
        input_count=raw_inputs.count(model),
        input_type=_input_type(model),
        classes=model.schema.classes,
        decision=model.task.c,
        outputs=program.operations[-1].size,
        is_table=is_table,
        is_rounded=program.bits < 32,
        bits=program.bits,
        whole_bits=_SUM_BITS - program.bits,
        short=operations.SHORT,
        # With the widest types first, the struct needs no padding between its members.
        constants=dict(sorted(constants.items(), key=lambda item: -item[1].itemsize)),
        calls=calls,
        work=work,
    )


def ram(program: Deployed) -> int:
    """The bytes of all arrays that a prediction holds at once."""
    own = max(operation.scratch_bytes() for operation in program.operations)
    return operations.WORD * (_places(program)[1] + program.operations[-1].size) + own


def _places(program: Deployed) -> tuple[list[str], int]:
    """Where the input and each result are, and how many floats of `work` that takes.

    An operation that cannot write over what it reads writes at the other end of `work`.
    """
    inner = program.operations[:-1]
    work, before, at_end, ends = 0, 0, False, []
    for operation in inner:
        moves = bool(before) and not operation.in_place
        work = max(work, operation.size + (before if moves else 0))
        before, at_end = operation.size, at_end != moves
        ends.append(at_end)
    starts = [work - each.size if end else 0 for each, end in zip(inner, ends, strict=True)]
    return ["x", *(f"work + {start}" for start in starts), "scores"], work


def remark(name: object) -> str:
    """A user's text in quotes, such that it cannot end a comment or a line, or make a trigraph."""
    escaped = "".join(c if c.isprintable() and _PLAIN.match(c) else _octal(c) for c in str(name))
    return '"' + re.sub(r"(?<=\*)/|/(?=\*)", lambda slash: _octal(slash[0]), escaped) + '"'


def _literal(name: object) -> str:
    """A string of the name's bytes in UTF-8, whatever encoding the compiler reads."""
    return "".join(c if c.isascii() else _octal(c) for c in remark(name))


def _octal(character: str) -> str:
    if character in '"\\?':
        return f"\\{character}"
    return "".join(f"\\{byte:03o}" for byte in character.encode(errors="replace"))


def _input_type(model: Stored) -> str:
    """Whole numbers stay so where that saves memory."""
    dtype = np.dtype(np.uint8) if model.deployed.source.is_bytes else raw_inputs.dtype(model)
    return _c_type(dtype) if dtype.itemsize < operations.WORD else "float"


def _c_type(dtype: np.dtype) -> str:
    return f"{dtype}_t" if dtype.kind in "iu" else "float"


def _lines(values: np.ndarray) -> Iterator[str]:
    separator, end = ("f, ", "f") if values.dtype.kind == "f" else (", ", "")
    words, count = values.astype(str).tolist(), _LINE_VALUES[values.dtype.kind]
    return (separator.join(words[i : i + count]) + end for i in range(0, len(words), count))


def _runs(names: dict[str, Any], size: int) -> int:
    """Into how many runs `size` values fall, by the constants that they share."""
    return math.lcm(*(count for count in names["sizes"].values() if count < size))


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "remark": remark,
        "literal": _literal,
        "lines": _lines,
        "c_type": _c_type,
    }
    environment.globals["runs"] = _runs
    return environment
