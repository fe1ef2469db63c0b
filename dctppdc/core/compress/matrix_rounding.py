"""A learned compressor's matrix in a few bits per weight."""

import math

import torch
from torch import Tensor

from dctppdc.core.compress.contract import Linear
from dctppdc.core.rows import to_float
from dctppdc.core.weight_rounding import LEAST_ERROR, fit_step, nearest, outermost

_SAMPLE_ROWS, _SAMPLE_VALUES = 4096, 1 << 23
_BLOCK = 1024  # inputs that make up for each other's errors; it bounds time and memory
_DAMPING = 0.01  # of the inputs' mean variance


def rounded(step: Linear, x: Tensor, bits: int) -> Linear:
    """The step with a rounded encoder, whose codes of the training rows `x` change little."""
    rows = max(2, min(_SAMPLE_ROWS, _SAMPLE_VALUES // len(step.centre)))
    sample = to_float(x[:: math.ceil(len(x) / rows)]).flatten(1)
    mean = sample.mean(0)
    sample = sample - mean
    steps = torch.stack([fit_step(column, bits, LEAST_ERROR) for column in step.encoder.T])
    blocks = zip(step.encoder.split(_BLOCK), sample.split(_BLOCK, 1), strict=True)
    encoder = torch.cat([_compensated(*block, steps, bits) for block in blocks])
    bias = step.bias + (mean - step.centre) @ (step.encoder - encoder)
    return Linear(step.centre, encoder, bias, step.decoder, step.offset, steps)


def _compensated(weights: Tensor, x: Tensor, steps: Tensor, bits: int) -> Tensor:
    """Round input by input, and let the weights of the later inputs make up for each error.

    This is the method of GPTQ (Frantar and others, 2023). `x` is centred.
    """
    scatter = x.double().T @ x.double()
    order = scatter.diagonal().argsort(descending=True, stable=True)
    scatter, weights, most = scatter[order][:, order], weights[order], outermost(bits)
    scatter.diagonal().add_(_DAMPING * scatter.diagonal().mean().item() or 1)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(scatter))
    shares = torch.linalg.cholesky(inverse, upper=True)
    shares = (shares / shares.diagonal()[:, None]).float()
    for i, row in enumerate(weights):
        near = nearest(row, steps, -most, most)
        weights[i + 1 :].addr_(shares[i, i + 1 :], near - row)
        row.copy_(near)
    return weights[order.argsort()]
