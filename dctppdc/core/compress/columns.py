"""The step that a table goes through first, so that its columns' units do not matter."""

from dctppdc.core.compress.contract import Fitted, Job
from dctppdc.core.steps import fit_scale


def fit(job: Job) -> Fitted:
    return Fitted(fit_scale(job.x, each=True))
