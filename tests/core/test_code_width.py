"""PCA and PPDC at a width that is asked for."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.decomposition import PCA
from support import MNIST_5K, blobs, loaded, settings, space_of

from dctppdc.config.preprocessings.pca import solver
from dctppdc.core.compress.fitting import compress
from dctppdc.core.stages import Stages
from dctppdc.core.trial import run_trial
from dctppdc.data import Dataset, Split


@pytest.mark.parametrize("width", [1, 7, 30])
@pytest.mark.parametrize(
    "changes",
    [
        {"preprocessing": "pca"},
        {"preprocessing": "ppdc", "cosine_threshold": 0.1},
        {"preprocessing": "ppdc", "cosine_threshold": 1.0, "perceptual": "kl"},
        {"preprocessing": "ppdc", "ppdc_rounds": 1},
        {
            "preprocessing": "ppdc",
            "ppdc_recipe": "paper",
            "ppdc_rounds": 4,
            "cosine_threshold": 0.3,
        },
        {"preprocessing": "dct_ppdc", "truncation": 6},
    ],
)
def test_the_code_has_exactly_that_width(changes, width):
    given = settings(**changes, code_width=width)
    coded = compress(blobs((1, 6, 6), rows=90), given, 0, Stages())
    assert coded.sizes["features"] == coded.train.shape[1] == width
    assert np.isfinite(coded.measured["reconstruction_mse"])


def test_only_a_spec_that_gives_it_has_it_and_pca_then_has_no_truncation():
    methods = {"preprocessing": ["pca", "dct_ppdc", "dct"]}
    _, without = space_of(space=methods)
    _, given = space_of(space=methods | {"code_width": [5, 7]})
    assert [("code_width" in b, "truncation" in b) for b in without.branches] == [(False, True)] * 3
    assert [("code_width" in b, "truncation" in b) for b in given.branches] == [
        (True, False),
        (True, True),
        (False, True),
    ]
    assert "code_width" not in without.written


@pytest.mark.parametrize(
    ("rows", "side", "width", "name"),
    [
        (400, 8, 7, "covariance"),
        (60, 40, 7, "gram"),
        (60, 40, 80, "gram"),
        (9000, 32, 7, "iteration"),
    ],
)
def test_every_solver_keeps_the_variance_that_scikit_learn_keeps(rows, side, width, name):
    random = np.random.default_rng(0)
    x = (random.normal(size=(rows, 50)) / np.arange(1, 51)) @ random.normal(size=(50, side**2))
    x = x.astype(np.float32).reshape(rows, 1, side, side)
    split = Split(x, np.arange(rows) % 2)
    data = Dataset(split, Split(x[:9], split.y[:9]), Split(x[:0], split.y[:0]), 2, "image")
    given = settings("pca", code_width=width)
    assert solver(given, data.profile).name == name
    coded = compress(data, given, 0, Stages())
    theirs = PCA(min(width, rows), svd_solver="covariance_eigh" if rows > 100 else "full")
    expected = theirs.fit_transform(x.reshape(rows, -1).astype(float)).var(0).sum()
    assert coded.train.var(0, correction=0).sum() == pytest.approx(expected, rel=1e-4)
    basis = coded.compressor.encoder[-1].weight
    np.testing.assert_allclose(basis.T @ basis, np.eye(width), atol=1e-4)


def test_a_narrow_pca_is_not_charged_for_every_direction():
    cifar = replace(MNIST_5K, shape=(3, 32, 32), rows=45_000)
    narrow, whole = (solver({"code_width": width}, cifar) for width in (48, 3072))
    assert narrow.directions == 64
    assert narrow.flops < whole.flops / 8


def test_a_tiny_code_trained_on_the_labels_beats_pca():
    data = loaded("mnist-5k").samples.dataset()
    trained = {"code_width": 4, "hidden_width": 128, "epochs": 30, "learning_rate": 0.02}
    pca, ppdc = (run_trial(settings(name, **trained), data, 0) for name in ("pca", "ppdc"))
    assert ppdc.metrics["accuracy"] > max(0.85, pca.metrics["accuracy"] + 0.15)
