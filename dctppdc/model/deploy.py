"""Writing a trial's model as C or ONNX, and checking the file against `predict`."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dctppdc.errors import InputError, SweepError
from dctppdc.model import export, onnx_file, raw_inputs
from dctppdc.model.c import compiled, header
from dctppdc.model.stored import Stored
from dctppdc.results.record import Record, Trial

_MOST_ROWS, _MOST_VALUES, _MOST_MULTIPLY_ADDS, _LEAST_ROWS = 10_000, 1 << 24, 1 << 32, 100
_MADE_UP_ROWS = 1000
_MOST_WRONG_SHARE = 0.001
_TIE = 0.01  # rounding may decide between two classes whose probabilities are this close


def _write_c(model: Stored, staged: Path, out: Path) -> None:
    staged.write_text(header.text(model, out), encoding="utf-8")


def _run_c(model: Stored, staged: Path, out: Path, x: np.ndarray) -> np.ndarray | None:
    if not compiled.compiler():
        warnings.warn(f"{out} is not checked, as no cc, gcc or clang is on PATH.", stacklevel=1)
        return None
    return compiled.run(staged, x, header.prefix(out))[0]


@dataclass(frozen=True)
class Format:
    """`staged` is the file that is written, which becomes `out`."""

    suffix: str
    write: Callable[[Stored, Path, Path], None]
    run: Callable[[Stored, Path, Path, np.ndarray], np.ndarray | None]  # decisions, if it can run


FORMATS = {
    "c": Format(".h", _write_c, _run_c),
    "onnx": Format(
        ".onnx",
        lambda model, staged, out: onnx_file.write(model, staged),
        lambda model, staged, out, x: model.task.decide(onnx_file.run(staged, x)),
    ),
}


def deploy(
    record: Record, number: int | None, format: str, staged: Path, out: Path
) -> tuple[Trial, list[str]]:
    """Write that trial, or else the recommended one. Returns it, and sentences about the file."""
    trial, files = export.model_files(record, number)
    return trial, write(Stored(files), format, staged, out, record)


def write(
    model: Stored, format: str, staged: Path, out: Path, record: Record | None = None
) -> list[str]:
    """Sentences about the file, which is checked on the record's rows if there is one."""
    FORMATS[format].write(model, staged, out)
    notes = [f"It has {staged.stat().st_size:,} bytes."]
    if format == "c":
        flash, ram = model.deployed.costs["model_bytes"], header.ram(model.deployed)
        notes = [f"It needs {flash:,} bytes of flash for constants, and {ram:,} of RAM."]
    x, origin = _rows(record, model)
    if (found := FORMATS[format].run(model, staged, out, x)) is not None:
        notes.append(f"It agrees with `predict` on {_agreed(model, x, found)} {origin}.")
    return notes


def _rows(record: Record | None, model: Stored) -> tuple[np.ndarray, str]:
    """An even sample of the sweep's rows, of a size that takes a second, or else made-up ones."""
    affordable = min(
        _MOST_VALUES // raw_inputs.count(model),
        _MOST_MULTIPLY_ADDS // int(1 + model.deployed.costs["multiply_adds"]),
    )
    most = min(max(affordable, _LEAST_ROWS), _MOST_ROWS)
    try:
        if record:
            x = export.sweep_data(record, "checking the file on real rows").x
            x = x[:: math.ceil(len(x) / most)]
            return raw_inputs.from_samples(model, x), "rows of the sweep's data"
    except InputError as error:
        warnings.warn(str(error), stacklevel=1)
    return raw_inputs.made_up(model, min(most, _MADE_UP_ROWS)), "made-up rows"


def _agreed(model: Stored, x: np.ndarray, found: np.ndarray) -> str:
    expected = model.task.decide(outputs := model.outputs(raw_inputs.encoded(model, x)))
    wrong = abs(found - expected) > min(0.5, _TIE * expected.std())
    agreed = f"{len(found) - wrong.sum():,} of {len(found):,}"
    if model.task.probabilities:
        shares = model.probabilities(outputs)
        wrong = shares.max(1) - shares[np.arange(len(found)), found.astype(int)] > _TIE
    if wrong.sum() > math.ceil(_MOST_WRONG_SHARE * len(found)):
        raise SweepError(
            f"the file agrees with `predict` on only {agreed} rows, so it was not written. "
            "Export another trial, or this one as a folder."
        )
    return agreed
