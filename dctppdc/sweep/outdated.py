"""Which of a record's trials a new launch cannot count."""

import math

from dctppdc.config.declarations import Settings
from dctppdc.config.settings import identity
from dctppdc.config.space import Space
from dctppdc.results.record import Launch, Record, Trial


def outdated(record: Record, new: Launch, space: Space) -> frozenset[int]:
    """Those outside the space, and those that failed or were stopped for a cause that changed."""
    last = {identity(trial.settings): trial.trial for trial in record.trials}
    made = list(zip(record.trials, record.launched_by, strict=True))
    # The same written space keeps its trials even if a release derives a setting otherwise.
    outside = {
        trial.trial
        for trial, old in made
        if old.spec.space != new.spec.space and trial.settings not in space
    }
    return frozenset(
        trial.trial
        for trial, old in made
        if trial.trial in outside
        or last[identity(trial.settings)] != trial.trial  # it has run again since
        or _cause_changed(trial, old, new)
    )


def _cause_changed(trial: Trial, old: Launch, new: Launch) -> bool:
    if trial.status == "stopped":  # records of format 2 have such trials
        rule = {"search", "objectives", "require", "space"}
        return old.spec.model_dump(include=rule) != new.spec.model_dump(include=rule)
    if trial.status == "complete":
        return False
    model = trial.settings["model"]
    return (
        (new.spec.trial_minutes or math.inf) > (old.spec.trial_minutes or math.inf)
        or new.code.get(model) != old.code.get(model)
        or new.versions != old.versions
        or new.place != old.place
    )


def to_run_again(record: Record, space: Space) -> list[Settings]:
    """The configurations in the space whose every trial has been set aside."""
    counted = {identity(trial.settings) for trial in record.current}
    every = {identity(trial.settings): trial.settings for trial in record.trials}
    return [each for key, each in every.items() if key not in counted and each in space]
