"""The step that a signal goes through first, so that its channels' units do not matter."""

from dctppdc.core.compress.contract import Fitted, Job
from dctppdc.core.steps import fit_common_scale


def fit(job: Job) -> Fitted:
    """There is no shift, so the zeros that pad a short signal stay zeros."""
    scale = fit_common_scale(job.x, job.data.channels)
    scale.shift.zero_()
    return Fitted(scale)
