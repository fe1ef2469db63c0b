"""The seeded, stratified split."""

import numpy as np

from dctppdc.data.chunk import Reading
from dctppdc.data.dataset import SPLITS, TEST, TRAIN, VALIDATION
from dctppdc.errors import InputError


def _hold_out(
    y: np.ndarray, units: np.ndarray, share: float, rng: np.random.Generator
) -> np.ndarray:
    """Marks about `share` of each class, in whole units. A unit counts as its commonest class."""
    _, units, sizes = np.unique(units, return_inverse=True, return_counts=True)
    width = y.max() + 1
    pairs, counts = np.unique(units * width + y, return_counts=True)
    ranked = pairs[np.lexsort((counts, pairs // width))]
    strata = ranked[np.diff(ranked // width, append=len(sizes)) > 0] % width
    order = rng.permutation(len(sizes))
    order = order[np.argsort(strata[order], kind="stable")]
    held, owed = np.zeros(len(sizes), bool), 0.0
    for members in np.split(order, np.flatnonzero(np.diff(strata[order])) + 1):
        rows = np.cumsum(sizes[members])
        wanted = share * rows[-1] + owed
        nearest = int(np.abs(rows - wanted).argmin()) + 1
        owed = np.clip(wanted - rows[nearest - 1], -0.5, 0.5)  # so that rounding does not add up
        held[members[: min(nearest, len(members) - 1)]] = True
    return held[units]


def assign_splits(
    y: np.ndarray,
    given: np.ndarray,
    groups: np.ndarray | None,
    identity: np.ndarray,
    seed: int,
    reading: Reading,
) -> np.ndarray:
    """Returns each row's split. Those that the source lacks are cut from its training rows.

    `groups` and `identity` are as in `Samples`. No group lies in two of the `given` splits.
    """
    options, split = reading.options, given.copy()
    units = np.arange(len(y)) if groups is None else groups
    rng = np.random.default_rng(seed % 2**64)
    default = 0.1 if (given == TRAIN).sum() >= 10_000 else 0.2
    for target, share in ((TEST, options.test_share), (VALIDATION, options.validation_share)):
        name = SPLITS[target]
        if target in given:
            if share:
                reading.note(f"`{name}_share` is not used: the data has its own {name} split.")
            continue
        pool = np.flatnonzero(split == TRAIN)
        split[pool[_hold_out(y[pool], units[pool], share or default, rng)]] = target
        if target not in split:
            raise InputError(
                f"{options.source} is too small to set a {name} split aside; it needs at least "
                f"3 {'rows' if groups is None else 'groups'} of a class."
            )
    return split
