"""A setting of the user's own may have a name that we, or our libraries, use for something else."""

import json

import pytest
from made_up import add, sweep
from support import mlflow_runs, space_of

import dctppdc
from dctppdc.config.learners import REFERENCES
from dctppdc.config.preprocessings import PREPROCESSINGS
from dctppdc.errors import InputError
from dctppdc.report import outputs, trials
from dctppdc.results.record import Record
from dctppdc.tune.trainable import INPUTS

OF_TUNE = ["env", "run", "eval", "grid_search", "trial_id", "__trial_info__", "__stdout_file__"]
NAMES = [*PREPROCESSINGS, *OF_TUNE, INPUTS, "seed", "name", "kind", "score", "self"]
MODEL = """
import json, pathlib, torch

def make(shape, classes, settings):
    pathlib.Path(settings["log"], f"{settings['reference']}.json").write_text(json.dumps(settings))
    return torch.nn.Linear(shape[0], classes)
"""


def test_every_setting_reaches_the_factory_and_the_results(work):
    (work / "named.py").write_text(MODEL)
    own = {name: number for number, name in enumerate(NAMES, 2)} | {"log": str(work)}
    space = {"model": "named:make", "preprocessing": "raw", "epochs": 1, "reference": ["a", "b"]}
    done = dctppdc.run_sweep({"data": "wine", "folds": 1, "search": "grid", "space": space | own})
    assert sorted(done.trials.reference) == ["a", "b"] and set(done.trials.status) == {"complete"}
    assert own.items() <= json.loads((work / "b.json").read_text()).items()
    assert own.items() <= done.recommended.to_dict().items()
    assert set(Record(done.folder).references) == set(REFERENCES)
    assert [own.keys() <= run.data.params.keys() for run in mlflow_runs(work, "sweep")] == [
        True
    ] * 2


@pytest.mark.parametrize("name", ["status", "accuracy", "accuracy_mean", "roc_auc_std"])
def test_a_column_of_the_results_is_refused_as_a_name(name):
    with pytest.raises(InputError, match=f"space.{name}: .* column of the results"):
        space_of(space={"model": "nets:deep", name: 1})


def test_a_setting_takes_no_other_column_of_the_report(tmp_path):
    records = [sweep(tmp_path / name, name=name) for name in "ab"]
    for number, record in enumerate(records):
        add(record, settings={"sweep": number}, metrics={"accuracy": 1.0})
    cells = [row.cells for row in trials.table(outputs._describe(records))[:2]]
    found = [(each["sweep"].text, each["sweep (setting)"].text) for each in cells]
    assert found == [("a", "0"), ("b", "1")]
