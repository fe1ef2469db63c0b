from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import settings

from dctppdc.core.compress.fitting import compress
from dctppdc.core.compress.ranking import prune
from dctppdc.core.stages import Stages, stage_cache
from dctppdc.core.trial import run_trial
from dctppdc.data import Arrays, Dataset, Split, load


def dataset(x, y, kind):
    none = Split(x[:0], y[:0])
    return Dataset(Split(x, y), none, none, y.max() + 1, kind)


def kept(data, count, preprocessing="select", stages=None):
    coded = compress(data, settings(preprocessing, code_width=count), 0, stages or Stages())
    return coded.compressor.kept.tolist()


@given(st.lists(st.integers(1, 3), min_size=2, max_size=6), st.integers(0, 99))
def test_pruning_is_greedy_least_squares(widths, seed):
    random, owner = np.random.default_rng(seed), np.repeat(np.arange(len(widths)), widths)
    x = random.normal(size=(60, len(owner))) + random.normal(size=(60, 1))
    weight, root = random.normal(size=(4, len(owner))), random.normal(size=(4, 4))

    def refit(inputs):
        """The weights that best give the layer's sums from these inputs, and what is lost."""
        part = x[:, np.isin(owner, inputs)]
        best = np.linalg.lstsq(part, x @ weight.T, rcond=None)[0]
        return best.T, np.square((part @ best - x @ weight.T) @ root).sum()

    left, expected = list(range(len(widths))), []
    while len(left) > 1:
        expected.append(min(left, key=lambda i: refit([j for j in left if j != i])[1]))
        left.remove(expected[-1])
    given = (torch.tensor(each).float() for each in (weight, root @ root.T, x.T @ x / 60))
    gone, made_up = prune(*given, torch.tensor(owner), len(expected))
    assert gone.tolist() == expected
    np.testing.assert_allclose(made_up[:, owner == left[0]], refit(left)[0], atol=1e-3)


def test_a_copy_of_a_kept_column_is_not_kept_and_all_widths_share_one_ranking():
    x = np.random.default_rng(0).normal(size=(500, 10)).astype(np.float32)
    x[:, 1], x[:, 2] = 1e6 * x[:, 0], 7
    data = dataset(x, (2 * x[:, 0] + x[:, 5] > 0).astype(int), "table")
    cache = stage_cache(1 << 20)
    two = kept(data, 2, stages=Stages(cache))
    assert two in ([0, 5], [1, 5])
    assert kept(data, 6, stages=(later := Stages(cache)))[:2] == two and not later.made


def test_a_text_column_is_kept_for_what_it_tells_and_not_for_its_many_categories():
    random = np.random.default_rng(1)
    numbers, codes = random.normal(size=(600, 3)), random.integers(25, size=(600, 4))
    y = numbers[:, 0] + numbers[:, 2] + 2 * (codes[:, 1] % 2) + random.logistic(0, 0.5, 600) > 1
    frame = pd.DataFrame(numbers).join(pd.DataFrame(codes, columns=range(3, 7)).map("v{}".format))
    data = load(Arrays(frame.add_prefix("c"), y), Path(), 0, folds=1).samples.dataset()
    assert sorted(kept(data, 3)) == [0, 2, 4]


def test_a_colour_pixel_is_one_input_even_in_a_large_image():
    random, y = np.random.default_rng(0), np.arange(120) % 4
    x = random.integers(100, size=(120, 3, 60, 50), dtype=np.uint8)
    x[y % 2 == 1, 0, 7, 9] += 150
    x[y > 1, 2, 41, 3] += 150
    pixels = [(channel, *pixel) for channel in range(3) for pixel in ((7, 9), (41, 3))]
    expected = [np.ravel_multi_index(pixel, x.shape[1:]) for pixel in pixels]
    assert sorted(kept(dataset(x, y, "image"), 2)) == expected


@pytest.mark.parametrize("seed", range(2))
def test_a_narrow_peak_is_found_beside_a_broad_one_in_few_long_spectra(seed):
    random, y, at = np.random.default_rng(seed), np.arange(70) % 4, np.arange(20_000)
    x = random.normal(0, 0.05, (70, 20_000))
    for height, centre, width in ((y % 2, 5_000, 900), (0.3 * (y // 2), 14_000, 20)):
        x += np.outer(height, np.exp(-(((at - centre) / width) ** 2)))
    best = np.array(kept(dataset(x[:, None].astype(np.float32), y, "signal"), 3))
    assert np.abs(best - 5_000).min() < 1_200 and np.abs(best - 14_000).min() < 25


@pytest.mark.parametrize("preprocessing", ["select_channels", "select_bands"])
def test_channels_are_found_by_a_vibration_of_any_phase_and_by_a_slope(preprocessing):
    random, y, at = np.random.default_rng(0), np.arange(120) % 4, np.arange(64)
    x = random.normal(size=(120, 7, 64))
    x[y % 2 == 1, 2] += 2 * np.sin(at + random.uniform(0, 2 * np.pi, (60, 1)))
    x[:, 5] += np.outer(2 * (y // 2) - 1, at / 32 - 1)
    x *= np.logspace(-3, 3, 7)[:, None]
    found = kept(dataset(x.astype(np.float32), y, "signal"), 2, preprocessing)
    assert sorted(found) == [*range(2 * 64, 3 * 64), *range(5 * 64, 6 * 64)]


@pytest.mark.parametrize("noise", [0, 0.002])
def test_a_faint_peak_is_found_under_a_baseline_that_varies_far_more(noise):
    random, y, at = np.random.default_rng(0), np.arange(400) % 2, np.linspace(0, 1, 300)
    x = random.normal(size=(400, 4)) @ at ** np.arange(4)[:, None]
    x += np.outer(0.03 * y, np.exp(-(((at - 0.6) / 0.02) ** 2))) + random.normal(0, noise, x.shape)
    x = x[:, None].astype(np.float32)
    data = replace(dataset(x[:100], y[:100], "signal"), validation=Split(x[100:], y[100:]))
    chosen = settings("select_whitened", code_width=6, epochs=300, learning_rate=0.03)
    assert run_trial(chosen, data, 0).metrics["accuracy"] > 0.95
