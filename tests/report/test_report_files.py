import csv
import subprocess
import sys

import pyarrow.parquet
import pytest
from made_up import add, repeat, sweep
from PIL import Image, ImageColor

from dctppdc.config.metrics import METRICS
from dctppdc.config.settings import SETTINGS
from dctppdc.report import outputs, tables
from dctppdc.report.axes import cost_axis, score_axis
from dctppdc.report.style import colour_of
from dctppdc.results.front import front

FILES = {"record.jsonl", "trials.parquet", "front.csv", "tradeoff.png", "report.html"}


def test_the_tables_hold_every_trial_and_the_front(tmp_path):
    record = sweep(tmp_path, 12)
    add(record, "stopped", metrics={"accuracy": 1.0, "total_seconds": 0.001})
    add(record, "failed", error='ValueError: "é"\nsecond line')
    repeat(record, record.trials[1], 0.90, 0.92)
    outputs.write(record)
    rows = pyarrow.parquet.read_table(tmp_path / "trials.parquet").to_pylist()
    assert rows == tables.rows(record)
    assert list(rows[0]) == [
        *("trial", "status", "error", "host", "current", "pareto", *SETTINGS, *METRICS),
        *("repeats", "accuracy_mean", "accuracy_std"),
    ]
    assert rows[0]["truncation"] is None and rows[0]["accuracy_mean"] is None
    assert record.trials[1].settings.items() <= rows[1].items()
    assert (rows[1]["repeats"], rows[1]["accuracy_mean"]) == (2, pytest.approx(0.91))
    assert (rows[12]["status"], rows[12]["pareto"]) == ("stopped", False)
    assert (rows[13]["error"], rows[13]["accuracy"]) == (record.trials[13].error, None)
    with (tmp_path / "front.csv").open() as file:
        listed = [int(row["trial"]) for row in csv.DictReader(file)]
    assert listed == [trial.trial for trial in front(record.trials, record.spec.objectives)]
    assert sorted(listed) == [row["trial"] for row in rows if row["pareto"]]


def test_own_settings_may_mix_types_and_stay_text(tmp_path):
    record = sweep(tmp_path, name="$x^$ 数据")
    add(record, settings={"mixed": "=1+1", "number": 1, "flag": True}, metrics={"accuracy": 1.0})
    add(record, settings={"mixed": 2, "number": 0.5, "flag": False, "model": "_own:$x^$"})
    add(record)
    outputs.write(record)
    table = pyarrow.parquet.read_table(tmp_path / "trials.parquet").to_pydict()
    assert table["mixed"] == ["=1+1", "2", None]
    assert table["number"] == [1.0, 0.5, None]
    assert table["flag"] == [True, False, None]
    assert "'=1+1" in (tmp_path / "front.csv").read_text()


@pytest.mark.parametrize("statuses", [[], ["failed", "stopped"], ["complete"]])
def test_a_sweep_with_next_to_nothing_gets_all_its_files(tmp_path, statuses):
    record = sweep(tmp_path, objectives=["balanced_accuracy", "reconstruction_mse"])
    for status in statuses:
        add(record, status)
    outputs.write(record)
    assert {path.name for path in tmp_path.iterdir()} == FILES
    assert pyarrow.parquet.read_table(tmp_path / "trials.parquet")["status"].to_pylist() == statuses
    page = (tmp_path / "report.html").read_text()
    assert ("No trial is complete" in page) == ("complete" not in statuses)
    assert "10.00% balanced accuracy" in page


def test_writing_draws_the_curves_and_imports_no_slow_library(tmp_path):
    sweep(tmp_path, 60)
    script = (
        "import sys; from dctppdc.report import outputs; from dctppdc.results.record import Record;"
        "outputs.preload(); outputs.write(Record.open(sys.argv[1])); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).split()
    assert not {"torch", "sklearn", "plotly", "mlflow", "matplotlib.pyplot"} & {*loaded}
    with Image.open(tmp_path / "tradeoff.png") as picture:
        above_the_legend = picture.crop((0, 0, picture.width, picture.height * 4 // 5))
    colours = {colour for _, colour in above_the_legend.getcolors(2**24)}
    assert {ImageColor.getrgb(colour_of(name)) for name in ("dct", "pca", "dct_ppdc")} <= colours


@pytest.mark.parametrize("scores", [[0.1, 0.983], [0.1, 0.52], [1.0], [0.0], [0.971, 0.974]])
def test_the_score_axis_shows_every_value_and_gives_the_top_room(scores):
    axis, best = score_axis("accuracy", scores), max(scores)
    low, high = axis.limits
    assert all(low < axis.place(score) < high for score in scores)
    assert axis.place(best) - axis.place(best - 0.03) > 0.2 * (high - low)
    assert len(axis.ticks) >= 2
    for at, text in axis.ticks.items():
        assert axis.place(float(text.removesuffix("%")) / 100) == pytest.approx(at)


@pytest.mark.parametrize("costs", [[], [1.0], [0, 0.002, 0.3], [0.004, 90_000], [3.1, 3.2]])
def test_a_cost_axis_shows_every_value(costs):
    axis = cost_axis("total_seconds", costs, costs)
    assert all(axis.limits[0] < axis.place(cost) < axis.limits[1] for cost in costs)
    assert 2 <= len(axis.ticks) <= 12
    for at, text in axis.ticks.items():
        assert axis.place(float(text.removesuffix(" s").replace(",", ""))) == pytest.approx(at)
