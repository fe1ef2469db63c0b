"""A really trained model, logged, and served by `mlflow models serve`."""

import json
import subprocess
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

import numpy as np
import pandas as pd
import requests
import support
from made_up import add, sweep
from real_mlflow import free_port, serving

import dctppdc
from dctppdc import data
from dctppdc.core import weights
from dctppdc.core.trial import run_trial
from dctppdc.model.export import export
from dctppdc.tracking.tracker import Tracker

# Prints where the package came from, then what its own modules imported while predicting.
IMPORTS = """
import builtins, json, sys
real, seen = builtins.__import__, set()
def watch(name, globals=None, locals=None, fromlist=(), level=0):
    # A library's C code imports under its caller's globals, but with a list as `fromlist`.
    if (globals or {}).get("__name__", "").startswith("dctppdc") and fromlist != []:
        seen.add(name.partition(".")[0])
    return real(name, globals, locals, fromlist, level)
builtins.__import__ = watch
import dctppdc
dctppdc.load("../data/model").predict(json.loads(sys.argv[1]))
print(dctppdc.__file__, *seen, sep="\\n")
"""


def trained(folder, table, labels):
    loaded = data.load(
        data.Arrays(table, labels, options=data.DataSpec(source="arrays", test_share=0.2)),
        Path(),
        0,
        folds=1,
    )
    settings = support.settings("pca", hidden_width=256, truncation=6, epochs=40)
    result = run_trial(settings, loaded.samples.dataset(), 0)
    record = sweep(folder, data=loaded.info)
    add(record, settings=settings, metrics=result.metrics)
    record.weights(0).parent.mkdir()
    record.weights(0).write_bytes(weights.dump(result.compressor, result.classifier))
    export(record, None, folder / "model")
    return record


def test_the_logged_model_is_served_and_brings_what_it_needs(work):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"a": random.normal(size=200), "b": random.normal(size=200)})
    table["site"] = random.choice(["01", "1", "NA", "None", "north"], 200)
    record = trained(
        work / "results/demo", table, np.where(table["site"].isin(["01", "NA"]), "bénin", "malin")
    )
    rows = table[["site", "b", "a"]].head(20)
    expected = dctppdc.load(record.folder / "model").predict(rows).tolist()
    assert expected == np.where(rows["site"].isin(["01", "NA"]), "bénin", "malin").tolist()
    for name in ("pyproject.toml", "uv.lock"):
        (work / name).write_text("# the user's own")
    uri = Tracker(record.folder).finish().model

    [logged] = [path.parent for path in work.rglob("MLmodel")]
    command = [sys.executable, "-c", IMPORTS, json.dumps(rows.to_dict("list"))]
    probe = subprocess.Popen(command, cwd=logged / "code", stdout=subprocess.PIPE, text=True)
    serve = ("models", "serve", "-m", uri, "--env-manager", "local")
    with probe, serving(*serve, port=free_port(), folder=work) as url:
        for request in (
            {"json": {"dataframe_records": rows.to_dict("records")}},
            {"json": {"inputs": rows.to_dict("records")}},
            {"json": {"inputs": rows.to_dict("list")}},
            {"data": rows.to_csv(index=False), "headers": {"Content-Type": "text/csv"}},
        ):
            assert requests.post(f"{url}/invocations", **request).json() == {
                "predictions": expected
            }
        for row, alone in enumerate(expected):
            request = {
                "data": rows[row : row + 1].to_csv(),
                "headers": {"Content-Type": "text/csv"},
            }
            assert requests.post(f"{url}/invocations", **request).json() == {"predictions": [alone]}
        refused = requests.post(
            f"{url}/invocations", json={"dataframe_records": [{"a": 1, "b": 2}]}
        )
        assert refused.status_code == 400 and "site" in refused.json()["message"].split("Error")[-1]
        source, *imported = probe.communicate()[0].splitlines()

    assert not {"pyproject.toml", "uv.lock"} & {path.name for path in logged.iterdir()}
    assert Path(source).is_relative_to(logged)
    pinned = {line.partition("==")[0] for line in (logged / "requirements.txt").read_text().split()}
    assert "dctppdc" not in pinned and "torch" in imported
    owners = packages_distributions()
    for module in set(imported) - sys.stdlib_module_names - {"dctppdc"}:
        assert pinned & set(owners[module]), module
    assert not [path for path in logged.rglob("*") if path.suffix in (".pkl", ".pt", ".pickle")]
