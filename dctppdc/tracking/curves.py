"""The runs that stand for curves. MLflow draws a line, a colour and a legend entry for each run."""

import time
from collections.abc import Sequence

from mlflow.entities import Run

from dctppdc.config.metrics import METRICS, SCORES
from dctppdc.report.style import COLOURS, colour_of
from dctppdc.results.answer import Recommendation
from dctppdc.results.front import front
from dctppdc.results.record import Record, Trial
from dctppdc.tracking.derived import Derived, Point, digest
from dctppdc.tracking.runs import COLOUR_TAG, RECOMMENDED_COLOUR

# Which chart a curve is in: `OWN` for that of its sweep, or the `group` of sweeps that it joins.
GROUP_TAG, OWN = "dctppdc.chart", "own"
_SHORTEST_POINTER = 0.01  # in the score
_COSTS = [name for name, each in METRICS.items() if each.choosable and name not in SCORES]
_Lines = dict[str, list[tuple[float, float]]]  # for each cost, points of that cost and the score


def axes(score: str, cost: str) -> tuple[str, str]:
    """The metrics for x and y. A point has both at one step."""
    return f"curve/{cost}", f"curve/{score}_by_{cost}"


def group(record: Record) -> str:
    """It is the same for sweeps whose curves can be compared."""
    data = record.data
    return digest(data.source, data.schema_.classes, record.spec.score)


def of(record: Record, answer: Recommendation, floor: float, others: list[Run]) -> list[Derived]:
    """The curves that reach the score `floor`. `others` are those of the `group`'s other sweeps."""
    score = record.spec.score
    judge = SCORES[score]
    shown = [trial for trial in record.complete if judge.reaches(trial.metrics[score], floor)]
    chosen = record.trials[answer.trial].metrics
    feet = judge.worse(chosen[score], _SHORTEST_POINTER), *(t.metrics[score] for t in shown)
    foot = min(feet, key=judge.merit)

    def curve(role: str, name: str, colour: str, lines: _Lines, chart: str = OWN) -> Derived:
        points: list[Point] = [
            (metric, step, value)
            for cost, line in lines.items()
            for step, point in enumerate(line)
            for metric, value in zip(axes(score, cost), point, strict=True)
        ]
        return Derived(role, name, {"curve": role, GROUP_TAG: chart}, points, {COLOUR_TAG: colour})

    # MLflow has one size and shape of marker, so an upright line points to the recommended trial.
    pointer = {c: [(chosen[c], foot), (chosen[c], chosen[score])] for c in _COSTS if c in chosen}
    name = f"recommended: trial {answer.trial}"
    curves = [curve("recommended", name, RECOMMENDED_COLOUR, pointer)]
    for name in sorted({trial.settings["preprocessing"] for trial in shown}):
        trials = [trial for trial in shown if trial.settings["preprocessing"] == name]
        curves.append(curve(name, name, colour_of(name), _fronts(trials, score)))
    name, colour = _unlike(others, record)
    return [*curves, curve("sweep", name, colour, _fronts(shown, score), group(record))]


def _unlike(others: list[Run], record: Record) -> tuple[str, str]:
    """A name and a colour that tell the sweep's curve from the others."""
    name, used = record.header.name, [run.data.tags.get(COLOUR_TAG) for run in others]
    if name in [run.info.run_name for run in others]:
        name += time.strftime(" of %Y-%m-%d %H:%M:%S", time.localtime(record.launches[0].started))
    return name, min(COLOURS, key=used.count)


def _fronts(trials: Sequence[Trial], score: str) -> _Lines:
    """The trials that have the best score at their cost."""
    return {
        cost: sorted({(t.metrics[cost], t.metrics[score]) for t in front(trials, (score, cost))})
        for cost in _COSTS
    }
