"""A task and a learner are an entry and a function each: a copy of the package gets toy ones."""

import json
import shutil

import mlflow
import numpy as np
import pandas as pd
import pytest
from support import CLI, ROOT, mlflow_runs, run

from dctppdc.model import onnx_file
from dctppdc.model.c import compiled

# The class's number is taken for a quantity, and the error is in hundredths of it.
TASK = """
import numpy as np

from dctppdc.config.declarations import Score, Task


def _miss(errors, y):
    sizes = 100 * abs(errors)
    return float(sizes.mean()), (sizes - sizes.mean()) / len(y)


TASKS["rank"] = Task(
    scores={"miss": Score("The mean error", measure=_miss)},
    outputs=lambda classes: 1,
    loss="toy:SQUARES",
    strata=np.zeros_like,
    guess=lambda y, outputs: np.median(y, keepdims=True),
    decide=lambda outputs: outputs[:, 0],
    errors=lambda outputs, y: outputs[:, 0] - y,
    named=lambda decisions, classes: decisions,
    c=("float", "return scores[n - 1];"),
    onnx=("prediction", "Identity"),
)
"""
LEARNER = """
from dctppdc.config.declarations import Setting
from dctppdc.program.layers import Dense

BUILT_IN["ridge"] = Learner(
    fit="toy:fit",
    settings={"penalty": Setting(float, "Of the squared weights", 1.0, label="L={:g}".format)},
    outline=lambda s, data, code: [Dense.outline(code[-1].size if code else data.inputs, 1, 32)],
)
LEARNERS += (BUILT_IN["ridge"],)
"""
FITTING = """
import numpy as np
from sklearn.linear_model import Ridge

from dctppdc.core.train.contract import Checkpoint
from dctppdc.core.train.losses import Loss
from dctppdc.program.layers import Dense

SQUARES = Loss(
    rows=lambda outputs, y: (outputs[:, 0] - y) ** 2 / 2,
    link=lambda outputs, out: out.copy_(outputs),
    targets=lambda labels, out: out.copy_(labels),
    columns=lambda found, labels: (found - labels) ** 2 / 2,
)


def fit(lesson):
    fits = [Ridge(lesson.settings["penalty"]).fit(part.x, part.y) for part in lesson.parts]
    yield Checkpoint(lambda: [[Dense(f.coef_[:, None], np.array([f.intercept_]))] for f in fits])
"""
SPEC = """
data: rows.csv
objectives: [miss, model_bytes]
tolerance: 0.05
trials: 10
repeats: 1
space:
  preprocessing: [raw, pca]
  code_width: [1, 6]
  model: [ridge, mlp]
  penalty: [1, 3000]
  hidden_width: 32
"""


def test_a_toy_task_and_a_toy_learner_go_through_a_sweep_the_report_and_both_exports(
    tmp_path, page
):
    package = shutil.copytree(ROOT / "dctppdc", tmp_path / "site/dctppdc")
    (package / "core/train/toy.py").write_text(FITTING)
    for name, entry in (("tasks", TASK), ("learners", LEARNER)):
        with (package / "config" / name / "__init__.py").open("a") as file:
            file.write(entry)
    x = np.random.default_rng(0).normal(size=(600, 6)).astype(np.float32)
    y = np.rint(x[:, 0] + x[:, 1] + 3).clip(0, 6).astype(int)
    pd.DataFrame(x).add_prefix("x").assign(label=y).to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "toy.yaml").write_text(SPEC)

    def command(*words, status=0):
        done = run(*CLI, *words, cwd=tmp_path, status=status, env={"PYTHONPATH": package.parent})
        return done.stdout + done.stderr

    assert "different tasks" in command("sweep", "toy.yaml", "--set=require.accuracy=1", status=2)
    command("sweep", "toy.yaml")
    trials = pd.read_parquet(tmp_path / "results/toy/trials.parquet")
    answer = json.loads((tmp_path / "results/toy/recommendation.json").read_text())
    assert set(trials.status) == {"complete"} and trials.miss.max() > 2 * trials.miss.min() > 2
    assert (trials.groupby("model").miss.min() < 30).all()  # rounding the label costs 25
    near = trials[trials.miss <= 1.05 * trials.miss.min()]
    assert answer["metrics"]["model_bytes"] == near.model_bytes.min()
    assert (answer["settings"]["model"], answer["settings"]["penalty"]) == ("ridge", 1)
    low, high = answer["interval"]
    assert low < answer["metrics"]["miss"] <= answer["estimate"] < high < 1.3 * low
    assert answer["references"]["guessing"] == pytest.approx(100 * abs(y - 3).mean(), rel=0.1)
    assert answer["beats_guessing"] and not answer["classes"]
    assert f"expect {answer['estimate']:.3g} miss" in " ".join(answer["summary"])
    assert [each.data.metrics["miss"] for each in mlflow_runs(tmp_path, "toy")] == [*trials.miss]
    client = mlflow.MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    assert "miss <=" in str(client.get_experiment_by_name("toy").tags)

    page.goto((tmp_path / "results/toy/report.html").as_uri())
    assert page.locator("#picked b").inner_text().startswith(f"Trial {answer['trial']} ")
    page.locator("input[name=least]").fill(str(0.9 * trials.miss.min()))
    assert page.locator("#picked b").inner_text().startswith("No trial")
    ticks = page.locator("#tradeoffs .plot").first.locator(".ytick text").all()
    by_height = [
        float(t.text_content()) for t in sorted(ticks, key=lambda t: t.bounding_box()["y"])
    ]
    assert len(by_height) > 1 and by_height == sorted(by_height)  # the best is at the top

    command("predict", "results/toy/model", "rows.csv", "-o", "out.csv")
    found = pd.read_csv(tmp_path / "out.csv").prediction
    assert 100 * abs(found - y).mean() == pytest.approx(answer["estimate"], rel=0.1)
    for format, out in (("c", "model.h"), ("onnx", "model.onnx")):
        assert "on 600 of 600" in command("export", "results/toy", "--format", format, "-o", out)
    np.testing.assert_allclose(compiled.run(tmp_path / "model.h", x)[0], found, atol=1e-4)
    np.testing.assert_allclose(onnx_file.run(tmp_path / "model.onnx", x)[:, 0], found, atol=1e-4)
