"""Writing files that are whole or absent, and cells that a spreadsheet leaves alone."""

import itertools
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a name beside `path`, with its suffix; what is written there becomes `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.stem}.{os.getpid()}.partial{path.suffix}")
    try:
        yield partial
        if partial.is_dir() and path.is_dir():
            shutil.rmtree(path)
        partial.replace(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
        partial.unlink(missing_ok=True)


def set_aside(path: Path) -> Path:
    """Rename to a free name that ends in the date and time."""
    stamp = f"{path.name}.{time.strftime('%Y%m%d-%H%M%S')}"
    names = (path.with_name(stamp + f"-{n}" * (n > 1)) for n in itertools.count(1))
    return path.rename(next(name for name in names if not name.exists()))


def as_text(value: object) -> object:
    """Put a quote before text that a spreadsheet would run as a formula."""
    if not (isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))):
        return value
    try:
        float(value)
    except ValueError:
        return "'" + value
    return value
