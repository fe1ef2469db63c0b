"""The report as one HTML file that needs no network."""

import base64
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jinja2

from dctppdc.config.metrics import METRICS, show
from dctppdc.config.preprocessings import RAW
from dctppdc.config.settings import SETTINGS, compressor_settings, identity, label
from dctppdc.report import kept, plots
from dctppdc.report.chart import COLOURS, Chart, baseline
from dctppdc.report.importance import importance
from dctppdc.report.tables import repeated
from dctppdc.results.front import front
from dctppdc.results.kept import Kept, kept_by
from dctppdc.results.recommendation import Recommendation
from dctppdc.results.record import Record, Trial
from dctppdc.results.sentences import plain, references

_PREVIEWS, _ROUND_CURVES = 8, len(COLOURS) - 1
_TITLE_END, _HEAD_BYTES = b": trade-off report</title>\n<style>", 1 << 16  # as in page.html
_CAPTIONS = {
    "total_seconds": "to preprocess and train",
    "compression_ratio": "compression",
    "bytes_per_sample": "per sample",
    "model_bytes": "in the model",
    "inputs": "inputs to measure",
}


@dataclass(frozen=True)
class Cell:
    text: str
    order: float | None = None  # what a numeric column is sorted by


def of_sweep(path: Path, chart: Chart, record: Record, advice: Recommendation | None) -> None:
    score = record.spec.score
    failures: dict[str, list[Trial]] = {}
    for trial in record.current:
        if trial.status == "failed":
            failures.setdefault(trial.error or "No cause was recorded.", []).append(trial)
    shares = {metric: importance(record.complete, metric) for metric in (score, *chart.main_costs)}
    pruned = _along_the_front(record, [t for t in record.complete if t.rounds], _ROUND_CURVES)
    pictured = [
        trial
        for trial in record.complete
        if trial.settings["preprocessing"] != RAW and record.preview(trial.trial).is_file()
    ]
    shown = _along_the_front(record, pictured, _PREVIEWS)
    chosen = record.trials[advice.trial] if advice else None
    if chosen and chosen in pictured and chosen not in shown:
        shown = [chosen, *_along_the_front(record, pictured, _PREVIEWS - 1)]
        shown.sort(key=lambda trial: trial.metrics["compression_ratio"])
    choice = _choice_of_inputs(record, chosen)
    _render(
        path,
        chart,
        {record.header.name: record},
        {record.header.name: advice},
        shares=shares,
        signals=record.profile.kind == "signal",
        mattered=sorted(shares[score], key=lambda name: -shares[score][name]),
        previews=[
            (trial, base64.b64encode(record.preview(trial.trial).read_bytes()).decode())
            for trial in shown
        ],
        pruned=list(zip(pruned, COLOURS[1:], strict=False)),
        rounds=plots.rounds(pruned) if pruned else [],
        failures=failures,
        choice=choice and (*choice, kept.draw(choice[1], record)),
    )


def of_sweeps(
    path: Path, chart: Chart, records: dict[str, Record], advice: dict[str, Recommendation | None]
) -> None:
    _render(path, chart, records, advice)


def recognises(path: Path) -> bool:
    with path.open("rb") as file:
        return _TITLE_END in file.read(_HEAD_BYTES)


def _render(
    path: Path,
    chart: Chart,
    records: dict[str, Record],
    advice: dict[str, Recommendation | None],
    **sections: Any,
) -> None:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("page.html").render(
        chart=chart,
        score=chart.score.metric,
        advice=advice,
        tradeoffs=[plots.tradeoff(chart, cost) for cost in chart.costs],
        hovers=plots.hovers(chart),
        table=_front_table(chart, records),
        records=records,
        facts={name: _facts(record, chart.score.metric) for name, record in records.items()},
        specs={
            name: json.dumps(
                record.spec.model_dump(exclude_none=True), indent=2, ensure_ascii=False
            )
            for name, record in records.items()
        },
        show=show,
        captions=_CAPTIONS,
        plain=plain,
        references=references,
        label=label,
        **sections,
    )
    plotly = find_spec("plotly")  # only its JavaScript is needed, so it is not imported
    assert plotly and plotly.origin
    library = Path(plotly.origin).with_name("package_data") / "plotly.min.js"
    # The library is added as bytes, since its 5 MB are slow to pass through a template.
    before, after = page.encode().split(b"<script id=plotly>")
    path.write_bytes(b"".join([before, b"<script>", library.read_bytes(), after]))


def _choice_of_inputs(record: Record, chosen: Trial | None) -> tuple[Trial, Kept] | None:
    """The recommended trial's or, if that needs them all, the best-scoring trial's with fewer."""
    by_score = sorted(record.complete, key=lambda trial: -trial.metrics[record.spec.score])
    trials = [chosen, *by_score] if chosen else []
    return next(((t, found) for t in trials if (found := kept_by(t, record))), None)


def _along_the_front(record: Record, trials: list[Trial], most: int) -> list[Trial]:
    """Trials with distinct compressors, from the least compressed to the most."""
    best = front(trials, (record.spec.score, "compression_ratio"))
    distinct = list({identity(compressor_settings(t.settings)): t for t in best}.values())
    if len(distinct) <= most:
        return distinct
    return [distinct[round(n * (len(distinct) - 1) / (most - 1))] for n in range(most)]


def _front_table(chart: Chart, records: dict[str, Record]) -> list[tuple[bool, dict[str, Cell]]]:
    """Per trial on a front or recommended: whether it is recommended, and its cells."""
    score = chart.score.metric
    listed = [
        (series, trial)
        for series in chart.series
        for trial in {t.trial: t for t in (*series.front, *series.recommended)}.values()
    ]
    listed.sort(key=lambda each: -each[1].metrics[score])
    every = [trial for record in records.values() for trial in record.complete]
    names = dict.fromkeys([*SETTINGS, *(name for trial in every for name in trial.settings)])
    varied = [
        name
        for name in names
        if any(name in trial.settings for _, trial in listed)
        and len({trial.settings.get(name) for trial in every} - {None}) > 1
    ]
    metrics = [score, f"test_{score}", *(cost.metric for cost in chart.costs), "features"]
    table = []
    for series, trial in listed:
        record = records[series.name] if len(records) > 1 else next(iter(records.values()))
        cells = {"sweep": Cell(series.name)} if len(records) > 1 else {}
        cells["trial"] = Cell(str(trial.trial), trial.trial)
        cells["preprocessing"] = Cell(trial.settings["preprocessing"])
        for name in metrics:
            value = trial.metrics.get(name)
            cells[name] = Cell("" if value is None else show(name, value), value)
            if name == score and any(each.repeats for each in records.values()):
                cells["fresh seeds"] = _repeated(record, trial, score)
        for name in varied:
            value = trial.settings.get(name, "")
            cells[name] = Cell(plots.setting(value), None if isinstance(value, str) else +value)
        table.append((trial in series.recommended, cells))
    return table


def _repeated(record: Record, trial: Trial, score: str) -> Cell:
    found = repeated(record, trial)
    if (mean := found.get(f"{score}_mean")) is None:
        return Cell("")
    spread = found[f"{score}_std"]
    return Cell(show(score, mean) + ("" if spread is None else f" ±{100 * spread:.2f}"), mean)


def _facts(record: Record, score: str) -> dict[str, str]:
    spec, launches = record.spec, record.launches
    counts = Counter[str](trial.status for trial in record.current)
    if aside := len(record.trials) - len(record.current):
        counts["earlier ones that do not count for this spec (see trials.parquet)"] = aside
    started = datetime.fromtimestamp(launches[0].started, UTC)
    return {
        "Data": record.data.summary(),
        "Fingerprint": record.data.fingerprint,
        "Majority class": f"{show(score, baseline(record, score))} {score.replace('_', ' ')}",
        "Trials": ", ".join(f"{count:,} {status}" for status, count in counts.items()) or "none",
        "Objectives": _listed(
            [f"{'most' if METRICS[name].maximize else 'least'} {name}" for name in spec.objectives]
        ),
        "Search": f"{spec.search}, seed {spec.seed}",
        "Started": f"{started:%Y-%m-%d %H:%M} UTC",
        "Machines": _listed(sorted({trial.host for trial in record.trials if trial.host})),
        "Versions": _listed([f"{name} {number}" for name, number in launches[-1].versions.items()]),
    }


def _listed(items: Sequence[str]) -> str:
    return ", ".join(items) or "none"
