"""The sweep's one answer. It is written to `recommendation.json`, which every display reads."""

import math

import numpy as np
from pydantic import ValidationError

from dctppdc.config.tasks import TASKS
from dctppdc.files import replacing
from dctppdc.results import sentences
from dctppdc.results.answer import AgainstRaw, ClassResult, Recommendation
from dctppdc.results.baseline import baselines
from dctppdc.results.decision import Decision, decide
from dctppdc.results.evidence import ScoredRows
from dctppdc.results.kept import kept_by
from dctppdc.results.packing import unpack
from dctppdc.results.record import Record, Trial
from dctppdc.results.savings import savings

FILE = "recommendation.json"
_VISIBLE = 0.001  # the least difference that a sentence shows
_LEAST_UNCLEAR = 0.005  # a difference that the rows cannot resolve matters from this size on
_CONTRADICTION_Z = 2.58  # 0.5% on one side; with a rare class the true rate is nearer 2%


def recommend(record: Record) -> Recommendation | None:
    """The published answer, or else what it would be. None if no trial is complete."""
    try:
        stored = Recommendation.model_validate_json((record.folder / FILE).read_bytes())
    except (OSError, ValidationError):
        return _decide(record)
    return stored if stored.record == record.state else _decide(record)


def publish(record: Record) -> Recommendation | None:
    if answer := _decide(record):
        with replacing(record.folder / FILE) as path:
            path.write_text(answer.model_dump_json(indent=2), encoding="utf-8")
    return answer


def _decide(record: Record) -> Recommendation | None:
    if not (decision := decide(record)):
        return None
    spec, data, options, chosen = record.spec, record.data, decision.options, decision.chosen
    rows, scores, chooser = decision.rows, decision.scores, decision.chooser
    expected, best = decision.estimate(decision.bar), int(scores.argmax())
    trial, error = options[chosen].trial, rows.error(decision.influence[chosen])
    score, signed = rows.score, rows.score.merit  # it undoes the sign of a merit too
    references, against_raw = {"guessing": signed(rows.guessing[0])}, None
    if chooser.is_raw.any():
        raw, raw_expected = decision.best(chooser.is_raw)
        references["raw"] = signed(float(scores[raw]))
        if raw != chosen:
            gain, margin = signed(expected - raw_expected), decision.margin(chosen, raw)
            interval = gain - margin, gain + margin
            against_raw = AgainstRaw(
                trial=options[raw].trial.trial, difference=gain, interval=interval
            )
    models = {n: each for n, each in record.references.items() if spec.score in each.metrics}
    kept, shuffled = kept_by(trial, record), record.checks.get(("shuffled", trial.trial))
    keeps_score = decision.keeps_score(chosen, decision.bar)
    keeps_score &= not (data.no_estimate and spec.score in spec.require)
    answer = Recommendation(
        record=record.state,
        trial=trial.trial,
        settings=trial.settings,
        metrics=trial.metrics,
        score=spec.score,
        estimate=None if data.no_estimate else signed(expected),
        interval=None
        if data.no_estimate
        else rows.interval(signed(expected), scores[chosen], error),
        estimate_for=data.estimate_for,
        shuffled=shuffled.metrics.get(spec.score) if shuffled else None,
        references=references | {name: each.metrics[spec.score] for name, each in models.items()},
        inputs=kept.needed if kept else None,
        steadiness=kept.steadiness if kept else None,
        against_raw=against_raw,
        savings=savings(trial, baselines(record, decision), record),
        classes=_classes(record, trial, rows),
        meets_requirements=bool(chooser.affordable[chosen] and keeps_score),
        beats_guessing=decision.beats_guessing(chosen, decision.bar),
        summary=[],
    )
    if data.no_estimate:
        first: str | None = sentences.no_estimate(data.no_estimate)
    elif answer.beats_guessing:
        first = _unclear(decision, best)
    else:
        first = sentences.only_guessing(answer, spec, bool(chooser.affordable.all()))
    top = signed(scores[best])
    visible = scores[best] + _VISIBLE * score.unit(top)
    stronger = [each for each in models.values() if spec.merit(each.metrics) >= visible]
    contradicted = not data.no_estimate and _contradicted(record, trial, expected, rows, error)
    summary = [
        first,
        sentences.choice(answer, spec),
        sentences.shuffled(answer),
        data.caveat,
        sentences.rule(
            answer,
            spec,
            None if chooser.affordable[best] else options[best],
            bool(decision.bar > -np.inf),
        ),
        sentences.failures(record),
        sentences.saving(answer),
        sentences.against_raw(answer),
        sentences.kept_inputs(kept) if kept else sentences.every_input(answer, record),
        sentences.stronger_reference(stronger, top, record),
        sentences.contradiction(answer) if contradicted else None,
    ]
    return answer.model_copy(update={"summary": [each for each in summary if each]})


def _unclear(decision: Decision, best: int) -> str | None:
    """Says so if the rows are too few to show a difference the size of the tolerance."""
    margins = np.array([decision.margin(best, other) for other in range(len(decision.scores))])
    tied = decision.scores[best] - decision.scores <= margins
    tied[best] = False
    score = decision.rows.score
    least = max(decision.spec.tolerance, _LEAST_UNCLEAR) * score.unit(
        score.merit(decision.scores[best])
    )
    if not tied.any() or (margin := float(np.median(margins[tied]))) <= least:
        return None
    return sentences.unclear(len(decision.rows.labels), int(tied.sum()) + 1, margin, score)


def _contradicted(
    record: Record, trial: Trial, estimate: float, rows: ScoredRows, error: float
) -> bool:
    """Whether the test rows score worse than chance and the tolerance can explain."""
    if (tested := trial.metrics.get(f"test_{rows.name}")) is None:
        return False
    stored = record.launches[-1].test_counts
    counts = unpack(stored) if stored else rows.counts * record.data.rows["test"] / len(rows.labels)
    worth, mean = rows.worth(rows.counts), (estimate + tested) / 2
    if rows.score.is_share:
        error = max(error, math.sqrt(mean * (1 - mean) / worth))
    noise = error * math.sqrt(1 + worth / rows.worth(counts))
    least = max(_CONTRADICTION_Z * noise, record.spec.tolerance * rows.score.unit(tested))
    return estimate - rows.score.merit(tested) > least


def _classes(record: Record, trial: Trial, rows: ScoredRows) -> list[ClassResult]:
    if not (trial.errors and TASKS[record.profile.task].probabilities):
        return []
    errors, names = unpack(trial.errors), record.data.schema_.classes
    right = np.bincount(rows.labels, errors == 0, len(names))
    named = np.bincount((rows.labels + errors) % len(names), minlength=len(names))
    return [
        ClassResult(
            name=name,
            rows=rows.counts[k],
            recall=right[k] / rows.counts[k] if rows.counts[k] else None,
            precision=right[k] / named[k] if named[k] else None,
        )
        for k, name in enumerate(names)
    ]
