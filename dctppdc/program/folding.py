"""Fewer operations and constants for the same function: scales go into weights and biases."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from dctppdc.program.layers import Dense
from dctppdc.program.operations import (
    Affine,
    Encode,
    Operation,
    Snap,
    Subtract,
    Take,
    Tame,
    compact,
)
from dctppdc.program.transforms import BandEnergies, PerPlane

# A shift of more deviations than this would lose digits in a bias, or in 16 bits.
_MOST_FOLDED_SHIFT = 32


def fold(operations: Iterable[Operation]) -> list[Operation]:
    done: list[Operation] = []
    waiting = list(operations)[::-1]
    while waiting:
        operation = waiting.pop()
        if done and (folded := _pair(done[-1], operation)):
            done.pop()
            waiting += reversed(folded)
        else:
            done.append(operation)
    return done


def _pair(first: Operation, second: Operation) -> list[Operation] | None:
    """What can stand for two operations in a row. A choice moves forward, and a scale back."""
    match first, second:
        case Affine(shift, gain), Take(kept):
            return [second, Affine(shift[kept], gain[kept])]
        case Encode() as encode, Take(kept):
            return _fewer_columns(encode, kept)
        case Encode(fences=None) as encode, Tame() as tame:
            # The other features are 0 or 1, which no fence shuts out.
            return [replace(encode, fences=_some_fences(tame, encode.numbers))]
        case Affine(shift, gain, shifts=True), _ if (large := _is_large(shift * gain)).any():
            return [Subtract(shift * large), Affine(shift * ~large, gain), second]
        case Affine(shift, gain), Affine(later_shift, later_gain):
            return [Affine(shift + later_shift / gain, gain * later_gain)]
        case Affine(shift, gain), Snap(low, step, top) if (gain > 0).all():
            return [Snap(low / gain + shift, step / gain, top), first]
        case Affine() as affine, PerPlane(planes, _, result) if _per_plane(affine, planes):
            gain = np.repeat(affine.gain[:: affine.size // planes], math.prod(result))
            return [second, Affine(np.zeros_like(gain), gain)]
        case Affine() as affine, BandEnergies(gain) as bands if _per_plane(affine, len(gain)):
            return [replace(bands, gain=gain * affine.gain[:: bands.length])]
        case Dense() as dense, Affine(shift, gain):
            return [dense.scaled(gain, gain, (dense.bias - shift) * gain)]
        case Affine() as affine, Dense() as dense:
            return _into_dense(affine, dense)
    return None


def _is_large(deviations: np.ndarray) -> np.ndarray:
    return abs(deviations) > _MOST_FOLDED_SHIFT


def _per_plane(affine: Affine, planes: int) -> bool:
    """Whether it only multiplies each plane by one number."""
    return not affine.shifts and planes % len(compact(affine.gain)) == 0


def _some_fences(tame: Tame, kept: np.ndarray) -> Tame | None:
    fences = tame.fences[:, kept]
    return Tame(fences) if fences.size else None


def _fewer_columns(encode: Encode, kept: np.ndarray) -> list[Operation] | None:
    """Leave out the columns of which no feature is kept."""
    source = np.repeat(np.arange(len(encode.widths)), encode.widths)
    needed = np.bincount(source[kept], minlength=len(encode.widths)) > 0
    positions = np.searchsorted(np.flatnonzero(needed[source]), kept)
    fences = encode.fences and _some_fences(encode.fences, needed[encode.categories == 0])
    categories, gaps, fill = encode.categories[needed], encode.gaps[needed], encode.fill[needed]
    fewer = Encode(categories, gaps, fill, encode.columns[needed], fences)
    if np.array_equal(positions, np.arange(fewer.size)):
        return [fewer]
    return [fewer, Take(positions)] if fewer.size < encode.size else None


def _into_dense(affine: Affine, dense: Dense) -> list[Operation] | None:
    """Rounded weights share their step, so they can take in only a gain that is common to all."""
    shift, gain = affine.shift, affine.gain
    if affine.shifts:
        return [Affine(np.zeros_like(shift), gain), dense.shifted(shift * gain)]
    if dense.step is not None and len(compact(gain)) > 1:
        return None
    return [dense.scaled(gain[:, None], gain[0], dense.bias)]
