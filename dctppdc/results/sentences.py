"""The recommendation in words."""

import math
import statistics
from typing import TYPE_CHECKING

from dctppdc.config.metrics import METRICS, show
from dctppdc.config.preprocessings import PREPROCESSINGS
from dctppdc.config.settings import label
from dctppdc.config.spec import Spec
from dctppdc.data.chunk import counted, listed
from dctppdc.results.kept import Kept, noun_of
from dctppdc.results.record import Record, Reference, Trial

if TYPE_CHECKING:
    from dctppdc.results.recommendation import Recommendation

_SIZES = {
    "bytes_per_sample": "{} per sample",
    "model_bytes": "a model of {}",
    "multiply_adds": "{} multiply-adds",
    "parameters": "{} parameters",
}
_LEAST_SAVING = 1.1
_NAMED_INPUTS = 20
_STEADY = 0.7  # of the kept inputs, that a fold keeps too


def plain(name: str) -> str:
    return name.replace("roc_auc", "ROC AUC").replace("_", " ")


def only_guessing(answer: "Recommendation") -> str:
    guess, name = answer.references["guessing"], plain(answer.score)
    advice = ""
    if answer.score == "accuracy" and guess > 0.6:
        advice = (
            " If the rarer classes matter, make balanced_accuracy the objective, and add --fresh."
        )
    return f"No trial is clearly better than guessing, which scores {guess:.1%} {name}.{advice}"


def unclear(rows: int, trials: int, margin: float) -> str:
    return (
        f"These {rows:,} rows cannot tell the best {trials:,} trials apart: differences under "
        f"{100 * margin:.1f} points may be chance."
    )


def choice(answer: "Recommendation", spec: Spec) -> str:
    name, metrics = f"trial {answer.trial} ({label(answer.settings)})", answer.metrics
    if not answer.meets_requirements:
        wanted = " and ".join(
            f"{metric} at {'least' if METRICS[metric].maximize else 'most'} {show(metric, bound)}"
            for metric, bound in spec.require.items()
        )
        start = f"No trial has {wanted}; the closest is {name}"
    else:
        start = f"Use {name}" if answer.beats_guessing else f"The model is that of {name}"
    low, high = answer.interval
    features, cost = counted(round(metrics["features"]), "feature"), spec.costs[0]
    size = ""
    if cost in _SIZES and cost in metrics:
        size = f"{_SIZES[cost].format(show(cost, metrics[cost]))}, "
    return (
        f"{start}: expect {answer.estimate:.1%} {plain(answer.score)} (95% interval {low:.1%} to "
        f"{high:.1%}) from {features}, {show('compression_ratio', metrics['compression_ratio'])} "
        f"compression, {size}in {show('total_seconds', metrics['total_seconds'])}."
    )


def against_raw(answer: "Recommendation", record: Record) -> str:
    if "raw" not in answer.references:
        return "There is no raw trial to compare with."
    if (raw := answer.against_raw) is None:
        return "It is the best raw trial."
    low, high = (100 * end for end in raw.interval)
    pace = ""
    cost, theirs = record.spec.costs[0], record.trials[raw.trial].metrics
    if cost in (*_SIZES, "inputs"):
        if theirs.get(cost, 0) >= _LEAST_SAVING * answer.metrics.get(cost, math.inf):
            pace = f" and {theirs[cost] / answer.metrics[cost]:,.1f}x fewer {plain(cost)}"
    elif raw.speed_up:
        faster = raw.speed_up > 1
        pace = (
            f" and {raw.speed_up:.1f}x faster" if faster else f" and {1 / raw.speed_up:.1f}x slower"
        )
    return (
        f"That is {100 * raw.difference:+.1f} points ({low:+.1f} to {high:+.1f}){pace} against the "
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


def every_input(answer: "Recommendation", record: Record) -> str | None:
    """A small code is easily taken for fewer things to measure."""
    if answer.metrics["features"] >= record.profile.original_inputs:
        return None
    advice = "" if "inputs" in record.spec.costs else "; `init --goal inputs` looks for fewer"
    return f"Its code is small, but it still needs every {noun_of(record.data.schema_)}{advice}."


def sample_rate(
    answer: "Recommendation", scores: list[tuple[Trial, float]], record: Record
) -> str | None:
    """For signals: the code's size as a rate, and how far the rate itself can be lowered."""
    data, tolerance = record.profile, record.spec.tolerance
    if data.kind != "signal":
        return None

    def rate(trial: Trial) -> str:
        share = trial.metrics["features"] / data.inputs
        if data.rate:
            return f"{float(f'{share * data.rate:.3g}'):,g} Hz"
        return f"{100 * share:.3g}% of the original"

    chosen = record.trials[answer.trial]
    lowered = [e for e in scores if PREPROCESSINGS[e[0].settings["preprocessing"]].downsamples]
    original = f", down from {data.rate:,g} Hz" if data.rate else ""
    if any(trial.trial == answer.trial for trial, _ in lowered):
        return f"That is a sample rate of {rate(chosen)}{original}."
    parts = []
    if chosen.metrics["features"] < data.inputs:
        parts.append(f"Its code has as many values as a sample rate of {rate(chosen)}{original}.")
    if lowered:
        least = min(chosen.metrics[answer.score], max(score for _, score in lowered)) - tolerance
        enough = (each for each in lowered if each[1] >= least)
        trial, score = min(enough, key=lambda each: (each[0].metrics["features"], -each[1]))
        parts.append(
            f"Simply lowering the sample rate to {rate(trial)} scores {score:.1%} "
            f"(trial {trial.trial})."
        )
    return " ".join(parts)


def stronger_reference(stronger: list[Reference], best: float, record: Record) -> str | None:
    if not stronger:
        return None
    score = record.spec.score
    model = max(stronger, key=lambda each: each.metrics[score])
    return (
        f"scikit-learn's {plain(model.name)} beat every trial: "
        f"{model.metrics[score]:.1%} against {best:.1%} at best, on the same rows."
    )


def contradiction(answer: "Recommendation") -> str:
    tested = answer.metrics[f"test_{answer.score}"]
    return (
        f"Do not rely on it yet: it scores {tested:.1%} on the test rows, which chance does not "
        "explain. They may differ from the others."
    )


def references(answer: "Recommendation", record: Record) -> str:
    """Each reference's score, and whether it was trained on a sample."""
    parts = []
    for name, score in answer.references.items():
        parts.append(f"{'best raw trial' if name == 'raw' else plain(name)} {score:.1%}")
        if name in record.references and record.references[name].rows:
            parts[-1] += f" (trained on a sample of {record.references[name].rows:,})"
    return ", ".join(parts)
