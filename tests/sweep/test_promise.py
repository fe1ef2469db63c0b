"""Real sweeps from Python, with no objectives given: what the answer is for, and against what."""

import json

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from support import CLI, mlflow_runs, run

import dctppdc
from dctppdc.results.record import Record


def sweep(x, y, **space):
    space = {"preprocessing": "raw", "hidden_width": [8, 32]} | space
    found = dctppdc.run_sweep({"data": {"x": x, "y": y}, "space": space, "search": "grid"})
    return found, json.loads((found.folder / "recommendation.json").read_text())


def patients(count, seed):
    """A patient's class shifts one column, and only new patients show how little that tells."""
    random, patient = np.random.default_rng(seed), np.arange(10 * count) % count
    x = random.normal(size=(count, 8))[patient] + random.normal(0, 0.2, (len(patient), 8))
    x[:, 0] += 2 * (patient % 4 == 0)
    return pd.DataFrame(x, columns=list("abcdefgh")).assign(patient=patient), patient % 4 == 0


def test_the_estimate_holds_for_new_people_and_a_rare_class(work):
    found, answer = sweep(*patients(80, 0), weight_bits=8)
    x, y = patients(800, 1)
    predicted = dctppdc.load(found.model).predict(x)
    true = np.mean([predicted[y].mean(), 1 - predicted[~y].mean()])
    assert (answer["score"], answer["settings"]["class_weight"]) == (
        "balanced_accuracy",
        "balanced",
    )
    assert answer["interval"][0] < true < answer["interval"][1]
    assert answer["shuffled"] > true + 0.1
    assert "on new people ('patient')" in found.summary
    assert found.summary.count(f"it scores {answer['shuffled']:.1%}. That is higher") == 1
    size = next(each for each in answer["savings"] if each["metric"] == "model_bytes")
    assert "unrounded" in size["source"] and size["before"] > 1.5 * size["value"]
    assert len(found.trials) == len(mlflow_runs(work, "sweep")) == 2
    before = Record.open(found.folder).checks
    assert Record.open(sweep(*patients(80, 0), weight_bits=8)[0].folder).checks == before


def test_one_recording_per_class_gets_a_model_and_no_promise(work):
    y, random = np.arange(3000) // 1500, np.random.default_rng(0)
    table = pd.DataFrame({"time": np.arange(3000) / 50, "x": random.normal(size=3000) + y})
    found, answer = sweep(table, y)
    assert answer["estimate"] is answer["interval"] is None
    assert found.summary.startswith("These data allow no estimate, as the classes 0, 1 were")
    assert "expect" not in found.summary and "Use trial" not in found.summary
    assert "<b>unknown</b>" in (found.folder / "report.html").read_text("utf-8")
    (work / "new").mkdir()
    table.loc[128:191, "x"] = np.nan
    for name in ("a", "b"):
        table[:256].to_csv(f"new/{name}.csv", index=False)
    run(*CLI, "predict", found.model, "new", "-o", "out.csv", "--probabilities", cwd=work)
    out = pd.read_csv("out.csv")
    assert out["file"].tolist() == ["a.csv"] * 4 + ["b.csv"] * 4
    assert out.isna().sum(axis=1).tolist() == [0, 0, 3, 0] * 2
    run(*CLI, "compress", found.model, "new", "-o", "codes.parquet", cwd=work)
    codes = pq.read_metadata("codes.parquet")
    assert (codes.num_rows, codes.num_row_groups) == (6, 1)
    model = dctppdc.load(found.model)
    with pytest.warns(UserWarning, match="mostly empty"):
        assert [each is None for each in model.predict("new/a.csv")] == [False, False, True, False]
        assert np.isnan(model.predict_proba("new/a.csv")).sum(1).tolist() == [0, 0, 2, 0]
        with pytest.raises(dctppdc.InputError, match="row 192 ends a window that is mostly empty"):
            model.predict(table)
