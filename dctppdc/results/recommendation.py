"""The trial to use. It goes by validation metrics only."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dctppdc.config.metrics import METRICS, TIMES, show
from dctppdc.config.preprocessings import RAW
from dctppdc.config.settings import label
from dctppdc.config.spec import Spec
from dctppdc.results.front import meets, shortfalls
from dctppdc.results.record import Record, Trial


@dataclass(frozen=True)
class Estimate:
    """A trial's accuracy and times, as means over its fresh seeds if it was repeated.

    The first run is left out of the means: the trial was picked for how well that run went.
    """

    trial: Trial
    metrics: dict[str, float]
    runs: int  # fresh seeds
    spread: float | None  # standard deviation of the score over them


def estimate(record: Record, trial: Trial) -> Estimate:
    runs = [run.metrics for run in record.repeats.get(trial.trial, []) if run.status == "complete"]
    if not runs:
        return Estimate(trial, trial.metrics, 0, None)
    noisy = [name for name in trial.metrics if "accuracy" in name or name in TIMES]
    means = {name: statistics.fmean(run[name] for run in runs) for name in noisy}
    scores = [run[record.spec.score] for run in runs]
    spread = statistics.stdev(scores) if len(runs) > 1 else None
    return Estimate(trial, trial.metrics | means, len(runs), spread)


def _floor(best: float, spec: Spec) -> float:
    """The least accuracy worth recommending. A required accuracy replaces the tolerance."""
    return spec.require.get(spec.score, best - spec.tolerance - 1e-12)


def _cheapest(options: Sequence[Estimate], floor: float, spec: Spec) -> Estimate:
    """Of those that reach `floor`. Times too close to tell apart leave it to the next cost."""
    options = [each for each in options if each.metrics[spec.score] >= floor]
    for name in spec.costs:
        losses = [METRICS[name].loss(each.metrics.get(name, np.inf)) for each in options]
        most = min(losses)
        if name in TIMES and name != spec.costs[-1]:
            most += max(0.1 * most, 0.01)
        options = [each for each, loss in zip(options, losses, strict=True) if loss <= most]
    return max(options, key=lambda each: each.metrics[spec.score])


def candidates(record: Record) -> list[Trial]:
    """Trials worth retraining: the most accurate, then the cheapest that come near it."""
    spec = record.spec
    allowed = [Estimate(t, t.metrics, 0, None) for t in record.complete if meets(t.metrics, spec)]
    if not allowed:
        return []
    best = max(each.metrics[spec.score] for each in allowed)
    count = min(4, max(2, len(record.trials) // 20))
    # The cheapest above the floor may be there by luck, so higher floors name its understudies.
    floors = [best, *np.linspace(_floor(best, spec), best, count, endpoint=False)]
    chosen = (_cheapest(allowed, floor, spec).trial for floor in floors)
    return list({trial.trial: trial for trial in chosen}.values())


@dataclass(frozen=True)
class Recommendation:
    choice: Estimate
    raw: Estimate | None  # the most accurate raw trial
    met: bool  # False: no trial meets the requirements, and `choice` comes closest
    sentence: str


def recommend(record: Record) -> Recommendation | None:
    """None if no trial is complete."""
    spec = record.spec
    every = [estimate(record, trial) for trial in record.complete]
    if not every:
        return None
    raws = [each for each in every if each.trial.settings["preprocessing"] == RAW]
    allowed = [each for each in every if meets(each.metrics, spec)]
    # A mean must not compete with a lucky single run, so once all candidates have theirs,
    # only repeated trials count.
    if all(trial.trial in record.repeats for trial in candidates(record)):
        disproved = spec.score in spec.require and any(each.runs for each in every)
        allowed = [each for each in allowed if each.runs] or ([] if disproved else allowed)
        every = [each for each in every if each.runs] if disproved else every
    if allowed:
        floor = _floor(max(each.metrics[spec.score] for each in allowed), spec)
        choice = _cheapest(allowed, floor, spec)
    else:
        choice = min(every, key=lambda each: max(shortfalls(each.metrics, spec).values()))
    raw = min(
        raws,
        key=lambda each: (-each.trial.metrics[spec.score], each.metrics["total_seconds"]),
        default=None,
    )
    sentence = _sentence(choice, raw, bool(allowed), spec) + _doubt(choice, record)
    return Recommendation(choice, raw, bool(allowed), sentence)


def _doubt(choice: Estimate, record: Record) -> str:
    """Fresh seeds share one split, so only the test rows can show that the split was lucky."""
    score, rows = record.spec.score, record.data.rows
    seen = choice.metrics[score]
    unseen = choice.metrics.get(f"test_{score}", seen)
    mean = (seen + unseen) / 2
    noise = (mean * (1 - mean) * (1 / rows["validation"] + 1 / rows["test"])) ** 0.5
    if seen - unseen <= max(2 * noise, record.spec.tolerance):
        return ""
    return (
        f" Do not rely on it yet: it scores {show(score, unseen)} on the test rows, so the "
        f"{rows['validation']:,} validation rows are too few or unlike them."
    )


def _sentence(choice: Estimate, raw: Estimate | None, met: bool, spec: Spec) -> str:
    ours = choice.metrics
    name = f"trial {choice.trial.trial} ({label(choice.trial.settings)})"
    if met:
        text = f"Use {name}"
    else:
        wanted = " and ".join(
            f"{metric} at {'least' if METRICS[metric].maximize else 'most'} {show(metric, bound)}"
            for metric, bound in spec.require.items()
        )
        text = f"No trial has {wanted}; the closest is {name}"
    text += f": {show(spec.score, ours[spec.score])} validation {spec.score.replace('_', ' ')}"
    if choice.spread is not None:
        text += f" (±{100 * choice.spread:.2f} over {choice.runs} fresh seeds)"
    text += (
        f" in {show('total_seconds', ours['total_seconds'])} from {ours['features']:.0f} feature"
        f"{'s' * (ours['features'] != 1)}"
        f" ({show('compression_ratio', ours['compression_ratio'])} compression)"
    )
    if raw is None:
        return text + "; there is no raw trial to compare with."
    if raw.trial.trial == choice.trial.trial:
        return text + ", which is the best raw trial."
    points = 100 * (ours[spec.score] - raw.metrics[spec.score])
    speed = raw.metrics["total_seconds"] / ours["total_seconds"]
    pace = f"{speed:.1f}x faster" if speed >= 1 else f"{1 / speed:.1f}x slower"
    pace = "the same speed" if pace.startswith("1.0x") else pace
    return (
        f"{text}, {points:+.2f} points and {pace} against the best raw trial ({raw.trial.trial})."
    )
