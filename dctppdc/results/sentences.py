"""The recommendation in words."""

import statistics
import textwrap

from dctppdc.config.declarations import Score
from dctppdc.config.metrics import SCORES
from dctppdc.config.settings import label
from dctppdc.config.spec import Spec
from dctppdc.data.wording import counted, listed
from dctppdc.results.answer import Recommendation
from dctppdc.results.evidence import Estimate
from dctppdc.results.kept import Kept, noun_of
from dctppdc.results.record import Record, Reference
from dctppdc.results.savings import bound, plain, words

_CAUSE_CHARACTERS = 120
_NOTABLE = 0.01  # a difference in score
_NAMED_INPUTS = 20
_STEADY = 0.7  # of the kept inputs, that a fold keeps too


def _brief(answer: Recommendation, value: float) -> str:
    return SCORES[answer.score].brief(value)


def no_estimate(why: str) -> str:
    return (
        f"These data allow no estimate, as {why}: a model may tell the recordings apart instead "
        "of the classes. Record each class again, at another time or from another source."
    )


def only_guessing(answer: Recommendation, spec: Spec, of_all: bool) -> str:
    """`of_all` is false if the requirements rule some trials out."""
    guess, name = answer.references["guessing"], plain(answer.score)
    advice = ""
    if answer.score == "accuracy" and guess > 0.6:
        advice = " If the rarer classes matter, sweep for balanced_accuracy, with --fresh."
    among = "" if of_all else f" with {_required(spec)}"
    scored = f"{_brief(answer, guess)} {name}"
    return f"No trial{among} is clearly better than guessing, which scores {scored}.{advice}"


def unclear(rows: int, trials: int, margin: float, score: Score) -> str:
    return (
        f"These {rows:,} rows cannot tell the best {trials:,} trials apart: differences under "
        f"{score.gap(margin)}{score.points} may be chance."
    )


def choice(answer: Recommendation, spec: Spec) -> str:
    name = f"trial {answer.trial} ({label(answer.settings)})"
    if not answer.meets_requirements and answer.estimate is None and spec.score in spec.require:
        start = f"So `require` cannot be judged. The model is that of {name}"
    elif not answer.meets_requirements:
        start = f"No trial has {_required(spec)}; the closest is {name}"
    else:
        start = f"Use {name}" if answer.sound else f"The model is that of {name}"
    if answer.estimate is None or answer.interval is None:
        return f"{start}. Its scores hold only within these recordings."
    estimate, low, high = (_brief(answer, each) for each in (answer.estimate, *answer.interval))
    return (
        f"{start}: expect {estimate} {plain(answer.score)} on {answer.estimate_for} "
        f"(95% interval {low} to {high})."
    )


def shuffled(answer: Recommendation) -> str | None:
    score, own = SCORES[answer.score], answer.metrics[answer.score]
    if answer.shuffled is None or score.merit(answer.shuffled - own) < _NOTABLE * score.unit(own):
        return None
    return (
        "With the rows shuffled, as most tools would split them, it scores "
        f"{score.brief(answer.shuffled)}. That is {'higher' if score.maximize else 'lower'} only "
        "because it is then tested on rows that resemble its training rows."
    )


def _required(spec: Spec) -> str:
    return " and ".join(bound(metric, value) for metric, value in spec.require.items())


def rule(answer: Recommendation, spec: Spec, barred: Estimate | None, raised: bool) -> str | None:
    """Why this trial was chosen. `barred` is the best trial, if a requirement rules it out.

    `raised` says that a cheaper trial fell short once its score was corrected.
    """
    if not answer.sound:
        return None
    among = f" with {_required(spec)}" if spec.require else ""
    if spec.score not in spec.require:
        points = f"{100 * spec.tolerance:g} point{'' if spec.tolerance == 0.01 else 's'}"
        points = points if SCORES[spec.score].is_share else f"{100 * spec.tolerance:g}%"
        among = f" within {points} of the best{among}{' that clearly beat guessing' * raised}"
    elif raised:
        among += ", once their luck is taken off"
    sentence = f"It has {words(spec.costs[0]).best} of the trials{among}."
    if barred:
        sentence += (
            f" `require` rules out the best trial ({barred.trial.trial}), which scores "
            f"{_brief(answer, barred.metrics[spec.score])}."
        )
    return sentence


def failures(record: Record) -> str | None:
    if not (causes := [trial.error or "" for trial in record.current if trial.status == "failed"]):
        return None
    cause = textwrap.shorten(statistics.mode(causes), _CAUSE_CHARACTERS, placeholder="...")
    return (
        f"{len(causes):,} of {len(record.current):,} trials failed, so a better one may be "
        f"missing. The commonest cause: {cause.rstrip('.') or 'none was recorded'}."
    )


def saving(answer: Recommendation) -> str | None:
    """The first cost. Values are easily taken for bytes, so they come with their bytes."""
    first = answer.savings[0]
    if first.metric == "inputs" and first.value != first.before:
        return None  # `kept_inputs` says it
    shown = {first.metric, "bytes_per_sample"} if first.metric == "features" else {first.metric}
    return f"It takes {' and '.join(str(e) for e in answer.savings if e.metric in shown)}."


def against_raw(answer: Recommendation) -> str:
    if "raw" not in answer.references:
        return "There is no raw trial to compare with."
    if (raw := answer.against_raw) is None:
        return "It is the best raw trial."
    score = SCORES[answer.score]
    gain, low, high = (score.gap(each, "+") for each in (raw.difference, *raw.interval))
    return (
        f"It scores {gain}{score.points} ({low} to {high}) against the "
        f"best raw trial ({raw.trial})."
    )


def kept_inputs(kept: Kept) -> str:
    count, names = len(kept.names), ""
    if kept.noun != "pixel":
        names = f": {listed(kept.names, _NAMED_INPUTS)}"
    sentence = f"It needs only {count:,} of the {counted(kept.total, kept.noun)}{names}."
    if kept.steadiness is None:
        return f"{sentence} Set `folds` to learn how steady that choice is."
    shares = list(kept.steadiness.values())
    if min(shares) == 1:
        return f"{sentence} Every fold chose the same."
    sentence += f" A fold kept {statistics.fmean(shares):.0%} of them on average"
    if always := shares.count(1):
        sentence += f", and every fold kept {always:,}"
    if statistics.fmean(shares) < _STEADY:
        return f"{sentence}; other {kept.noun}s would serve about as well."
    return f"{sentence}."


def every_input(answer: Recommendation, record: Record) -> str | None:
    """A small code is easily taken for fewer things to measure."""
    if answer.metrics["features"] >= record.profile.original_inputs:
        return None
    advice = "" if "inputs" in record.spec.costs else "; `init --goal inputs` looks for fewer"
    return f"It still needs every {noun_of(record.data.schema_)}{advice}."


def stronger_reference(stronger: list[Reference], best: float, record: Record) -> str | None:
    if not stronger:
        return None
    score, brief = record.spec.score, SCORES[record.spec.score].brief
    model = max(stronger, key=lambda each: record.spec.merit(each.metrics))
    return (
        f"scikit-learn's {plain(model.name)} beat every trial: "
        f"{brief(model.metrics[score])} against {brief(best)} at best, on the same rows."
    )


def contradiction(answer: Recommendation) -> str:
    tested = _brief(answer, answer.metrics[f"test_{answer.score}"])
    return (
        f"Do not rely on it yet: it scores {tested} on the test rows, which chance does not "
        "explain. They may differ from the others."
    )


def references(answer: Recommendation, record: Record) -> str:
    """Each reference's score, and whether it was trained on a sample."""
    parts = []
    for name, score in answer.references.items():
        parts.append(
            f"{'best raw trial' if name == 'raw' else plain(name)} {_brief(answer, score)}"
        )
        if name in record.references and record.references[name].rows:
            parts[-1] += f" (trained on a sample of {record.references[name].rows:,})"
    return ", ".join(parts)
