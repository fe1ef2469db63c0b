"""What `submit` sends means the same to the head, whichever Python each of them has."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from support import ROOT, run

# A table with text, gaps and folds; signals; and images with a model of the user's own.
SPECS = {
    "table": "data: {source: table.csv, label: kind}\nspace: {preprocessing: [select, pca]}",
    "signals": "data: {source: signals.npz, kind: signal}\nobjectives: [balanced_accuracy, inputs]",
    "images": "data: images.npz\nfolds: 1\nspace: {model: [mlp, 'own:build'], bits: [4, 8]}",
}
DESCRIBE = """
import hashlib, sys
from pathlib import Path
import numpy as np
from dctppdc.cluster import transfer

def described(value):
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    if hasattr(value, "__dataclass_fields__"):
        return {name: described(each) for name, each in vars(value).items()}
    return value

def describe(plan):
    space, loaded = plan.space, plan.loaded
    print(plan.name, plan.spec.model_dump_json(), plan.memory, list(plan.code))
    print(space.data, space.domains, space.branches, space.size)
    print(described(loaded.samples), loaded.info.model_dump_json())
"""
LAPTOP = """
from dctppdc.config import spec
from dctppdc.sweep import plan, resume
for name in sys.argv[1:]:
    made = plan.plan(spec.read(f"{name}.yaml", ()))
    resume.begin(made, fresh=False)
    Path(name).mkdir()
    transfer.write(made, Path(name))
    describe(made)
"""
HEAD = """
from dctppdc.results.record import Record
sys.addaudithook(lambda event, args: event == "pickle.find_class" and sys.exit(f"unpickled {args}"))
for name in sys.argv[1:]:
    describe(transfer.read(Record(Path(name))))
"""
CHECKOUT = {"PYTHONPATH": str(ROOT)}


def other_python():
    """One on PATH that has another minor version, and the dependencies."""
    for minor in set(range(11, 20)) - {sys.version_info.minor}:
        if python := shutil.which(f"python3.{minor}"):
            check = [python, "-c", "import dctppdc.cluster.job"]
            if not subprocess.run(check, env=os.environ | CHECKOUT, capture_output=True).returncode:
                return python
    pytest.skip("no other Python with the dependencies is on PATH")


@pytest.mark.parametrize("differs", ["neither", "laptop", "head"])
def test_the_head_reads_the_plan_that_the_laptop_made(tmp_path, differs):
    laptop, head = (
        other_python() if differs == it else sys.executable for it in ("laptop", "head")
    )
    random, y = np.random.default_rng(0), np.arange(90) % 3
    rows = [f"{random.random() if i % 7 else ''},{'abé'[i % 5 % 3]},k{y[i]}" for i in range(90)]
    (tmp_path / "table.csv").write_text("\n".join(["size,colour,kind", *rows]))
    np.savez(tmp_path / "signals.npz", x=random.normal(size=(90, 2, 64)), y=y)
    np.savez(tmp_path / "images.npz", x=random.integers(256, size=(90, 8, 8), dtype=np.uint8), y=y)
    (tmp_path / "own.py").write_text("def build(shape, classes, settings): ...")
    for name, text in SPECS.items():
        (tmp_path / f"{name}.yaml").write_text(text)

    sent = run(laptop, "-c", DESCRIBE + LAPTOP, *SPECS, cwd=tmp_path, env=CHECKOUT).stdout
    shutil.rmtree(tmp_path / "results")
    assert run(head, "-c", DESCRIBE + HEAD, *SPECS, cwd=tmp_path, env=CHECKOUT).stdout == sent
    assert len(sent.splitlines()) == 3 * len(SPECS)
    assert list(tmp_path.glob("images/code/*/own.py"))
