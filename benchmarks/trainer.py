"""The trainer on one core, against the matrix-product peak and two autograd loops."""

import statistics
import time
from collections.abc import Callable

from benchmarks.common import Row, as_worker, load, settings

SHAPES = [(784, 1024), (3072, 512), (100, 1024), (49, 256), (16, 64)]


def _seconds(function: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def _one_core() -> list[Row]:
    import torch

    from benchmarks import peer_trial
    from dctppdc.core.trial import run_trial
    from dctppdc.data import Dataset, Split

    a, out = torch.randn(2, 2048, 2048)
    peak = 2 * 2048**3 / min(_seconds(lambda: torch.mm(a, a, out=out)) for _ in range(8))
    rows = []
    for features, width in SHAPES:
        count = 128 * (200 if features > 500 else 500)
        x, y = torch.randn(count, features), torch.randint(10, (count,))
        few = Split(x[:128].numpy(), y[:128].numpy())
        data = Dataset(Split(x.numpy(), y.numpy()), few, few, 10, "table")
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
    return rows
