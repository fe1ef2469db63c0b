"""Principal components of the training rows."""

import numpy as np
import torch
from torch import Tensor

from dctppdc.config.settings import truncated_features
from dctppdc.core.compress.contract import Fitted, Job, Linear
from dctppdc.core.rows import as_tensor, chunks, moments
from dctppdc.core.stages import pca_directions

_BLOCK = 256


def _signed(directions: Tensor) -> Tensor:
    """LAPACK's signs follow rounding, and so differ between machines; these do not."""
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
    image = torch.randn(len(mean), min(count + 16, len(mean)), generator=generator)
    for _ in range(passes):
        basis = torch.linalg.qr(image).Q
        image = torch.zeros(basis.shape)
        for part in chunks(x, 256):
            part = part - mean
            image.addmm_(part.T, part @ basis)
    return _signed(torch.linalg.svd(image, full_matrices=False).U[:, :count])


def fit(job: Job) -> Fitted:
    x, shape = job.x.flatten(1), job.x.shape[1:]
    kept, count = truncated_features(job.settings, shape), pca_directions(job.settings, shape)

    def decompose() -> dict[str, np.ndarray]:
        mean, _ = moments(x)
        basis = exact(x, mean) if count == len(mean) else leading(x, mean, count, passes=5, seed=0)
        return {"mean": mean.numpy(), "basis": basis.contiguous().numpy()}

    found = job.stages.shared(job.keys["pca"], decompose)
    return Fitted(Linear.onto(as_tensor(found["basis"])[:, :kept], as_tensor(found["mean"])))
