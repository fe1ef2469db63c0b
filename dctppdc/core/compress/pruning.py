"""Pruning by distinctiveness: units whose activations point the same way become one.

Each function takes activations (rows, units) and returns a matrix to multiply them by.
"""

import math

import torch
from torch import Tensor

from dctppdc.core.compress.pca import strongest_first
from dctppdc.program.transforms import basis

_DEAD = 1e-6  # a unit is dead below this share of the strongest unit's norm
_RIDGE = 1e-6  # keeps least squares solvable when units are copies of each other
_MERGE_ONE_IN = 10  # units, before the rest are balanced again


def merges(activations: Tensor, threshold: float, cancel: bool, most: float = math.inf) -> Tensor:
    """Merge up to `most` pairs, most alike first; a unit joins one pair at most.

    Opposed units both go if `cancel`, and else merge with a change of sign. Dead units go. One
    unit always stays.
    """
    norms = activations.norm(dim=0)
    alive = norms > _DEAD * norms.max()
    directions = activations * torch.where(alive, 1 / norms, 0.0)
    cosines = (directions.T @ directions).triu(1).clamp(-1, 1)
    pairs = (cosines.abs() > threshold).nonzero()
    pairs = pairs[cosines[pairs[:, 0], pairs[:, 1]].abs().argsort(descending=True, stable=True)]
    matrix, kept, paired = torch.eye(len(norms)), alive.clone(), set[int]()
    for first, second in pairs.tolist():
        if len(paired) >= 2 * most:
            break
        if first in paired or second in paired:
            continue
        paired |= {first, second}
        sign = cosines[first, second].sign()
        matrix[second, first], kept[second] = sign, False
        kept[first] = not (cancel and sign < 0)
    if not kept.any():
        kept[norms.argmax()] = True
    return matrix[:, kept]


def least_squares(activations: Tensor, target: Tensor) -> Tensor:
    gram = (activations.T @ activations).double()
    ridge = (_RIDGE * gram.diagonal().mean() + 1e-30) * torch.eye(len(gram), dtype=gram.dtype)
    return torch.linalg.solve(gram + ridge, (activations.T @ target).double()).float()


def strongest(activations: Tensor, target: Tensor, units: int) -> Tensor:
    """Keep the strongest principal parts of what the units explain of `target`, one to a unit."""
    decoder = least_squares(activations, target)
    explained = activations @ decoder
    return decoder @ strongest_first(explained.T @ explained)[:, :units]


def balance(activations: Tensor, target: Tensor) -> Tensor:
    """Give every unit an even mix of the principal parts of what the units explain of `target`.

    Any invertible mix of a linear code is the same code, so training leaves its cosines to
    chance. In this mix they tell how unequal the parts are, and merging two neighbours gives up
    mostly the weakest part.
    """
    units = activations.shape[1]
    return strongest(activations, target, units) @ torch.tensor(basis(units, units)).float()


def settled_merges(activations: Tensor, target: Tensor, threshold: float) -> Tensor:
    """Balance and merge by turns, until no pair is too alike or half the units are gone."""
    activations, target = activations - activations.mean(0), target - target.mean(0)
    mix = torch.eye(activations.shape[1])
    while True:
        mix = mix @ balance(activations @ mix, target)
        units = mix.shape[1]
        room = units - (len(mix) + 1) // 2
        merged = merges(
            activations @ mix, threshold, False, min(room, math.ceil(units / _MERGE_ONE_IN))
        )
        if merged.shape[1] == units:
            return mix
        mix = mix @ merged
