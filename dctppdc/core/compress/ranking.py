"""Ranking inputs by pruning a trained network's first layer.

By turns, the network is trained and loses the inputs that the others can best make up for. The
order of removal ranks them all. An input is a set of values that stay or go together, and `owner`
gives each value's input.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor, nn
from torch.nn import functional

from dctppdc.config.declarations import Settings
from dctppdc.config.learners.training import BATCH_SIZE
from dctppdc.config.preprocessings.select import PRUNE_ONE_IN, RankingPlan
from dctppdc.core.rows import CHUNK_VALUES, chunks, seeded, to_float
from dctppdc.core.scale import Scale
from dctppdc.core.train import fast
from dctppdc.core.train.contract import Examples
from dctppdc.core.train.mlp import MLP

# Balanced, so that the inputs that mark a rare class are kept too.
_TRAINING: Settings = {"batch_size": BATCH_SIZE, "learning_rate": 0.01, "dropout": 0.05}
_TRAINING |= {"class_weight": "balanced"}
_DECAY_PER_ROW, _MOST_DECAY = 1.5, 0.03
_LEAST_RIDGE = 0.01
_COLLINEAR, _LEAST_NOISE = 0.02, 1e-3  # rows whose `_noise` is below the first are whitened
_WIDTH_EXPONENT = 0.75  # of the damping of a column with many categories
_TEMPERATURE = 3  # a network that is sure of all its training rows would seem to need no input
_SENSITIVITY_ROWS, _NOISE_VALUES = 2000, 512


@torch.no_grad()
def rank(x: Tensor, y: Tensor, scale: Scale, owner: Tensor, seed: int) -> Tensor:
    """The inputs of the flat rows `x`, the most useful first."""
    generator, plan = torch.Generator().manual_seed(seed), RankingPlan.of(*x.shape)
    widths = owner.bincount()
    order, count = torch.arange(len(widths)), len(widths)
    if len(owner) > plan.values:
        order = _screened(x, y, scale, owner, plan.values * len(widths) // len(owner), generator)
        count = max(1, int((widths[order].cumsum(0) <= plan.values).sum()))
    values = owner.argsort(stable=True)
    values = values[torch.isin(owner[values], order[:count])]
    # Where only a sample is used, it takes from each class alike.
    rows = (torch.rand(len(y), generator=generator) * y.bincount()[y]).argsort()[: plan.rows]
    parts = rows.split(max(1, CHUNK_VALUES // len(owner)))
    sample = torch.cat([scale(to_float(x[part]))[:, values] for part in parts])
    with seeded(seed):
        network = MLP(len(values), [plan.units, plan.units // 2], int(y.max()) + 1)
    pruned = _by_pruning(network, sample, y[rows], owner[values], plan.steps, generator)
    return torch.cat([pruned, order[count:]])


def _screened(
    x: Tensor, y: Tensor, scale: Scale, owner: Tensor, room: int, generator: torch.Generator
) -> Tensor:
    """A quick order of inputs that are too many to prune, of which about `room` will be.

    It takes by turns the inputs whose class means differ most, the best such of each stretch of
    neighbours, and inputs at random. The first kind alone would fill the room from one peak of a
    spectrum or one patch of an image.
    """
    counts, done = y.bincount(), 0
    sums = torch.zeros(len(counts), len(owner))
    for part in chunks(x):
        sums.index_add_(0, y[done : done + len(part)], scale(part))
        done += len(part)
    between = (sums.square_() / counts.clamp(min=1)[:, None]).sum(0)
    strength = torch.zeros(int(owner.max()) + 1).scatter_reduce_(0, owner, between, "amax")
    inputs = len(strength)
    by_strength = strength.argsort(descending=True, stable=True).argsort()
    stretch = torch.arange(inputs) * math.ceil(room / 3) // inputs
    best = torch.zeros(inputs).scatter_reduce_(0, stretch, strength, "amax")[stretch]
    by_stretch = (by_strength + inputs * (strength < best)).argsort().argsort()
    by_chance = torch.randperm(inputs, generator=generator)
    return torch.stack([by_strength, by_stretch, by_chance]).amin(0).argsort(stable=True)


def _by_pruning(
    network: MLP, x: Tensor, y: Tensor, owner: Tensor, steps: int, generator: torch.Generator
) -> Tensor:
    """`x` is centred, and is written to. Each input's values lie side by side."""
    # A text column of many categories could otherwise win its place by telling the rows apart.
    freedom = (owner.bincount()[owner] - 1).clamp(min=1)
    gain = (freedom.min() / freedom) ** _WIDTH_EXPONENT
    x *= gain
    first, covariance = network.layers[0], x.T @ x / len(x)
    collinear = len(owner.unique()) == len(owner) and _noise(covariance, len(x)) < _COLLINEAR
    removed: list[Tensor] = []
    while (left := len(owner.unique_consecutive())) > 1:
        # With few rows for their number, inputs would stand in for each other by chance.
        ridge = _LEAST_RIDGE + x.shape[1] / len(x)
        if collinear:
            ridge *= _noise(covariance, len(x))
        damped = covariance + ridge * gain.square().diag()
        with _whitened(first, x, damped, bool(removed)) if collinear else nullcontext(x) as rows:
            _train(network, rows, y, steps // 4 if removed else steps, generator)
            sensitivity = _sensitivity(network, rows, generator)
        count = max(1, left // PRUNE_ONE_IN)
        gone, weight = prune(first.weight, sensitivity, damped, owner, count)
        removed.append(gone)
        kept = (~torch.isin(owner, gone)).nonzero()[:, 0]
        x, covariance = x[:, kept], covariance[kept][:, kept]
        owner, gain = owner[kept], gain[kept]
        first.weight, first.in_features = nn.Parameter(weight[:, kept]), len(kept)
    return torch.cat([*removed, owner[:1]]).flip(0)


def _noise(covariance: Tensor, rows: int) -> float:
    """The variance in a typical direction: about 1 for unrelated values, tiny for a spectrum."""
    deviations = covariance.diagonal().sqrt()
    some = (deviations >= _LEAST_NOISE * deviations.max()).nonzero()[:, 0]  # constants tell nothing
    some = some[:: math.ceil(len(some) / _NOISE_VALUES)]
    correlation = covariance[some][:, some] / deviations[some].outer(deviations[some])
    variances = torch.linalg.eigvalsh(correlation.nan_to_num().double())
    spanned = variances[-max(1, rows - 1) :]
    return max(_LEAST_NOISE, spanned.median().item() * len(spanned) / len(variances))


@contextmanager
def _whitened(layer: nn.Linear, x: Tensor, covariance: Tensor, trained: bool) -> Iterator[Tensor]:
    """Whitened rows, which the layer takes meanwhile.

    Without this, training would never find the small differences between a spectrum's neighbours.
    """
    root = torch.linalg.cholesky(covariance.double()).float()
    rows = torch.linalg.solve_triangular(root.T, x, upper=True, left=False)
    spread = rows.square().mean().sqrt().clamp(min=_LEAST_NOISE)
    root *= spread
    if trained:
        layer.weight.copy_(layer.weight @ root)
    yield rows / spread
    layer.weight.copy_(torch.linalg.solve_triangular(root, layer.weight, upper=False, left=False))


def _train(network: MLP, x: Tensor, y: Tensor, steps: int, generator: torch.Generator) -> None:
    rows = torch.randperm(len(x), generator=generator)[: steps * BATCH_SIZE]
    settings = _TRAINING | {
        "epochs": math.ceil(steps / math.ceil(len(rows) / BATCH_SIZE)),
        "weight_decay": min(_MOST_DECAY, _DECAY_PER_ROW / len(x)),
    }
    unscaled = Scale.unit(x.shape[1])
    *_, loss = fast.train([network], [Examples(x[rows], y[rows], unscaled)], settings, generator)
    if not math.isfinite(loss):
        raise FloatingPointError(f"ranking the inputs diverged: the loss is {loss}")


def _sensitivity(network: MLP, x: Tensor, generator: torch.Generator) -> Tensor:
    """The Fisher information of the first layer's sums: what a change in them costs in loss."""
    active = [x[torch.randperm(len(x), generator=generator)[:_SENSITIVITY_ROWS]]]
    for layer in network.layers[:-1]:
        active.append(layer(active[-1]).relu_())
    probabilities = (network.layers[-1](active[-1]) / _TEMPERATURE).softmax(1)
    drawn = torch.multinomial(probabilities, 1, generator=generator)[:, 0]
    error = probabilities - functional.one_hot(drawn, probabilities.shape[1])
    for layer, before in zip(network.layers[:0:-1], active[:0:-1], strict=True):
        error = (error @ layer.weight) * (before > 0)
    return error.T @ error / len(error)


def prune(
    weight: Tensor, sensitivity: Tensor, covariance: Tensor, owner: Tensor, count: int
) -> tuple[Tensor, Tensor]:
    """Remove `count` inputs, one at a time, by the rule of the optimal brain surgeon.

    A removed input is replaced by its least-squares estimate from the others, and the one goes for
    which that changes the layer's sums least, as `sensitivity` weighs them. Returns the inputs in
    the order of removal, and the weights (units, values) that make up for them.
    """
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(covariance.double())).float()
    inputs, widths = owner.unique_consecutive(return_counts=True)
    starts = widths.cumsum(0) - widths
    alike = []  # per width: the inputs that have it, and their values
    for width in widths.unique().tolist():
        members = (widths == width).nonzero()[:, 0]
        alike.append((members, starts[members, None] + torch.arange(width)))
    both = torch.cat([weight, sensitivity @ weight]).T.contiguous()  # they change alike
    plain, weighed = both.chunk(2, 1)
    costs, gone = torch.empty(len(inputs)), list[int]()
    for _ in range(count):
        for members, values in alike:
            block = inverse[values[:, :, None], values[:, None]]
            if values.shape[1] == 1:
                costs[members] = (plain * weighed).sum(1)[values[:, 0]] / block[:, 0, 0]
            else:
                solved = torch.linalg.solve(block, plain[values])
                costs[members] = (solved * weighed[values]).sum((1, 2))
        costs[gone] = math.inf
        gone.append(least := int(costs.argmin()))
        own = slice(int(starts[least]), int(starts[least] + widths[least]))
        shares = torch.linalg.solve(inverse[own, own], inverse[own]).T
        both.addmm_(shares, both[own].clone(), alpha=-1)
        inverse.addmm_(shares, inverse[own].clone(), alpha=-1)
        inverse[own, own] = torch.eye(shares.shape[1])  # it is zero now, and must stay solvable
    return inputs[gone], plain.T
