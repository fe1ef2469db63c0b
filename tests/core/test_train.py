import copy
import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import settings
from torch.nn import functional

from dctppdc.core.compress import dct
from dctppdc.core.steps import Scale, fit_scale
from dctppdc.core.train import mlp
from dctppdc.core.train.adam import Adam
from dctppdc.core.train.classifier import Classifier, seeded


@given(
    st.integers(1, 20), st.integers(1, 9), st.integers(2, 5), st.integers(1, 7), st.floats(0.1, 1)
)
def test_gradients_agree_with_autograd(features, width, classes, rows, keep):
    with seeded(0):
        network = mlp.MLP(features, width, classes)
        x, y = torch.randn(rows, features), torch.randint(classes, (rows,))
        kept = torch.rand(width, rows) < keep
    scores = network.output(network.hidden(x).relu() * kept.T / keep)
    functional.cross_entropy(scores, y, reduction="sum").backward()

    flat, probabilities = mlp.Flat(network), torch.empty(classes, rows)
    padded = functional.pad(x, (0, flat.w1.shape[1] - features))
    padded[:, -1] = 1
    target, mask = functional.one_hot(y, classes).T.float(), torch.where(kept, math.inf, 0.0)
    mlp.Pass(flat, rows, keep).run(padded, padded.T, target, mask, probabilities)

    torch.testing.assert_close(probabilities.T, scores.softmax(1))
    for layer, ours in ((network.hidden, flat.g1 / keep), (network.output, flat.g2 / keep)):
        torch.testing.assert_close(ours[:, : layer.in_features], layer.weight.grad)
        torch.testing.assert_close(ours[:, -1], layer.bias.grad)


def test_adam_agrees_with_torchs():
    with seeded(0):
        ours, gradients = [torch.randn(33), torch.randn(2, 3)], torch.randn(5)
    theirs = [weight.clone().requires_grad_() for weight in ours]
    adam, reference = Adam(ours), torch.optim.Adam(theirs, 0.1)
    for gradient in gradients:
        adam.step([weight * gradient for weight in ours], 0.1)
        for weight in theirs:
            weight.grad = weight.detach() * gradient
        reference.step()
    torch.testing.assert_close(ours, theirs)


def test_without_dropout_training_is_that_of_a_plain_loop():
    with seeded(0):
        network = mlp.MLP(6, 8, 3)
        x, y = torch.randint(256, (96, 6), dtype=torch.uint8), torch.randint(3, (96,))
    plain, scale = copy.deepcopy(network), fit_scale(x, each=False)
    chosen = settings("raw", dropout=0.0, batch_size=96, epochs=20, learning_rate=0.01)
    losses = list(mlp.train(network, x, y, scale, chosen, torch.Generator()))

    optimizer, expected = torch.optim.Adam(plain.parameters(), 0.01), []
    decay = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, 20)
    for _ in range(20):
        optimizer.zero_grad()
        (loss := functional.cross_entropy(plain(scale(x / 255)), y)).backward()
        optimizer.step()
        decay.step()
        expected.append(loss.item())
    assert losses == pytest.approx(expected, rel=1e-4)
    torch.testing.assert_close(network.state_dict(), plain.state_dict(), atol=1e-4, rtol=0)


@pytest.mark.parametrize(("rows", "batch"), [(1, 128), (130, 128), (700, 3)])
def test_an_epoch_sees_each_row_once(rows, batch):
    with seeded(0):
        network, x, y = mlp.MLP(4, 8, 3), torch.randn(rows, 4), torch.randint(3, (rows,))
    expected = functional.cross_entropy(network(x), y).item()
    still = settings("raw", dropout=0.0, batch_size=batch, epochs=1, learning_rate=0.0)
    scale = Scale(torch.zeros(4), torch.ones(4))
    assert list(mlp.train(network, x, y, scale, still, torch.Generator())) == [
        pytest.approx(expected, rel=1e-5)
    ]


def test_dropout_drops_its_share(monkeypatch):
    masks = []
    monkeypatch.setattr(
        mlp.Pass, "run", lambda self, x, x_t, target, mask, probabilities: masks.append(mask)
    )
    x, y = torch.zeros(6400, 2), torch.zeros(6400, dtype=torch.long)
    chosen = settings("raw", dropout=0.3, epochs=1)
    list(mlp.train(mlp.MLP(2, 64, 2), x, y, fit_scale(x, True), chosen, torch.Generator()))
    dropped = (torch.stack(masks) == 0).float()
    assert (dropped.mean((0, 2)) - 0.3).abs().max() < 0.04  # for every unit
    assert (dropped[0] != dropped[1]).float().mean() > 0.35


@pytest.mark.parametrize("side", [1, 2, 3, 7, 8, 40])
def test_the_cnn_fits_any_truncation(side):
    features, chosen = 3 * side * side, settings("dct", truncation=side, model="cnn")
    scale = Scale(torch.zeros(features), torch.ones(features))
    classifier = Classifier(scale, dct.picture(chosen, (3, 40, 50)), 7, chosen)
    assert classifier(torch.zeros(5, features)).shape == (5, 7)


def test_the_cnn_sees_the_image_again_at_full_truncation():
    x, (layout, _) = torch.rand(2, 3, 6, 6), dct.picture({"truncation": 6}, (3, 6, 6))
    torch.testing.assert_close(layout(dct.DCT.truncating((3, 6, 6), 6)(x)), x)
