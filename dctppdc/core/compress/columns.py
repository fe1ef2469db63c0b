"""The step that a table goes through first, so that its columns' units do not matter."""

from dctppdc.core.compress.contract import Fitted, Job
from dctppdc.core.steps import fit_column_scale


def fit(job: Job) -> Fitted:
    return Fitted(fit_column_scale(job.x, robust=job.settings["scaling"] == "robust"))
