"""Running operations in NumPy, such that a row's result depends on that row alone."""

import functools
import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from threadpoolctl import ThreadpoolController

from dctppdc.program.layers import Convolution, Dense, Foreign
from dctppdc.program.operations import Affine, Operation
from dctppdc.program.transforms import PerPlane

_CHUNK_VALUES = 1 << 17  # of the widest result, so that it stays in cache
_TILE_ROWS, _PROBES = (64, 8), 16
_FOREIGN_ROWS, _FOREIGN_VALUES = (16, 256), 1 << 15  # one row costs as much as a block of these


class NumPy:
    """What `Operation.run` may use, beside arithmetic, `abs`, `reshape` and a matrix's `T`.

    `@` may multiply stacks of matrices that each belong to one row. Else `product` must be used.
    """

    maximum, minimum, sign, log, equal = np.maximum, np.minimum, np.sign, np.log, np.equal
    round, isnan = np.rint, np.isnan
    where, amax = staticmethod(np.where), staticmethod(np.amax)

    def of(self, constant: np.ndarray) -> Any:
        """An array of float32 or of truth values, as an operand."""
        return constant

    def float(self, x: Any) -> Any:
        return x.astype(np.float32)

    def take(self, x: Any, positions: np.ndarray) -> Any:
        return x.take(positions, 1)

    def relu(self, x: Any) -> Any:
        return np.maximum(x, np.zeros_like(x))  # which is vectorised, as that with a number is not

    def log1p(self, x: Any) -> Any:
        return np.log1p(x, out=x.copy(), where=x != 0)  # it is slow, and most values are 0

    def surely_equal(self, x: Any, y: Any) -> bool:
        """It lets an operation skip work, so False is always a right answer."""
        return bool((x == y).all())

    def pad_end(self, x: Any, count: int) -> Any:
        """Zeros along the last of three axes."""
        return np.concatenate([x, np.zeros((*x.shape[:2], count), x.dtype)], 2)

    def product(self, x: Any, matrix: np.ndarray) -> Any:
        """A product rounds by its shape, so the rows go in padded tiles of one size."""
        tiles = _tiled(x, _tile_rows(*matrix.shape))
        return (tiles @ np.ascontiguousarray(matrix)).reshape(-1, matrix.shape[1])[: len(x)]

    def dense(self, x: Any, layer: Dense) -> Any:
        y = self.product(x, layer.weight)
        y += layer.bias
        return y

    def convolve(self, x: Any, layer: Convolution) -> Any:
        """With its pool. Each place of the pool has its own patches, so `max` has long rows."""
        (top, left), (rows, columns), (down, across) = layer.padding, layer.result, layer.pool
        x = np.pad(x, ((0, 0), (0, 0), (top, top), (left, left)))
        windows = sliding_window_view(x, layer.kernel, (2, 3))
        windows = windows[:, :, :: layer.stride[0], :: layer.stride[1]]
        windows = windows[:, :, : rows * down, : columns * across]
        windows = windows.reshape(*x.shape[:2], rows, down, columns, across, *layer.kernel)
        windows = windows.transpose(0, 3, 5, 1, 6, 7, 2, 4)  # row, place, tap, result
        count, found = max(1, _CHUNK_VALUES // windows[0].size), []
        for start in range(0, len(x), count):
            shape = -1, down * across, len(layer.dense.weight), rows * columns
            found.append((layer.dense.weight.T @ windows[start:][:count].reshape(shape)).max(1))
        return np.concatenate(found) + layer.dense.bias[:, None]

    def call(self, foreign: Foreign, x: Any) -> Any:
        import torch

        most = _FOREIGN_VALUES // x[0].size
        rows = min(max(1 << most.bit_length() >> 1, _FOREIGN_ROWS[0]), _FOREIGN_ROWS[1])
        with torch.no_grad():
            found = [foreign.module(torch.tensor(tile)).float() for tile in _tiled(x, rows)]
        return torch.cat(found).numpy()[: len(x)]


def _tiled(x: np.ndarray, rows: int) -> np.ndarray:
    if lacking := -len(x) % rows:
        x = np.concatenate([x, np.zeros((lacking, *x.shape[1:]), x.dtype)])
    return np.ascontiguousarray(x).reshape(-1, rows, *x.shape[1:])


@functools.cache
def _tile_rows(inputs: int, outputs: int) -> int:
    """The largest tile in which this machine's BLAS rounds a row alike at every place.

    OpenBLAS for AVX2, for one, adds up some of every twelve rows in another order.
    """
    noise = np.sin(np.arange(inputs * (outputs + _PROBES)) * 0.7 % 1000, dtype=np.float32)
    matrix, probes = noise[: inputs * outputs].reshape(inputs, -1), noise[inputs * outputs :]
    for rows in _TILE_ROWS:
        found = (np.tile(probe, (1, rows, 1)) @ matrix for probe in probes.reshape(-1, inputs))
        if all((each == each[0, 0]).all() for each in found):
            return rows
    return 1


NUMPY = NumPy()


def through(operations: Sequence[Operation], x: Any, xp: Any = NUMPY) -> Any:
    for operation in operations:
        x = operation.run(x, xp)
    return x


def run(operations: Sequence[Operation], x: np.ndarray) -> np.ndarray:
    """float32 (N, size). uint8 stands for value / 255."""
    x = x.reshape(len(x), width := math.prod(x.shape[1:]))
    sizes = [width, *(each.size for each in operations)]
    count = max(_TILE_ROWS[0], 1 << (_CHUNK_VALUES // max(sizes)).bit_length() >> 1)
    is_bytes = x.dtype == np.uint8
    if is_bytes and any(isinstance(each, PerPlane) for each in operations[:1]):
        # The transform leaves fewer values to divide.
        operations = [operations[0], Affine.times(1 / 255, sizes[1]), *operations[1:]]
        is_bytes = False
    found = np.empty((len(x), sizes[-1]), np.float32)
    with one_thread(), np.errstate(all="ignore"):
        for start in range(0, len(x), count):
            rows = np.ascontiguousarray(x[start : start + count], np.float32)
            if is_bytes:
                rows *= np.float32(1 / 255)
            found[start : start + count] = through(operations, rows)
    return found


_blas = functools.cache(lambda: ThreadpoolController().select(user_api="blas"))
_LOCK, _LIMIT, _users = threading.Lock(), ExitStack(), list[None]()


@contextmanager
def one_thread() -> Iterator[None]:
    """More would change the rounding, and would spin while a core is busy.

    The limit is the whole process's, so the first caller sets it and the last one lifts it.
    """
    with _LOCK:
        if not _users:
            _LIMIT.enter_context(_blas().limit(limits=1))
        _users.append(None)
    try:
        yield
    finally:
        with _LOCK:
            _users.pop()
            if not _users:
                _LIMIT.close()
