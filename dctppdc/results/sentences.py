"""The recommendation in words."""

import statistics
import textwrap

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
    return (
        f"No trial{among} is clearly better than guessing, which scores {guess:.1%} {name}.{advice}"
    )


def unclear(rows: int, trials: int, margin: float) -> str:
    return (
        f"These {rows:,} rows cannot tell the best {trials:,} trials apart: differences under "
        f"{100 * margin:.1f} points may be chance."
    )


def choice(answer: Recommendation, spec: Spec) -> str:
    name = f"trial {answer.trial} ({label(answer.settings)})"
    if not answer.meets_requirements:
        start = f"No trial has {_required(spec)}; the closest is {name}"
    else:
        start = f"Use {name}" if answer.sound else f"The model is that of {name}"
    if answer.estimate is None or answer.interval is None:
        return f"{start}. Its scores hold only within these recordings."
    low, high = answer.interval
    return (
        f"{start}: expect {answer.estimate:.1%} {plain(answer.score)} on {answer.estimate_for} "
        f"(95% interval {low:.1%} to {high:.1%})."
    )


def shuffled(answer: Recommendation) -> str | None:
    if answer.shuffled is None or answer.shuffled < answer.metrics[answer.score] + _NOTABLE:
        return None
    return (
        f"With the rows shuffled, as most tools would split them, it scores {answer.shuffled:.1%}. "
        "That is higher only because it is then tested on rows that resemble its training rows."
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
        among = f" within {points} of the best{among}{' that clearly beat guessing' * raised}"
    elif raised:
        among += ", once their luck is taken off"
    sentence = f"It has {words(spec.costs[0]).best} of the trials{among}."
    if barred:
        sentence += (
            f" `require` rules out the best trial ({barred.trial.trial}), which scores "
            f"{barred.metrics[spec.score]:.1%}."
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
    low, high = (100 * end for end in raw.interval)
    return (
        f"It scores {100 * raw.difference:+z.1f} points ({low:+z.1f} to {high:+z.1f}) against the "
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
    score = record.spec.score
    model = max(stronger, key=lambda each: each.metrics[score])
    return (
        f"scikit-learn's {plain(model.name)} beat every trial: "
        f"{model.metrics[score]:.1%} against {best:.1%} at best, on the same rows."
    )


def contradiction(answer: Recommendation) -> str:
    tested = answer.metrics[f"test_{answer.score}"]
    return (
        f"Do not rely on it yet: it scores {tested:.1%} on the test rows, which chance does not "
        "explain. They may differ from the others."
    )


def references(answer: Recommendation, record: Record) -> str:
    """Each reference's score, and whether it was trained on a sample."""
    parts = []
    for name, score in answer.references.items():
        parts.append(f"{'best raw trial' if name == 'raw' else plain(name)} {score:.1%}")
        if name in record.references and record.references[name].rows:
            parts[-1] += f" (trained on a sample of {record.references[name].rows:,})"
    return ", ".join(parts)
