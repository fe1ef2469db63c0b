"""A loaded model among Python's and scikit-learn's tools."""

import copy
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from exporting import record_of, table, write_data
from sklearn.base import clone, is_classifier
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.metrics import get_scorer, log_loss
from support import run

import dctppdc
from dctppdc.model import onnx_file, raw_inputs
from dctppdc.model.c import compiled
from dctppdc.model.export import export

STORED = Path(__file__).parents[1] / "stored/2"


@pytest.fixture
def model(work):
    chosen = {"preprocessing": "select", "code_width": 3, "bits": 8, "epochs": 10}
    export(record_of(work, write_data(work, "table"), chosen)[0], 0, work / "model")
    return dctppdc.load("model")


def test_scorers_and_inspection_take_it(model):
    y = (x := table()).pop("label")
    assert is_classifier(model) and clone(model) is model
    assert (
        get_scorer("accuracy")(model, x, y) == model.score(x, y) == np.mean(model.predict(x) == y)
    )
    assert get_scorer("neg_log_loss")(model, x, y) == -log_loss(y, model.predict_proba(x))
    assert get_scorer("roc_auc_ovr")(model, x, y) > 0.8
    found = permutation_importance(model, x, y, scoring="neg_log_loss", n_repeats=1, random_state=0)
    assert set(x.columns[found.importances_mean != 0]) == set(model.schema.narrowed.names)
    flat = partial_dependence(model, x.astype({"count": float}), ["count"], grid_resolution=3)
    np.testing.assert_allclose(flat["average"][:, 0], model.predict_proba(x).mean(0))


def test_it_exports_itself(model):
    x = raw_inputs.made_up(model, 50)
    expected = model.outputs(raw_inputs.encoded(model, x)).argmax(1)
    model.export("a/model.h")
    model.export(Path("model.onnx"))
    assert (compiled.run(Path("a/model.h"), x)[0] == expected).all()
    assert (onnx_file.run(Path("model.onnx"), x).argmax(1) == expected).all()
    with pytest.raises(dctppdc.InputError, match=r"end the name in \.h or \.onnx"):
        model.export("model.pt")


def test_its_classifier_can_be_trained_without_changing_it(model):
    before, classifier = model.predict_proba(table()), copy.deepcopy(model.classifier)
    assert sum(map(torch.numel, classifier.parameters())) == model.manifest.metrics["parameters"]
    codes = torch.rand(4, model.features)
    for each in (classifier, model.classifier):
        (scores := each(codes)).square().sum().backward()
        torch.optim.SGD(each.parameters(), 1).step()
        assert not torch.equal(each(codes), scores)
    np.testing.assert_array_equal(model.predict_proba(table()), before)


def test_a_users_module_is_pickled_with_its_code(work):
    shutil.copytree(STORED / "results/own", "own")
    run(sys.executable, "-m", "dctppdc", "export", "own", "--trial=1", "-o", "model", cwd=work)
    model, source = dctppdc.load("model"), STORED / "patients.csv"
    codes, expected = torch.rand(2, model.features), model.predict_proba(source)
    scores = model.classifier(codes)
    shutil.rmtree("model")
    again = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(again.predict_proba(source), expected)
    assert torch.equal(again.classifier(codes), scores)


def test_torch_is_not_imported_for_new_or_old_models(model, work):
    script = f"""
import sys, dctppdc
old = "{STORED}/results/cnn/model", "{STORED}/stripes.npz"
for folder, source in (("model", "table.csv"), old):
    model = dctppdc.load(folder)
    model.predict_proba(source), model.decompress(model.compress(source)), model.export("a.onnx")
print("torch" in sys.modules)
"""
    assert run(sys.executable, "-c", script, cwd=work).stdout == "False\n"
