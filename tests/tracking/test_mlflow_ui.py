"""The ready-made charts rest on an internal format of MLflow's UI. This holds it to account."""

from made_up import add, sweep
from real_mlflow import free_port, serving

from dctppdc.report import outputs
from dctppdc.results.front import front
from dctppdc.tracking import Tracker
from dctppdc.tracking.address import LOCAL_UI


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
