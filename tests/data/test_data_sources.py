import hashlib
import http.server
import os
import shutil
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from dctppdc.cli.starter import starter_spec
from dctppdc.data import cache, loading
from dctppdc.data.readers import builtin, download
from dctppdc.data.readers.download import Download
from dctppdc.errors import InputError

TABLE = ("a,label\n" + "".join(f"{i * 7 % 11}.5,{i % 2}\n" for i in range(30))).encode()


@pytest.fixture
def offer(monkeypatch):
    """Makes `remote` a built-in name whose mirrors are paths of a server on loopback."""
    fetched = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(404 if "gone" in self.path else 200)
            self.send_header("Content-Length", str(len(TABLE)))
            self.end_headers()

        def do_GET(self):
            fetched.append(self.path)
            self.do_HEAD()
            bodies = {"/cut/t.csv": TABLE[:99], "/wrong/t.csv": TABLE.replace(b"5", b"6")}
            self.wfile.write(bodies.get(self.path, TABLE))

        def log_message(self, *_):
            pass

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def mirrors(*paths, port=server.server_port):
        urls = tuple(f"http://127.0.0.1:{port}/{path}/" for path in paths)
        files = Download(urls, {"t.csv": hashlib.sha256(TABLE).hexdigest()})
        monkeypatch.setitem(builtin.DOWNLOADS, "remote", files)
        return fetched

    yield mirrors
    server.shutdown()
    server.server_close()


def test_a_download_is_made_once_and_mended(offer, loaded, capfd):
    fetched, calls = offer("good"), []
    info = loaded("remote", fallback="digits", progress=lambda *call: calls.append(call)).info
    assert (info.source, info.fallback) == ("remote", None)
    assert calls[-1] == ("Downloading t.csv", len(TABLE), len(TABLE))
    loaded("remote", seed=1)
    assert len(fetched) == 1
    file = Path("cache/downloads/remote/t.csv")
    file.write_bytes(TABLE[:-6])
    assert sum(loaded("remote", seed=2).info.rows.values()) == 30
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("fault", ["cut", "wrong", "gone"])
def test_a_broken_download_is_never_used(fault, offer, loaded):
    offer(fault)
    with pytest.raises(InputError, match="could not be downloaded"):
        loaded("remote")
    assert not list(Path("cache/downloads/remote").iterdir())
    offer(fault, "good")
    assert sum(loaded("remote").info.rows.values()) == 30


def test_a_silent_server_leads_to_the_fallback(offer, loaded, monkeypatch):
    monkeypatch.setattr(download, "READ_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        offer("good", port=silent.getsockname()[1])
        info = loaded("remote", fallback="digits", label="kind").info
    assert (info.source, info.fallback) == ("digits", "digits")
    assert "no server answered" in info.notes[0]


def test_only_a_missing_source_falls_back(loaded):
    Path("t.csv").write_text("a,label\n")
    with pytest.raises(InputError, match="no rows"):
        loaded("t.csv", fallback="digits")
    with pytest.raises(InputError, match=r"data\.test: 'gone\.csv'"):
        loaded("wine", test="gone.csv", fallback="digits")
    with pytest.raises(InputError, match="did you mean breast-cancer"):
        loaded("breast_cancer")


def test_the_data_folder_comes_before_a_download(offer, loaded, monkeypatch):
    fetched = offer("good")
    Path("store/remote").mkdir(parents=True)
    Path("store/remote/t.csv").write_bytes(TABLE)
    monkeypatch.setenv("DCTPPDC_DATA", "store")
    assert loaded("remote").info.schema_.classes == [0, 1]
    assert not fetched


@pytest.mark.parametrize(
    ("name", "rows", "shape", "classes"),
    [
        ("mnist-5k", 5000, (1, 28, 28), 10),
        ("digits", 1797, (1, 8, 8), 10),
        ("wine", 178, (13,), 3),
        ("breast-cancer", 569, (30,), 2),
    ],
)
def test_bundled_data(name, rows, shape, classes, loaded, streamed):
    result = loaded(name)
    assert (sum(result.info.rows.values()), result.samples.dataset().n_classes) == (rows, classes)
    x = streamed(result.info.schema_, name)
    assert x.shape == (rows, *shape)
    assert {row.tobytes() for row in result.samples.dataset().test.x} <= {
        row.tobytes() for row in x
    }


@pytest.mark.parametrize(
    ("name", "summary"),
    [
        ("mnist", "54,000 train, 6,000 validation, 10,000 test; 28x28 grey images; 10 classes"),
        ("sars", "3,200 rows in 5 folds, 800 test; 23 features; 4 classes"),
    ],
)
def test_full_data(name, summary, full_data, loaded):
    assert loaded(full_data / name).info.summary().count(summary) == 1


def test_the_cache_follows_content_and_not_the_path(loaded, monkeypatch):
    path = Path("t.csv")
    path.write_bytes(TABLE)
    first, before = loaded("t.csv").info.fingerprint, path.stat()
    Path("é copy").mkdir()
    shutil.copy(path, "é copy")
    path.write_bytes(TABLE.replace(b"0.5", b"0.7"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert len({first, loaded("t.csv").info.fingerprint, loaded("t.csv", 1).info.fingerprint}) == 3
    monkeypatch.delattr(loading, "assemble")
    info = loaded("é copy/t.csv").info
    assert (info.source, info.fingerprint) == ("é copy/t.csv", first)


def test_a_changed_or_moved_image_is_noticed(loaded):
    for i in range(10):
        Path(f"d/{i % 2}").mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4), i).save(f"d/{i % 2}/{i}.bmp")
    seen = {loaded("d").info.fingerprint}
    Image.new("L", (4, 4), 99).save("d/0/0.bmp")
    seen.add(loaded("d").info.fingerprint)
    Path("d/0/2.bmp").rename("d/1/2.bmp")
    assert len(seen | {loaded("d").info.fingerprint}) == 3


@pytest.mark.parametrize("file", ["x.npy", "y.npy", "info.json"])
@pytest.mark.parametrize(
    "damage", [lambda b: b[:-9], lambda b: b[:-9] + b"\x01" * 9, lambda b: b""]
)
def test_a_damaged_entry_is_rebuilt(file, damage, loaded):
    info = loaded("digits").info
    (path,) = Path("cache/decoded").glob(f"*/{file}")
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    assert loaded("digits").info == info
    assert path.read_bytes() == whole


def test_launches_side_by_side_share_one_entry(loaded):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(loaded, ["digits"] * 4))
    assert len({result.info.fingerprint for result in results}) == 1
    assert len(list(Path("cache/decoded").iterdir())) == 1
    x = results[0].samples.x
    assert type(x) is np.ndarray
    assert isinstance(x.base, np.memmap)
    assert np.shares_memory(x, results[0].samples.dataset().train.x)


def test_the_cache_is_bounded_and_optional(loaded, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 1)
    killed = Path("cache/decoded/unfinished-x")
    killed.mkdir(parents=True)
    os.utime(killed, (0, 0))
    loaded("digits", 1)
    info = loaded("digits").info
    assert len(list(Path("cache/decoded").iterdir())) == 1
    Path("file").touch()
    monkeypatch.setenv("DCTPPDC_CACHE", "file")
    assert loaded("digits").info == info


def test_importing_is_light():
    code = "import sys, dctppdc.data; print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    heavy = {"torch", "ray", "sklearn", "pandas", "pyarrow", "PIL", "clevercsv", "pooch"}
    assert not heavy & set(modules.stdout.split())


@pytest.mark.parametrize(("period", "objective"), [(2, "accuracy"), (8, "balanced_accuracy")])
def test_the_starter_spec_loads_the_same_data(period, objective):
    from dctppdc.config.spec import read
    from dctppdc.data import load

    rows = "".join(f"{i % period == 0},{i * 7 % 11}.5\n" for i in range(40))
    Path("my #1: é.csv").write_text("true: #2,a\n" + rows)
    out = Path("specs/s.yaml")
    text, info = starter_spec("my #1: é.csv", out, "true: #2", None)
    out.parent.mkdir()
    out.write_text(text, "utf-8")
    request = read(out)
    assert request.spec.objectives[0] == objective
    assert load(request.data, request.base, 0).info.fingerprint == info.fingerprint
