"""The user's own model code: found, copied beside the results, and imported from that copy."""

import ast
import hashlib
import os
import pkgutil
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from dctppdc.config.declarations import Profile
from dctppdc.config.settings import digest_module
from dctppdc.errors import InputError

Sources = dict[str, bytes]  # a path relative to the import root -> the file's content
Modules = dict[str, ModuleType]
_DIGEST_CHARACTERS = 16
_WEIGHTS_SUFFIXES = (".pt", ".pth", ".safetensors", ".ckpt", ".bin", ".npz", ".npy")
_IMPORTING = threading.RLock()  # all threads share sys.path and sys.modules


def gather(model: str, base: Path, data: Profile, frozen: bool) -> Sources:
    """What a sweep keeps of a model, once a copy of it has been seen to work."""
    sources = collect(model, base, frozen)
    with tempfile.TemporaryDirectory() as folder:
        write(sources, Path(folder))
        with importable(Path(folder)):
            _check(model)
            return sources | (_pinned(model, data) if frozen else {})


def collect(model: str, base: Path, frozen: bool = False) -> Sources:
    """The .py files of the model's module and of the neighbours it imports; none if installed.

    A frozen model also has the weights files that these name, if they lie beside or below them.
    """
    prefixes = (sys.prefix, sys.base_prefix)
    roots = [base, Path.cwd()]
    roots += [Path(p) for p in sys.path if not p.startswith(prefixes) and "site-packages" not in p]
    top = model.partition(":")[0].partition(".")[0]
    if top == "__main__":
        raise InputError(f"space.model: workers cannot import {model}; move it to a .py file.")
    root = next((root for root in roots if _files(root, top)), base)
    sources: Sources = {}
    waiting, seen = [top], {"dctppdc", top}
    while waiting:
        for file in _files(root, waiting.pop()):
            text = sources[file.relative_to(root).as_posix()] = file.read_bytes()
            nodes = _nodes(text)
            for path in _weights_files(nodes, file.parent) if frozen else ():
                sources[path.relative_to(root).as_posix()] = path.read_bytes()
            names = _imports(nodes) - seen
            seen |= names
            waiting += names
    return sources


def _files(root: Path, name: str) -> list[Path]:
    single = root / f"{name}.py"
    return [single] if single.is_file() else sorted((root / name).rglob("*.py"))


def _nodes(text: bytes) -> list[ast.AST]:
    try:
        return list(ast.walk(ast.parse(text)))
    except SyntaxError:  # reported when the file is imported, if it ever is
        return []


def _weights_files(nodes: list[ast.AST], folder: Path) -> list[Path]:
    texts = [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]
    paths = [Path(text) for text in texts if text.endswith(_WEIGHTS_SUFFIXES)]
    below = [folder / path for path in paths if not path.is_absolute() and ".." not in path.parts]
    return list(filter(os.path.isfile, below))  # unlike `Path.is_file`, it takes any text


def _imports(nodes: list[ast.AST]) -> set[str]:
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [n.module or "" for n in nodes if isinstance(n, ast.ImportFrom) and not n.level]
    return {name.partition(".")[0] for name in names}


def digest(sources: Sources) -> str:
    files = [
        (name, content if name.endswith(".py") else hashlib.sha256(content).digest())
        for name, content in sorted(sources.items())
    ]
    return hashlib.sha256(repr(files).encode()).hexdigest()[:_DIGEST_CHARACTERS]


def write(sources: Sources, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text)


def top_modules(folder: Path) -> list[Path]:
    paths = [path for path in folder.glob("*") if path.name != "__pycache__"]
    return [path for path in paths if path.suffix == ".py" or path.is_dir()]


@contextmanager
def importable(folder: Path, modules: Modules | None = None) -> Iterator[None]:
    """Let the modules in `folder` stand in for any of the same names, for a while.

    `modules` keeps those that were imported from one use to the next.
    """
    modules = {} if modules is None else modules
    names = {path.stem for path in top_modules(folder)} | {n.partition(".")[0] for n in modules}

    def unload() -> Modules:
        loaded = [name for name in list(sys.modules) if name.partition(".")[0] in names]
        return {name: sys.modules.pop(name) for name in loaded}

    with _IMPORTING:
        shadowed = unload()
        sys.modules.update(modules)
        sys.path.insert(0, str(folder))
        sys.path_importer_cache.pop(str(folder), None)  # the folder may have been written anew
        try:
            yield
        finally:
            sys.path.remove(str(folder))
            modules.update(unload())
            sys.modules.update(shadowed)


def import_during_forward(network: Any, folder: Path, modules: Modules) -> None:
    """Make `folder` importable whenever the torch module runs, as its `forward` may import."""
    stack = ExitStack()

    def leave(*_: object) -> None:
        stack.pop_all().close()  # another thread may use the stack as soon as the lock is free

    network.register_forward_pre_hook(lambda *_: stack.enter_context(importable(folder, modules)))
    network.register_forward_hook(leave, always_call=True)


def _check(model: str) -> None:
    try:
        factory = pkgutil.resolve_name(model)
    except Exception as error:
        raise InputError(
            f"space.model: cannot import {model} ({type(error).__name__}: {error}); it is "
            "looked for beside the spec, in the current folder and among installed packages."
        ) from None
    if not callable(factory):
        raise InputError(f"space.model: {model} is not a function or a class.")


def _pinned(model: str, data: Profile) -> Sources:
    """The module that holds a sweep to a frozen model's present weights."""
    from dctppdc.core.train.own import checked_digest  # the model has imported torch already

    try:
        found = checked_digest(model, data)
    except Exception as error:
        advice = ""
        if isinstance(error, OSError):
            advice = '; name a weights file beside the code as Path(__file__).parent / "net.pt"'
        raise InputError(
            f"space.model: the frozen {model} fails ({type(error).__name__}: {error}){advice}."
        ) from None
    return {f"{digest_module(model)}.py": f'DIGEST = "{found}"\n'.encode()}
