"""The raw trials that a saving is measured against. They are never rounded."""

from dctppdc.config.declarations import Settings
from dctppdc.config.preprocessings import RAW
from dctppdc.results.decision import Decision
from dctppdc.results.evidence import Estimate
from dctppdc.results.record import Record, Trial

_ROUNDINGS, _ALL_BITS = ("bits", "weight_bits"), 32


def unrounded(settings: Settings) -> Settings:
    return settings | {name: _ALL_BITS for name in _ROUNDINGS if name in settings}


def _raw(decision: Decision) -> list[Estimate]:
    return [each for each in decision.options if each.trial.settings["preprocessing"] == RAW]


def _as_good(options: list[Estimate], decision: Decision) -> list[Estimate]:
    least = decision.scores[decision.chosen]
    return [each for each in options if decision.spec.merit(each.metrics) >= least]


def to_unround(decision: Decision) -> list[Trial]:
    """If all raw trials are rounded: the smallest that is as good as the choice, and the best."""
    raw = _raw(decision)
    if any(unrounded(each.trial.settings) == each.trial.settings for each in raw) or not raw:
        return []
    best = max(raw, key=lambda each: decision.spec.merit(each.metrics))
    smallest = min(_as_good(raw, decision) or [best], key=lambda e: e.metrics.get("parameters", 0))
    return [smallest.trial] if smallest is best else [smallest.trial, best.trial]


def baselines(record: Record, decision: Decision) -> dict[str, dict[str, float]]:
    """The metrics of each that is as good as the choice, or else of the best, by its description.

    None of them only guesses.
    """
    current, rows = {each.trial.trial for each in decision.options}, decision.rows
    merit = decision.spec.merit
    raw = [e for e in _raw(decision) if unrounded(e.trial.settings) == e.trial.settings]
    raw += [
        Estimate(run, run.metrics, [run])
        for run in record.checks.values()
        if run.kind == "unrounded" and run.status == "complete" and run.trial in current
    ]
    raw = [e for e in raw if rows.beats_guessing(merit(e.metrics), rows.mean_influence(e))]

    def name(each: Estimate) -> str:
        return f"raw trial {each.trial.trial}" + " unrounded" * (each.trial.kind == "unrounded")

    if as_good := _as_good(raw, decision):
        return {name(each): each.trial.metrics for each in as_good}
    best = sorted(raw, key=lambda each: merit(each.metrics))[-1:]
    return {f"{name(each)}, which scores lower": each.trial.metrics for each in best}
