"""Imports point inward."""

import ast
import sys

import pytest
from support import ROOT, run

OUTER = ("ray", "optuna", "mlflow", "dctppdc.sweep", "dctppdc.report")


def test_the_core_names_no_outer_layer():
    core = ("data/*.py", "compress/*.py", "train/*.py", "trial.py", "rows.py", "stages.py")
    files = [file for pattern in core for file in (ROOT / "dctppdc").glob(pattern)]
    assert len(files) > 20
    for file in files:
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for name in (f"{prefix}{alias.name}." for alias in node.names):
                    assert not name.startswith(tuple(f"{outer}." for outer in OUTER)), file


@pytest.mark.parametrize(
    ("module", "absent"),
    [
        ("dctppdc.cli", {"numpy", "pydantic", "rich"}),
        ("dctppdc.sweep.launch", {"torch", "ray", "mlflow", "pandas"}),
        ("dctppdc.sweep.worker", {"optuna", "mlflow"}),
        ("dctppdc.streams", {"ray", "optuna", "mlflow"}),
    ],
)
def test_a_process_imports_only_what_it_needs(module, absent):
    script = f"import sys, {module}; print(*sys.modules)"
    assert not absent & set(run(sys.executable, "-c", script, cwd=ROOT).stdout.split())
