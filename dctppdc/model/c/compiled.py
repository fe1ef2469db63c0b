"""Running a header, compiled for this machine."""

import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dctppdc.errors import SweepError

_COMPILERS = ("cc", "gcc", "clang")  # not $CC, which may build for a device
_MAIN = """
#define {P}_STORAGE static
#include "model.h"
#include <stdio.h>

int main(void)
{{
    static float given[{P}_INPUTS], scores[{P}_CLASSES + 1];
    static {p}_input_t x[{P}_INPUTS];
    while (fread(given, sizeof given, 1, stdin)) {{
        for (long i = 0; i < {P}_INPUTS; i++) x[i] = ({p}_input_t)given[i];
        {p}_scores(x, scores + 1);
        scores[0] = (float){p}_predict(x);
        if (!fwrite(scores, sizeof scores, 1, stdout)) return 1;
    }}
    return 0;
}}
"""


def compiler() -> str | None:
    return next(filter(None, map(shutil.which, _COMPILERS)), None)


def run(
    header: Path, x: np.ndarray, prefix: str = "model", flags: Sequence[str] = ("-O1",)
) -> tuple[np.ndarray, np.ndarray]:
    """The decisions (N,) and the scores (N, classes) of raw rows. It needs a `compiler`."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copyfile(header, Path(folder, "model.h"))
        Path(folder, "main.c").write_text(_MAIN.format(p=prefix, P=prefix.upper()))
        _output([compiler() or "cc", "-std=c99", *flags, "main.c", "-o", "main", "-lm"], folder)
        output = _output([f"{folder}/main"], folder, x.astype(np.float32).tobytes())
    found = np.frombuffer(output, np.float32).reshape(len(x), -1)
    return found[:, 0], found[:, 1:]


def _output(command: list[str], folder: str, given: bytes = b"") -> bytes:
    done = subprocess.run(command, cwd=folder, input=given, capture_output=True)
    if done.returncode:
        message = done.stderr.decode(errors="replace").strip()
        raise SweepError(f"{Path(command[0]).name} ended with status {done.returncode}: {message}")
    return done.stdout
