"""Really trained models, logged, and served by MLflow."""

import io
import json
import subprocess
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
import support
from logged import as_json, bodies, patients, post, trained
from mlflow.exceptions import MlflowException
from mlflow.models import Model
from mlflow.pyfunc import scoring_server
from real_mlflow import free_port, running, serve_command, store, sync

import dctppdc
from dctppdc.tracking.address import LOCAL_UI, SERVING_PORT
from dctppdc.tracking.model import signature
from dctppdc.tracking.tracker import Tracker

# Prints where the package came from, then what its own modules imported while predicting.
IMPORTS = """
import builtins, sys
real, seen = builtins.__import__, set()
def watch(name, globals=None, locals=None, fromlist=(), level=0):
    # A library's C code imports under its caller's globals, but with a list as `fromlist`.
    if (globals or {}).get("__name__", "").startswith("dctppdc") and fromlist != []:
        seen.add(name.partition(".")[0])
    return real(name, globals, locals, fromlist, level)
builtins.__import__ = watch
import dctppdc_loader, dctppdc
dctppdc.load("../data/model").predict(sys.argv[1])
print(dctppdc.__file__, *seen, sep="\\n")
"""


def test_the_command_that_is_shown_serves_a_table_as_predict_reads_it(work, tmp_path):
    table, classes = patients()
    record = trained(work / "results/demo", table, classes)
    rows = table[["ward", "bmi", "age"]].head(30)
    rows.to_csv("rows.csv", index=False)
    expected = dctppdc.load(record.folder / "model").predict("rows.csv").tolist()
    assert expected == classes[:30] and rows["ward"].nunique(dropna=False) == 6
    for name in ("pyproject.toml", "uv.lock"):
        (work / name).write_text("# the user's own")
    assert Tracker(record.folder).finish().problem is None

    [logged] = [path.parent for path in work.rglob("MLmodel")]
    command = [sys.executable, "-c", IMPORTS, work / "rows.csv"]
    probe = subprocess.Popen(command, cwd=logged / "code", stdout=subprocess.PIPE, text=True)
    port = free_port()
    assert not LOCAL_UI.endswith(str(SERVING_PORT))
    with probe, running(serve_command(store(work), port), port, tmp_path) as url:
        semicolons = ("text/csv", rows.to_csv(sep=";", decimal=",", index=False))
        by_position = json.loads(table.head(30).to_json(orient="values"))
        for body in (*bodies(rows), semicolons, as_json({"inputs": by_position})):
            assert post(url, *body).json() == {"predictions": expected}, body
        for row in rows.drop_duplicates("ward").index:
            for body in bodies(rows[row : row + 1]):
                assert post(url, *body).json() == {"predictions": [expected[row]]}, body
        for body in bodies(rows[["bmi", "age"]]):
            refused = post(url, *body)
            assert refused.status_code == 400
            assert "lacks 'ward'" in refused.json()["message"].split("Error")[-1]
        for wrong in (str(work / "rows.csv"), [], None, 3, [{"age": 1}, 2], {"age": [1], "b": []}):
            assert post(url, *as_json({"inputs": wrong})).status_code == 400
        source, *imported = probe.communicate()[0].splitlines()

    described = Model.load(logged).signature
    inputs = [(each.name, each.type.name) for each in described.inputs]
    assert inputs == [("age", "double"), ("bmi", "double"), ("ward", "string")]
    assert [each.type.name for each in described.outputs] == ["string"]
    assert len([path for path in logged.rglob("*") if path.is_file()]) < 12  # each is a request
    assert not {"pyproject.toml", "uv.lock"} & {path.name for path in logged.iterdir()}
    assert Path(source).is_relative_to(logged)
    pinned = {line.partition("==")[0] for line in (logged / "requirements.txt").read_text().split()}
    assert "dctppdc" not in pinned and "numpy" in imported and "torch" not in {*imported, *pinned}
    owners = packages_distributions()
    for module in set(imported) - sys.stdlib_module_names - {"dctppdc"}:
        assert pinned & set(owners[module]), module
    assert not [path for path in logged.rglob("*") if path.suffix in (".pkl", ".pt", ".pickle")]


def test_the_signature_has_only_the_columns_that_are_needed():
    schema = support.loaded("wine").info.schema_
    needed = [schema.names[1], schema.names[5]]
    assert signature(schema, needed).inputs.input_names() == needed


@pytest.mark.parametrize(
    ("kind", "shape", "dtype"),
    [
        ("image", (8, 8), np.uint8),
        ("image", (8, 8, 3), np.float32),
        ("signal", (32,), np.float32),
        ("signal", (2, 32), np.float32),
    ],
)
def test_images_and_signals_are_served_in_every_format(work, monkeypatch, kind, shape, dtype):
    blobs = support.blobs(shape, dtype, rows=60).train
    record = trained(work / "results/demo", blobs.x, 10 * blobs.y, kind=kind)
    sync(record, store(work))
    x = blobs.x[::6]
    np.save("x.npy", x)
    expected = dctppdc.load(record.folder / "model").predict("x.npy").tolist()
    assert set(expected) == {0, 10, 20}
    monkeypatch.setattr(sys, "path", [*sys.path])  # loading adds the model's code
    [logged] = work.rglob("MLmodel")
    model = mlflow.pyfunc.load_model(str(logged.parent))
    [declared] = schema = model.metadata.get_input_schema()
    assert (declared.shape, declared.type) == ((-1, *shape), dtype)
    assert model.predict(x).tolist() == expected

    def ask(content, text):
        return json.loads(scoring_server.invocations(text, content, model, schema).response)

    nested = x.tolist()
    asked = [as_json({name: nested}) for name in ("inputs", "instances")]
    asked += [body for body in bodies(pd.DataFrame({"x": nested})) if body[0] != "text/csv"]
    for body in asked:
        assert ask(*body) == {"predictions": expected}, body
    if len(shape) == 1 + (kind == "image"):  # with one channel, a row of a table can hold it
        flat = pd.DataFrame(x.reshape(len(x), -1)).add_prefix("v")
        for body in bodies(flat)[:1] + bodies(flat)[2:]:
            assert ask(*body) == {"predictions": expected}, body
    with pytest.raises(MlflowException, match="The input"):
        ask(*as_json({"inputs": [[[1, 2, 3]] * 5]}))
    # Another model in this process is still read by MLflow.
    assert scoring_server.parse_csv_input(io.StringIO("a\n01"))["a"].tolist() == [1]
