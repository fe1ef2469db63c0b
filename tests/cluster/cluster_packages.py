"""A package index for hosts with no internet, made from the packages that are installed here.

A wheel has its package's real metadata, so pip resolves and installs as it would elsewhere. Its
files stay in one read-only folder that the wheel points to, which saves gigabytes per host.
"""

import sysconfig
import zipfile
from importlib.metadata import distributions
from pathlib import Path

from packaging.utils import canonicalize_name

INSTALLED = Path(sysconfig.get_path("purelib"))


def build(index: Path, contents: Path) -> None:
    """Hosts must see `contents` and `INSTALLED` at the same paths as this process."""
    contents.mkdir()
    for entry in INSTALLED.iterdir():
        if entry.suffix not in (".dist-info", ".pth") and entry.name != "pip":
            (contents / entry.name).symlink_to(entry)
    for package in distributions(path=[str(INSTALLED)]):
        name = canonicalize_name(package.name)
        stem = f"{name.replace('-', '_')}-{package.version}"
        (index / name).mkdir(parents=True)
        with zipfile.ZipFile(index / name / f"{stem}-py3-none-any.whl", "w") as wheel:
            if name == "pip":
                for file in (INSTALLED / "pip").rglob("*"):
                    if "__pycache__" not in file.parts:
                        wheel.write(file, file.relative_to(INSTALLED))
            else:
                wheel.writestr(f"{name}.pth", f"{contents}\n")
            for file in ("METADATA", "entry_points.txt"):
                wheel.writestr(f"{stem}.dist-info/{file}", package.read_text(file) or "")
            wheel.writestr(f"{stem}.dist-info/RECORD", "")
            wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
