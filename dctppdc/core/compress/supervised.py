"""A linear code trained together with a classifier, so that it keeps what the labels need."""

import math

import torch
from torch import Tensor

from dctppdc.config.preprocessings.ppdc import label_steps
from dctppdc.core.rows import seeded
from dctppdc.core.train.adam import Adam
from dctppdc.core.train.contract import row_weights
from dctppdc.core.train.mlp import MLP, Flat, Pass

_UNITS, _BATCH, _RATE = 256, 256, 0.02
# Noise on the inputs keeps a code from fitting a few rows' accidents. Its variance is this many
# times the inputs per row, and the inputs' mean variance is 1.
_NOISE_PER_INPUT = 4
_NOISE_BATCHES = 16


def train(
    encoder: Tensor, x: Tensor, y: Tensor, classes: int, generator: torch.Generator
) -> Tensor:
    """`encoder` is (inputs + 1, units), its bias last, which stays as it is."""
    (rows, inputs), units, batch = x.shape, encoder.shape[1], min(_BATCH, len(x))
    with seeded(generator.initial_seed()):
        flat = Flat([MLP(units, [_UNITS], classes)])
    run, first = Pass(flat, batch, keep=1.0), flat.w[0][:, :units].T
    matrix = encoder[:-1].T.contiguous()
    gradient, adam = torch.empty_like(matrix), Adam([flat.weights, matrix])
    padded = torch.zeros(flat.w[0].shape[1], batch)
    padded[-1] = 1
    code, probabilities = padded[:units], torch.empty(classes, batch)
    masks = [torch.full((_UNITS, batch), math.inf)]
    weights = row_weights(y, {"class_weight": "balanced"})
    assert weights is not None
    noise = torch.randn(_NOISE_BATCHES * batch, inputs, generator=generator)
    noise *= math.sqrt(_NOISE_PER_INPUT * inputs / rows) * x[:: math.ceil(rows / 1024)].std()
    steps, one_hot = label_steps(rows), torch.eye(classes)
    drawn = torch.randint(rows, (steps, batch), generator=generator)
    starts = torch.randint(len(noise) - batch, (steps,), generator=generator).tolist()
    for step, (chosen, start) in enumerate(zip(drawn, starts, strict=True)):
        part = x.index_select(0, chosen).add_(noise[start : start + batch])
        torch.mm(matrix, part.T, out=code)
        target = one_hot.index_select(1, y.index_select(0, chosen))
        run.run(padded.T, padded, target, weights.index_select(0, chosen), probabilities, masks)
        torch.mm(first @ run.hidden[0].back, part, out=gradient)
        adam.step([flat.gradients, gradient], _RATE * (1 - step / steps))
    return torch.vstack([matrix.T, encoder[-1]])
