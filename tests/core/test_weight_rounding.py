import numpy as np
import pytest
import torch
from support import loaded, settings

from dctppdc.core import weight_rounding
from dctppdc.core.compress import matrix_rounding
from dctppdc.core.compress.contract import onto
from dctppdc.core.modules import Compressor
from dctppdc.core.rows import as_tensor, seeded, to_float
from dctppdc.core.scale import Scale
from dctppdc.core.train import autograd
from dctppdc.core.train.contract import Examples
from dctppdc.core.trial import run_trial
from dctppdc.program import storage
from dctppdc.program.layers import Dense


@pytest.mark.parametrize(
    ("preprocessing", "model", "bits", "count"),
    [("pca", "mlp", 2, 4), ("ppdc", "mlp", 8, 4), ("dct", "mlp", 4, 3), ("raw", "cnn", 4, 5)],
)
def test_the_stored_model_is_rounded_and_is_the_one_scored(preprocessing, model, bits, count):
    data = loaded("digits").samples.dataset()
    chosen = settings(preprocessing, model=model, weight_bits=bits, hidden_layers=2)
    result = run_trial(chosen, data, 0)
    stored = storage.read(storage.dump(result.program))
    layers = [getattr(each, "dense", each) for each in (*stored.encoder, *stored.head)]
    layers = [each for each in layers if isinstance(each, Dense)]
    assert len(layers) == count
    for layer in layers:
        assert (levels := layer.levels(bits)).max() < 2**bits
        assert np.array_equal((levels - np.float32(2**bits - 1) / 2) * layer.step, layer.weight)
    found = stored.outputs(data.test.x).argmax(1)
    assert (found == data.test.y).mean() == result.metrics["test_accuracy"]


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_a_matrix_makes_up_for_its_rounding_errors(bits):
    data = loaded("digits").samples.dataset()
    x = to_float(as_tensor(data.train.x))
    exact = Compressor(run_trial(settings("pca", epochs=1), data, 0).program.encoder)
    step, most = matrix_rounding.rounded(exact, x, bits), weight_rounding.outermost(bits)
    (centre, dense), steps = exact.encoder, torch.tensor(step.encoder[-1].step)
    near = weight_rounding.nearest(torch.tensor(dense.weight), steps, -most, most)
    plain = Compressor([centre, Dense(near.numpy(), dense.bias)])
    error, plain_error = ((each(x) - exact(x)).square().mean() for each in (step, plain))
    assert error < 0.8 * plain_error


def test_a_matrix_of_constant_rows_can_be_rounded():
    exact = onto(torch.eye(1500)[:, :2], torch.ones(1500))
    x = torch.full((1, 1500), 3.0)
    torch.testing.assert_close(matrix_rounding.rounded(exact, x, 4)(x), exact(x), atol=1e-4, rtol=0)


def test_a_users_model_keeps_its_ties_and_its_untrained_weights_rounded():
    with seeded(0):
        first, second, fixed = (torch.nn.Linear(4, 4) for _ in range(3))
        examples = Examples(torch.randn(20, 4), torch.randint(4, (20,)), Scale.unit(4))
    second.weight = first.weight
    network = torch.nn.Sequential(
        first, torch.nn.BatchNorm1d(4), second, fixed.requires_grad_(False)
    )
    weight_rounding.add_steps(network)
    list(autograd.train(network, examples, settings("raw", weight_bits=2), torch.Generator()))
    assert first.weight_step == second.weight_step
    for layer in (first, second, fixed):
        assert set(
            (layer.weight / layer.weight_step).round(decimals=4).abs().flatten().tolist()
        ) <= {0.5, 1.5}
