"""What the trade-off charts show, whichever library draws them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

from dctppdc.config.metrics import METRICS, show
from dctppdc.config.preprocessings import PREPROCESSINGS, RAW
from dctppdc.report.axes import Axis, cost_axis, score_axis
from dctppdc.results.front import front
from dctppdc.results.recommendation import Recommendation
from dctppdc.results.record import Record, Trial

INK, MUTED, GRID, STAR = "#1c2430", "#667085", "#e8ebf0", "#f0e442"
# Okabe and Ito's colours, which stay distinct under colour blindness, after a grey for raw.
COLOURS = ("#4a5260", "#0072b2", "#cc79a7", "#009e73", "#e69f00", "#d55e00", "#56b4e9")
_SWEEP_COLOURS = [COLOURS[n] for n in (1, 5, 3, 2, 4, 6, 0)]  # the most distinct ones first
_POSITION_DIGITS = 5
MAIN_COSTS = ("total_seconds", "compression_ratio")


@dataclass(frozen=True)
class Series:
    """One preprocessing's trials or, in a comparison, one sweep's."""

    name: str
    colour: str
    complete: list[Trial]
    stopped: list[Trial]
    front: list[Trial]  # those on their sweep's front
    recommended: list[Trial]  # one at most


@dataclass(frozen=True)
class Baseline:
    at: float
    on_axis: bool
    caption: str
    side: str  # the caption goes on the costly side, where few trials score so badly


@dataclass(frozen=True)
class Chart:
    title: str
    subtitle: str
    warnings: list[str]
    series: list[Series]
    score: Axis
    costs: list[Axis]  # a panel each, the spec's own first
    baseline: float | None  # the score of always answering with the commonest class

    @property
    def main_costs(self) -> list[str]:
        return [cost.metric for cost in self.costs[: len(MAIN_COSTS)]]

    def places(self, trials: Sequence[Trial], cost: Axis) -> tuple[list[float], list[float]]:
        return (
            [round(cost.place(trial.metrics[cost.metric]), _POSITION_DIGITS) for trial in trials],
            [
                round(self.score.place(trial.metrics[self.score.metric]), _POSITION_DIGITS)
                for trial in trials
            ],
        )

    def drawable(self, trials: Sequence[Trial], cost: Axis) -> list[Trial]:
        return [t for t in trials if cost.metric in t.metrics and self.score.metric in t.metrics]

    def curve(self, series: Series, cost: Axis) -> list[Trial]:
        """The best that a series reaches at each cost."""
        return front(series.complete, (self.score.metric, cost.metric))

    def baseline_mark(self, cost: Axis) -> Baseline | None:
        if self.baseline is None:
            return None
        at, bottom = self.score.place(self.baseline), self.score.limits[0]
        caption = f"majority class: {show(self.score.metric, self.baseline)}"
        side = "left" if METRICS[cost.metric].maximize else "right"
        if at < bottom:
            return Baseline(bottom, False, f"{caption}, below this axis", side)
        return Baseline(at, True, caption, side)


def baseline(record: Record, score: str) -> float:
    if score == "roc_auc":
        return 0.5
    if score == "balanced_accuracy":
        return 1 / len(record.data.schema_.classes)
    return record.data.majority_accuracy


def of_sweep(record: Record, advice: Recommendation | None) -> Chart:
    colours = cycle(COLOURS[1:])
    series = [
        _series(name, COLOURS[0] if name == RAW else next(colours), trials, record, advice)
        for name in PREPROCESSINGS
        if (trials := [t for t in record.current if t.settings["preprocessing"] == name])
    ]
    return _chart(record.header.name, record.data.summary(), [record], series)


def of_sweeps(records: dict[str, Record], advice: dict[str, Recommendation | None]) -> Chart:
    """`records` and `advice` are keyed by the name to show."""
    series = [
        _series(name, colour, record.current, record, advice[name])
        for (name, record), colour in zip(records.items(), cycle(_SWEEP_COLOURS))
    ]
    data = "  |  ".join(dict.fromkeys(record.data.summary() for record in records.values()))
    return _chart(" vs ".join(records), data, list(records.values()), series)


def _series(
    name: str, colour: str, trials: list[Trial], record: Record, advice: Recommendation | None
) -> Series:
    best = {trial.trial for trial in front(record.current, record.spec.objectives)}
    return Series(
        name,
        colour,
        complete=[trial for trial in trials if trial.status == "complete"],
        stopped=[trial for trial in trials if trial.status == "stopped"],
        front=[trial for trial in trials if trial.trial in best],
        recommended=[trial for trial in trials if advice and trial.trial == advice.trial],
    )


def _chart(title: str, subtitle: str, records: list[Record], series: list[Series]) -> Chart:
    def values(metric: str) -> list[float]:
        trials = (trial for each in series for trial in (*each.complete, *each.stopped))
        return [trial.metrics[metric] for trial in trials if metric in trial.metrics]

    warnings = [
        f"{record.header.name} ran on the fallback {record.data.fallback}, because "
        f"{record.spec.data.source} could not be had. These are not results for "
        f"{record.spec.data.source}."
        for record in records
        if record.data.fallback
    ]
    score = records[0].spec.score
    chance: float | None = baseline(records[0], score)
    scores = values(score) or [baseline(records[0], score), 1.0]
    if len({record.data.fingerprint for record in records}) > 1:
        warnings.append("These sweeps differ in their data or its split, so compare with care.")
        chance = None
    elif chance is not None and chance > min(scores):
        scores.append(chance)
    costs = [*(cost for record in records for cost in record.spec.costs), *MAIN_COSTS]
    if any(t.settings.get("bits", 32) != 32 for each in series for t in each.complete):
        costs.append("bytes_per_sample")
    axes = [cost_axis(cost, values(cost)) for cost in dict.fromkeys(costs)]
    return Chart(title, subtitle, warnings, series, score_axis(score, scores), axes, chance)
