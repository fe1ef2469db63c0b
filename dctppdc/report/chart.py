"""The trade-off charts, described once. `picture` and `plots` only translate the description."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, cycle

from dctppdc.config.declarations import Score
from dctppdc.config.metrics import SCORES
from dctppdc.config.preprocessings import PREPROCESSINGS
from dctppdc.config.settings import label
from dctppdc.data.wording import counted
from dctppdc.report.axes import Axis, cost_axis, score_axis
from dctppdc.report.style import COLOURS, MUTED, STAR, colour_of
from dctppdc.results import band, comparison
from dctppdc.results.answer import Recommendation
from dctppdc.results.front import front
from dctppdc.results.record import Record, Trial
from dctppdc.results.savings import plain

MAIN_COSTS = ("total_seconds", "compression_ratio")
_POSITION_DIGITS = 5


@dataclass(frozen=True)
class Sweep:
    name: str  # to show
    record: Record
    answer: Recommendation | None


@dataclass(frozen=True)
class Series:
    """One preprocessing's complete trials or, in a comparison, one sweep's."""

    name: str
    colour: str
    sweep: Sweep
    trials: list[Trial]
    star: str  # the colour of its recommended trial


@dataclass(frozen=True)
class Layer:
    """Points of one series that are drawn alike, at positions on the axes."""

    mark: str  # a key of `MARKS`
    colour: str
    series: Series
    trials: list[Trial]
    x: list[float]
    y: list[float]


@dataclass(frozen=True)
class Rule:
    """A line across every panel, at the score of guessing or of the best reference model."""

    mark: str
    name: str
    score: float


@dataclass(frozen=True)
class View:
    x: Axis
    y: Axis


@dataclass(frozen=True)
class Panel:
    layers: list[Layer]  # the lowest first
    band: View  # what it opens on
    whole: View  # with every trial. Both views place a value alike


@dataclass(frozen=True)
class Key:
    """An entry of the legend."""

    mark: str
    colour: str
    text: str


@dataclass(frozen=True)
class Chart:
    title: str
    subtitle: str
    warnings: list[str]
    verdicts: dict[str, list[str]]  # in a comparison, as `comparison.verdicts` gives them
    sweeps: list[Sweep]
    score: str
    floor: float  # of the useful band
    series: list[Series]
    panels: dict[str, Panel]  # by cost, the spec's own first
    rules: list[Rule]
    legend: list[Key]  # a line per series, in their order, and then the marks
    left_out: str  # a sentence about the trials that the band does not show, or ""


def describe(sweeps: Sequence[Sweep]) -> Chart:
    """One sweep gets a series per preprocessing, and several get a series each."""
    records = {sweep.name: sweep.record for sweep in sweeps}
    score, series = comparison.common_score(records), _series(sweeps)
    trials = [trial for each in series for trial in each.trials]
    judge, floors = (
        SCORES[score],
        [band.floor(s.record, s.answer, score) for s in sweeps if s.answer],
    )
    floor = min(floors or [band.floor(sweeps[0].record, None, score)], key=judge.merit)
    useful = [trial for trial in trials if judge.reaches(trial.metrics[score], floor)]
    rules = _rules(sweeps, score)
    lines = [rule.score for rule in rules]
    # A rule above every trial belongs to both views, so that they place values alike.
    top = [line for line in lines if judge.reaches(line, floor)] if trials else [0.0, 1.0]
    scores = [
        score_axis(score, [*_values(useful, score), *top]),
        score_axis(score, [*_values(trials, score), *top, *lines]),
    ]
    own = [sweep.record.spec.costs for sweep in sweeps]
    costs = [*(each[0] for each in own), *chain(*own), *MAIN_COSTS]
    if any(trial.settings.get("bits", 32) != 32 for trial in trials):
        costs.append("bytes_per_sample")
    panels = {}
    for cost in dict.fromkeys(costs):
        every = _values(trials, cost)
        opened = View(cost_axis(cost, _values(useful, cost), every), scores[0])
        whole = View(cost_axis(cost, every, every), scores[1])
        panels[cost] = Panel(_layers(series, whole), opened, whole)
    return Chart(
        title=" vs ".join(records),
        subtitle="  |  ".join(dict.fromkeys(each.data.summary() for each in records.values())),
        warnings=[*_fallbacks(sweeps), *comparison.cautions(records)],
        verdicts=comparison.verdicts(records, floor) if len(sweeps) > 1 else {},
        sweeps=list(sweeps),
        score=score,
        floor=floor,
        series=series,
        panels=panels,
        rules=rules,
        legend=_legend(series, rules, sweeps, judge),
        left_out=_left_out(sweeps, len(trials) - len(useful), floor, judge),
    )


def _values(trials: Sequence[Trial], metric: str) -> list[float]:
    return [trial.metrics[metric] for trial in trials if metric in trial.metrics]


def _series(sweeps: Sequence[Sweep]) -> list[Series]:
    if len(sweeps) > 1:
        return [
            Series(sweep.name, colour, sweep, sweep.record.complete, colour)
            for sweep, colour in zip(sweeps, cycle(COLOURS))
        ]
    [sweep] = sweeps
    recorded = (trial.settings["preprocessing"] for trial in sweep.record.complete)
    return [
        Series(name, colour_of(name), sweep, trials, STAR)
        for name in dict.fromkeys([*PREPROCESSINGS, *recorded])
        if (trials := [t for t in sweep.record.complete if t.settings["preprocessing"] == name])
    ]


def _rules(sweeps: Sequence[Sweep], score: str) -> list[Rule]:
    """There are none unless the sweeps scored the same rows."""
    if len({sweep.record.data.fingerprint for sweep in sweeps}) > 1:
        return []
    record = sweeps[0].record
    models = [
        Rule("reference", plain(name), model.metrics[score])
        for name, model in record.references.items()
        if score in model.metrics
    ]
    best = sorted(models, key=lambda rule: SCORES[score].merit(rule.score))[-1:]
    return [*best, Rule("guessing", "guessing", band.guessing(record, score))]


def _layers(series: Sequence[Series], view: View) -> list[Layer]:
    """A curve joins the best that its series reaches at each cost."""
    score, cost = view.y.metric, view.x.metric
    sweeps = {each.sweep.name: each.sweep.record for each in series}
    fronts = {n: {t.trial for t in front(r.current, r.spec.objectives)} for n, r in sweeps.items()}

    def marked(mark: str, each: Series) -> list[Trial]:
        answer, trials = each.sweep.answer, [t for t in each.trials if cost in t.metrics]
        match mark:
            case "curve":
                return front(trials, (score, cost))
            case "front":
                return [trial for trial in trials if trial.trial in fronts[each.sweep.name]]
            case "recommended":
                return [trial for trial in trials if answer and trial.trial == answer.trial]
        return trials

    def places(trials: list[Trial], axis: Axis) -> list[float]:
        return [round(axis.place(trial.metrics[axis.metric]), _POSITION_DIGITS) for trial in trials]

    return [
        Layer(
            mark,
            each.star if mark == "recommended" else each.colour,
            each,
            trials,
            places(trials, view.x),
            places(trials, view.y),
        )
        for mark in ("curve", "complete", "front", "recommended")
        for each in series
        if (trials := marked(mark, each))
    ]


def _legend(
    series: Sequence[Series], rules: Sequence[Rule], sweeps: Sequence[Sweep], score: Score
) -> list[Key]:
    keys = [Key("curve", each.colour, each.name) for each in series]
    if answers := [sweep.answer for sweep in sweeps if sweep.answer]:
        star = Key("recommended", STAR, f"recommended: {label(answers[0].settings)}")
        if len(sweeps) > 1:
            star = Key("recommended", MUTED, "recommended")
        keys += [Key("front", MUTED, "on the front"), star]
    return keys + [
        Key(rule.mark, MUTED, f"{rule.name} {score.brief(rule.score)}") for rule in rules
    ]


def _fallbacks(sweeps: Sequence[Sweep]) -> list[str]:
    return [
        f"{sweep.name} ran on the fallback {sweep.record.data.fallback}, because {source} could "
        f"not be had. These are not results for {source}."
        for sweep in sweeps
        if sweep.record.data.fallback and (source := sweep.record.spec.data.source)
    ]


def _left_out(sweeps: Sequence[Sweep], below: int, floor: float, score: Score) -> str:
    """A stopped trial has neither its final score nor its time, so it is never drawn."""
    stopped = sum(trial.status == "stopped" for sweep in sweeps for trial in sweep.record.current)
    beyond = f"{'below' if score.maximize else 'above'} {score.brief(floor)}"
    counts = {beyond: below, "that stopped early": stopped}
    parts = [f"{counted(count, 'trial')} {what}" for what, count in counts.items() if count]
    return f"Not shown: {' and '.join(parts)}." if parts else ""
