"""The trials as the page lists them: in its table, under the pointer and in its control."""

import html
from dataclasses import dataclass
from typing import Any

from dctppdc.config.metrics import METRICS, SCORES, show
from dctppdc.config.settings import SETTINGS, label
from dctppdc.files import shell_word
from dctppdc.report.chart import Chart, Sweep
from dctppdc.report.tables import repeated
from dctppdc.results.choice import estimates, staircase
from dctppdc.results.evidence import estimate
from dctppdc.results.front import front
from dctppdc.results.record import Record, Trial
from dctppdc.results.savings import amounts, plain, words


@dataclass(frozen=True)
class Cell:
    text: str
    order: float | None = None  # what a numeric column is sorted by


@dataclass(frozen=True)
class Row:
    cells: dict[str, Cell]  # by heading
    key: str = ""  # of its trial
    style: str = ""  # a class of page.css


def key(chart: Chart, sweep: Sweep, trial: Trial) -> str:
    return f"{[each.name for each in chart.sweeps].index(sweep.name)}/{trial.trial}"


def details(chart: Chart) -> dict[str, dict[str, Any]]:
    """By key, what page.js shows of each trial."""
    return {
        key(chart, sweep, trial): {
            "hover": _hover(chart, sweep, trial),
            "name": f"{_name(chart, sweep, trial)} ({label(trial.settings)})",
            "figures": _figures(chart, sweep.record, trial),
            "export": f"dctppdc export {shell_word(sweep.record.folder)} --trial {trial.trial}",
            "out": f"model_{trial.trial}",
        }
        for sweep in chart.sweeps
        for trial in sweep.record.complete
    }


def _name(chart: Chart, sweep: Sweep, trial: Trial) -> str:
    return f"Trial {trial.trial}" + (f" of {sweep.name}" if len(chart.sweeps) > 1 else "")


def _costs(chart: Chart) -> list[str]:
    return list(dict.fromkeys([*chart.panels, "features", "bytes_per_sample"]))


def _figures(chart: Chart, record: Record, trial: Trial) -> str:
    judged, score = estimate(record, trial), chart.score
    scored = amounts(trial.metrics, [score])
    if judged.is_repeated:
        scored += f" ({show(score, judged.metrics[score])} with fresh seeds)"
    return f"{scored}, {amounts(trial.metrics, _costs(chart))}"


def _hover(chart: Chart, sweep: Sweep, trial: Trial) -> str:
    """plotly.js reads tags and entities in every label."""
    metrics = [name for name in (chart.score, *_costs(chart)) if name in trial.metrics]
    title, *lines = (
        html.escape(line, quote=False)
        for line in (
            _name(chart, sweep, trial),
            *(f"{words(name).title}: {show(name, trial.metrics[name])}" for name in metrics),
            " ",
            *(f"{name}: {_setting(value)}" for name, value in trial.settings.items()),
        )
    )
    return "<br>".join([f"<b>{title}</b>", *lines])


def _setting(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def staircases(chart: Chart) -> dict[str, list[list[tuple[float, float, str]]]]:
    """By cost and sweep: rising merits, and the loss and key of the cheapest that keeps each."""
    found: dict[str, list[list[tuple[float, float, str]]]] = {cost: [] for cost in chart.panels}
    for sweep in chart.sweeps:
        spec, options = sweep.record.spec, estimates(sweep.record)
        # In a comparison the chart's score may not be this sweep's own.
        spec = spec.model_copy(update={"objectives": [chart.score, *spec.costs]})
        for cost in chart.panels if options else ():
            steps = [
                (score, METRICS[cost].loss(pick.metrics[cost]), key(chart, sweep, pick.trial))
                for score, pick in staircase(options, spec, cost)
                if cost in pick.metrics
            ]
            found[cost].append(steps)
    return found


def table(chart: Chart) -> list[Row]:
    """The trials that are on their sweep's front or recommended, the best first."""
    listed = []
    for sweep in chart.sweeps:
        record, chosen = sweep.record, [sweep.answer.trial] if sweep.answer else []
        numbers = [*(t.trial for t in front(record.current, record.spec.objectives)), *chosen]
        listed += [(sweep, record.trials[n], n in chosen) for n in dict.fromkeys(numbers)]
    listed.sort(key=lambda each: METRICS[chart.score].loss(each[1].metrics[chart.score]))
    every = [trial for series in chart.series for trial in series.trials]
    names = dict.fromkeys([*SETTINGS, *(name for trial in every for name in trial.settings)])
    varied = [
        name
        for name in names
        if any(name in trial.settings for _, trial, _ in listed)
        and len({trial.settings.get(name) for trial in every} - {None}) > 1
    ]
    metrics = [chart.score, f"test_{chart.score}", *_costs(chart)]
    metrics = [name for name in metrics if any(name in trial.metrics for _, trial, _ in listed)]
    has_repeats = any(sweep.record.repeats for sweep in chart.sweeps)
    rows = []
    for sweep, trial, recommended in listed:
        cells = {"trial": Cell(str(trial.trial), trial.trial)}
        if len(chart.sweeps) > 1:
            cells["sweep"] = Cell(sweep.name)
        cells["preprocessing"] = Cell(trial.settings["preprocessing"])
        for name in metrics:
            value = trial.metrics.get(name)
            cells[words(name).title] = Cell("" if value is None else show(name, value), value)
            if name == chart.score and has_repeats:
                cells["fresh seeds"] = _repeated(sweep.record, trial, name)
        for name in varied:
            value = trial.settings.get(name, "")
            taken = name not in SETTINGS and plain(name) in cells  # by one of ours
            heading = f"{name} (setting)" if taken else plain(name)
            cells[heading] = Cell(_setting(value), None if isinstance(value, str) else +value)
        in_band = SCORES[chart.score].reaches(trial.metrics[chart.score], chart.floor)
        style = "recommended" if recommended else "" if in_band else "muted"
        rows.append(Row(cells, key(chart, sweep, trial), style))
    return rows


def _repeated(record: Record, trial: Trial, score: str) -> Cell:
    found = repeated(record, trial, score)
    if (mean := found[f"{score}_mean"]) is None:
        return Cell("")
    spread = found[f"{score}_std"]
    size = f"{100 * (spread or 0):.2f}" if SCORES[score].is_share else f"{spread or 0:.2g}"
    return Cell(show(score, mean) + ("" if spread is None else f" ±{size}"), mean)
