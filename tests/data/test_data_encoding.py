from pathlib import Path

import numpy as np
import pytest

from dctppdc.data import Arrays, load
from dctppdc.data.encoding import Encoding
from dctppdc.results.record import Record

STORED = Path(__file__).parents[1] / "stored" / "1"
NAN = np.nan


def test_an_encoding_knows_only_the_rows_that_it_was_fitted_on():
    whole = Encoding(np.array([0, 3, 0]), np.array([True, True, True]), np.float32([0, NAN, 0]))
    fold = whole.fit(np.float32([[1, 0, 5], [2, 2, 6], [NAN, 2, 9]]))
    assert fold.apply(np.float32([[NAN, 1, NAN], [7, NAN, 1], [7, 2, 1], [7, -1, 1]])).tolist() == [
        [1.5, 1, 0, 0, 0, 0, 6, 0],
        [7, 0, 0, 0, 0, 0, 1, 0],
        [7, 0, 0, 0, 1, 0, 1, 0],
        [7, 0, 0, 0, 0, 0, 1, 0],
    ]


def test_rows_are_identical_whatever_their_id_and_label():
    i = np.arange(60)
    x = {"id": i, "a": np.sin(i % 20), "b": np.array(["u", "v"])[i % 2], "c": np.cos(i % 20)}
    samples = load(Arrays(x, i % 3), Path(), 0).samples
    assert samples.x.shape == (60, 3)
    assert (
        len(set(samples.units)) == len(set(zip(samples.units, samples.x[:, 0], strict=True))) == 20
    )


@pytest.mark.parametrize("name", ["table", "grey", "colour", "wine"])
def test_a_stored_sweep_gets_the_rows_and_split_that_it_had(name):
    record = Record.open(STORED / "results" / name)
    info = load(record.spec.data, STORED, record.spec.seed, like=record.data).info
    assert (info.fingerprint, info.rows) == (record.data.fingerprint, record.data.rows)
    assert info.schema_ == record.data.schema_
