import copy
import math
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import MNIST_5K, settings
from torch.nn import functional

from dctppdc.config.preprocessings import dct, picture
from dctppdc.core import weight_rounding
from dctppdc.core.rows import seeded
from dctppdc.core.scale import Scale, fit_common_scale
from dctppdc.core.train import autograd, fast, mlp
from dctppdc.core.train import layers as lowering
from dctppdc.core.train.adam import Adam
from dctppdc.core.train.contract import Examples
from dctppdc.core.train.networks import build_cnn
from dctppdc.program.running import run


def examples(rows, features, classes=3):
    scale = Scale.unit(features)
    return Examples(torch.randn(rows, features), torch.randint(classes, (rows,)), scale)


@given(
    st.lists(st.integers(1, 20), min_size=1, max_size=3),
    st.integers(0, 3),
    st.integers(1, 9),
    st.integers(2, 5),
    st.integers(1, 7),
    st.floats(0.3, 1),
)
def test_gradients_agree_with_autograd(inputs, layers, width, classes, rows, keep):
    keep, count = keep if layers else 1.0, len(inputs)
    with seeded(0):
        networks = [mlp.MLP(features, [width] * layers, classes) for features in inputs]
        parts = [examples(rows, features, classes) for features in inputs]
        kept, weights = torch.rand(layers, width, rows) < keep, torch.rand(count, 1, rows)
    flat = mlp.Flat(networks)
    padded, expected = torch.zeros(count, rows, flat.w[0].shape[-1]), []
    padded[..., -1] = 1
    for network, part, weight, into in zip(networks, parts, weights, padded, strict=True):
        into[:, : part.x.shape[1]] = x = part.x
        for layer, mask in zip(network.layers, kept, strict=False):
            x = layer(x).relu() * mask.T / keep
        expected.append((scores := network.layers[-1](x)).softmax(1).T)
        (functional.cross_entropy(scores, part.y, reduction="none") @ weight[0]).backward()

    target = torch.stack([functional.one_hot(part.y, classes).T.float() for part in parts])
    found = torch.empty(count, classes, rows)
    x, *others = (each.squeeze(0) for each in (padded, target, weights, found))
    mlp.Pass(flat, rows, keep).run(x, x.mT, *others, torch.where(kept, math.inf, 0.0))

    torch.testing.assert_close(found, torch.stack(expected))
    for same, gradients in zip(flat.layers, flat.g, strict=True):
        for layer, ours in zip(same, gradients.view(count, -1, gradients.shape[-1]), strict=True):
            torch.testing.assert_close(ours[:, : layer.in_features] / keep, layer.weight.grad)
            torch.testing.assert_close(ours[:, -1] / keep, layer.bias.grad)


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


@pytest.mark.parametrize("trainer", ["fast", "autograd"])
@pytest.mark.parametrize(
    ("layers", "decay", "weight"), [(1, 0.0, "none"), (0, 0.1, "balanced"), (2, 0.02, "balanced")]
)
def test_without_dropout_training_is_that_of_a_plain_loop(trainer, layers, decay, weight):
    with seeded(0):
        network = mlp.MLP(6, [8] * layers, 3)
        x = torch.randint(256, (96, 6), dtype=torch.uint8)
    y = torch.tensor([0] * 66 + [1] * 20 + [2] * 10)
    plain, scale = copy.deepcopy(network), fit_common_scale(x)
    chosen = settings("raw", batch_size=96, epochs=20, learning_rate=0.01, class_weight=weight)
    arguments = (chosen | {"dropout": 0.0, "weight_decay": decay}, torch.Generator())
    if trainer == "fast":
        losses = list(fast.train([network], [Examples(x, y, scale)], *arguments))
    else:
        losses = list(autograd.train(network, Examples(x, y, scale), *arguments))

    groups = [
        {"params": [layer.weight for layer in plain.layers], "weight_decay": decay},
        {"params": [layer.bias for layer in plain.layers]},
    ]
    optimizer, expected = torch.optim.Adam(groups, 0.01), []
    rate = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, 20)
    per_class = 1 / y.bincount() if weight == "balanced" else None
    for _ in range(20):
        optimizer.zero_grad()
        (loss := functional.cross_entropy(plain(scale(x / 255)), y, per_class)).backward()
        optimizer.step()
        rate.step()
        expected.append(loss.item())
    assert losses == pytest.approx(expected, rel=1e-4)
    torch.testing.assert_close(network.state_dict(), plain.state_dict(), atol=1e-4, rtol=0)


def test_networks_trained_together_end_as_each_would_alone():
    with seeded(0):
        parts = [examples(rows, features) for rows, features in ((40, 3), (37, 9), (40, 5))]
        together = [mlp.MLP(part.x.shape[1], [8], 3) for part in parts]
    alone = copy.deepcopy(together)
    chosen = settings("raw", dropout=0.0, epochs=30, class_weight="balanced")
    assert len(list(fast.train(together, parts, chosen, torch.Generator()))) == 10
    for network, other, part in zip(alone, together, parts, strict=True):
        list(fast.train([network], [part], chosen, torch.Generator()))
        torch.testing.assert_close(network.state_dict(), other.state_dict(), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("sizes", "batch"), [([1], 128), ([130], 128), ([700], 3), ([700, 650], 3), ([5, 130], 128)]
)
def test_an_epoch_sees_each_row_once(sizes, batch):
    with seeded(0):
        networks, parts = [mlp.MLP(4, [8], 3) for _ in sizes], [examples(n, 4) for n in sizes]
    scores = torch.cat([network(part.x) for network, part in zip(networks, parts, strict=True)])
    expected = functional.cross_entropy(scores, torch.cat([part.y for part in parts])).item()
    still = settings("raw", dropout=0.0, batch_size=batch, epochs=1, learning_rate=0.0)
    losses = list(fast.train(networks, parts, still, torch.Generator()))
    assert losses == [pytest.approx(expected, rel=1e-5)]


def test_dropout_drops_its_share(monkeypatch):
    masks = []
    monkeypatch.setattr(mlp.Pass, "run", lambda *arguments: masks.extend(arguments[-1]))
    chosen = settings("raw", dropout=0.3, epochs=1)
    list(fast.train([mlp.MLP(2, [64], 3)], [examples(6400, 2)], chosen, torch.Generator()))
    dropped = (torch.stack(masks) == 0).float()
    assert (dropped.mean((0, 2)) - 0.3).abs().max() < 0.04  # for every unit
    assert (dropped[0] != dropped[1]).float().mean() > 0.35


@pytest.mark.parametrize("side", [1, 2, 3, 7, 8, 40])
def test_the_cnn_fits_any_truncation_and_its_operations_give_its_outputs(side):
    with seeded(0):
        network = build_cnn((3, side, side), 7, settings("dct", model="cnn")).eval()
        x = torch.randn(5, 3, side, side)
    found = run(lowering.lower(network, x.shape[1:]), x.numpy())
    torch.testing.assert_close(torch.tensor(found), network(x))


def test_the_cnn_sees_the_image_again_at_full_truncation():
    x, chosen = torch.rand(2, 3 * 6 * 6), settings("dct", truncation=6)
    data = replace(MNIST_5K, shape=(3, 6, 6))
    layout, _ = picture(chosen, data, x.shape[1])
    torch.testing.assert_close(
        torch.tensor(run([dct.cosines(chosen, data), *layout], x.numpy())), x
    )


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize(("trainer", "count"), [("fast", 1), ("fast", 3), ("autograd", 1)])
def test_rounded_training_is_that_of_a_straight_through_loop(trainer, count, bits):
    with seeded(0):
        # With few classes a unit can feed all alike, and Adam then follows rounding noise.
        parts = [examples(40, features, 12) for features in (5, 9, 3)[:count]]
        networks = [mlp.MLP(part.x.shape[1], [8, 8], 12) for part in parts]
    plain = copy.deepcopy(networks)
    for network in networks:
        weight_rounding.add_steps(network)
    chosen = settings(
        "raw", weight_bits=bits, dropout=0.0, epochs=8, weight_decay=0.01, learning_rate=0.01
    )
    if trainer == "fast":
        list(fast.train(networks, parts, chosen, torch.Generator()))
    else:
        list(autograd.train(networks[0], parts[0], chosen, torch.Generator()))

    def rounded(weight, step):
        grid = step * (torch.arange(2**bits) - (2**bits - 1) / 2)
        return grid[(weight[..., None] - grid).abs().argmin(-1)]

    for network, part, expected in zip(networks, parts, plain, strict=True):
        weights = [layer.weight for layer in expected.layers]
        biases = [layer.bias for layer in expected.layers]
        groups = [{"params": weights, "weight_decay": 0.01}, {"params": biases}]
        optimizer = torch.optim.Adam(groups, chosen["learning_rate"])
        rate = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, 8)
        for _ in range(8):
            optimizer.zero_grad()
            x = part.x
            for i, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
                used = (
                    weight
                    + (rounded(weight, weight_rounding.fit_step(weight, bits)) - weight).detach()
                )
                x = functional.linear(x.relu() if i else x, used, bias)
            functional.cross_entropy(x, part.y).backward()
            optimizer.step()
            rate.step()
        for layer, weight, bias in zip(network.layers, weights, biases, strict=True):
            assert layer.weight_step == pytest.approx(
                weight_rounding.fit_step(weight, bits).item(), rel=0.01
            )
            torch.testing.assert_close(layer.weight, rounded(weight, layer.weight_step))
            torch.testing.assert_close(layer.bias, bias, atol=1e-4, rtol=0)
