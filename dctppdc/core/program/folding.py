"""Fewer operations and constants for the same function: scales go into weights and biases."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from dctppdc.core.program.operations import (
    Affine,
    BandEnergies,
    Dense,
    Encode,
    Operation,
    PerPlane,
    Snap,
    Subtract,
    Take,
    Tame,
    compact,
)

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
        case Encode(encoding, columns, None), Tame() as tame:
            # The other features are 0 or 1, which no fence shuts out.
            widths = encoding.widths[columns]
            numbers = (widths.cumsum() - widths)[encoding.categories[columns] == 0]
            return [Encode(encoding, columns, _some_fences(tame, numbers))]
        case Affine(shift, gain), _ if (large := abs(shift * gain) > _MOST_FOLDED_SHIFT).any():
            offsets = Subtract(len(shift), np.flatnonzero(large), shift[large])
            return [offsets, Affine(np.where(large, 0, shift), gain), second]
        case Affine(shift, gain), Affine(later_shift, later_gain):
            return [Affine(shift + later_shift / gain, gain * later_gain)]
        case Affine(shift, gain), Snap(low, step, top) if (gain > 0).all():
            return [Snap(low / gain + shift, step / gain, top), first]
        case Affine() as affine, PerPlane(planes, _, result) if _per_plane(affine, planes):
            gain = np.repeat(affine.gain[:: affine.size // planes], math.prod(result))
            return [second, Affine(np.zeros_like(gain), gain)]
        case Affine() as affine, BandEnergies(gain) as bands if _per_plane(affine, len(gain)):
            return [replace(bands, gain=gain * affine.gain[:: bands.length])]
        case Dense(weight, bias, step), Affine(shift, gain):
            step = None if step is None else step * gain
            return [Dense(weight * gain, (bias - shift) * gain, step)]
        case Affine() as affine, Dense() as dense:
            return _into_dense(affine, dense)
    return None


def _per_plane(affine: Affine, planes: int) -> bool:
    """Whether it only multiplies each plane by one number."""
    return not affine.shift.any() and planes % len(compact(affine.gain)) == 0


def _some_fences(tame: Tame, kept: np.ndarray) -> Tame | None:
    return Tame(tame.low[kept], tame.high[kept]) if len(kept) else None


def _fewer_columns(encode: Encode, kept: np.ndarray) -> list[Operation] | None:
    """Leave out the columns of which no feature is kept."""
    source = np.repeat(np.arange(len(encode.columns)), encode.encoding.widths[encode.columns])
    needed = np.unique(source[kept])
    positions = np.searchsorted(np.flatnonzero(np.isin(source, needed)), kept)
    numeric = np.flatnonzero(encode.encoding.categories[encode.columns] == 0)
    fences = encode.fences and _some_fences(encode.fences, np.flatnonzero(np.isin(numeric, needed)))
    fewer = Encode(encode.encoding, encode.columns[needed], fences)
    if np.array_equal(positions, np.arange(fewer.size)):
        return [fewer]
    return [fewer, Take(positions)] if fewer.size < encode.size else None


def _into_dense(affine: Affine, dense: Dense) -> list[Operation] | None:
    """Rounded weights share their step, so they can take in only a gain that is common to all."""
    shift, gain = affine.shift, affine.gain
    if shift.any():
        bias = dense.bias - (shift * gain) @ dense.weight
        return [Affine(np.zeros_like(shift), gain), replace(dense, bias=bias)]
    if dense.step is not None and len(compact(gain)) > 1:
        return None
    step = None if dense.step is None else dense.step * gain[0]
    return [Dense(dense.weight * gain[:, None], dense.bias, step)]
