"""Each process starts with the imports that it needs. import-linter holds the layers."""

import sys

import pytest
from support import ROOT, run


@pytest.mark.parametrize(
    ("module", "absent"),
    [
        ("dctppdc.cli.commands", {"numpy", "pydantic", "rich"}),
        ("dctppdc.sweep.launch", {"torch", "ray", "mlflow", "pandas"}),
        ("dctppdc.tune.worker", {"optuna", "mlflow"}),
        ("dctppdc.model.predictions", {"ray", "optuna", "mlflow", "torch"}),
    ],
)
def test_a_process_imports_only_what_it_needs(module, absent):
    script = f"import sys, {module}; print(*sys.modules)"
    assert not absent & set(run(sys.executable, "-c", script, cwd=ROOT).stdout.split())
