"""One entry per kind of label. A spec's score tells which it is."""

from dctppdc.config.declarations import Profile
from dctppdc.config.tasks import classification

TASKS = {"classification": classification.TASK}


def task_of(score: str) -> str:
    return next(name for name, task in TASKS.items() if score in task.scores)


def outputs(data: Profile) -> int:
    return TASKS[data.task].outputs(data.classes)
