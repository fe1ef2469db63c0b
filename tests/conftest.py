import os
import shutil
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
        for name in ("TRACKING_URI", "EXPERIMENT_NAME", "EXPERIMENT_ID"):
            patch.delenv(f"MLFLOW_{name}", raising=False)
        patch.delenv("RAY_ADDRESS", raising=False)
        yield


@pytest.fixture
def full_data():
    folder = os.environ.get("DCTPPDC_DATA")
    if not folder:
        pytest.skip("set DCTPPDC_DATA to test on the full data sets")
    return Path(folder)


@pytest.fixture
def work(tmp_path, monkeypatch):
    """An empty current folder with an awkward name."""
    folder = tmp_path / "my résumé #1 100%"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture(scope="module")
def browser():
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    path = next(found, None) or pytest.skip("no Chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        offline = [
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ]
        yield playwright.chromium.launch(executable_path=path, args=offline)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1500, "height": 1000}) as context:
        context.set_default_timeout(60_000)
        yield context.new_page()
