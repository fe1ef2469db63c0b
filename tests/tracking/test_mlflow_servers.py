"""Real servers of the kinds that teams run. `make test-integration` runs these slow tests."""

import http.client
import os
import shutil
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import mlflow
import numpy as np
import pytest
import support
from logged import as_json, bodies, patients, post, trained
from made_up import add, sweep
from mlflow import MlflowClient
from mlflow.entities import ViewType
from real_mlflow import (
    all_runs,
    assert_mirrored,
    free_port,
    put_model,
    running,
    runs_of,
    serve_command,
    serving,
)

import dctppdc
from dctppdc.tracking.notes import NOTE_TAG
from dctppdc.tracking.tracker import Tracker

pytestmark = pytest.mark.integration
PASSWORD = "open-sesame-please"


def finished(work, trials=3, name="demo"):
    record = sweep(work / "results" / name, trials, name=name)
    (record.folder / "report.html").write_text("the report")
    put_model(record)
    return record


def improve(record):
    best = add(record, metrics={"accuracy": 0.999, "total_seconds": 0.01})
    put_model(record, b"better", best.trial)


def assert_arrived(record, uri, name="demo"):
    assert_mirrored(record, uri, name)
    [summary] = runs_of(uri, name)[1]
    report = MlflowClient(uri).download_artifacts(summary.info.run_id, "report.html")
    assert Path(report).read_text() == "the report"
    return summary


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its artifacts are proxied: clients reach them through the server alone."""
    folder = tmp_path_factory.mktemp("server")
    destination = ("--artifacts-destination", folder / "kept")
    with serving("server", *destination, port=free_port(), folder=folder) as url:
        yield url


@contextmanager
def gateway(url, delay=0.0, missing=None):
    """A reverse proxy for `url` that is slow, or that lacks the routes with `missing` in them."""

    class Forward(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            time.sleep(delay)
            if missing and missing in self.path:
                return self.send_error(404)
            behind = http.client.HTTPConnection(url.removeprefix("http://"))
            behind.request(self.command, self.path, body, dict(self.headers))
            with behind.getresponse() as answer:
                self.send_response(answer.status)
                self.end_headers()
                self.wfile.write(answer.read())
            behind.close()

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Forward) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}"
        finally:
            proxy.shutdown()


def test_a_slow_server_gets_everything(work, server, monkeypatch):
    record = finished(work, 12, "slow")
    with gateway(server, delay=0.7) as url:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
        tracked = Tracker(record.folder).finish()
    assert tracked.problem is None
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    assert assert_arrived(record, server, "slow").data.tags["model"] == tracked.model


def test_a_server_without_logged_models_gets_all_else(work, server, monkeypatch):
    record = finished(work, name="old")
    with gateway(server, missing="logged-models") as url:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
        tracked = Tracker(record.folder).finish()
    assert "has the trials and the report, but did not take the model" in tracked.problem
    assert "it has no logged models" in tracked.problem
    assert tracked.link.endswith("=curves") and tracked.model is None
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    assert "model" not in assert_arrived(record, server, "old").data.tags


def test_a_fresh_environment_serves_from_proxied_artifacts(work, server, monkeypatch):
    fresh = Path(os.environ["DCTPPDC_TEST_SERVING"])  # `make install-integration` builds it
    python = fresh / "bin/python"
    assert subprocess.run([python, "-I", "-c", "import dctppdc"], capture_output=True).returncode
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
    table, classes = patients()
    asked = {"table": (trained(work / "table", table, classes), table[:30], bodies(table[:30]))}
    for kind, shape in (("image", (8, 8)), ("signal", (2, 32))):
        blobs = support.blobs(shape, np.float32, rows=60).train
        record = trained(work / kind, blobs.x, blobs.y, "dct", kind=kind)
        asked[kind] = record, blobs.x, [as_json({"inputs": blobs.x.tolist()})]
    for name, (record, rows, requests) in asked.items():
        tracked = Tracker(record.folder).finish()
        assert tracked.problem is None
        assert runs_of(server, name)[1][0].info.artifact_uri.startswith("mlflow-artifacts:")
        needed = Path(
            mlflow.artifacts.download_artifacts(tracked.model), "requirements.txt"
        ).read_text()
        assert sorted(needed.split()) == sorted((fresh / "requirements.txt").read_text().split())
        expected, port = dctppdc.load(record.folder / "model").predict(rows).tolist(), free_port()
        assert len(set(expected)) == 3
        with running(serve_command(server, port, name), port, work, python=python) as url:
            for body in requests:
                assert post(url, *body).json() == {"predictions": expected}
    assert not (work / "mlartifacts").exists()


def test_a_server_with_sign_in_that_lets_one_edit_but_not_delete(work, tmp_path, monkeypatch):
    from mlflow.server.auth.client import AuthServiceClient

    def sign_in(user, password=PASSWORD):
        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", user)
        monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", password)

    (tmp_path / "auth.ini").write_text(
        "[mlflow]\ndefault_permission = NO_PERMISSIONS\ndatabase_uri = sqlite:///auth.db\n"
        f"admin_username = admin\nadmin_password = {PASSWORD}\nauth_cache_ttl_seconds = 60\n"
    )
    settings = {"MLFLOW_AUTH_CONFIG_PATH": "auth.ini", "MLFLOW_FLASK_SERVER_SECRET_KEY": "test"}
    app = ("server", "--app-name", "basic-auth")
    with serving(*app, port=free_port(), folder=tmp_path, env=settings) as url:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
        sign_in("admin")
        client, users = MlflowClient(url), AuthServiceClient(url)
        users.create_user("ada", PASSWORD)
        client.create_experiment("private")
        number = client.create_experiment("demo")
        users.grant_user_permission("ada", "experiment", number, "EDIT")

        record = finished(work)
        sign_in("ada", "not-the-password")
        problem = Tracker(record.folder).finish().problem
        assert "could not be filled" in problem and "not-the-password" not in problem
        sign_in("ada")
        assert Tracker(record.folder).finish().problem is None
        old = assert_arrived(record, url)
        client.set_tag(old.info.run_id, NOTE_TAG, "Ask Ada.")
        improve(record)
        for _ in range(2):
            assert Tracker(record.folder).finish().problem is None
            assert assert_arrived(record, url).data.tags[NOTE_TAG].endswith("Ask Ada.")
        assert not client.search_runs([number], run_view_type=ViewType.DELETED_ONLY)
        names = [run.info.run_name for run in all_runs(url)]
        assert names.count("replaced summary") == names.count("demo") == 1

        hidden = finished(work, 1, "private")
        assert Tracker(hidden.folder).finish().problem is None
        assert_arrived(hidden, url, f"private-{hidden.header.id[:8]}")
    files = [path for path in tmp_path.rglob("*") if path.is_file() and path.name != "auth.ini"]
    assert not [path for path in files if PASSWORD.encode() in path.read_bytes()]


@pytest.fixture
def postgres():
    """The address of a new database. PostgreSQL refuses to run as root."""
    found = shutil.which("initdb") or next(Path("/usr/lib/postgresql").glob("*/bin/initdb"), None)
    assert found, "install PostgreSQL"
    programs, port = Path(found).resolve().parent, free_port()
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True)

        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        run(
            "initdb", "-U", "ada", "--pwfile", "password", "-A", "scram-sha-256", "-E", "UTF8", "-N"
        )
        run("pg_ctl", "start", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k {folder} -F")
        try:
            yield f"postgresql+psycopg2://ada:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


def test_a_store_on_postgres(work, postgres, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", postgres)
    record = finished(work)
    assert Tracker(record.folder).finish().problem is None
    improve(record)
    assert Tracker(record.folder).finish().problem is None
    tracked = Tracker(finished(work, name="other").folder).finish()
    assert tracked.problem is None and tracked.overlay
    assert PASSWORD not in assert_arrived(record, postgres).data.tags[NOTE_TAG] + tracked.command
    port = free_port()
    command = f"{tracked.command} --workers 1 --port {port}"
    with running(command, port, work, {"MLFLOW_TRACKING_URI": postgres}) as url:
        assert_arrived(record, url)
