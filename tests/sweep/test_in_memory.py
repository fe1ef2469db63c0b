"""The forms in which `run_sweep` takes data."""

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits, load_wine
from torch.utils.data import IterableDataset, TensorDataset

import dctppdc
from dctppdc.config import spec
from dctppdc.sweep.in_memory import with_arrays
from dctppdc.sweep.plan import plan

DIGITS, WINE = load_digits(), load_wine(as_frame=True)


class Stream(IterableDataset):
    def __iter__(self):
        return zip(DIGITS.images, DIGITS.target.tolist(), strict=True)


def info(given):
    return plan(spec.read(with_arrays(given))).loaded.info


def test_each_form_gives_the_rows_that_x_and_y_give(work):
    x, y = DIGITS.images, DIGITS.target
    expected = info({"data": {"x": x, "y": y}}).fingerprint
    for given in ((x, y), TensorDataset(torch.tensor(x), torch.tensor(y)), Stream()):
        assert info(given).fingerprint == info({"data": given}).fingerprint == expected
    parts = {"source": (x[:900], y[:900]), "test": (x[900:], y[900:])}
    assert info({"data": parts}).rows["test"] == len(y) - 900


def test_a_frames_class_is_the_column_that_is_named_or_else_the_last(work):
    expected = info({"data": {"x": WINE.data, "y": WINE.target}}).fingerprint
    first = WINE.frame[["target", *WINE.data]]
    renamed = [each.rename(columns={"target": "grape"}) for each in (WINE.frame, first)]
    for given in (first, renamed[0], {"data": {"source": renamed[1], "label": "grape"}}):
        assert info(given).fingerprint == expected


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (np.zeros((9, 2)), r"give \(X, y\)"),
        (TensorDataset(torch.zeros(9, 2)), "a sample and its label"),
        ({"data": {"source": WINE.frame, "label": "grape"}}, "no column 'grape'"),
        ((DIGITS.data, DIGITS.target[:5]), "exactly one per row"),
    ],
)
def test_what_has_no_labels_is_refused(work, given, message):
    with pytest.raises(dctppdc.InputError, match=message):
        info(given)
