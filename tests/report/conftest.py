import shutil

import pytest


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
