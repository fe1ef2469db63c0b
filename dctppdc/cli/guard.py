"""The guard that every path named with `-o` passes, before the command does its work.

An existing file or folder is replaced only if it is empty, if it is that command's untouched
output, or if the user forces it. Content cannot show who wrote it, so each output leaves a receipt
in the cache, which is valid until the output changes.
"""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from dctppdc import files
from dctppdc.config.learners import is_own
from dctppdc.data.cache import cache_folder
from dctppdc.errors import InputError
from dctppdc.model import manifest

_DESCRIPTORS = ("/dev", "/dev/fd", "/proc/self/fd")
_FILE_SUFFIXES = (
    ".onnx",
    ".h",
    ".c",
    ".pt",
    ".pth",
    ".pkl",
    ".safetensors",
    ".json",
    ".zip",
    ".gz",
)


@dataclass(frozen=True)
class Output:
    command: str
    suffixes: Sequence[str]  # a path with no suffix gets the first one's format
    force: bool = False


def is_stream(out: Path) -> bool:
    """Whether it is a pipe, a device or an open descriptor, which can only be added to."""
    return os.access(out, os.F_OK) and (
        not (out.is_file() or out.is_dir())
        or files.is_stdout(out)
        or str(out.parent) in _DESCRIPTORS
    )


@contextmanager
def file(out: Path, kind: Output, inputs: Sequence[Path] = ()) -> Iterator[Path]:
    """Yield a path whose suffix gives the format. The file written there becomes `out`."""
    with ExitStack() as stack:
        with _refusing(out):
            target, stream = Path(os.path.realpath(out)), is_stream(out)
            _check_file(out, target, kind, inputs)
            folder = stack.enter_context(
                files.staging(Path(tempfile.gettempdir(), "out") if stream else target)
            )
        staged = folder / f"out{out.suffix or kind.suffixes[0]}".lower()
        yield staged
        if files.is_stdout(out):
            _copy(staged, os.dup(files.STDOUT), "wb")
        elif stream:
            _copy(staged, out, "ab")
        else:
            _install(staged, target)
            _keep_receipt(target, kind)


@contextmanager
def model_folder(out: Path, force: bool) -> Iterator[None]:
    """The block writes a model into `out`. What else the folder holds stays, even with `force`."""
    with _refusing(out):
        target, kind = Path(os.path.realpath(out)), Output("export", (), force)
        if not _exists(out):
            if out.suffix.lower() in _FILE_SUFFIXES:
                raise InputError(
                    f"{out}: a model is a folder; leave out {out.suffix}. For one file, give "
                    "--format c or --format onnx."
                )
        elif not out.is_dir():
            raise InputError(f"{out} is a file, and a model is a folder; name a new folder.")
        elif os.path.lexists(out / manifest.CODE) and not _has_code(out):
            raise InputError(
                f"{out / manifest.CODE} is not a model's code, and would be lost; name another "
                "folder with -o, or move it."
            )
        elif any(map(files.is_content, out.iterdir())):
            _check_own(out, target, kind)
        with files.staging(target / "out"):
            pass
    yield
    _keep_receipt(target, kind)


def _has_code(folder: Path) -> bool:
    with suppress(InputError):
        return is_own(manifest.read_manifest(folder).settings["model"])
    return False


def _check_file(out: Path, target: Path, kind: Output, inputs: Sequence[Path]) -> None:
    exists = _exists(out)
    if out.is_dir():
        raise InputError(
            f"{out} is a folder; name a file, such as {out / 'out'}{kind.suffixes[0]}."
        )
    for source in filter(Path.exists, inputs):
        if out.is_file() and (out.samefile(source) or source.resolve() in target.parents):
            raise InputError(f"{out} is the input or part of it; name another file with -o.")
    if out.suffix and out.suffix.lower() not in kind.suffixes:
        raise InputError(
            f"{out}: {kind.command} cannot write this as {out.suffix}; end the name in one of "
            f"{', '.join(kind.suffixes)}."
        )
    if exists and not files.is_stdout(out) and not os.access(out, os.W_OK):
        raise InputError(f"{out} is write-protected; name another file with -o.")
    if exists and not is_stream(out) and out.stat().st_size:
        _check_own(out, target, kind)


def _exists(out: Path) -> bool:
    """Unlike `Path.exists`, this raises for a loop of links and for a path through a file."""
    with suppress(FileNotFoundError):
        return bool(out.stat())
    return False


def _check_own(out: Path, target: Path, kind: Output) -> None:
    with suppress(OSError, UnicodeError):
        if kind.force or _receipt(target).read_text() == _state(target, kind):
            return
    raise InputError(
        f"{out} exists already, and is not known as an untouched output of `dctppdc "
        f"{kind.command}`; name another with -o, or add --force to replace it."
    )


def _keep_receipt(target: Path, kind: Output) -> None:
    with suppress(OSError), files.replacing(_receipt(target)) as receipt:
        receipt.write_text(_state(target, kind))


def _receipt(target: Path) -> Path:
    return cache_folder() / "written" / hashlib.sha256(os.fsencode(target)).hexdigest()


def _state(target: Path, kind: Output) -> str:
    """It changes when a file is written, and when a model's folder gains or loses one."""
    paths = [target]
    if target.is_dir():
        paths = [path for path in sorted(target.iterdir()) if files.is_content(path)]
        paths = [path for path in paths if path.name != manifest.CODE]
        paths += files.contents(target / manifest.CODE)
    found = (f"{each.st_ino} {each.st_size} {each.st_mtime_ns}" for each in map(Path.lstat, paths))
    return " ".join([kind.command, *found])


def _install(staged: Path, target: Path) -> None:
    """Rename, unless that would cut a hard link or change the file's owner or group."""
    new, old = staged.stat(), (target if target.exists() else staged).stat()
    if (old.st_nlink, old.st_uid, old.st_gid) == (1, new.st_uid, new.st_gid):
        files.move(staged, target)
    else:
        _copy(staged, target, "wb")


def _copy(staged: Path, target: Path | int, mode: str) -> None:
    with staged.open("rb") as source, open(target, mode) as sink:  # noqa: PTH123
        shutil.copyfileobj(source, sink)


@contextmanager
def _refusing(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{out} cannot be written: {error.strerror}.") from None
