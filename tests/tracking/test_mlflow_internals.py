"""Each use of MLflow's internals, held to the installed MLflow."""

import sqlite3
from contextlib import closing

import pytest
import sqlalchemy
from made_up import add, sweep
from mlflow import MlflowClient
from real_mlflow import free_port, runs_of, serving, store

from dctppdc.report import outputs
from dctppdc.report.style import colour_of
from dctppdc.results import band
from dctppdc.results.front import front
from dctppdc.results.recommendation import recommend
from dctppdc.tracking import internals
from dctppdc.tracking.address import LOCAL_UI
from dctppdc.tracking.runs import RECOMMENDED_COLOUR
from dctppdc.tracking.tracker import Tracker

# For each chart: the type of its x axis, and each line's colour and points.
DRAWN = """() => [...document.querySelectorAll(".js-plotly-plot")].map(chart => ({
    x: chart._fullLayout.xaxis.title.text,
    scale: chart._fullLayout.xaxis.type,
    lines: chart._fullData.filter(line => line.x?.length && line.hoverinfo !== "skip")
        .map(line => [line.name, line.marker.color, [...line.x], [...line.y]]),
}))"""


def drawn(page, cost, lines):
    """The first chart, once it has that many lines: by name, their colour, costs and scores."""
    page.wait_for_function(f"({DRAWN})()[0]?.lines.length === {lines}")
    chart = page.evaluate(DRAWN)[0]
    assert (chart["x"], chart["scale"]) == (cost, "log")
    return {name: rest for name, *rest in chart["lines"]}


def test_a_bare_ui_draws_the_curves_and_shows_the_report(work, page):
    from playwright.sync_api import expect

    costs = {"objectives": ["accuracy", "features"]}
    other = sweep(work / "results/other", 3, name="other")
    record = sweep(work / "results/demo", 14, **costs)
    add(record, metrics={"accuracy": 0.12, "features": 1})
    add(record, "failed", error="ValueError")
    outputs.write(record)
    answer = recommend(record)
    useful = [t for t in record.complete if t.metrics["accuracy"] >= band.floor(record, answer)]
    assert 5 < len(useful) < 15
    assert Tracker(other.folder).finish().overlay is None
    tracker = Tracker(record.folder)
    with serving("ui", port=free_port(), folder=work) as url:
        tracked = tracker.finish()
        assert (tracked.command, tracked.problem) == ("mlflow ui", None)
        page.goto(tracked.link.replace(LOCAL_UI, url))
        names = {trial.settings["preprocessing"] for trial in useful}
        lines = drawn(page, "curve/features", len(names) + 1)
        colour, x, y = lines.pop(f"recommended: trial {answer.trial}")
        assert (colour, x[-1]) == (RECOMMENDED_COLOUR, answer.metrics["features"])
        assert max(y) == pytest.approx(answer.metrics["accuracy"])
        assert {name: line[0] for name, line in lines.items()} == {n: colour_of(n) for n in names}
        assert lines["raw"][1] == [784]

        with page.context.expect_page() as opened:
            page.get_by_role("link", name="best 100 trials").first.click()
        points = drawn(opened.value, "features", len(useful))
        assert {int(name.partition(":")[0]) for name in points} == {t.trial for t in useful}
        opened.value.close()

        page.goto("about:blank")
        page.goto(tracked.overlay.replace(LOCAL_UI, url))
        lines = drawn(page, "curve/features", 2)
        assert lines["demo"][0] != lines["other"][0]
        best = front(useful, costs["objectives"])
        assert lines["demo"][1] == sorted(trial.metrics["features"] for trial in best)

        summary = runs_of(url)[1][0].info
        place = f"experiments/{summary.experiment_id}/runs/{summary.run_id}"
        page.goto(f"{url}/#/{place}/artifacts/report.html")
        marks = page.frame_locator("iframe").locator(".js-plotly-plot .point")
        expect(marks.first).to_be_visible(timeout=60_000)


def test_a_new_store_is_the_one_that_mlflow_would_make(work, tmp_path):
    internals.create_store(work / "mlflow.db")
    uri = store(work)
    assert [each.name for each in MlflowClient(uri).search_experiments()] == ["Default"]
    MlflowClient(store(tmp_path))
    query = sqlalchemy.text("SELECT sql FROM sqlite_master")
    with (
        sqlalchemy.create_engine(uri).connect() as ours,
        sqlalchemy.create_engine(store(tmp_path)).connect() as theirs,
    ):
        # SQLAlchemy lists a table's constraints in no fixed order.
        found = [
            {
                frozenset(line.strip(" ,") for line in str(sql).splitlines())
                for sql in each.scalars(query)
            }
            for each in (ours, theirs)
        ]
    assert found[0] == found[1]


def test_every_stored_path_follows_the_artifacts(work):
    client = MlflowClient(store(work))
    number = client.create_experiment("moved", "file:///before")
    client.create_run(number)
    client.create_logged_model(number, "model")
    internals.move_artifacts(work / "mlflow.db", client.get_experiment(number), "file:///after")
    with closing(sqlite3.connect("mlflow.db")) as connection:
        dump = "".join(connection.iterdump())
    assert "/before" not in dump and dump.count("file:///after") == 3
