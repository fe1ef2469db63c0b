"""The report as a reader sees it, in headless Chromium."""

import io
import shlex

import numpy as np
import pypdf
import pytest
from made_up import add, repeat, sweep
from PIL import Image, ImageColor

from dctppdc import cli
from dctppdc.report import outputs
from dctppdc.results import band
from dctppdc.results.front import front
from dctppdc.results.packing import pack
from dctppdc.results.recommendation import recommend

MARKUP = "<img src=x onerror=alert(1)><script id=plotly><b>&amp;"


@pytest.fixture
def show(page):
    """Opens a file, which must raise no error and ask for nothing else."""
    trouble = []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda asked: asked.is_navigation_request() or trouble.append(asked.url))

    def show(path, page=page):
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
                if (kind && area.left < x && x < area.right && area.top < y && y < area.bottom)
                    counts[kind] = (counts[kind] ?? 0) + 1;
            }
            return counts;
        })"""
    )


def hover_on_the_star(page):
    star = page.locator("#tradeoffs .plot").first.locator(".scatterlayer .point").last  # its ring
    star.evaluate("(point) => point.scrollIntoView({block: 'center'})")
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
    useful = sum(t.metrics["accuracy"] >= band.floor(record, advice) for t in record.complete)
    assert [each["complete"] for each in drawn(page)] == [useful] * 2 and useful < 30
    left_out = (
        f"{30 - useful} trials below {band.floor(record, advice):.1%} and 1 trial that stopped"
    )
    assert left_out in page.inner_text("#tradeoffs")
    page.check("#whole")
    assert drawn(page) == [{"complete": 30, "front": len(best), "recommended": 1}] * 2
    assert f"hidden_width: {advice.settings['hidden_width']}" in hover_on_the_star(page)
    assert page.locator(".answer :is(p, li)").all_inner_texts() == advice.summary
    assert "1 of 32 trials failed" in page.inner_text(".answer")
    assert page.locator("#commands").bounding_box()["y"] + page.evaluate("scrollY") < 600
    assert page.locator("#rounds .plot").count() == 3 and page.locator("#rounds .point").count()
    widths = page.locator("figure img").evaluate_all("(all) => all.map((i) => i.naturalWidth)")
    assert widths == [224] * 8
    assert "the loss is NaN" in page.locator("#failures").inner_text()
    text = page.locator("body").inner_text()
    for fact in ("guessing 11.2%", "Left out the column id.", "seed 0", "torch 2.13"):
        assert fact in text
    assert not page.get_by_role("alert").count()

    by_size = [
        str(t.metrics["features"]) for t in sorted(best, key=lambda t: t.metrics["features"])
    ]
    column = page.locator("#front th").all_inner_texts().index("values per sample") + 1
    for order in (by_size, by_size[::-1]):
        page.get_by_role("button", name="values per sample").click()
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
        outputs.draw(records, tmp_path / name)
    show(tmp_path / "both.html")
    page.check("#whole")
    assert [(each["complete"], each["recommended"]) for each in drawn(page)] == [(13, 2)] * 2
    assert page.locator("#tradeoffs .key label").all_text_contents() == ["<i>old", "new"]
    assert page.inner_text(".verdict").startswith("At equal total training time, ")
    stars = "(plot) => plot.data.filter((t) => t.meta == 'recommended').map((t) => t.marker.color)"
    assert len(set(page.locator(".plot").first.evaluate(stars))) == 2
    page.get_by_label("<i>old").uncheck()
    assert [each["complete"] for each in drawn(page)] == [5, 5]
    assert "differ in their data" in page.locator("header").inner_text()
    assert Image.open(tmp_path / "both.png").format == "PNG"


def test_two_thousand_trials_are_all_drawn(tmp_path, page, show):
    outputs.write(sweep(tmp_path, 2000))
    show(tmp_path / "report.html")
    page.check("#whole")
    assert [each["complete"] for each in drawn(page)] == [2000, 2000]
    assert "accuracy" in hover_on_the_star(page)
    assert (tmp_path / "report.html").stat().st_size < 8_000_000


def test_the_control_a_point_and_a_row_each_give_an_export_command(tmp_path, page, show):
    record = sweep(tmp_path / "it's $(mine)", 30, objectives=["accuracy", "bytes_per_sample"])
    outputs.write(record)
    show(record.folder / "report.html")

    def picked():
        *start, number, _, out = shlex.split(page.inner_text("#picked code"))
        assert (start, out) == (
            ["dctppdc", "export", str(record.folder), "--trial"],
            f"model_{number}",
        )
        return record.trials[int(number)]

    assert picked().trial == recommend(record).trial
    for least in (90, 96.5):
        page.fill("[name=least]", str(least))
        able = [
            trial.metrics for trial in record.trials if 100 * trial.metrics["accuracy"] >= least
        ]
        assert picked().metrics in able
        assert picked().metrics["bytes_per_sample"] == min(m["bytes_per_sample"] for m in able)
    page.select_option("[name=cost]", "total_seconds")
    assert picked().metrics["total_seconds"] <= min(m["total_seconds"] for m in able) + 0.25
    page.fill("[name=least]", "99.9")
    assert page.inner_text("#picked").startswith("No trial")

    row = page.locator("#front tbody tr").last
    row.click()
    assert str(picked().trial) == row.locator("td").first.inner_text()
    chart = page.locator("#tradeoffs .plot").first
    star = chart.locator(".scatterlayer .trace").nth(-2).locator(".point")
    star.evaluate("(point) => point.scrollIntoView({block: 'center'})")
    star.click(force=True)
    assert (number := picked().trial) == recommend(record).trial

    page.select_option("#picked select", "c")
    page.context.grant_permissions(["clipboard-read"])
    page.click("#picked button")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied.endswith(f"--trial {number} --format c -o model_{number}.h")


def test_a_print_has_every_row_column_and_chart_whole(tmp_path, page, show):
    record = sweep(tmp_path)
    for n in range(70):  # all are on the front
        own = {f"setting_{letter}": n + 1000 for letter in "abcdefgh"}
        metrics = {"accuracy": 0.9 + n / 1000, "total_seconds": 1.0 + n, "compression_ratio": 1.0}
        add(record, settings=own | {"zeta": 7000 + n}, metrics=metrics)
    outputs.write(record)
    show(tmp_path / "report.html")
    page.emulate_media(color_scheme="dark")
    sheets = [
        sheet.extract_text() for sheet in pypdf.PdfReader(io.BytesIO(page.pdf(format="A4"))).pages
    ]
    text = " ".join(sheets)
    assert all(str(7000 + n) in text for n in range(70))  # the last column
    assert '"objectives"' in text  # of the folded spec
    for sheet in sheets:
        assert sheet.count("(top stretched)") == sheet.count("(log scale)")
    assert text.count("(log scale)") == 2
    page.wait_for_function("document.querySelector('.main-svg').clientWidth < 650")


def test_a_phone_can_read_and_scroll_the_page(tmp_path, browser, show):
    record = sweep(tmp_path, 30, objectives=["accuracy", "bytes_per_sample"])
    outputs.write(record)
    size = {"width": 390, "height": 844}
    with browser.new_context(viewport=size, is_mobile=True, has_touch=True) as context:
        show(tmp_path / "report.html", phone := context.new_page())
        assert phone.evaluate("document.documentElement.scrollWidth") == 390
        overprinted = """(plots) => plots.flatMap((plot) => {
            const texts = [...plot.querySelectorAll(".ytick text, .xtitle, .ytitle, .xtick text")]
                .map((text) => [text.textContent, text.getBoundingClientRect()]);
            const over = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
                && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3;
            return texts.filter(([, a]) => texts.some(([, b]) => a !== b && over(a, b)));
        })"""
        assert phone.locator(".plot").evaluate_all(overprinted) == []

        chart = phone.locator(".plot").first
        chart.evaluate("(plot) => plot.scrollIntoView({block: 'center'})")
        state = "(plot) => [scrollY, plot.layout.xaxis.range, plot.layout.yaxis.range]"
        scrolled, *ranges = chart.evaluate(state)
        touch = context.new_cdp_session(phone)
        for kind, y in [("Start", 500), *(("Move", y) for y in range(480, 300, -20))]:
            points = [{"x": 200 + (500 - y) / 4, "y": y}]
            touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        phone.wait_for_function(f"scrollY > {scrolled + 100}")
        assert chart.evaluate(state)[1:] == ranges


def test_the_page_and_its_charts_follow_dark_mode(tmp_path, page, show):
    outputs.write(sweep(tmp_path, 12))
    show(tmp_path / "report.html")

    def lightness():
        """The commonest of the first chart, and that of its axis's title."""
        grey = Image.open(io.BytesIO(page.locator(".plot").first.screenshot())).convert("L")
        title = page.locator(".xtitle").first.evaluate("(text) => getComputedStyle(text).fill")
        return max(grey.getcolors())[1], ImageColor.getcolor(title, "L")

    paper, ink = lightness()
    assert paper > 240 and ink < 60
    page.emulate_media(color_scheme="dark")
    paper, ink = lightness()
    assert paper < 40 and ink > 200


def test_one_sweep_gets_its_whole_report_under_any_name(tmp_path):
    record = sweep(tmp_path, 12)
    add(record, "failed", error="RuntimeError: the loss is NaN")
    outputs.write(record)
    assert cli.main(["report", str(tmp_path), "-o", str(tmp_path / "x.html")]) == 0
    assert (tmp_path / "x.html").read_bytes() == (tmp_path / "report.html").read_bytes()


def test_the_results_per_class_can_be_sorted_by_recall(tmp_path, page, show):
    record = sweep(tmp_path)
    labels = np.arange(6000) % 10
    record.launches[-1] = record.launches[-1].model_copy(update={"labels": pack(labels)})
    errors = (labels == 7) & (np.arange(6000) < 1500)  # a quarter of the sevens are called 8
    record.trials[:] = [add(record).model_copy(update={"errors": pack(errors.astype(int))})]
    outputs.write(record)
    show(tmp_path / "report.html")
    rows = page.locator("#classes tbody tr")
    assert rows.nth(8).inner_text().split() == ["8", "600", "100.0%", "80.0%"]
    page.get_by_role("button", name="recall").click()
    assert rows.first.inner_text().split() == ["7", "600", "75.0%", "100.0%"]
