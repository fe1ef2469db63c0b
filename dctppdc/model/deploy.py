"""Writing a trial's model as C or ONNX, and checking the file against `predict`."""

import math
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dctppdc.errors import InputError, SweepError
from dctppdc.model import export, onnx_file, raw_inputs
from dctppdc.model.c import compiled, header
from dctppdc.model.inference import Model
from dctppdc.results.record import Record, Trial

_MOST_ROWS, _MOST_VALUES, _MOST_MULTIPLY_ADDS, _LEAST_ROWS = 10_000, 1 << 24, 1 << 32, 100
_MADE_UP_ROWS = 1000
_MOST_WRONG_SHARE = 0.001
_TIE = 0.01  # rounding may decide between two classes whose probabilities are this close


def _write_c(model: Model, staged: Path, out: Path) -> None:
    staged.write_text(header.text(model, out), encoding="utf-8")


def _run_c(staged: Path, out: Path, x: np.ndarray) -> np.ndarray | None:
    if not compiled.compiler():
        warnings.warn(f"{out} is not checked, as no cc, gcc or clang is on PATH.", stacklevel=1)
        return None
    return compiled.run(staged, x, header.prefix(out))[0]


@dataclass(frozen=True)
class Format:
    """`staged` is the file that is written, which becomes `out`."""

    suffix: str
    write: Callable[[Model, Path, Path], None]
    run: Callable[[Path, Path, np.ndarray], np.ndarray | None]  # class indices, if it can run


FORMATS = {
    "c": Format(".h", _write_c, _run_c),
    "onnx": Format(
        ".onnx",
        lambda model, staged, out: onnx_file.write(model, staged),
        lambda staged, out, x: onnx_file.run(staged, x).argmax(1),
    ),
}


def deploy(
    record: Record, number: int | None, format: str, staged: Path, out: Path
) -> tuple[Trial, list[str]]:
    """Write that trial, or else the recommended one. Returns it, and sentences about the file."""
    if format == "onnx":
        onnx_file.check_installed()
    with tempfile.TemporaryDirectory() as folder:
        trial = export.export(record, number, Path(folder))
        model = Model(Path(folder))
        FORMATS[format].write(model, staged, out)
        notes = [f"It has {staged.stat().st_size:,} bytes."]
        if format == "c":
            flash, ram = model.program.costs["model_bytes"], header.ram(model.program)
            notes = [f"It needs {flash:,} bytes of flash for constants, and {ram:,} of RAM."]
        x, origin = _rows(record, model)
        if (found := FORMATS[format].run(staged, out, x)) is not None:
            notes.append(f"It agrees with `predict` on {_agreed(model, x, found)} {origin}.")
    return trial, notes


def _rows(record: Record, model: Model) -> tuple[np.ndarray, str]:
    """An even sample of the sweep's rows, of a size that takes seconds, or else made-up ones."""
    affordable = min(
        _MOST_VALUES // raw_inputs.count(model),
        _MOST_MULTIPLY_ADDS // int(model.program.costs["multiply_adds"]),
    )
    most = min(max(affordable, _LEAST_ROWS), _MOST_ROWS)
    try:
        x = export.sweep_data(record, "checking the file on real rows").x
    except InputError as error:
        warnings.warn(str(error), stacklevel=1)
        return raw_inputs.made_up(model, min(most, _MADE_UP_ROWS)), "made-up rows"
    every = math.ceil(len(x) / most)
    return raw_inputs.from_samples(model, x[::every]), "rows of the sweep's data"


def _agreed(model: Model, x: np.ndarray, found: np.ndarray) -> str:
    expected = model.predict_proba_rows(raw_inputs.encoded(model, x))
    behind = expected.max(1) - expected[np.arange(len(found)), found]
    agreed = f"{(found == expected.argmax(1)).sum():,} of {len(found):,}"
    if (behind > _TIE).sum() > math.ceil(_MOST_WRONG_SHARE * len(found)):
        raise SweepError(
            f"the file agrees with `predict` on only {agreed} rows, so it was not written. "
            "Export another trial, or this one as a folder."
        )
    return agreed
