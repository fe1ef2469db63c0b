"""Principal components of the training rows."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from dctppdc.config.preprocessings import pca as declared
from dctppdc.core.compress.contract import Fitted, Job, linear, onto
from dctppdc.core.rows import apply, as_tensor, chunks, moments

_BLOCK = 256  # columns of the scatter matrix per product
_WEAKEST = 1e-3  # of the strongest deviation; whitening lifts no component further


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


def by_gram(x: Tensor, mean: Tensor, count: int) -> Tensor:
    """The `count` strongest directions of rows that are fewer than their values, exactly."""
    centred = apply(lambda part: part - mean, x)
    mixes = strongest_first(centred @ centred.T)[:, :count]
    # Past the rows' rank, the QR decomposition fills up with other orthonormal directions.
    return _signed(torch.linalg.qr(pad(centred.T @ mixes, (0, count - mixes.shape[1]))).Q)


def leading(passes: Sequence[Tensor], mean: Tensor, count: int, seed: int) -> Tensor:
    """The `count` strongest directions by subspace iteration, given the rows of each pass."""
    columns = min(count + declared.OVERSAMPLING, len(mean))
    image = torch.randn(len(mean), columns, generator=torch.Generator().manual_seed(seed))
    for x in passes:
        basis = torch.linalg.qr(image).Q
        image = torch.zeros(basis.shape)
        for part in chunks(x, 256):
            part = part - mean
            image.addmm_(part.T, part @ basis)
    return _signed(torch.linalg.svd(image, full_matrices=False).U[:, :count])


def fit(job: Job) -> Fitted:
    x = job.x.flatten(1)
    kept, solver = declared.width(job.settings, job.data), declared.solver(job.settings, job.data)

    def decompose() -> dict[str, np.ndarray]:
        mean, _ = moments(x)
        if solver.name == "covariance":
            basis = exact(x, mean)
        elif solver.name == "gram":
            basis = by_gram(x, mean, solver.directions)
        else:
            order = torch.randperm(len(x), generator=torch.Generator().manual_seed(0))
            passes = [x[order[: declared.SAMPLE_ROWS]]] * declared.SAMPLE_PASSES
            basis = leading([*passes, x], mean, solver.directions, seed=0)
        return {"mean": mean.numpy(), "basis": basis.contiguous().numpy()}

    found = job.stages.shared(job.keys["pca"], decompose)
    basis, mean = as_tensor(found["basis"])[:, :kept], as_tensor(found["mean"])
    if not (power := job.settings["whitening"]):
        return Fitted(onto(basis, mean))
    deviation = moments(apply(onto(basis, mean), x))[1]
    divisor = (deviation / deviation.max()).nan_to_num(1).clamp(min=_WEAKEST) ** power
    return Fitted(linear(mean, basis / divisor, 0 * divisor, (basis * divisor).T, mean))
