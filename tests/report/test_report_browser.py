"""The report as a reader sees it, in headless Chromium."""

import pytest
from made_up import add, repeat, sweep
from PIL import Image

from dctppdc.report import outputs
from dctppdc.results.front import front
from dctppdc.results.recommendation import recommend

MARKUP = "<img src=x onerror=alert(1)><script id=plotly><b>&amp;"


@pytest.fixture
def show(page):
    """Opens a file, which must raise no error and ask for nothing else."""
    trouble = []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda asked: asked.is_navigation_request() or trouble.append(asked.url))

    def show(path):
        page.goto(path.as_uri())
        page.wait_for_selector(".point", state="attached")

    yield show
    assert not trouble


def drawn(page):
    """Per chart, how many points of each kind lie within its axes."""
    return page.locator("#tradeoffs .plot").evaluate_all(
        """(plots) => plots.map((plot) => {
            const area = plot.querySelector(".nsewdrag").getBoundingClientRect(), counts = {};
            for (const point of plot.querySelectorAll(".scatterlayer .point")) {
                const { left, top, width, height } = point.getBoundingClientRect();
                const [x, y] = [left + width / 2, top + height / 2];
                const kind = point.closest(".trace").__data__[0].trace.meta;
                if (area.left < x && x < area.right && area.top < y && y < area.bottom)
                    counts[kind] = (counts[kind] ?? 0) + 1;
            }
            return counts;
        })"""
    )


def hover_on_the_star(page):
    star = page.locator("#tradeoffs .plot").first.locator(".scatterlayer .point").last
    star.hover(force=True)
    return page.locator(".hovertext").text_content()


def test_the_report_shows_the_whole_sweep(tmp_path, page, show):
    record = sweep(tmp_path, 30, notes=["Left out the column id."])
    add(record, "stopped")
    add(record, "failed", error="RuntimeError: the loss is NaN")
    repeat(record, record.trials[0], 0.90, 0.92)
    record.preview(0).parent.mkdir()
    for trial in record.complete[:-3]:
        Image.new("L", (224, 56)).save(record.preview(trial.trial))
    outputs.write(record)
    show(tmp_path / "report.html")
    best, advice = front(record.trials, record.spec.objectives), recommend(record)
    counts = {"complete": 30, "stopped": 1, "front": len(best), "recommended": 1}
    assert drawn(page) == [counts, counts]
    assert f"hidden_width: {advice.settings['hidden_width']}" in hover_on_the_star(page)
    assert page.locator(".answer").inner_text() == " ".join(advice.summary)
    assert page.locator("#rounds .plot").count() == 3 and page.locator("#rounds .point").count()
    widths = page.locator("figure img").evaluate_all("(all) => all.map((i) => i.naturalWidth)")
    assert widths == [224] * 8
    assert "the loss is NaN" in page.locator("#failures").inner_text()
    assert "truncation" in page.locator("#importance").inner_text()
    text = page.locator("body").inner_text()
    for fact in ("majority class: 11.24%", "Left out the column id.", "seed 0", "torch 2.13"):
        assert fact in text
    assert not page.get_by_role("alert").count()

    by_size = [
        str(t.metrics["features"]) for t in sorted(best, key=lambda t: t.metrics["features"])
    ]
    column = page.locator("#front th").all_inner_texts().index("features") + 1
    for order in (by_size, by_size[::-1]):
        page.get_by_role("button", name="features").click()
        cells = page.locator(f"#front td:nth-child({column})").all_inner_texts()
        assert [str(float(cell)) for cell in cells] == order


def test_a_fallback_is_announced_and_names_stay_text(tmp_path, page, show):
    record = sweep(tmp_path, name=MARKUP, fallback="mnist-5k", notes=[MARKUP])
    add(record, settings={"model": f"</script>{MARKUP}"})
    add(record, "failed", error=f"</pre>{MARKUP}")
    outputs.write(record)
    show(tmp_path / "report.html")
    assert page.locator("h1").inner_text() == MARKUP
    assert "not results for mnist" in page.get_by_role("alert").inner_text()
    assert f"</script>{MARKUP}" in hover_on_the_star(page)
    assert page.locator("#failures pre").inner_text() == f"</pre>{MARKUP}"
    assert not page.locator("img").count()


def test_two_sweeps_of_one_name_are_overlaid(tmp_path, page, show):
    records = [sweep(tmp_path / "<i>old", 8), sweep(tmp_path / "new", 5, fallback="mnist-5k")]
    for name in ("both.html", "both.png"):
        outputs.compare(records, tmp_path / name)
    show(tmp_path / "both.html")
    assert [(each["complete"], each["recommended"]) for each in drawn(page)] == [(13, 2)] * 2
    assert page.locator(".legendtext").all_text_contents() == ["<i>old", "new"] * 2
    assert "differ in their data" in page.locator("header").inner_text()
    assert Image.open(tmp_path / "both.png").format == "PNG"


def test_two_thousand_trials_are_all_drawn(tmp_path, page, show):
    outputs.write(sweep(tmp_path, 2000))
    show(tmp_path / "report.html")
    assert [each["complete"] for each in drawn(page)] == [2000, 2000]
    assert "accuracy" in hover_on_the_star(page)
    assert (tmp_path / "report.html").stat().st_size < 8_000_000
