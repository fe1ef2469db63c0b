"""The trainers on one core, against the matrix-product peak and plain autograd loops."""

import itertools
import math
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks.common import Row, as_worker, load, settings
from dctppdc.config.declarations import Settings

SHAPES = [(784, 1024), (3072, 512), (100, 1024), (49, 256), (16, 64)]

DEEPER = [(100, 104, 2, 32), (100, 104, 2, 4), (100, 256, 3, 32), (100, 256, 3, 4), (36, 14, 1, 4)]
IMAGES = [(1, 28, 28), (3, 32, 32), (3, 64, 64)]


def _seconds(
    function: Callable[..., object],
    *arguments: object,
    clock: Callable[[], float] = time.perf_counter,
) -> float:
    start = clock()
    function(*arguments)
    return clock() - start


def _noise(count: int, shape: tuple[int, ...]) -> Any:
    import torch

    from dctppdc.data import Dataset, Split

    x, y = torch.randn(count, *shape).numpy(), torch.randint(10, (count,)).numpy()
    few = Split(x[:128], y[:128])
    return Dataset(Split(x, y), few, few, 10, "image" if shape[1:] else "table")


def _against_sliced(data: Any, chosen: Settings, network: Callable[[], Any]) -> Row:
    """A trial against the autograd loop of the peers, with its weights rounded alike."""
    import torch

    from benchmarks import peer_trial
    from dctppdc.core.trial import run_trial

    x, y = torch.from_numpy(data.train.x), torch.from_numpy(data.train.y)
    runs = [
        (
            run_trial(chosen, data, 0).metrics["train_seconds"],
            _seconds(peer_trial.fit, network(), x, y, chosen, False, clock=time.thread_time),
        )
        for _ in range(3)
    ]
    ours, sliced = map(statistics.median, zip(*runs, strict=True))
    return {
        "s per 60,000 rows": f"{ours * 60_000 / len(x) / chosen['epochs']:.3f}",
        "against sliced tensors": f"{sliced / ours:.1f}x",
    }


def _plain_mlp(features: int, width: int, layers: int, bits: int, dropout: float) -> Any:
    """Rounded by torch's own straight-through operation, which has its step for free."""
    import torch
    from torch import nn

    class Rounded(nn.Linear):
        def forward(self, x: Any) -> Any:
            half = 2 ** (bits - 1)
            weight = torch.fake_quantize_per_tensor_affine(self.weight, 0.03, 0, -half, half - 1)
            return nn.functional.linear(x, weight, self.bias)

    linear, parts = Rounded if bits < 32 else nn.Linear, []
    for inputs in [features] + [width] * (layers - 1):
        parts += [linear(inputs, width), nn.ReLU(), nn.Dropout(dropout)]
    return nn.Sequential(*parts, linear(width, 10))


def _deeper() -> list[Row]:
    rows = []
    for shape, dropout in itertools.product(DEEPER, (0.0, 0.1)):
        features, width, layers, bits = shape
        chosen = settings("raw", hidden_width=width, hidden_layers=layers, weight_bits=bits)
        found = _against_sliced(
            _noise(128 * 200, (features,)),
            chosen | {"dropout": dropout, "epochs": 2},
            partial(_plain_mlp, *shape, dropout),
        )
        name = " x ".join(map(str, [features] + [width] * layers))
        rows.append({"features x units": f"{name}, {bits} bits, dropout {dropout:g}"} | found)
    return rows


def _cnn() -> list[Row]:
    from dctppdc.core.train.networks import build_cnn

    rows, chosen = [], settings("raw", model="cnn", hidden_width=128, epochs=1)
    for shape in IMAGES:
        data = _noise(128 * (32_000 // math.prod(shape[1:])), shape)
        found = _against_sliced(data, chosen, partial(build_cnn, shape, 10, chosen))
        rows.append({"features x units": f"cnn-128 on {' x '.join(map(str, shape))}"} | found)
    return rows


def _one_core() -> list[Row]:
    import torch

    from benchmarks import peer_trial
    from dctppdc.core.trial import run_trial

    a, out = torch.randn(2, 2048, 2048)
    peak = 2 * 2048**3 / min(_seconds(lambda: torch.mm(a, a, out=out)) for _ in range(8))
    rows = []
    for features, width in SHAPES:
        count = 128 * (200 if features > 500 else 500)
        data = _noise(count, (features,))
        x, y = torch.from_numpy(data.train.x), torch.from_numpy(data.train.y)
        chosen = settings("raw", hidden_width=width, dropout=0.5, epochs=2)
        runs = [
            (
                run_trial(chosen, data, 0).metrics["train_seconds"],
                _seconds(peer_trial.train, x, y, chosen, False),
                _seconds(peer_trial.train, x, y, chosen, True),
            )
            for _ in range(3)
        ]
        ours, sliced, loader = map(statistics.median, zip(*runs, strict=True))
        flops = 2 * count * (4 * features + 6 * 10) * width  # five products a step
        rows.append(
            {
                "features x units": f"{features} x {width}",
                "s per 60,000 rows": f"{ours * 30_000 / count:.3f}",
                f"of the peak, {peak / 1e9:.0f} GFLOP/s": f"{flops / ours / peak:.0%}",
                "against sliced tensors": f"{sliced / ours:.1f}x",
                "against a DataLoader": f"{loader / ours:.1f}x",
            }
        )
    return rows


def _two_threads() -> tuple[float, float]:
    import torch

    from dctppdc.core.trial import run_trial

    data, chosen, times = load("mnist"), settings("raw", hidden_width=1024, epochs=1), []
    for threads in (1, 2):
        torch.set_num_threads(threads)
        times.append(statistics.median(_seconds(run_trial, chosen, data, 0) for _ in range(3)))
    return times[0], times[1]


def measure() -> list[Row]:
    rows = as_worker(_one_core)
    one, two = as_worker(_two_threads)
    rows[0]["with two threads"] = f"{one / two:.2f}x"
    return rows + as_worker(_deeper) + as_worker(_cnn)
