"""Made-up tables whose rows are related, each as training rows and as later or other people's."""

from collections.abc import Callable

import numpy as np
import pandas as pd

Pair = tuple[pd.DataFrame, pd.DataFrame]


def _table(x: np.ndarray, y: np.ndarray, **first: object) -> pd.DataFrame:
    columns = dict(zip("abcdef", x.round(2).T, strict=False))
    return pd.DataFrame(first | columns | {"label": np.array(["ok", "fault", "worn"])[y]})


def _drifting(random: np.random.Generator, rows: int) -> np.ndarray:
    x = random.normal(size=(rows, 6))
    for row in range(1, rows):
        x[row] = 0.99 * x[row - 1] + 0.14 * x[row]
    return x


def hourly(random: np.random.Generator) -> Pair:
    """Slow sensors, and states that last for days and have nothing to do with them."""
    y = random.integers(2, size=125).repeat(48)
    dates = pd.date_range("2024-01-01", periods=len(y), freq="h")
    table = _table(_drifting(random, len(y)), y, date=dates)
    return table[:2000], table[2000:]


def overlapping(random: np.random.Generator) -> Pair:
    """Windows of 32 samples that start 4 apart, with no clock."""
    x = np.lib.stride_tricks.sliding_window_view(_drifting(random, 16_032)[:, 0], 32)[:16_000:4]
    table = pd.DataFrame(x.round(2)).add_prefix("t").assign(label=np.arange(4000) // 40 % 2)
    return table[:800], table[800:]


def _patients(count: int) -> Callable[[np.random.Generator], Pair]:
    def make(random: np.random.Generator) -> Pair:
        """Each patient has a class, which shifts one column, and an offset in all."""
        patient = np.r_[np.arange(400) % count, count + np.arange(4000) // 10]
        x = random.normal(size=(count + 400, 6))[patient] + random.normal(0, 0.7, (4400, 6))
        x[:, 0] += 1.5 * (patient % 2)
        table = _table(x, patient % 2, patient_id=[f"P{each}" for each in patient])
        return table[:400], table[400:]

    return make


def users(random: np.random.Generator) -> Pair:
    """Each user does everything in a way of their own, and a counter starts anew with each."""
    rows = np.arange(90 * 120)
    user, y = rows // 90, rows // 30 % 3
    x = random.normal(size=(360, 4))[rows // 30] + random.normal(0, 0.6, (len(rows), 4))
    table = _table(x + 2 * np.eye(3, 4)[y], y, n=1 + rows % 90, user=1 + user)
    return table[user < 24], table[user >= 24]


def dated(random: np.random.Generator) -> Pair:
    """The cases were collected after the controls, on dates that a spreadsheet has numbered."""
    y = random.integers(2, size=4400)
    day = 45_000 + random.integers(200, size=4400) + np.r_[200 * y[:400], np.full(4000, 600)]
    table = _table(random.normal(size=(4400, 2)) + y[:, None], y, visit_date=day)
    return table[:400], table[400:]


def copied_label(random: np.random.Generator) -> Pair:
    """The copy is not yet filled in when the model is used."""
    y = random.integers(2, size=4400)
    table = _table(random.normal(size=(4400, 2)) + y[:, None], y, code=y)
    return table[:400], table[400:].assign(code=0)


def one_recording_each(random: np.random.Generator) -> Pair:
    def session(start: int) -> pd.DataFrame:
        y = np.arange(7680) // 2560
        x = random.normal(size=(3, 2))[y] + random.normal(size=(len(y), 2))
        return _table(x, y, timestamp=start + np.arange(len(y)) // 50)

    return session(1_700_000_000), session(1_700_086_400)


CASES = {
    "hourly sensors": hourly,
    "overlapping windows": overlapping,
    "8 patients": _patients(8),
    "40 patients": _patients(40),
    "24 users and a counter": users,
    "dates as serials": dated,
    "a copy of the label": copied_label,
    "one recording per class": one_recording_each,
}
