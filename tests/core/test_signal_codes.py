"""The codes for signals, and plain downscaling, against SciPy and torch."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.fft
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import blobs, space_of
from torch.nn.functional import interpolate

from dctppdc.config.settings import with_defaults
from dctppdc.core.compress.fitting import compress
from dctppdc.core.modules import Compressor
from dctppdc.core.stages import Stages
from dctppdc.core.trial import run_trial
from dctppdc.data import Dataset, Split
from dctppdc.errors import InputError
from dctppdc.program.running import run
from dctppdc.program.transforms import Average, BandEnergies

SIGNALS = blobs((2, 24))


def settings(data, preprocessing, **changes):
    return with_defaults(
        {"preprocessing": preprocessing, "hidden_width": 32} | changes, data.profile
    )


def changed(data, change):
    splits = ("train", "validation", "test")
    return replace(
        data, **{n: Split(change(getattr(data, n).x), getattr(data, n).y) for n in splits}
    )


def test_the_dct_is_taken_of_each_channel():
    codes = compress(SIGNALS, settings(SIGNALS, "dct", truncation=5), 0, Stages()).train
    scaled = SIGNALS.train.x / np.sqrt(SIGNALS.train.x.var(0).mean(1, keepdims=True))
    expected = scipy.fft.dct(scaled, norm="ortho")[:, :, :5].reshape(-1, 10)
    np.testing.assert_allclose(codes, expected, atol=1e-3)


@pytest.mark.parametrize("padding", [0, 5, 40])
def test_bands_agree_with_scipy_whatever_the_padding(padding):
    x = np.random.default_rng(0).normal(size=(3, 2, 48)).astype(np.float32)
    energy = scipy.fft.dct(x.reshape(3, 2, 2, 3, 8), norm="ortho") ** 2  # 2 frames of 3 windows
    bands = [part.mean((3, 4)) for part in np.split(energy, [1, 4], 4)]
    step = BandEnergies(np.ones(2), 48 + padding, 2, np.array([0, 1, 4, 8]))
    codes = run([step], np.pad(x, [(0, 0), (0, 0), (0, padding)]))
    np.testing.assert_allclose(codes, np.log(np.stack(bands, 3)).reshape(3, -1), atol=1e-3)


@given(st.integers(1, 12), st.integers(1, 12), st.data())
def test_resize_agrees_with_torch(height, width, draw):
    kept = [draw.draw(st.integers(1, side)) for side in (height, width)]
    x = torch.rand(3, 2, height, width, generator=torch.Generator().manual_seed(0))
    average = Average(2, (height, width), kept)
    step = Compressor([average], [average.undone()])
    small = interpolate(x, kept, mode="area")
    torch.testing.assert_close(step(x), small.flatten(1))
    back = interpolate(small, (height, width), mode="bilinear")
    torch.testing.assert_close(step.inverse(step(x)), back.flatten(1))


@pytest.mark.parametrize("name", ["raw", "dct", "dct_bands", "resize", "pca"])
def test_a_channels_unit_does_not_matter(name):
    given = settings(SIGNALS, name, epochs=2) | ({"truncation": 3} if name != "raw" else {})
    other = changed(SIGNALS, lambda x: x * np.float32([[2**-20], [2**10]]))
    first, second = (run_trial(given, data, 0).epochs[-1]["loss"] for data in (SIGNALS, other))
    assert first == pytest.approx(second, rel=1e-3)


def test_bands_and_the_cnn_hear_a_pitch_of_any_phase_and_the_dct_does_not():
    random = np.random.default_rng(0)

    def split(rows):
        y = np.arange(rows) % 2
        pitch, phase = random.uniform(0.8, 1.2, (rows, 1)), random.uniform(0, 7, (rows, 1))
        x = np.sin(pitch * (0.4 + 0.4 * y[:, None]) * np.arange(600) + phase)
        return Split((x + random.normal(size=x.shape))[:, None].astype(np.float32), y)

    data = Dataset(split(100), split(100), split(2), 2, "signal")

    def accuracy(name, **changes):
        return run_trial(settings(data, name, **changes), data, 0).metrics["accuracy"]

    assert accuracy("dct_bands", truncation=8) > 0.95
    assert accuracy("raw", model="cnn", epochs=80) > 0.9
    assert accuracy("dct", truncation=8) < 0.7


@pytest.mark.parametrize(("bits", "nbytes"), [(32, 20), (8, 20), (4, 10)])
def test_raw_bytes_are_rounded_only_to_fewer_bits(bits, nbytes):
    data = blobs((1, 4, 5), np.uint8)
    before = data.train.x.copy()
    coded = compress(data, settings(data, "raw", bits=bits), 0, Stages())
    assert coded.sizes["bytes_per_sample"] == nbytes
    assert (len(coded.train[:, 0].unique()) <= 16) == (coded.measured["reconstruction_mse"] > 0)
    assert (coded.measured["reconstruction_mse"] > 0) == (bits == 4)
    np.testing.assert_array_equal(data.train.x, before)


def test_a_code_without_an_inverse_has_no_error_to_aim_at():
    with pytest.raises(InputError, match="dct_bands has no inverse"):
        space_of(SIGNALS.profile, objectives=["accuracy", "reconstruction_mse"])
