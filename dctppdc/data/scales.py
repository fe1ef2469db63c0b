"""Whether new rows are on the training rows' scale. Images have their own rules, in `pixels`.

A few outliers refuse nothing: a column or a channel is judged by its median over the rows.
"""

import numpy as np

from dctppdc.data.chunk import Where
from dctppdc.data.schema import Schema
from dctppdc.errors import InputError

_ROWS = 1000  # that are looked at
_LEAST_USUAL = 0.01  # the quantile of the training magnitudes
_FACTOR, _FACTOR_OF_FEW, ENOUGH_ROWS = 10, 1000, 8  # by which new ones may lie outside those
_LOUDEST = 16  # sound in fractions stays far below this, and sound in whole numbers does not


def peaks(x: np.ndarray) -> np.ndarray:
    """(N, C) of signals."""
    return np.maximum(x.max(2), -x.min(2))


def _magnitudes(x: np.ndarray) -> np.ndarray:
    return peaks(x) if x.ndim == 3 else np.abs(x)


def measure(x: np.ndarray, train: np.ndarray) -> list[list[float]]:
    """`Schema.magnitudes`, from a table's decoded rows or from signals."""
    ordered = np.sort(_magnitudes(x[train[:: 1 + len(train) // _ROWS]]).T)  # NaN comes last
    ends = ordered[:, int(_LEAST_USUAL * ordered.shape[1])], np.fmax.reduce(ordered, 1)
    return np.nan_to_num(np.stack(ends, 1)).astype(float).tolist()


def check(x: np.ndarray, schema: Schema, origin: str) -> None:
    """`x` holds encoded rows."""
    if not (schema.magnitudes and len(x)) or (schema.signal and schema.signal.sound):
        return
    x, (low, high) = x[:: 1 + len(x) // _ROWS], schema.magnitude_bounds
    found = np.median(_magnitudes(x[:, schema.encoding.starts] if schema.encoding else x), 0)
    if len(x) >= ENOUGH_ROWS:
        odd = (found > _FACTOR * high) | ((found > 0) & (found < low / _FACTOR))
    else:  # a cell may be an outlier, but a whole signal hardly
        odd = (found > _FACTOR_OF_FEW * high) & bool(schema.signal)
    odd &= high > 0
    odd[schema.text_columns] = False
    if schema.needed is not None:
        odd &= np.isin(np.arange(len(odd)), np.array(schema.needed) // np.prod(schema.shape[1:]))
    if odd.any():
        i = int(odd.argmax())
        name = repr(schema.names[i]) if len(schema.names) == len(odd) else f"channel {i}"
        raise InputError(
            f"{origin}: the values of {name} have a size of about {found[i]:.3g}, but in training "
            f"{low[i]:.3g} to {high[i]:.3g}; give them in the training data's units."
        )


def check_loudness(x: np.ndarray, usual: float, where: Where) -> None:
    """`usual` is a peak of the training sounds."""
    loudest = peaks(x).max(1)
    if usual <= _LOUDEST and (loud := loudest > _LOUDEST).any():
        row = int(loud.argmax())
        raise InputError(
            f"{where(row)} has values up to {loudest[row]:g}, but the training sounds run from "
            "-1 to 1; divide 16-bit samples by 32768."
        )
