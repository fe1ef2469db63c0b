"""What each format version stored still opens. The files come from a sweep on `wine`."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support import ROOT

import dctppdc
from dctppdc import data, streams
from dctppdc.sweep.launch import publish
from dctppdc.sweep.record import Record


@pytest.mark.parametrize("stored", sorted(ROOT.glob("tests/stored/*")), ids=lambda path: path.name)
def test_stored_data_opens(stored, tmp_path):
    record = Record.open(shutil.copytree(stored / "wine", tmp_path / "results"))
    assert (len(record.complete), bool(record.repeats)) == (2, True)
    loaded = data.load(record.spec.data, tmp_path, record.spec.seed)
    assert loaded.info.fingerprint == record.data.fingerprint  # or it could not be resumed
    publish(record)
    assert dctppdc.load(record.folder / "model").manifest.sweep == "wine"

    model = dctppdc.load(stored / "model")
    streams.predict(model, Path("wine"), tmp_path / "predictions.csv")
    assert (tmp_path / "predictions.csv").read_text() == (stored / "predictions.csv").read_text()
    streams.decompress(model, stored / "codes.parquet", tmp_path / "back.parquet")
    (back,) = data.stream(model.schema, tmp_path / "back.parquet")
    np.testing.assert_allclose(back.x, model.decompress(model.compress("wine")), rtol=1e-3)
