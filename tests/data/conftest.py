import numpy as np
import pytest

from dctppdc.data import DataSpec, load, stream


@pytest.fixture(autouse=True)
def isolated(request, tmp_path, monkeypatch):
    """An empty cache, an empty current folder and, unless a test asks for it, no data folder."""
    monkeypatch.setenv("DCTPPDC_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    if "full_data" not in request.fixturenames:
        monkeypatch.delenv("DCTPPDC_DATA", raising=False)


@pytest.fixture
def loaded(tmp_path):
    def run(source, seed=0, progress=None, **options):
        return load(DataSpec(source=source, **options), tmp_path, seed, progress)

    return run


@pytest.fixture
def streamed():
    return lambda schema, path: np.concatenate([batch.x for batch in stream(schema, path)])
