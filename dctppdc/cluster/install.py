"""Installs the project on a node, under ~/.dctppdc: python3 install.py [PIP OPTION]...

`ray up` runs this with whatever Python the node has, so it uses the standard library alone.
Users' cluster files name this file, node.sh and reap.py, so none of them may move.
"""

from __future__ import annotations

import argparse
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import urlopen

PROJECT = Path(__file__).resolve().parents[2]
HOME = Path.home() / ".dctppdc"
VENV = HOME / "venv"
PYTHON = VENV / "bin" / "python"
PYPI = "https://pypi.org/simple"
CPU_TORCH = "https://download.pytorch.org/whl/cpu"  # PyPI's build brings gigabytes of CUDA
PYTHONS = ("python3.11", "python3.12", "python3.13", "python3.14")
TIMEOUT_SECONDS = 60


def _pip(options: list[str], scratch: Path) -> list:
    """The command that runs pip for the environment. Debian's Python comes without any."""
    for command in ([PYTHON, "-m", "pip"], [sys.executable, "-m", "pip", "--python", PYTHON]):
        if _works([*command, "--version"]):
            return command
    if _works([PYTHON, "-m", "ensurepip"]):
        return [PYTHON, "-m", "pip"]
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("-i", "--index-url", default=os.environ.get("PIP_INDEX_URL", PYPI))
    index = parser.parse_known_args(options)[0].index_url
    (scratch / "pip.whl").write_bytes(_pip_wheel(index))
    return [PYTHON, scratch / "pip.whl" / "pip"]  # a wheel of pip runs as it is


def _pip_wheel(index: str) -> bytes:
    """The newest pip on a PEP 503 index. A node that reaches only a mirror cannot get pip.pyz."""
    with urlopen(f"{index.rstrip('/')}/pip/", timeout=TIMEOUT_SECONDS) as page:
        links = re.findall(r'href="([^"#]*pip-([\d.]+)-py3-none-any\.whl)', page.read().decode())
        link, _ = max(links, key=lambda found: [int(part) for part in found[1].split(".")])
    with urlopen(urljoin(page.url, link), timeout=TIMEOUT_SECONDS) as wheel:
        return wheel.read()


def _works(command: list) -> bool:
    return subprocess.run(command, capture_output=True).returncode == 0


def _dependencies(extra: list[str], options: list[str]) -> None:
    import tomllib  # here, because an older Python must get as far as `main`

    needs = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["dependencies"]
    needs += extra
    pins = PROJECT / "constraints.txt"
    wanted, done = repr((needs, pins.read_text(), options)), VENV / "installed"
    if done.exists() and done.read_text() == wanted:
        return
    done.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        install = [*_pip(options, Path(scratch)), "install", "--quiet", "--constraint", pins]
        # Where this fails, the next call takes torch from the usual source.
        torch = ["--retries=1", "--timeout=20", "--no-deps", f"--index-url={CPU_TORCH}", *options]
        if not _works([*install, *torch, "torch"]):
            print("Found no CPU build of torch; taking the default one.", flush=True)
        subprocess.run([*install, *options, *needs], check=True)
    done.write_text(wanted)


def _commands() -> None:
    """`ray down` runs a bare `ray` in a login shell. The user's own commands keep precedence."""
    commands = HOME / "bin"
    commands.mkdir(exist_ok=True)
    for name, module in (("ray", "ray.scripts.scripts"), ("dctppdc", "dctppdc")):
        (commands / name).write_text(
            f'#!/bin/sh\nexec ~/.dctppdc/venv/bin/python -P -m {module} "$@"\n'
        )
        (commands / name).chmod(0o755)
    line = b'export PATH="$PATH:$HOME/.dctppdc/bin"'
    with (Path.home() / ".bashrc").open("a+b") as bashrc:
        bashrc.seek(0)
        if line not in bashrc.read():
            bashrc.write(b"\n" + line + b"\n")


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        newer = next(filter(None, map(shutil.which, PYTHONS)), None)
        if newer is None:
            sys.exit("error: this machine needs Python 3.11 or later on its PATH.")
        os.execv(newer, [newer, *sys.argv])
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--also", action="append", default=[], metavar="PACKAGE")
    args, options = parser.parse_known_args()
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(VENV)}))
    if not (packages.is_dir() and PYTHON.exists()):  # none yet, or one for another Python
        venv.create(VENV, clear=True, symlinks=True)
    try:
        _dependencies(args.also, options)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: cannot install the dependencies on {os.uname().nodename}: {error}")
    # The files that `ray up` syncs are the installed package, so new code needs no build.
    (packages / "dctppdc.pth").write_text(f"{PROJECT}\n")
    _commands()


if __name__ == "__main__":
    main()
