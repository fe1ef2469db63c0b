"""The report as one HTML file that needs no network."""

import base64
import json
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jinja2

from dctppdc.config.learners import is_own
from dctppdc.config.metrics import METRICS, SCORES, show
from dctppdc.config.preprocessings import RAW
from dctppdc.config.settings import compressor_settings, identity, label
from dctppdc.files import shell_word
from dctppdc.report import kept, plots, trials
from dctppdc.report.chart import Chart, Sweep
from dctppdc.report.style import COLOURS, MARKS
from dctppdc.report.trials import Cell, Row
from dctppdc.results import band
from dctppdc.results.decision import least_accepted
from dctppdc.results.front import front, spread
from dctppdc.results.kept import Kept, kept_by
from dctppdc.results.recommendation import ClassResult
from dctppdc.results.record import Record, Trial
from dctppdc.results.savings import amounts, in_values, plain, words
from dctppdc.results.sentences import references

_PREVIEWS = 8


def write(chart: Chart, path: Path) -> None:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    helpers = (show, plain, words, amounts, in_values, references, label, shell_word, is_own)
    page = templates.get_template("page.html").render(
        {helper.__name__: helper for helper in helpers},
        chart=chart,
        score=chart.score,
        marks=MARKS,
        judge=(judge := SCORES[chart.score]),
        tradeoffs=[plots.tradeoff(panel, chart) for panel in chart.panels.values()],
        table=trials.table(chart),
        script={
            "trials": trials.details(chart),
            "staircases": trials.staircases(chart),
            "least": _least(chart),
            "floor": judge.merit(chart.floor),
            "shown": judge.merit(100 if judge.is_share else 1),  # what a merit is multiplied by
        },
        provenance=[(sweep, _facts(sweep.record), _spec(sweep.record)) for sweep in chart.sweeps],
        **_sections(chart.sweeps[0], chart.floor) if len(chart.sweeps) == 1 else {},
    )
    plotly = find_spec("plotly")  # only its JavaScript is needed, so it is not imported
    assert plotly and plotly.origin
    library = Path(plotly.origin).with_name("package_data") / "plotly.min.js"
    # The library is added as bytes, since its 5 MB are slow to pass through a template.
    before, after = page.encode().split(b"<script id=plotly>")
    path.write_bytes(b"".join([before, b"<script>", library.read_bytes(), after]))


def _least(chart: Chart) -> float:
    """Where the control starts: at the lowest merit that a recommendation would accept."""
    own = [s.record for s in chart.sweeps if s.answer and s.answer.score == chart.score]
    return max(map(least_accepted, own), default=SCORES[chart.score].merit(chart.floor))


def _sections(sweep: Sweep, floor: float) -> dict[str, Any]:
    """What the report of one sweep has beyond a comparison."""
    record, failures = sweep.record, dict[str, list[Trial]]()
    for trial in record.current:
        if trial.status == "failed":
            failures.setdefault(trial.error or "No cause was recorded.", []).append(trial)
    score = record.spec.score
    useful = [t for t in record.complete if SCORES[score].reaches(t.metrics[score], floor)]
    pruned = _along_the_front(record, [t for t in useful if t.rounds], len(COLOURS))
    pictured = [
        trial
        for trial in useful
        if trial.settings["preprocessing"] != RAW and record.preview(trial.trial).is_file()
    ]
    shown = _along_the_front(record, pictured, _PREVIEWS)
    chosen = record.trials[sweep.answer.trial] if sweep.answer else None
    if chosen and chosen in pictured and chosen not in shown:
        shown = [chosen, *_along_the_front(record, pictured, _PREVIEWS - 1)]
        shown.sort(key=lambda trial: trial.metrics["compression_ratio"])
    choice = _choice_of_inputs(record, chosen)
    return {
        "record": record,
        "answer": sweep.answer,
        "classes": [_class_row(each) for each in sweep.answer.classes] if sweep.answer else [],
        "previews": [
            (trial, base64.b64encode(record.preview(trial.trial).read_bytes()).decode())
            for trial in shown
        ],
        "pruned": list(zip(pruned, COLOURS, strict=False)),
        "rounds": plots.rounds(pruned) if pruned else [],
        "failures": failures,
        "choice": choice and (*choice, kept.draw(choice[1], record)),
    }


def _class_row(result: ClassResult) -> Row:
    cells = {"class": Cell(str(result.name)), "rows": Cell(f"{result.rows:,}", result.rows)}
    for name, share in (("recall", result.recall), ("precision", result.precision)):
        cells[name] = Cell("" if share is None else f"{share:.1%}", share)
    return Row(cells)


def _choice_of_inputs(record: Record, chosen: Trial | None) -> tuple[Trial, Kept] | None:
    """The recommended trial's or, if that needs them all, the best-scoring trial's with fewer."""
    by_score = sorted(record.complete, key=lambda trial: -record.spec.merit(trial.metrics))
    trials = [chosen, *by_score] if chosen else []
    return next(((t, found) for t in trials if (found := kept_by(t, record))), None)


def _along_the_front(record: Record, trials: list[Trial], most: int) -> list[Trial]:
    """Trials with distinct compressors, from the least compressed to the most."""
    best = front(trials, (record.spec.score, "compression_ratio"))
    return spread(list({identity(compressor_settings(t.settings)): t for t in best}.values()), most)


def _spec(record: Record) -> str:
    return json.dumps(record.spec.model_dump(exclude_none=True), indent=2, ensure_ascii=False)


def _facts(record: Record) -> dict[str, str]:
    spec, launches, score = record.spec, record.launches, record.spec.score
    counts = Counter[str](trial.status for trial in record.current)
    if aside := len(record.trials) - len(record.current):
        counts["earlier ones that do not count for this spec (see trials.parquet)"] = aside
    started = datetime.fromtimestamp(launches[0].started, UTC)
    return {
        "Data": record.data.summary(),
        "Fingerprint": record.data.fingerprint,
        "Guessing": f"{show(score, band.guessing(record, score))} {plain(score)}",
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
