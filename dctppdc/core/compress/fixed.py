"""The steps that learn nothing: the truncated DCT, the energy in its bands, and downscaling."""

from dctppdc.config.preprocessings import dct
from dctppdc.config.preprocessings.common import planes
from dctppdc.core.compress.contract import Fitted, Job
from dctppdc.core.modules import Compressor
from dctppdc.program.transforms import Average


def fit_low(job: Job, high: bool = False) -> Fitted:
    cosines = dct.cosines(job.settings, job.data, high)
    return Fitted(Compressor([cosines], [cosines.undone()]))


def fit_high(job: Job) -> Fitted:
    return fit_low(job, high=True)


def fit_bands(job: Job) -> Fitted:
    return Fitted(Compressor([dct.bands(job.settings, job.data)], decoder=None))


def fit_resize(job: Job) -> Fitted:
    average = Average(*planes(job.settings, job.data))
    return Fitted(Compressor([average], [average.undone()]))
