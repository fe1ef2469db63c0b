import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["OMP_NUM_THREADS"] = "1"  # as in a worker; more threads round sums differently
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private(tmp_path_factory):
    """No test uses the user's cache, cluster or tracking server, or lets MLflow call out."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DCTPPDC_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        patch.setenv("MLFLOW_MODEL_CATALOG_URI", "")
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        patch.delenv("RAY_ADDRESS", raising=False)
        yield


@pytest.fixture
def full_data():
    folder = os.environ.get("DCTPPDC_DATA")
    if not folder:
        pytest.skip("set DCTPPDC_DATA to test on the full data sets")
    return Path(folder)
