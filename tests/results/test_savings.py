"""Values and bytes are told apart, and bytes are set against the input as it is stored."""

import numpy as np
import pandas as pd
import pytest
import soundfile
from made_up import add, sweep

from dctppdc import data
from dctppdc.results.recommendation import recommend

RANDOM, Y = np.random.default_rng(0), np.arange(40) % 2


def images(dtype, top):
    def write(folder):
        np.savez(folder / "a.npz", x=RANDOM.uniform(0, top, (40, 10, 10)).astype(dtype), y=Y)
        return "a.npz"

    return write


def table(folder):
    pd.DataFrame(RANDOM.normal(size=(40, 100))).add_prefix("c").assign(label=Y).to_csv(
        folder / "a.csv", index=False
    )
    return "a.csv"


def sounds(folder):
    for number, label in enumerate(Y):
        (folder / "a" / f"{label}").mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / f"a/{label}/{number}.wav", RANDOM.uniform(-1, 1, 100), 8000)
    return "a"


@pytest.mark.parametrize(
    ("write", "said"),
    [
        (images("uint8", 256), "100 B (1.6x more)"),
        (images("int64", 256), "100 B (1.6x more)"),
        (images("uint16", 4000), "200 B (1.2x fewer)"),
        (images("float64", 1), "400 B (2.5x fewer)"),
        (table, "400 B (2.5x fewer)"),
        (sounds, "200 B (1.2x fewer)"),
    ],
)
def test_a_code_of_fewer_values_may_have_more_bytes(tmp_path, write, said):
    info = data.load(
        data.DataSpec(source=write(tmp_path), test_share=0.2), tmp_path, 0, folds=1
    ).info
    record = sweep(tmp_path / "r", data=info, objectives=["accuracy", "compression_ratio"])
    add(record, metrics={"features": 40, "bytes_per_sample": 160})
    assert (
        "It takes 40 values per sample instead of 100 (2.5x fewer) and 160 B per sample instead of "
        f"{said}."
    ) in recommend(record).summary


def test_a_colour_pixel_is_one_input(tmp_path):
    np.savez(tmp_path / "a.npz", x=RANDOM.integers(256, size=(40, 3, 10, 10)), y=Y)
    info = data.load(data.DataSpec(source="a.npz", test_share=0.2), tmp_path, 0, folds=1).info
    record = sweep(tmp_path / "r", data=info, objectives=["accuracy", "inputs"])
    add(record, metrics={"inputs": 100})
    assert recommend(record).savings[0].before == 100
