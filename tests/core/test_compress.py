import numpy as np
import pytest
import scipy.fft
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from support import blobs, loaded, settings

from dctppdc.config.preprocessings import PREPROCESSINGS
from dctppdc.core.compress import pca, pruning, rounding
from dctppdc.core.compress.fitting import compress
from dctppdc.core.modules import Compressor
from dctppdc.core.rows import as_tensor, moments, to_float
from dctppdc.core.stages import Stages
from dctppdc.data import Dataset, Split
from dctppdc.program.transforms import Cosines

DATA = {
    "grey": blobs((1, 7, 5), np.uint8),
    "colour": blobs((3, 4, 6)),
    "table": blobs((11,)),
    "signal": blobs((2, 16)),
}


def coded(data, method, seed=0, **changes):
    return compress(data, settings(method, **changes), seed, Stages())


def metrics(found):
    return found.sizes | found.measured


def methods(kind):
    return [name for name, each in PREPROCESSINGS.items() if DATA[kind].kind in each.kinds]


@pytest.mark.parametrize(("kind", "method"), [(k, name) for k in DATA for name in methods(k)])
def test_contract(kind, method):
    data, declared = DATA[kind], PREPROCESSINGS[method]
    result = coded(data, method)
    x = to_float(as_tensor(data.validation.x))
    codes = result.compressor(x)
    most = declared.width(settings(method), data.profile)
    features = codes.shape[1]
    assert 1 <= features <= most if declared.expected_width else features == most
    assert metrics(result)["features"] == features
    assert metrics(result)["compression_ratio"] == x[0].numel() / features
    torch.testing.assert_close(codes, to_float(result.validation))
    assert (result.compressor.decoder is not None) == declared.invertible
    common = {"features", "compression_ratio", "bytes_per_sample"}
    if declared.invertible:
        error = (result.compressor.inverse(codes) - x.flatten(1)).square().mean().item()
        assert metrics(result)["reconstruction_mse"] == pytest.approx(error, rel=1e-4, abs=1e-9)
        common.add("reconstruction_mse")
    assert set(metrics(result)) - common == set(declared.metrics)


@pytest.mark.parametrize("method", methods("table")[1:])
def test_nothing_is_fitted_on_test_rows(method):
    data = DATA["table"]
    other = Dataset(
        data.train, data.validation, Split(data.test.x * 50, data.test.y[::-1].copy()), 3, "table"
    )
    assert torch.equal(coded(data, method, bits=8).train, coded(other, method, bits=8).train)


@given(st.integers(1, 3), st.integers(1, 9), st.integers(1, 9), st.booleans(), st.data())
def test_dct_agrees_with_scipy(channels, height, width, high, draw):
    kept = draw.draw(st.integers(1, min(height, width)))
    x = np.random.default_rng(0).random((4, channels, height, width), np.float32)
    full = scipy.fft.dctn(x, axes=(2, 3), norm="ortho")
    corner = (..., *[slice(-kept, None) if high else slice(kept)] * 2)
    cosines = Cosines(
        channels, (height, width), (kept, kept), (high * (height - kept), high * (width - kept))
    )
    step = Compressor([cosines], [cosines.undone()])
    codes = step(torch.from_numpy(x))
    np.testing.assert_allclose(codes, full[corner].reshape(4, -1), atol=1e-5)
    only = np.zeros_like(full)
    only[corner] = full[corner]
    back = scipy.fft.idctn(only, axes=(2, 3), norm="ortho")
    np.testing.assert_allclose(step.inverse(codes), back.reshape(4, -1), atol=1e-5)


def test_dct_of_table_rows_agrees_with_scipy():
    x = torch.rand(5, 12)
    expected = scipy.fft.dct(x.numpy(), norm="ortho")[:, :4]
    np.testing.assert_allclose(Compressor([Cosines(1, (1, 12), (1, 4))])(x), expected, atol=1e-5)


def test_pca_agrees_with_scikit_learn():
    data = loaded("mnist-5k").samples.dataset()
    train, validation = (s.x.reshape(len(s.x), -1) / 255 for s in (data.train, data.validation))
    expected = PCA(16, svd_solver="covariance_eigh").fit(train).transform(validation)
    ours = coded(data, "pca", truncation=4).validation.numpy()
    np.testing.assert_allclose(ours * np.sign((ours * expected).sum(0)), expected, atol=2e-3)


def test_subspace_iteration_finds_what_the_exact_decomposition_does():
    x = as_tensor(loaded("mnist-5k").samples.dataset().train.x).flatten(1)
    mean, _ = moments(x)
    centred = to_float(x) - mean
    exact, found = pca.exact(x, mean)[:, :32], pca.leading([x] * 5, mean, 32, seed=0)
    assert (centred @ found).square().sum() / (centred @ exact).square().sum() > 0.999


def test_pca_of_rows_too_wide_for_a_covariance_matrix():
    result = coded(blobs((3, 40, 40), np.uint8, rows=60), "pca", truncation=1)
    assert metrics(result)["reconstruction_mse"] < 0.011  # the noise alone is 0.01


@pytest.mark.parametrize("method", ["pca", "ppdc"])
def test_a_columns_unit_does_not_change_the_code(method):
    data = DATA["table"]
    units = np.float32(2.0 ** np.arange(-15, 18, 3))
    splits = [Split(s.x * units, s.y) for s in (data.train, data.validation, data.test)]
    torch.testing.assert_close(
        coded(Dataset(*splits, 3, "table"), method).train, coded(data, method).train
    )


@pytest.mark.parametrize("bits", [4, 8, 16])
def test_rounded_codes_take_few_values_near_the_true_ones(bits):
    codes = torch.randn(5000, 3, generator=torch.Generator().manual_seed(0)) * torch.tensor(
        [1, 9, 0]
    )
    rounded = rounding.fit(codes, bits)(codes)
    assert len(rounded[:, 0].unique()) <= 2**bits
    assert (rounded - codes).square().mean() / codes.square().mean() < 6 / 4**bits


def test_alike_units_merge_and_opposed_units_cancel():
    a, b, c = torch.eye(3)
    units = torch.stack([a, 2 * a, b, -b, c, 0 * c], 1)
    assert torch.equal(units @ pruning.merges(units, 0.96, cancel=True), torch.stack([3 * a, c], 1))
    kept = units @ pruning.merges(units, 0.96, cancel=False)
    assert torch.equal(kept, torch.stack([3 * a, 2 * b, c], 1))


@given(st.integers(1, 8), st.floats(0, 1), st.booleans(), st.integers(0, 99))
def test_pruning_leaves_a_unit(units, threshold, cancel, seed):
    activations = torch.randint(-1, 2, (3, units), generator=torch.Generator().manual_seed(seed))
    assert 1 <= pruning.merges(activations.float(), threshold, cancel).shape[1] <= units


@pytest.mark.parametrize("term", ["kl", "mse", "features", "none"])
def test_ppdc_narrows_by_rounds_and_trains_its_last_width(term):
    result = coded(loaded("digits").samples.dataset(), "ppdc", perceptual=term, ppdc_rounds=3)
    assert [each["width"] for each in result.rounds] == [64, 32, metrics(result)["features"]]
    last = result.rounds[-1]
    assert last["reconstruction_mse"] == pytest.approx(metrics(result)["reconstruction_mse"], 1e-3)
    assert last["perceptual_loss"] == pytest.approx(metrics(result)["perceptual_loss"], 1e-3)


def test_the_perceptual_term_keeps_the_classifiers_view():
    data = loaded("digits").samples.dataset()
    with_term, without = (
        metrics(coded(data, "ppdc", perceptual=term, cosine_threshold=0, ppdc_rounds=5))
        for term in ("kl", "none")
    )
    assert with_term["features"] == without["features"] == 4
    assert with_term["perceptual_loss"] < 0.6 * without["perceptual_loss"]


def test_a_lower_threshold_gives_a_narrower_code():
    data = loaded("digits").samples.dataset()
    widths = [coded(data, "ppdc", cosine_threshold=t).sizes["features"] for t in (0, 0.4, 0.6, 1)]
    assert widths[0] == 1 < widths[1] < widths[2] < widths[3] == 64


def test_the_papers_recipe_runs_all_its_rounds_from_the_inputs_width():
    changes = {"ppdc_recipe": "paper", "perceptual": "mse", "cosine_threshold": 0.96}
    widths = [each["width"] for each in coded(DATA["table"], "ppdc", **changes).rounds]
    assert len(widths) == 15
    assert widths == sorted(widths, reverse=True)
    assert widths[0] == 11 > widths[-1] >= 1


@pytest.mark.parametrize("method", methods("table")[1:])
def test_constant_data_gives_finite_codes(method):
    rows = Split(np.ones((5, 4), np.float32), np.array([0, 1, 0, 1, 0]))
    assert coded(Dataset(rows, rows, rows, 2, "table"), method, bits=4).train.isfinite().all()


def test_whitening_evens_the_components_and_keeps_the_reconstruction():
    plain, half, full = (coded(DATA["table"], "pca", whitening=power) for power in (0, 0.5, 1))
    spreads = [each.train.std(0) / each.train.std(0)[0] for each in (plain, half, full)]
    torch.testing.assert_close(spreads[1:], [spreads[0].sqrt(), torch.ones(3)])
    assert metrics(full) == pytest.approx(metrics(plain))
