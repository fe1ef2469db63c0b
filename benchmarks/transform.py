"""`DCTTruncate` against SciPy's full transform and a slice, at D=10 on MNIST, on one core."""

import statistics
import timeit

from benchmarks.common import Row, as_worker, load


def _race() -> list[Row]:
    import scipy.fft

    from dctppdc import DCTTruncate

    def ours() -> object:
        return DCTTruncate(10).fit_transform(x)

    def theirs() -> object:
        return scipy.fft.dctn(x, axes=(1, 2), norm="ortho")[:, :10, :10].reshape(len(x), -1)

    rows = []
    for kind in ("uint8", "float32", "float64"):
        x = load("mnist").train.x[:, 0].astype(kind)
        a, b = (statistics.median(timeit.repeat(f, number=1, repeat=5)) for f in (ours, theirs))
        rows.append(
            {
                "input": kind,
                "dctppdc": f"{a:.3f} s",
                "SciPy": f"{b:.3f} s",
                "ratio": f"{b / a:.1f}x",
            }
        )
    return rows


def measure() -> list[Row]:
    return as_worker(_race)
