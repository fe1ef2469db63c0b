"""Training one MLP, or one per fold at once, with the pass of `mlp.py`."""

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from dctppdc.config.declarations import Settings
from dctppdc.config.settings import weight_bits
from dctppdc.core.rows import CHUNK_VALUES, to_float
from dctppdc.core.train.adam import EPSILON, Adam
from dctppdc.core.train.contract import Examples, checkpoints, row_weights
from dctppdc.core.train.mlp import MLP, Flat, FlatRounding, Pass

MASKS, _MASK_STRIDE = 1024, 16  # dropout masks are windows on one pool of random draws
_MOST_CHUNK_STEPS = 64


class _Rows:
    """The rows of all networks in one table, and the order in which an epoch takes them.

    One network's rows are scaled as they are gathered, which spares a float copy. Those of several,
    or with fences, are scaled beforehand, and rows of no weight make their numbers equal.
    """

    def __init__(self, parts: Sequence[Examples], settings: Settings) -> None:
        self.networks, self.count = len(parts), max(len(part.y) for part in parts)
        self.total = sum(len(part.y) for part in parts)
        self.parts, weights = parts, [row_weights(part.y, settings) for part in parts]
        self.scaled = len(parts) > 1 or parts[0].scale.fences is not None
        if not self.scaled:
            self.x, self.y, self.weights = parts[0].x.flatten(1), parts[0].y, weights[0]
            self.scale_into = parts[0].scale.into
            return
        shape = (len(parts), self.count)
        y, padded = parts[0].y.new_zeros(shape), torch.zeros(shape)
        for i, (part, weight) in enumerate(zip(parts, weights, strict=True)):
            y[i, : len(part.y)] = part.y
            padded[i, : len(part.y)] = 1 if weight is None else weight
        self.x = torch.zeros(y.numel(), max(part.x[0].numel() for part in parts))
        self.y, self.weights = y.flatten(), padded.flatten()
        self.scale_into = lambda x, out: out.copy_(x)  # type: ignore[assignment]

    def begin(self, epoch: int) -> None:
        if not self.scaled:
            self.x = self.parts[0].rows(epoch).flatten(1)
        elif epoch == 1 or self.parts[0].augmented:
            for part, place in zip(self.parts, self.x.split(self.count), strict=True):
                scaled = part.scale(to_float(part.rows(epoch)))
                place[: len(scaled), : scaled.shape[1]] = scaled

    def indices(self, order: Tensor, steps: int) -> Tensor:
        """Where these places of the order lie in the table, flat from (steps, networks, B)."""
        if self.networks == 1:
            return order
        starts = torch.arange(0, len(self.y), self.count)
        return (order.view(steps, 1, -1) + starts[:, None]).flatten()


class _Chunk:
    """Buffers for `steps` batches of `batch` rows, with each batch's views made once."""

    def __init__(self, flat: Flat, rows: _Rows, steps: int, batch: int, keep: float) -> None:
        self.rows, self.steps, self.minimised = rows, steps, rows.parts[0].loss
        self.run = Pass(flat, batch, keep, self.minimised).run
        leading, features = (steps, *flat.leading), rows.x.shape[1]
        x = torch.zeros(*leading, batch, flat.w[0].shape[-1])
        x[..., -1] = 1
        self.features = x.flatten(0, -2)[:, :features]
        self.gathered = rows.x.new_empty(self.features.shape)
        self.target, self.predicted = torch.empty(2, *leading, flat.w[-1].shape[-2], batch)
        self.weights = torch.ones(*leading, 1, batch)
        weights = [None] * steps if rows.weights is None else self.weights
        self.batches = list(zip(x, x.mT, self.target, weights, self.predicted, strict=True))
        self.mask_shapes = [(w.shape[-2], batch) for w in flat.w[:-1]]

    def load(self, order: Tensor) -> None:
        rows, indices = self.rows, self.rows.indices(order, self.steps)
        rows.scale_into(torch.index_select(rows.x, 0, indices, out=self.gathered), self.features)
        self.labels = rows.y.index_select(0, indices).view_as(self.weights)
        self.minimised.targets(self.labels, self.target)
        if rows.weights is not None:
            torch.index_select(rows.weights, 0, indices, out=self.weights.view(-1))

    def loss(self) -> float:
        return self.minimised.columns(self.predicted, self.labels).mul_(self.weights).sum().item()


def train(
    networks: Sequence[MLP],
    parts: Sequence[Examples],
    settings: Settings,
    generator: torch.Generator,
) -> Iterator[float]:
    """Train each network on its part, yielding the mean loss at each of the `checkpoints`."""
    flat, rows = Flat(networks), _Rows(parts, settings)
    hidden_layers, classes = len(flat.w) - 1, flat.w[-1].shape[-2]
    batch = min(settings["batch_size"], rows.count)
    keep = 1.0 - settings["dropout"] if hidden_layers else 1.0
    # The gradients are this many times those of the mean loss. Adam cancels a common factor,
    # except in its epsilon.
    factor = batch * keep
    bits = weight_bits(settings)
    rounding = FlatRounding(flat, bits) if bits < 32 else None
    exact = rounding.exact if rounding else flat.weights
    adam, gradients = Adam([exact], EPSILON * batch * keep), [flat.gradients]
    penalty = factor * settings["weight_decay"]
    decay = flat.for_weights(penalty) if penalty else None
    pool = torch.rand(flat.w[0].shape[-2] * batch + _MASK_STRIDE * MASKS, generator=generator)
    pool = torch.where(pool < keep, math.inf, 0.0)
    plan = _plan(rows.count, batch, len(networks) * (rows.x.shape[1] + classes))
    chunks = {size: _Chunk(flat, rows, *size, keep) for size in set(plan)}
    epoch_steps = sum(steps for steps, _ in plan)
    left = settings["epochs"] * epoch_steps
    rate, pauses = settings["learning_rate"] / left, set(checkpoints(settings["epochs"]))
    for epoch in range(1, settings["epochs"] + 1):
        rows.begin(epoch)
        order = torch.randperm(rows.count, generator=generator)
        windows = torch.randint(MASKS, (epoch_steps * hidden_layers,), generator=generator)
        offsets, loss = iter((_MASK_STRIDE * windows).tolist()), 0.0
        for size, part in zip(plan, order.split([a * b for a, b in plan]), strict=True):
            chunk = chunks[size]
            chunk.load(part)
            if rounding:
                rounding.fit_steps()
                rounding.round()
            for views in chunk.batches:
                masks = [pool.as_strided(s, (s[1], 1), next(offsets)) for s in chunk.mask_shapes]
                chunk.run(*views, masks)
                if decay is not None:
                    flat.gradients.addcmul_(exact, decay)
                adam.step(gradients, rate * left)
                if rounding:
                    rounding.round()
                left -= 1
            if epoch in pauses:
                loss += chunk.loss()
        if epoch in pauses:
            flat.write_back()
            yield loss / rows.total


def _plan(rows: int, batch: int, row_values: int) -> list[tuple[int, int]]:
    """An epoch as chunks of (steps, rows per step), each small enough to stay in cache."""
    per_chunk = max(1, min(_MOST_CHUNK_STEPS, CHUNK_VALUES // (batch * row_values)))
    whole, rest = divmod(rows, batch)
    plan = [(min(per_chunk, whole - start), batch) for start in range(0, whole, per_chunk)]
    return [*plan, (1, rest)] if rest else plan
