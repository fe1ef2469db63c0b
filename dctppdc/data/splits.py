"""Which rows train, validate and test, and the folds. A random cut is seeded and stratified.

Rows are moved in units: a group, a set of identical rows, or else a single row. scikit-learn's
StratifiedGroupKFold loops over the groups in Python, and would give a stored sweep another split.
"""

from dataclasses import dataclass

import numpy as np
import xxhash

from dctppdc.config.data_options import DataSpec, Kind
from dctppdc.data import blocks
from dctppdc.data.dataset import (
    LEFT_OUT,
    SPLITS,
    TEST,
    TRAIN,
    VALIDATION,
    balanced_count,
    without_strays,
)
from dctppdc.data.relations import Relation
from dctppdc.data.schema import DataInfo
from dctppdc.errors import InputError

_FOLDS, _SMALL_FOLDS = 5, 10  # on small data, a fifth fewer rows would understate the score
_LARGE_ROWS = 10_000  # below this there are folds, and a held-out share is a fifth, not a tenth
_LEAST_BALANCED_UNITS = 2_000  # larger data has folds too if its rare classes or groups are few
_SMALL_ROWS = 1_000  # below this a test split would say too little
_LEAST_ROWS, _LEAST_GROUPS = 3, 2  # of one class at least
_FEW_GROUPS = 20  # with fewer, a test split would say too little, and cost the model too much
# Identical rows do not count as copies if chance explains _CHANCE_SHARE of their pairs. The smaller
# share suffices where a row equals more than _CROWDED_TWINS others on average, since keeping those
# together would leave almost nothing to split.
_CHANCE_SHARE, _CROWDED_CHANCE_SHARE, _CROWDED_TWINS = 0.7, 0.1, 20


@dataclass(frozen=True)
class Cut:
    split: np.ndarray  # TRAIN, VALIDATION, TEST or LEFT_OUT, per row
    fold: np.ndarray | None  # per row, where the split is TRAIN
    units: np.ndarray
    copies_together: bool
    notes: list[str]


def cut(
    y: np.ndarray,
    given: np.ndarray,
    relation: Relation,
    copies: np.ndarray | None,
    options: DataSpec,
    seed: int,
    folds: int | None,
    like: DataInfo | None,
) -> Cut:
    """Splits that the source lacks are cut from its training rows.

    `copies` numbers the sets of identical rows. With `like`, whatever the spec leaves open is as
    it was for that data.
    """
    split, notes, groups, order = given.copy(), [], relation.groups, relation.order
    units = np.arange(len(y)) if groups is None else groups
    together = options.duplicates != "apart" and (like.copies_together if like else True)
    if together and copies is not None and order is None:
        units = copies if groups is None else groups
        notes += _leave_out_copies(split, copies, groups)
    rng, rows = np.random.default_rng(seed % 2**64), int((given == TRAIN).sum())
    for target, share in ((TEST, options.test_share), (VALIDATION, options.validation_share)):
        if share and target in given:
            name = SPLITS[target]
            notes.append(f"`{name}_share` is not used: the data has its own {name} split.")

    def hold_out(target: int, share: float | None) -> None:
        share = share or (0.1 if rows >= _LARGE_ROWS else 0.2)
        if order is None:
            pool = np.flatnonzero(split == TRAIN)
            split[pool[_hold_out(y[pool], units[pool], share, rng)]] = target
        else:
            split[blocks.last(order[split[order] == TRAIN], y, groups, share)] = target

    def require(target: int) -> None:
        if target not in split:
            raise _too_small(options, f"set a {SPLITS[target]} split aside", groups)

    few_groups = groups is not None and len(np.unique(groups)) < _FEW_GROUPS
    wants_test = like.rows["test"] > 0 if like else len(y) >= _SMALL_ROWS and not few_groups
    if TEST not in given and (options.test_share or wants_test):
        hold_out(TEST, options.test_share)
        if options.test_share or order is None:
            require(TEST)
    pool, fold = np.flatnonzero(split <= VALIDATION), None
    strata, asked = blocks.strata(y[pool], units[pool])[2], folds or (like.folds if like else None)
    has_validation = VALIDATION in given and not relation.shares_validation
    if not (folds := asked):
        counts = without_strays(np.bincount(strata))
        few = rows < _LARGE_ROWS or balanced_count(counts) < _LEAST_BALANCED_UNITS
        related = relation.held_out != "rows"
        small = len(np.unique(units)) < _SMALL_ROWS and not (related and rows >= _LARGE_ROWS)
        folds = min(_SMALL_FOLDS if small else _FOLDS, max(2, len(strata)))
        if options.validation_share or has_validation or not (few or order is not None):
            folds = 1
    if folds == 1 and VALIDATION not in given:
        hold_out(VALIDATION, options.validation_share)
        require(VALIDATION)
    elif folds > 1:
        per_class = np.bincount(np.unique(np.stack([y[pool], units[pool]]), axis=1)[0])
        least = _LEAST_ROWS if groups is None else _LEAST_GROUPS
        if len(strata) < folds or per_class.max() < least:
            raise _too_small(options, f"make {folds} folds", groups)
        if options.validation_share or VALIDATION in given:
            notes.append(
                "With folds, the rows that would be a validation split join the training rows."
            )
        split[pool], fold = TRAIN, np.zeros(len(y), np.int8)
        if order is None:
            fold[pool] = _deal(y[pool], units[pool], folds, rng)
    if order is not None:
        scored = order[split[order] == (VALIDATION if fold is None else TRAIN)]
        dealt, stretches = blocks.folds(scored, y, groups, folds)
        if fold is not None:
            if dealt.max() + 1 < (folds if asked else 2):
                raise _too_small(options, f"make {folds} folds", groups)
            fold[scored] = dealt
        if not few_groups:
            units = len(y) + units
            units[scored] = stretches
        if together and copies is not None:
            notes += _leave_out_copies(split, copies, split if fold is None else fold)
    return Cut(split, fold, units, together, notes)


def _too_small(options: DataSpec, task: str, groups: np.ndarray | None) -> InputError:
    unit, least = ("different rows", _LEAST_ROWS) if groups is None else ("groups", _LEAST_GROUPS)
    grouped = groups is not None and (options.group or options.group_pattern)
    remedy = " `group: false` scores the same sources instead of new ones." if grouped else ""
    return InputError(
        f"{options.source} is too small to {task}; it needs more {unit}, and at least "
        f"{least} {unit.split()[-1]} of a class.{remedy}"
    )


def copies(x: np.ndarray, kind: Kind) -> np.ndarray | None:
    """A number per row, equal for identical rows. None if no row is a copy of another."""
    numbers: dict[bytes, int] = {}
    digests = (xxhash.xxh3_128_digest(row.data) for row in x)
    identity = np.array([numbers.setdefault(digest, len(numbers)) for digest in digests])
    if len(numbers) == len(x) or (kind == "table" and _alike_by_chance(identity, x)):
        return None
    return identity


def _alike_by_chance(identity: np.ndarray, columns: np.ndarray) -> bool:
    """Whether a table has few more identical rows than independent columns would give.

    A table of a few flags repeats its rows, and so will new data. Keeping those apart would test
    each model on patterns that it has never seen.
    """
    sizes = np.bincount(identity)
    found, expected = (sizes * (sizes - 1.0)).sum(), len(identity) * (len(identity) - 1.0)
    share = _CROWDED_CHANCE_SHARE if found > _CROWDED_TWINS * len(identity) else _CHANCE_SHARE
    for column in columns.T:
        if expected < share * found:
            break
        expected *= np.square(np.unique(column, return_counts=True)[1] / len(column)).sum()
    return bool(expected >= share * found)


def _leave_out_copies(
    split: np.ndarray, copies: np.ndarray, groups: np.ndarray | None
) -> list[str]:
    """Leaves out the training rows that no cut could keep beside their copies.

    Those repeat one of the source's own held-out rows, or a row of another group. Joining such
    groups instead would let one blank row chain them all together.
    """
    train = split == TRAIN
    stray = np.isin(copies, copies[~train])
    if groups is not None:
        first = np.unique(copies, return_index=True)[1]
        stray |= groups != groups[first[np.searchsorted(copies[first], copies)]]
    if (stray := stray & train).any() and stray.sum() < train.sum():
        split[stray] = LEFT_OUT
        return [f"Left out rows that repeat a held-out row or another group's ({stray.sum():,})."]
    repeated = len(copies) - len(np.unique(copies))
    return [f"Rows that repeat another ({repeated:,}) stay on its side of every split."]


def _hold_out(
    y: np.ndarray, units: np.ndarray, share: float, rng: np.random.Generator
) -> np.ndarray:
    """Marks about `share` of each class, in whole units."""
    units, sizes, strata = blocks.strata(y, units)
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


def _deal(y: np.ndarray, units: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each row's fold. Units are dealt out in turn: class by class, the largest first."""
    units, sizes, strata = blocks.strata(y, units)
    order = np.lexsort((rng.permutation(len(sizes)), -sizes, strata))
    fold = np.empty(len(sizes), np.int8)
    fold[order] = np.arange(len(sizes)) % folds
    return fold[units]
