from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dctppdc.data import Arrays, DataSpec, load, splits
from dctppdc.data.dataset import LEFT_OUT, TEST, TRAIN
from dctppdc.data.relations import Relation
from dctppdc.errors import InputError

OPTIONS = DataSpec(source="rows")


def cut(y, groups=None, copies=None, folds=None, seed=0, order=None, **options):
    options = OPTIONS.model_copy(update=options)
    return splits.cut(
        y, np.zeros(len(y), int), Relation(groups, order), copies, options, seed, folds, None
    )


@pytest.mark.parametrize(
    ("rows", "rare_one_in", "options", "folds", "test"),
    [
        (999, 2, {}, 10, 0),
        (999, 2, {"test_share": 0.25}, 10, 250),
        (999, 2, {"validation_share": 0.3}, 1, 0),
        (1000, 2, {}, 5, 200),
        (10_000, 2, {}, 1, 1000),
        (10_000, 2, {"folds": 3}, 3, 1000),
        (50_000, 500, {}, 5, 5000),
    ],
)
def test_folds_and_the_test_split_go_by_the_data(rows, rare_one_in, options, folds, test):
    found = cut((np.arange(rows) % rare_one_in == 0).astype(int), **options)
    assert (1 if found.fold is None else found.fold.max() + 1) == folds
    assert (found.split == TEST).sum() == test


@given(st.lists(st.integers(3, 40), min_size=2, max_size=5), st.integers(2, 6), st.integers(0, 9))
def test_folds_share_each_class_evenly(counts, folds, seed):
    y = np.repeat(range(len(counts)), counts)
    table = pd.crosstab(y, cut(y, folds=folds, seed=seed).fold).to_numpy()
    assert table.shape[1] == folds
    assert np.ptp(table, axis=1).max() <= 1 and np.ptp(table.sum(0)) <= 1


@given(st.integers(0, 999), st.sampled_from([1, 4]))
def test_no_group_and_no_set_of_copies_is_parted(seed, folds):
    random = np.random.default_rng(seed)
    y, groups, copies = np.arange(300) % 3, np.arange(300) // 2, np.arange(300)
    copies[random.integers(300, size=40)] = random.integers(300, size=40)
    found = cut(y, groups, copies, folds, seed, test_share=0.2)
    side = found.split if found.fold is None else 10 * found.split + found.fold
    used = found.split != LEFT_OUT
    assert used.sum() >= 260
    assert len(set(side[used])) == 2 + max(1, folds - 1)
    for together in (groups, copies):
        assert pd.Series(side[used]).groupby(together[used]).nunique().max() == 1


def test_copies_are_told_from_the_repeats_of_a_few_flags():
    random = np.random.default_rng(0)
    flags, measured = random.integers(2, size=(900, 4)), random.normal(size=(18, 4))
    assert splits.copies(flags, "table") is None
    assert splits.copies(random.integers(2, size=(180, 9)).repeat(5, 0), "table") is not None
    assert len(set(splits.copies(measured.repeat(50, 0), "table"))) == 18


def test_copies_may_be_parted_on_request():
    y, copies = np.arange(200) // 4 % 2, np.arange(200) // 4
    parted = pd.Series(cut(y, None, copies, duplicates="apart").fold).groupby(copies).nunique()
    assert parted.max() > 1


def test_copies_of_the_given_test_rows_are_not_trained_on():
    x, y = np.random.default_rng(0).normal(size=(100, 3)), np.arange(100) % 2
    found = load(Arrays(x, y, x[80:], y[80:]), Path(), 0)
    rows = found.samples.dataset()
    assert np.array_equal(rows.train.x, np.float32(x[:80])) and len(rows.test.y) == 20
    assert "repeat a held-out row or another group's (20)" in found.info.notes[-1]


def test_each_fold_fits_its_own_encoding():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"a": random.normal(size=60), "b": ["x", "y"] * 29 + ["x", "rare"]})
    table.loc[::4, "a"] = np.nan
    samples = load(Arrays(table, np.arange(60) % 3), Path(), 0).samples
    assert (samples.split == TRAIN).all()
    for number, fold in enumerate(samples.dataset().folds):
        held = samples.fold == number
        filled = fold.validation.x[np.isnan(samples.x[held, 0]), 0]
        assert filled == pytest.approx(np.nanmedian(samples.x[~held, 0]))
        assert not fold.validation.x[:, ~fold.train.x.any(0)].any()


def test_too_few_groups_for_the_folds_are_refused():
    y = np.arange(40) % 2
    with pytest.raises(InputError, match="too small to make 9 folds; it needs more groups"):
        cut(y, np.arange(40) % 8, folds=9)


def test_splits_are_given_by_the_rows_places_in_the_input():
    y = [None if i == 4 else "ab"[i % 2] for i in range(50)]
    x = np.random.default_rng(0).normal(size=(50, 2))
    options = OPTIONS.model_copy(update={"test_share": 0.2})
    samples = load(Arrays(x, y, options=options), Path(), 0, folds=3).samples
    (split, fold), rows = samples.by_position(), samples.dataset()
    assert np.flatnonzero(split == LEFT_OUT).tolist() == [4]
    assert np.array_equal(rows.test.x, np.float32(x[split == TEST]))
    assert np.array_equal(rows.folds[1].validation.x, np.float32(x[fold == 2]))


def test_a_blank_row_in_every_group_chains_none_of_them():
    rows = np.arange(600)
    found = cut(rows % 2, rows // 20, np.where(rows % 20, rows, 0), folds=5)
    assert np.ptp(np.bincount(found.fold[found.split == TRAIN])) <= 1


def test_four_groups_that_hold_both_classes_give_four_folds():
    rows = np.arange(44)
    assert len(set(cut(rows % 2, rows // 11).fold)) == 4


def test_blocks_follow_the_order_and_the_test_rows_are_the_last():
    order = np.random.default_rng(0).permutation(2000)
    found = cut(np.random.default_rng(1).integers(2, size=2000), order=order)
    side = np.where(found.split == TEST, 5, found.fold)[order]
    assert (np.diff(side) >= 0).all()
    assert np.bincount(side).tolist() == pytest.approx([320] * 5 + [400], abs=10)
    assert len(set(found.units[found.split == TRAIN])) == 10


def test_a_single_validation_split_in_blocks_comes_just_before_the_test_rows():
    found = cut(np.arange(2000) % 2, order=np.arange(2000), folds=1)
    assert np.bincount(found.split).tolist() == [1280, 320, 400]
    assert (np.diff(found.split) >= 0).all()


def test_a_file_sorted_by_class_is_cut_class_by_class():
    found = cut(np.arange(3000) // 1000, order=np.arange(3000))
    side = np.where(found.split == TEST, 5, found.fold).reshape(3, 1000)
    assert (side == np.r_[np.arange(800) // 160, [5] * 200]).all()


@given(st.integers(0, 999))
def test_blocks_part_no_event_and_leave_every_class_to_train_on(seed):
    random, y = np.random.default_rng(seed), np.zeros(3000, int)
    starts = 100 * random.choice(np.arange(0, 30, 2), random.integers(3, 8), replace=False)
    y[starts[:, None] + np.arange(40)] = 1
    found = cut(y, order=np.arange(3000))
    side = np.where(found.split == TEST, -1, found.fold)
    assert not np.ptp(side[starts[:, None] + np.arange(40)], axis=1).any()
    assert len(set(side[y == 1]) - {-1}) >= 2 and set(side) >= set(range(5))
