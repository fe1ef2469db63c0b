"""A sweep's own `model/` is always whole and current, and nothing of the user's is lost from it."""

import json
import shutil
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest
from support import ROOT

import dctppdc
from dctppdc import files
from dctppdc.cli import commands
from dctppdc.model import export, manifest
from dctppdc.results.recommendation import recommend
from dctppdc.results.record import Record
from dctppdc.sweep import resume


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


@pytest.mark.parametrize("moved_aside", [False, True])
def test_a_reader_gets_a_whole_model_at_each_step_of_a_replacement(
    record, monkeypatch, moved_aside
):
    chosen, move, readers = recommend(record).trial, files.move, []
    export.export(record, 1 - chosen, Path("own/model"))
    if moved_aside:
        Path("own/model/notes.txt").write_text("mine")

    def read_and_move(*paths):
        readers.append(threads.submit(dctppdc.load, "own/model"))
        wait(readers, timeout=0.2)
        move(*paths)

    monkeypatch.setattr(files, "move", read_and_move)
    with ThreadPoolExecutor() as threads:
        export.publish(record)
    assert [reader.result().manifest.trial for reader in readers] == [chosen] * 3


def test_a_model_is_not_replaced_while_it_is_read(record, monkeypatch):
    chosen, read, writers = recommend(record).trial, manifest.code_files, []
    export.export(record, 1 - chosen, Path("own/model"))

    def publish_and_read(*given):
        writers.append(threads.submit(export.publish, record))
        wait(writers, timeout=0.5)
        return read(*given)

    with ThreadPoolExecutor() as threads, monkeypatch.context() as patch:
        patch.setattr(manifest, "code_files", publish_and_read)
        assert dctppdc.load("own/model").manifest.trial == 1 - chosen
    assert dctppdc.load("own/model").manifest.trial == chosen


def test_report_takes_in_a_launch_that_ends_while_it_starts(record, monkeypatch):
    locked, best = resume.locked, record.trials[0]
    metrics = best.metrics | {"model_bytes": 1, "roc_auc": 1}
    best = best.model_copy(update={"trial": 2, "metrics": metrics})
    shutil.copy(record.weights(0), record.weights(2))

    def after_a_last_trial(folder):
        record.append(best)
        return locked(folder)

    monkeypatch.setattr(resume, "locked", after_a_last_trial)
    commands.report(Namespace(results=["own"], out=None))
    assert json.loads(Path("own/recommendation.json").read_text())["trial"] == 2
    assert dctppdc.load("own/model").manifest.trial == 2
