"""Principal components of the training rows."""

import numpy as np
import torch
from torch import Tensor

from dctppdc.config.preprocessings.common import truncated_width
from dctppdc.config.preprocessings.pca import pca_directions
from dctppdc.core.compress.contract import Fitted, Job, Linear
from dctppdc.core.rows import apply, as_tensor, chunks, moments

_BLOCK = 256  # columns of the scatter matrix per product
_WEAKEST = 1e-3  # of the strongest deviation; whitening lifts no component further
_OVERSAMPLING = 16  # extra directions, which make subspace iteration converge sooner


def _signed(directions: Tensor) -> Tensor:
    """Make each direction's largest entry positive. LAPACK's signs differ between machines."""
    return directions * directions.gather(0, directions.abs().argmax(0, keepdim=True)).sign()


def strongest_first(scatter: Tensor) -> Tensor:
    return _signed(torch.linalg.eigh(scatter).eigenvectors.flip(1))


def exact(x: Tensor, mean: Tensor) -> Tensor:
    """All principal directions as columns, strongest first."""
    width = len(mean)
    scatter = torch.zeros(width, width)
    for part in chunks(x, 512):
        part = part - mean
        for i in range(0, width, _BLOCK):  # eigh reads the lower triangle alone
            scatter[i:, i : i + _BLOCK].addmm_(part[:, i:].T, part[:, i : i + _BLOCK])
    return strongest_first(scatter)


def leading(x: Tensor, mean: Tensor, count: int, passes: int, seed: int) -> Tensor:
    """The `count` strongest directions by subspace iteration, with no covariance matrix."""
    generator = torch.Generator().manual_seed(seed)
    image = torch.randn(len(mean), min(count + _OVERSAMPLING, len(mean)), generator=generator)
    for _ in range(passes):
        basis = torch.linalg.qr(image).Q
        image = torch.zeros(basis.shape)
        for part in chunks(x, 256):
            part = part - mean
            image.addmm_(part.T, part @ basis)
    return _signed(torch.linalg.svd(image, full_matrices=False).U[:, :count])


def fit(job: Job) -> Fitted:
    x = job.x.flatten(1)
    kept, count = truncated_width(job.settings, job.data), pca_directions(job.settings, job.data)

    def decompose() -> dict[str, np.ndarray]:
        mean, _ = moments(x)
        basis = exact(x, mean) if count == len(mean) else leading(x, mean, count, passes=5, seed=0)
        return {"mean": mean.numpy(), "basis": basis.contiguous().numpy()}

    found = job.stages.shared(job.keys["pca"], decompose)
    step = Linear.onto(as_tensor(found["basis"])[:, :kept], as_tensor(found["mean"]))
    if power := job.settings["whitening"]:
        deviation = moments(apply(step, x))[1]
        divisor = (deviation / deviation.max()).nan_to_num(1).clamp(min=_WEAKEST) ** power
        step.encoder /= divisor
        step.decoder *= divisor[:, None]
    return Fitted(step)
