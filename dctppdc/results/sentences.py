"""The recommendation in words."""

from typing import TYPE_CHECKING

from dctppdc.config.metrics import METRICS, show
from dctppdc.config.settings import label
from dctppdc.config.spec import Spec
from dctppdc.results.record import Record, Reference

if TYPE_CHECKING:
    from dctppdc.results.recommendation import Recommendation


def plain(name: str) -> str:
    return "ROC AUC" if name == "roc_auc" else name.replace("_", " ")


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
    features = "1 feature" if metrics["features"] == 1 else f"{metrics['features']:,.0f} features"
    return (
        f"{start}: expect {answer.estimate:.1%} {plain(answer.score)} (95% interval {low:.1%} to "
        f"{high:.1%}) from {features}, {show('compression_ratio', metrics['compression_ratio'])} "
        f"compression, in {show('total_seconds', metrics['total_seconds'])}."
    )


def against_raw(answer: "Recommendation") -> str:
    if "raw" not in answer.references:
        return "There is no raw trial to compare with."
    if (raw := answer.against_raw) is None:
        return "It is the best raw trial."
    low, high = (100 * end for end in raw.interval)
    pace = ""
    if raw.speed_up:
        faster = raw.speed_up > 1
        pace = (
            f" and {raw.speed_up:.1f}x faster" if faster else f" and {1 / raw.speed_up:.1f}x slower"
        )
    return (
        f"That is {100 * raw.difference:+.1f} points ({low:+.1f} to {high:+.1f}){pace} against the "
        f"best raw trial ({raw.trial})."
    )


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
