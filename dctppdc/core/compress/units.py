"""The step that keeps the units of a table's columns and a signal's channels from mattering."""

from dctppdc.core.compress.contract import Fitted, Job
from dctppdc.core.modules import Compressor
from dctppdc.core.scale import Scale, fit_column_scale, fit_common_scale


def fit(job: Job) -> Fitted:
    if job.data.kind == "image":
        return Fitted(Compressor())
    if job.data.kind == "table":
        return Fitted(fit_column_scale(job.x, robust=job.settings["scaling"] == "robust").step)
    # There is no shift, so the zeros that pad a short signal stay zeros.
    gain = fit_common_scale(job.x, job.data.channels).gain
    return Fitted(Scale(0 * gain, gain).step)
