import numpy as np
import pandas as pd
import pytest
import scipy.fft
import torch
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from dctppdc import PPDC, DCTTruncate, InputSelector


@parametrize_with_checks([DCTTruncate(), PPDC(ppdc_rounds=2), InputSelector()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64, np.int64])
def test_dct_truncate_is_scipys_transform_sliced(dtype):
    x = np.random.default_rng(0).integers(256, size=(700, 28, 20)).astype(dtype)
    expected = scipy.fft.dctn(x.astype(float), axes=(1, 2), norm="ortho")[:, :5, :5].reshape(
        700, -1
    )
    close = {"atol": 1e-9 if x.itemsize == 8 else 2e-3, "rtol": 0}
    np.testing.assert_allclose(DCTTruncate(5).fit_transform(x), expected, **close)
    flat = DCTTruncate(5, shape=(28, 20)).fit_transform(x.reshape(700, -1))
    np.testing.assert_allclose(flat, expected, **close)


def test_a_late_nan_is_refused():
    x = np.zeros((1000, 4, 4))
    x[-1, 2, 2] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        DCTTruncate(2).fit_transform(x)


@pytest.mark.parametrize("step", [DCTTruncate(5, shape=(8, 8)), PPDC(0.5)])
def test_in_a_pipeline_and_as_a_torch_module(step):
    x, y = load_digits(return_X_y=True)
    pipeline = make_pipeline(step, LogisticRegression(max_iter=3000)).fit(x[::2], y[::2])
    assert pipeline.score(x[1::2], y[1::2]) > 0.88
    codes = step.transform(x)
    assert codes.shape[1] == len(step.get_feature_names_out()) <= 25
    assert np.mean((step.inverse_transform(codes) - x) ** 2) < 0.5 * x.var(0).mean()
    rows = torch.tensor(x, dtype=torch.float32, requires_grad=True)
    output = step.module_(rows)
    np.testing.assert_allclose(output.detach(), codes, atol=1e-3)
    output.sum().backward()
    assert rows.grad.abs().sum() > 0


def test_ppdc_keeps_the_width_that_it_is_given():
    x, y = load_digits(n_class=3, return_X_y=True)
    assert PPDC(code_width=5).fit_transform(x, y).shape == (len(x), 5)
    with pytest.raises(ValueError, match="code_width is 65, but n_features=64"):
        PPDC(code_width=65).fit(x, y)


def test_the_selector_names_the_columns_that_matter_only_together():
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 12))).add_prefix("c")
    selector = InputSelector(2).set_output(transform="pandas").fit(x, x.c3 * x.c8 > 0)
    assert selector.get_feature_names_out().tolist() == ["c3", "c8"]
    pd.testing.assert_frame_equal(selector.transform(x), x[["c3", "c8"]])
    assert selector.set_params(code_width=5).get_support()[selector.order_[:5]].all()
    with pytest.raises(ValueError, match="code_width is 13"):
        selector.set_params(code_width=13).transform(x)
