"""The useful band: the scores that someone might settle for. Displays open on it."""

from dctppdc.results.answer import Recommendation
from dctppdc.results.evidence import ScoredRows
from dctppdc.results.record import Record

# The band reaches this share of the way from the best score down to guessing, or `_LEAST_DEPTH`.
_SHARE, _LEAST_DEPTH = 0.15, 0.05


def floor(record: Record, answer: Recommendation | None, score: str | None = None) -> float:
    """The band's lowest score. It takes in the recommended trial and the best raw one."""
    if answer is None:
        return 0.0
    score = score or answer.score
    best = max(trial.metrics[score] for trial in record.complete)
    depth = max(_LEAST_DEPTH, _SHARE * (best - guessing(record, score)))
    raw = [record.trials[answer.against_raw.trial].metrics[score]] if answer.against_raw else []
    return max(0.0, min(best - depth, answer.metrics[score], *raw))


def guessing(record: Record, score: str) -> float:
    return ScoredRows(record, score).guessing()[0]
