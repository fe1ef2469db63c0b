"""The useful band: the scores that someone might settle for. Displays open on it."""

import math

from dctppdc.config.metrics import SCORES
from dctppdc.results.answer import Recommendation
from dctppdc.results.evidence import ScoredRows
from dctppdc.results.record import Record

# The band reaches this share of the way from the best score down to guessing, or `_LEAST_DEPTH`.
_SHARE, _LEAST_DEPTH = 0.15, 0.05


def floor(record: Record, answer: Recommendation | None, score: str | None = None) -> float:
    """The band's worst score. It takes in the recommended trial and the best raw one."""
    name = score or record.spec.score
    own, guess = SCORES[name], guessing(record, name)
    if answer is None:
        return 0.0 if own.is_share else guess
    best = max((trial.metrics[name] for trial in record.complete), key=own.merit)
    edges = [own.worse(best, _LEAST_DEPTH), best + _SHARE * (guess - best), answer.metrics[name]]
    edges += [record.trials[answer.against_raw.trial].metrics[name]] if answer.against_raw else []
    return max(0.0 if own.is_share else -math.inf, min(edges, key=own.merit))


def guessing(record: Record, score: str) -> float:
    return SCORES[score].merit(ScoredRows(record, score).guessing[0])
