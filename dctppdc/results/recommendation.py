"""The sweep's one answer. It is written to `recommendation.json`, which every display reads."""

import math
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from dctppdc.data.schema import Label
from dctppdc.files import replacing
from dctppdc.results import sentences
from dctppdc.results.choice import Chooser, best_of, estimates
from dctppdc.results.evidence import Estimate, ScoredRows
from dctppdc.results.kept import kept_by
from dctppdc.results.packing import unpack
from dctppdc.results.record import Record, Trial
from dctppdc.results.savings import Saving, savings

FILE, FORMAT = "recommendation.json", 1
_BOOTSTRAPS = 500
_VISIBLE = 0.001  # the least difference that a sentence shows
_LEAST_UNCLEAR = 0.005  # a difference that the rows cannot resolve matters from this size on
_CONTRADICTION_Z = 2.58  # 0.5% on one side; with a rare class the true rate is nearer 2%


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings")


class AgainstRaw(_Part):
    trial: int  # the best raw one
    difference: float  # in the score, on the same rows and corrected as `estimate` is
    interval: tuple[float, float]


class ClassResult(_Part):
    name: Label
    rows: int
    recall: float | None
    precision: float | None


class Recommendation(_Part):
    format: int = FORMAT
    record: str  # the sweep's id and the number of lines that this was drawn from
    trial: int
    settings: dict[str, Any]
    metrics: dict[str, float]
    score: str
    estimate: float
    interval: tuple[float, float]
    references: dict[str, float]  # guessing, raw, and the reference models
    inputs: list[str] | None = None  # as `Kept.needed`
    # Each kept input, the most useful first, and the share of the folds that chose it too.
    steadiness: dict[str, float] | None = None
    against_raw: AgainstRaw | None
    savings: list[Saving]
    classes: list[ClassResult]
    meets_requirements: bool
    beats_guessing: bool
    summary: list[str]  # sentences, the most important first

    @property
    def sound(self) -> bool:
        return self.meets_requirements and self.beats_guessing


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


class _Analysis:
    """The choice, and the same choice made again on resampled rows.

    Each bootstrap picks by the rows that it drew, and scores its pick on the others. The mean of
    those scores is free of the winner's luck (Tsamardinos, Greasidou and Borboudakis, 2018).
    """

    def __init__(self, record: Record, options: list[Estimate]) -> None:
        self.rows, self.chooser = (
            ScoredRows(record, record.spec.score),
            Chooser(options, record.spec),
        )
        self.scores = self.chooser.scores
        self.influence = np.array([self.rows.mean_influence(each) for each in options])
        blocks = self.influence.shape[1]
        generator = np.random.default_rng(record.spec.seed)
        drawn = generator.multinomial(blocks, np.full(blocks, 1 / blocks), _BOOTSTRAPS)
        left_out = (drawn == 0) / (drawn == 0).mean(1, keepdims=True).clip(1 / blocks)
        self._in_bag = self.scores + drawn @ self.influence.T
        self._out_of_bag = self.scores + left_out @ self.influence.T
        # What the draws happen to add to every trial alike is noise of the bootstrap itself.
        self._out_of_bag -= self._out_of_bag.mean(0) - self.scores

    def pick(self, among: np.ndarray | None = None) -> tuple[int, float]:
        """The recommended trial, or else the best `among` some, and its corrected score."""

        def rule(scores: np.ndarray) -> int:
            return self.chooser.choose(scores) if among is None else best_of(scores, among)

        picks, index = [rule(scores) for scores in self._in_bag], rule(self.scores)
        corrected = self._out_of_bag[range(_BOOTSTRAPS), picks].mean()
        return index, float(np.clip(corrected, 0, self.scores[index]))

    def margin(self, first: int, second: int) -> float:
        return self.rows.margin(self.influence[first] - self.influence[second])


def _decide(record: Record) -> Recommendation | None:
    if not (options := estimates(record)):
        return None
    spec, analysis = record.spec, _Analysis(record, options)
    rows, scores, is_raw = analysis.rows, analysis.scores, analysis.chooser.is_raw
    chosen, expected = analysis.pick()
    best, best_expected = analysis.pick(np.ones(len(options), bool))
    trial, error = options[chosen].trial, rows.error(analysis.influence[chosen])
    guess, guess_influence = rows.guessing()
    references, against_raw, best_raw = {"guessing": guess}, None, None
    if is_raw.any():
        raw, raw_expected = analysis.pick(is_raw)
        references["raw"], best_raw = float(scores[raw]), options[raw].trial
        if raw != chosen:
            gain, margin = expected - raw_expected, analysis.margin(chosen, raw)
            against_raw = AgainstRaw(
                trial=best_raw.trial,
                difference=gain,
                interval=(gain - margin, gain + margin),
            )
    models = {n: each for n, each in record.references.items() if spec.score in each.metrics}
    kept = kept_by(trial, record)
    answer = Recommendation(
        record=record.state,
        trial=trial.trial,
        settings=trial.settings,
        metrics=trial.metrics,
        score=spec.score,
        estimate=expected,
        interval=rows.interval(expected, scores[chosen], error),
        references=references | {name: each.metrics[spec.score] for name, each in models.items()},
        inputs=kept.needed if kept else None,
        steadiness=kept.steadiness if kept else None,
        against_raw=against_raw,
        savings=savings(trial, best_raw, record),
        classes=_classes(record, trial, rows),
        meets_requirements=bool(analysis.chooser.allowed(scores).any()),
        beats_guessing=best_expected - guess
        > rows.margin(analysis.influence[best] - guess_influence),
        summary=[],
    )
    first = _unclear(analysis, best) if answer.beats_guessing else sentences.only_guessing(answer)
    stronger = [
        each for each in models.values() if each.metrics[spec.score] >= scores[best] + _VISIBLE
    ]
    trials = [each.trial for each in options]
    summary = [
        first,
        sentences.choice(answer, spec),
        sentences.rule(answer, spec, None if analysis.chooser.affordable[best] else options[best]),
        sentences.failures(record),
        sentences.saving(answer),
        sentences.against_raw(answer),
        sentences.kept_inputs(kept) if kept else sentences.every_input(answer, record),
        None
        if kept
        else sentences.sample_rate(answer, list(zip(trials, scores, strict=True)), record),
        sentences.stronger_reference(stronger, scores[best], record),
        sentences.contradiction(answer) if _contradicted(record, answer, rows, error) else None,
    ]
    return answer.model_copy(update={"summary": [each for each in summary if each]})


def _unclear(analysis: _Analysis, best: int) -> str | None:
    """Says so if the rows are too few to show a difference the size of the tolerance."""
    margins = np.array([analysis.margin(best, other) for other in range(len(analysis.scores))])
    tied = analysis.scores[best] - analysis.scores <= margins
    tied[best] = False
    least = max(analysis.chooser.spec.tolerance, _LEAST_UNCLEAR)
    if not tied.any() or (margin := float(np.median(margins[tied]))) <= least:
        return None
    return sentences.unclear(len(analysis.rows.labels), int(tied.sum()) + 1, margin)


def _contradicted(record: Record, answer: Recommendation, rows: ScoredRows, error: float) -> bool:
    """Whether the test rows score lower than chance and the tolerance can explain."""
    if (tested := answer.metrics.get(f"test_{answer.score}")) is None:
        return False
    stored = record.launches[-1].test_counts
    counts = unpack(stored) if stored else rows.counts * record.data.rows["test"] / len(rows.labels)
    worth, mean = rows.worth(rows.counts), (answer.estimate + tested) / 2
    error = max(error, math.sqrt(mean * (1 - mean) / worth))
    noise = error * math.sqrt(1 + worth / rows.worth(counts))
    return answer.estimate - tested > max(_CONTRADICTION_Z * noise, record.spec.tolerance)


def _classes(record: Record, trial: Trial, rows: ScoredRows) -> list[ClassResult]:
    if not trial.errors:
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
