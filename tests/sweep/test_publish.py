"""A sweep's own `model/` is always whole and current, and nothing of the user's is lost from it."""

import shutil
from pathlib import Path

import pytest
from support import ROOT

import dctppdc
from dctppdc.model import export
from dctppdc.results.recommendation import recommend
from dctppdc.results.record import Record


@pytest.fixture
def record(work):
    """A sweep of a user's model, with the `model/` that the last release wrote and no receipt."""
    shutil.copytree(ROOT / "tests/stored/2/results/own", "own")
    return Record.open("own")


def held(folder):
    paths = [path for path in folder.rglob("*") if "__pycache__" not in path.parts]
    return {path.relative_to(folder): path.read_bytes() for path in paths if path.is_file()}


def test_any_of_its_own_models_is_replaced_and_leaves_no_copy(record):
    for number in (None, 0, 1):
        if number is not None:
            export.export(record, number, Path("own/model"))
        dctppdc.load("own/model")
        export.publish(record)
        assert dctppdc.load("own/model").manifest.trial == recommend(record).trial
    assert not list(Path("own").glob("model.*"))


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("notes.txt", "", "mine"),
        ("code/mine.py", "", "mine = 1"),
        ("code/nets.py", "nn.Tanh", "nn.ELU"),
        ("model.json", '"well"', '"healthy"'),
        ("model.json", '"sweep": "own"', '"sweep": "other"'),
        ("model.json", '"sweep"', '"note": "mine", "sweep"'),
        ("model.json", "{", "?"),
    ],
)
def test_one_that_the_user_changed_is_moved_aside_once(record, file, old, new):
    path = Path("own/model", file)
    path.write_text(path.read_text().replace(old, new) if old else new)
    theirs = held(Path("own/model"))
    for _ in range(2):
        export.publish(record)
    assert [held(folder) for folder in Path("own").glob("model.*")] == [theirs]
    assert dctppdc.load("own/model").manifest.sweep == "own"
    assert len(held(Path("own/model"))) == 3
