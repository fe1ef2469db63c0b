"""Pruning by distinctiveness: units whose activations point the same way become one."""

import torch
from torch import Tensor


def merges(activations: Tensor, threshold: float, centred: bool, cancel: bool) -> Tensor:
    """A (units, fewer) matrix: activations @ it gives the activations after pruning.

    Pairs go most alike first, and a unit joins one pair at most. Opposed units both go if
    `cancel`, and else merge with a change of sign. Dead units go. One unit always stays.
    """
    if centred:
        activations = activations - activations.mean(0)
    norms = activations.norm(dim=0)
    alive = norms > 1e-6 * norms.max()
    directions = activations * torch.where(alive, 1 / norms, 0.0)
    cosines = (directions.T @ directions).triu(1)
    pairs = (cosines.abs() > threshold).nonzero()
    pairs = pairs[cosines[pairs[:, 0], pairs[:, 1]].abs().argsort(descending=True, stable=True)]
    matrix, kept, paired = torch.eye(len(norms)), alive.clone(), set[int]()
    for first, second in pairs.tolist():
        if first in paired or second in paired:
            continue
        paired |= {first, second}
        sign = cosines[first, second].sign()
        matrix[second, first], kept[second] = sign, False
        kept[first] = not (cancel and sign < 0)
    if not kept.any():
        kept[norms.argmax()] = True
    return matrix[:, kept]
