"""Which of several sweeps scores best at equal cost."""

from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

import numpy as np

from dctppdc.config.metrics import METRICS, SCORES, TIMES, show
from dctppdc.config.tasks import TASKS
from dctppdc.errors import InputError
from dctppdc.results.choice import estimates, same_time
from dctppdc.results.evidence import Estimate, ScoredRows
from dctppdc.results.front import nondominated
from dctppdc.results.record import Record
from dctppdc.results.savings import in_values, plain, words


@dataclass(frozen=True)
class _Outcome:
    """At one budget."""

    budget: float
    winner: str | None  # None if the lead may be chance
    lead: float | None  # over the runner-up; None if no other sweep has a trial this cheap

    @property
    def kind(self) -> tuple[str | None, bool]:
        return self.winner, self.lead is None


def common_score(records: dict[str, Record]) -> str:
    """The sweeps' own score if they agree, and otherwise their task's first."""
    scores = {record.spec.score for record in records.values()}
    tasks = {record.profile.task for record in records.values()}
    if len(tasks) > 1:
        raise InputError("these sweeps have different tasks, so no score can compare them.")
    return scores.pop() if len(scores) == 1 else next(iter(TASKS[tasks.pop()].scores))


def cautions(records: dict[str, Record]) -> list[str]:
    said, every = [], records.values()
    if len({record.spec.score for record in every}) > 1:
        aims = ", ".join(f"{name} for {plain(each.spec.score)}" for name, each in records.items())
        common = plain(common_score(records))
        said.append(f"These sweeps are compared on {common}, but searched differently: {aims}.")
    if len({record.data.fingerprint for record in every}) > 1:
        said.append("These sweeps differ in their data or its split, so compare with care.")
    if len({next(iter(record.hosts), None) for record in every}) > 1:
        said.append("These sweeps ran on different machines, so their times are not comparable.")
    return said


def verdicts(records: dict[str, Record], floor: float) -> dict[str, list[str]]:
    """For each sweep's first cost, a verdict and the ranges of that cost behind it.

    Budgets at which no sweep scores `floor` are left out.
    """
    score, found = common_score(records), dict[str, list[str]]()
    options = {name: estimates(record) for name, record in records.items()}
    for cost in in_values(record.spec.costs[0] for record in records.values()):
        curves = {name: nondominated(each, (score, cost)) for name, each in options.items()}
        start = f"At equal {words(cost).title}"
        if lacking := [name for name, curve in curves.items() if not curve]:
            found[f"{start} there is no verdict: no trial of {lacking[0]} has that cost."] = []
            continue
        outcomes = _outcomes(records, curves, cost, floor)
        ranges = [
            _range(list(run), cost, score) for _, run in groupby(outcomes, attrgetter("kind"))
        ]
        found[f"{start}, {_verdict(outcomes, score)}."] = ranges
    return found


def _outcomes(
    records: dict[str, Record], curves: dict[str, list[Estimate]], cost: str, floor: float
) -> list[_Outcome]:
    """At each cost where some curve steps up, from the cheapest."""
    score, loss = common_score(records), METRICS[cost].loss
    rows = {name: ScoredRows(record, score) for name, record in records.items()}

    def fits(each: Estimate, budget: float) -> bool:
        if cost in TIMES:
            return bool(same_time(budget, each.metrics[cost]))
        return loss(each.metrics[cost]) <= loss(budget)

    steps = [each.metrics for curve in curves.values() for each in curve]
    outcomes = []
    for budget in sorted(
        {each[cost] for each in steps if SCORES[score].reaches(each[score], floor)}, key=loss
    ):
        best = {
            name: pick
            for name, curve in curves.items()
            if (pick := next((each for each in curve if fits(each, budget)), None))
        }
        first, *others = sorted(
            best, key=lambda name: METRICS[score].loss(best[name].metrics[score])
        )
        if not others:
            outcomes.append(_Outcome(budget, first, None))
            continue
        second = others[0]
        lead = abs(best[first].metrics[score] - best[second].metrics[score])
        ours, theirs = (rows[name].mean_influence(best[name]) for name in (first, second))
        paired = records[first].data.fingerprint == records[second].data.fingerprint
        influence = ours - theirs if paired and len(ours) == len(theirs) else np.r_[ours, theirs]
        outcomes.append(
            _Outcome(budget, first if lead > rows[first].margin(influence) else None, lead)
        )
    return outcomes


def _verdict(outcomes: list[_Outcome], score: str) -> str:
    wins = Counter(each.winner for each in outcomes if each.winner)
    if not wins:
        return f"no sweep wins on {plain(score)}: the differences may be chance"
    if len(wins) > 1:
        return f"the winner on {plain(score)} depends on the budget"
    [(winner, count)] = wins.items()
    where = "at every budget" if count == len(outcomes) else "at some budgets, and loses at none"
    return f"{winner} wins on {plain(score)} {where}"


def _range(run: list[_Outcome], cost: str, score: str) -> str:
    first, last = (show(cost, run[end].budget) for end in (0, -1))
    where = f"At {first}" if first == last else f"From {first} to {last}"
    leads = [each.lead for each in run if each.lead is not None]
    if not leads:
        return f"{where}, only {run[0].winner} has a trial this cheap."
    if run[0].winner is None:
        return f"{where}, the lead may be chance."
    by = " to ".join(dict.fromkeys(SCORES[score].gap(lead) for lead in (min(leads), max(leads))))
    return f"{where}, {run[0].winner} leads by {by}{SCORES[score].points}."
