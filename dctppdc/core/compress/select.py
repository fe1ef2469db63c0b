"""Keeping the most useful of the original inputs."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from dctppdc.config.preprocessings.select import CHANNEL_SUMMARY, choosable, with_kept_channels
from dctppdc.core.compress import fixed, pca, ranking
from dctppdc.core.compress.contract import Fitted, Job
from dctppdc.core.modules import Compressor
from dctppdc.core.rows import apply, as_tensor, moments
from dctppdc.core.scale import fit_column_scale, fit_common_scale
from dctppdc.core.stages import Stages
from dctppdc.program.operations import Spread, Take

_WHITENING = 0.5


def fit(job: Job) -> Fitted:
    """A column counts once with all its values, and a pixel with all its colours."""
    data, x = job.data, job.x.flatten(1)
    owner = _sources(job) % choosable(data)

    def rank() -> Tensor:
        scale = fit_common_scale(x) if data.kind == "image" else fit_column_scale(x, robust=True)
        return ranking.rank(x, job.y, scale, owner, job.seed)

    return _keep_best(job, owner, rank)


def fit_whitening(job: Job) -> Fitted:
    """All the principal components of the kept values."""
    shape = job.x.shape[1:]
    settings = {"code_width": shape[0], "whitening": _WHITENING}
    data = replace(job.data, kind="table", shape=shape, widths=())
    return pca.fit(replace(job, data=data, settings=settings, stages=Stages(), keys={"pca": ""}))


def fit_channels(job: Job) -> Fitted:
    """Channels are ranked by their slow shape and by their spectrum, since phase may be chance."""
    channels, length = job.data.shape
    size = min(length, CHANNEL_SUMMARY)

    def rank() -> Tensor:
        brief = replace(job, settings={"truncation": size, "frames": 1})
        x = torch.cat(
            [apply(each(brief).step, job.x) for each in (fixed.fit_low, fixed.fit_bands)], 1
        )
        owner = torch.arange(channels).repeat_interleave(size).repeat(2)
        return ranking.rank(x, job.y, fit_column_scale(x, robust=True), owner, job.seed)

    return _keep_best(job, _sources(job) // length, rank)


def fit_bands(job: Job) -> Fitted:
    return fixed.fit_bands(replace(job, data=with_kept_channels(job.settings, job.data)))


def _sources(job: Job) -> Tensor:
    """The position in an input row of each value's column, pixel value or sample."""
    positions = torch.arange(job.data.original_inputs)
    return positions.repeat_interleave(torch.tensor(job.data.widths or 1))


def _keep_best(job: Job, owner: Tensor, rank: Callable[[], Tensor]) -> Fitted:
    found = job.stages.shared(
        job.keys["ranking"], lambda: {"order": rank().numpy(), "mean": moments(job.x)[0].numpy()}
    )
    places = as_tensor(found["order"]).argsort()[owner]
    values = (places < job.settings["code_width"]).nonzero()[:, 0]
    inputs = _sources(job)[values[places[values].argsort(stable=True)]].unique_consecutive()
    back = Spread(values.numpy(), found["mean"].copy())  # the others come back as their means
    return Fitted(Compressor([Take(values.numpy())], [back], inputs.numpy()))
