import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRA = [line for name in ("notebook", "onnx") for line in PROJECT["optional-dependencies"][name]]
REQUIRED = [Requirement(line) for line in (*PROJECT["dependencies"], *EXTRA)]


def imports(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_library_that_the_package_imports_is_declared():
    declared = {canonicalize_name(each.name) for each in REQUIRED}
    available = {"dctppdc", *sys.stdlib_module_names} | {
        module
        for module, providers in packages_distributions().items()
        if declared.intersection(map(canonicalize_name, providers))
    }
    imported = {(name, file) for file in ROOT.glob("dctppdc/**/*.py") for name in imports(file)}
    assert "torch" in dict(imported)
    assert not {(name, file) for name, file in imported if name not in available}


def test_every_dependency_has_a_lower_bound_and_a_pin_within_its_range():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pairs = (line.split("==") for line in lines if not line.startswith("#"))
    pins = {canonicalize_name(name): version for name, version in pairs}
    for each in REQUIRED:
        assert ">=" in {bound.operator for bound in each.specifier}, each
        assert pins[canonicalize_name(each.name)] in each.specifier, each
