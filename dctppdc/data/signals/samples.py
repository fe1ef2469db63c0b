"""Signals of any length, rate and layout as rows of one shape. Each row is judged alone."""

import math
import warnings
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from dctppdc.config.data_options import DataSpec
from dctppdc.data.chunk import Reading, Where
from dctppdc.data.schema import Schema, Signal
from dctppdc.data.wording import counted
from dctppdc.errors import InputError

Signals = np.ndarray | Sequence[np.ndarray]  # (N, C, T), or a (C, T) array each

_MOST_LAST_CHANNELS = 32  # a longer last axis is time
LEAST_LENGTH = 16  # fewer numbered columns may as well be a recording's channels
LEAST_ASPECT = 4  # samples per channel, from which a shape alone tells time from channels
_USUAL_QUANTILE, _MOST_OVER_USUAL = 0.9, 1.5  # a few long signals must not set the length of all
_MOST_PHASES = 1000  # of the resampling filter; it gets any rate right to a thousandth


def check_real(x: np.ndarray, origin: str) -> None:
    if x.dtype.kind not in "biuf":
        raise InputError(f"{origin} holds {x.dtype} values; samples must be real numbers.")


def has_channels_last(sample: tuple[int, ...], options: DataSpec) -> bool:
    if options.channels or len(sample) < 2:
        return options.channels == "last" and len(sample) == 2
    return sample[1] <= _MOST_LAST_CHANNELS and sample[0] >= LEAST_ASPECT * sample[1]


def arrange(x: np.ndarray, channels: int, last: bool, origin: str) -> np.ndarray:
    """Flat rows or rows of two axes as (N, C, T). `last` is the layout that training had."""
    if x.ndim == 2 and x.shape[1] % channels == 0:
        x = x.reshape(len(x), -1, channels) if last else x.reshape(len(x), channels, -1)
    if x.ndim == 3 and x.shape[2] == channels and (last or x.shape[1] != channels):
        return x.transpose(0, 2, 1)
    if x.ndim == 3 and x.shape[1] == channels:
        return x
    raise InputError(
        f"{origin} has shape {x.shape}, but the training signals need (N, {channels}, samples)."
    )


def are_whole(windows: np.ndarray) -> np.ndarray:
    """Which of these (N, C, T) have at least half of the samples of every channel."""
    return 2 * np.isnan(windows).sum(2).max(1) <= windows.shape[2]


def _length(signal: np.ndarray) -> int:
    """Without the empty cells that fill a shorter signal's row."""
    filled = np.flatnonzero(~np.isnan(signal).all(0))
    return int(filled[-1]) + 1 if len(filled) else 0


def _commonest(values: Sequence[int]) -> int:
    return Counter(sorted(values)).most_common(1)[0][0]


def infer(
    train: Signals, rates: Sequence[int] | None, options: DataSpec
) -> tuple[tuple[int, int], Signal]:
    """The shape of a row, from the training signals. Sound files come with their `rates`."""
    rate, counts = options.rate, [len(signal) for signal in train]
    if isinstance(train, np.ndarray):
        unequal = bool(np.isnan(train[:, :, -1]).all(1).any())
        channels, length = train.shape[1:]
    else:
        lengths = np.array([_length(signal) for signal in train], float)
        channels = _commonest(counts)
        if rates:
            rate, channels = rate or _commonest(rates), channels if len(set(counts)) == 1 else 1
            lengths *= rate / np.array(rates)
        usual = np.quantile(lengths, _USUAL_QUANTILE)
        unequal = bool(rates) or lengths.min() < lengths.max()
        length = max(1, math.ceil(min(lengths.max(), _MOST_OVER_USUAL * usual)))
    unequal |= bool(options.unequal) or options.length not in (None, length)
    method = options.unequal or ("pad" if rates else "stretch")
    signal = Signal(rate=rate, unequal=method if unequal else None, sound=bool(rates))
    return (channels, options.length or length), signal


def conform(
    signals: Signals,
    rates: Sequence[int] | None,
    schema: Schema,
    where: Where,
    reading: Reading,
) -> np.ndarray:
    """(N, C, T) float32, all finite."""
    shape, signal = schema.shape, schema.signal
    assert signal
    reading.reserve(4 * len(signals) * math.prod(shape), reading.options.source)
    x, changes = np.zeros((len(signals), *shape), np.float32), Counter[str]()
    rows: Sequence[int] = range(len(signals))
    with np.errstate(over="ignore", invalid="ignore"):
        if isinstance(signals, np.ndarray) and signals.shape[1:] == shape:
            x[:] = signals
            rows = np.flatnonzero(~np.isfinite(x).all((1, 2))).tolist()
        for row in rows:
            try:
                one = _filled(np.asarray(signals[row], np.float32), signal, changes)
                if rates:
                    one = _as_sound(one, rates[row], shape[0], signal.rate, changes)
                one = _fitted(one, shape, signal, changes)
            except _UnfitError as fault:
                raise InputError(f"{where(row)} {fault}.") from None
            x[row], x[row, :, : one.shape[1]] = 0, one
    for sentence, count in changes.items():
        reading.note(sentence.format(counted(count, "signal")))
    if reading.streaming and (cut := next((s for s in changes if s.startswith("Cut")), None)):
        warnings.warn(cut.format("signals"), stacklevel=2)
    return x


class _UnfitError(Exception):
    """What is wrong with one signal."""


def _filled(one: np.ndarray, signal: Signal, changes: Counter[str]) -> np.ndarray:
    """Gaps are bridged by straight lines. Where lengths vary, one at the end is the end."""
    if one.size and np.isfinite(one).all():
        return one
    if np.isinf(one).any():
        raise _UnfitError("has a value that is infinite or too large; correct it")
    if np.isnan(one).all(1).any():
        raise _UnfitError("has a channel without any value; mend or remove it")
    one = one[:, : _length(one) if signal.unequal else None].copy()
    gaps = np.isnan(one)
    for channel, gap in zip(one, gaps, strict=True):
        channel[gap] = np.interp(np.flatnonzero(gap), np.flatnonzero(~gap), channel[~gap])
    if gaps.any():
        changes["Filled the gaps in {} from the samples beside them."] += 1
    return one


def _as_sound(
    one: np.ndarray, rate: int, channels: int, wanted: float | None, changes: Counter[str]
) -> np.ndarray:
    if len(one) != channels and 1 in (len(one), channels):
        changes[f"Mixed {{}} into {counted(channels, 'channel')}."] += 1
        one = np.broadcast_to(one.mean(0), (channels, one.shape[1]))
    if wanted and wanted != rate:
        from scipy.signal import resample_poly  # which is slow to import

        changes[f"Resampled {{}} to {wanted:,g} Hz; `rate` changes that."] += 1
        ratio = Fraction(min(wanted / rate, rate / wanted)).limit_denominator(_MOST_PHASES)
        if not ratio:
            raise _UnfitError(f"has {rate:,} samples a second, too far from {wanted:,g}")
        ratio = ratio if wanted < rate else 1 / ratio
        one = resample_poly(one, ratio.numerator, ratio.denominator, axis=1)
    return one


def _fitted(
    one: np.ndarray, shape: tuple[int, ...], signal: Signal, changes: Counter[str]
) -> np.ndarray:
    """At most as long as a row. The caller pads it."""
    (channels, length), own = shape, one.shape[1]
    if len(one) != channels:
        raise _UnfitError(
            f"has {counted(len(one), 'channel')}, but the training signals have {channels}; "
            "make them alike"
        )
    if own == length:
        return one
    if not signal.unequal:
        raise _UnfitError(
            f"has {counted(own, 'sample')}, but the training signals all have {length:,}; make "
            "them alike, or train with the data option `unequal`"
        )
    if signal.unequal == "stretch":
        changes[f"Stretched {{}} to {length:,} samples; `unequal: pad` keeps their pace."] += 1
        times = np.linspace(0, own - 1, length)
        return np.stack([np.interp(times, np.arange(own), channel) for channel in one])
    if own < length:
        changes[f"Padded {{}} with zeros, to {length:,} samples."] += 1
    else:
        changes[f"Cut {{}} after {length:,} samples, which is the data option `length`."] += 1
    return one[:, :length]
