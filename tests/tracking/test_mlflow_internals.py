"""Each use of MLflow's internals, held to the installed MLflow."""

import sqlite3
from contextlib import closing

import sqlalchemy
from made_up import add, sweep
from mlflow import MlflowClient
from real_mlflow import free_port, serving, store

from dctppdc.report import outputs
from dctppdc.results.front import front
from dctppdc.tracking import internals
from dctppdc.tracking.address import LOCAL_UI
from dctppdc.tracking.tracker import Tracker


def test_a_bare_ui_draws_the_charts_and_shows_the_report(work, page):
    from playwright.sync_api import expect

    record = sweep(work / "results/demo", 14)
    add(record, "failed", error="ValueError")
    tracker = Tracker(record.folder)
    outputs.write(record)
    with serving("ui", port=free_port(), folder=work) as url:
        tracked = tracker.finish()
        assert (tracked.command, tracked.problem) == ("mlflow ui", None)
        page.goto(tracked.link.replace(LOCAL_UI, url))
        best = front(record.trials, record.spec.objectives)
        expect(page.locator(".scatterlayer .point")).to_have_count(2 * len(best), timeout=60_000)

        with page.context.expect_page() as opened:
            page.get_by_role("link", name="best 100 trials").first.click()
        expect(opened.value.locator(".scatterlayer .point")).to_have_count(2 * 14, timeout=60_000)
        opened.value.close()

        found = page.request.post(
            f"{url}/api/2.0/mlflow/runs/search",
            data={"experiment_ids": ["1"], "filter": "run_name = 'summary'"},
        )
        summary = found.json()["runs"][0]["info"]["run_id"]
        page.goto(f"{url}/#/experiments/1/runs/{summary}/artifacts/report.html")
        points = page.frame_locator("iframe").locator("#tradeoffs .point")
        expect(points).to_have_count(2 * (14 + len(best) + 1), timeout=60_000)


def test_a_new_store_is_the_one_that_mlflow_would_make(work, tmp_path):
    internals.create_store(work / "first.db")  # which fills the cache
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
