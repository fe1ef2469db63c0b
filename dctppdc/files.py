"""Writing files that are whole or absent, and CSV cells that a spreadsheet leaves alone."""

import fcntl
import itertools
import os
import re
import shlex
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

STDOUT = 1
STAGING = ".dctppdc-*.partial"
# A spreadsheet runs text that starts with one of these signs, unless there are only signs.
_FORMULA = re.compile(r"(?!([-+/]+|[=@])\Z)[-+=@\t\r]")


@contextmanager
def staging(path: Path) -> Iterator[Path]:
    """Yield a private, empty folder from which files can be renamed to `path`.

    Its process holds a lock on it. The folders that killed processes left there are removed.
    """
    parent = next(folder for folder in path.absolute().parents if folder.exists())
    for other in parent.glob(f"{STAGING}/files"):
        with suppress(OSError), other.with_name("lock").open("r+b") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(other.parent)
    prefix, suffix = STAGING.split("*")
    with (
        tempfile.TemporaryDirectory(suffix, prefix, parent, ignore_cleanup_errors=True) as folder,
        Path(folder, "lock").open("wb") as lock,
    ):
        with suppress(OSError):  # where a file system has no locks, no folder is removed either
            fcntl.flock(lock, fcntl.LOCK_EX)
        Path(folder, "files").mkdir()  # others look for this, so it comes after the lock
        yield Path(folder, "files")


def move(staged: Path, path: Path) -> None:
    """Rename `staged` to `path`, with the mode of the file that it replaces."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(OSError):  # there may be no such file, and not every file system has modes
        shutil.copymode(path, staged)
    staged.replace(path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path of the same name. The file written there becomes `path` when the block ends."""
    with staging(path) as folder:
        yield folder / path.name
        move(folder / path.name, path)


@contextmanager
def locked(folder: Path, writing: bool = False) -> Iterator[None]:
    """Keeps those who read several files of a folder apart from one who replaces them."""
    with ExitStack() as stack:
        with suppress(OSError):  # there may be no such folder, and not every file system has locks
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX if writing else fcntl.LOCK_SH)
            stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # a forked child would hold it
        yield


def contents(folder: Path) -> list[Path]:
    """What a folder holds at any depth, but for what Python, macOS and `staging` leave there."""
    found = []
    for path in filter(is_content, sorted(folder.iterdir()) if folder.is_dir() else ()):
        found += contents(path) if path.is_dir() and not path.is_symlink() else [path]
    return found


def is_content(path: Path) -> bool:
    return path.name not in ("__pycache__", ".DS_Store") and not path.match(STAGING)


def is_stdout(path: Path | None) -> bool:
    with suppress(OSError):
        return path is not None and os.path.samestat(path.stat(), os.fstat(STDOUT))
    return False


def set_aside(path: Path) -> Path:
    return path.rename(dated(path))


def dated(path: Path) -> Path:
    """A free name beside it that ends in the date and time."""
    stamp = f"{path.name}.{time.strftime('%Y%m%d-%H%M%S')}"
    names = itertools.chain([stamp], (f"{stamp}-{n}" for n in itertools.count(2)))
    return next(p for p in map(path.with_name, names) if not os.path.lexists(p))


def as_text(value: object) -> object:
    """Put a quote before text that a spreadsheet would run as a formula."""
    if not (isinstance(value, str) and _FORMULA.match(value)):
        return value
    try:
        float(value)
    except ValueError:
        return "'" + value
    return value


def shell_word(path: Path) -> str:
    """The path as one argument of a command that the user may paste."""
    return shlex.quote(f"./{path}" if str(path).startswith("-") else str(path))
