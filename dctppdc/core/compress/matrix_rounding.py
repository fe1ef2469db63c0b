"""A learned compressor's matrix in a few bits per weight."""

import math
from typing import Any

import torch
from torch import Tensor

from dctppdc.core.modules import Compressor, run
from dctppdc.core.rows import as_tensor, to_float
from dctppdc.core.weight_rounding import LEAST_ERROR, fit_step, nearest, outermost
from dctppdc.program.layers import Dense

_SAMPLE_ROWS, _SAMPLE_VALUES = 4096, 1 << 23
_BLOCK = 1024  # inputs that make up for each other's errors; it bounds time and memory
_DAMPING = 0.01  # of the inputs' mean variance


def rounded(step: Compressor, x: Tensor, bits: int) -> Compressor:
    """The step with its last matrix rounded, such that the codes of the rows `x` change little."""
    dense: Any
    *before, dense = step.encoder
    weight = as_tensor(dense.weight)
    rows = max(2, min(_SAMPLE_ROWS, _SAMPLE_VALUES // len(weight)))
    sample = run(before, to_float(x[:: math.ceil(len(x) / rows)]))
    mean = sample.mean(0)
    steps = torch.stack([fit_step(column, bits, LEAST_ERROR) for column in weight.T])
    blocks = zip(weight.split(_BLOCK), (sample - mean).split(_BLOCK, 1), strict=True)
    near = torch.cat([_compensated(*block, steps, bits) for block in blocks])
    bias = dense.bias + (mean @ (weight - near)).numpy()
    return Compressor([*before, Dense(near.numpy(), bias, steps.numpy())], step.decoder, step.kept)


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
