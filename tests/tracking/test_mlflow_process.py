"""The Tracker and its process, against real stores and a real server."""

import queue
import socket
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest
from made_up import grow, sweep
from mlflow import MlflowClient
from real_mlflow import assert_mirrored, free_port, runs_of, serving, store, until

from dctppdc.tracking.address import Address
from dctppdc.tracking.tracker import LOG, Tracker


def processes(record):
    """The live tracking processes of a sweep."""
    every = psutil.process_iter(["cmdline"])
    return [each for each in every if str(record.folder) in (each.info["cmdline"] or [])[-1:]]


def ended(work):
    """Read without MLflow, which would create the store."""
    try:
        with closing(sqlite3.connect(f"{(work / 'mlflow.db').as_uri()}?mode=ro", uri=True)) as db:
            return db.execute("SELECT count(*) FROM runs WHERE status = 'FINISHED'").fetchone()[0]
    except sqlite3.OperationalError:
        return 0


def test_two_sweeps_create_one_store_beside_an_old_file_store(work):
    (work / "mlruns/1").mkdir(parents=True)
    (work / "mlruns/1/meta.yaml").touch()
    records = [sweep(work / "results" / name, 5, name=name) for name in ("a", "b")]
    for record, tracker in [(record, Tracker(record.folder)) for record in records]:
        tracked = tracker.finish()
        assert tracked.problem is None
        assert tracked.command == "mlflow ui --backend-store-uri sqlite:///mlflow.db"
        assert_mirrored(record, store(work), record.header.name)
        assert not processes(record)
    assert [path.name for path in (work / "mlruns").rglob("*")] == ["1", "meta.yaml"]


def test_runs_arrive_during_the_sweep_and_outlive_the_store(work):
    record = sweep(work / "results/demo", 1)
    tracker = Tracker(record.folder)
    until(lambda: ended(work) == 1)
    grow(record, 2)
    tracker.notify()
    until(lambda: ended(work) == 3)
    [process] = processes(record)
    if sys.platform == "linux":
        loaded = " ".join(each.path for each in process.memory_maps())
        assert "/torch/" not in loaded
    (work / "mlflow.db").unlink()
    assert tracker.finish().problem is None
    assert_mirrored(record, store(work))


def test_the_link_comes_before_any_trial(work):
    record, told = sweep(work / "results/demo"), queue.Queue()
    tracker = Tracker(record.folder, told.put)
    early = told.get(timeout=120)
    assert (early.command, early.problem) == ("mlflow ui", None)
    assert early.link.startswith("http://127.0.0.1:5000/#/experiments/1/")
    grow(record, 1)
    assert tracker.finish().link == early.link.replace("=trials", "=curves")
    assert told.empty()


def test_a_killed_launcher_leaves_no_process_and_no_double(work):
    record = sweep(work / "results/demo", 30)
    script = (
        "import pathlib; from dctppdc.tracking.tracker import Tracker;"
        "tracker = Tracker(pathlib.Path('results/demo')); input()"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE) as launcher:
        until(lambda: processes(record))
        [orphan] = processes(record)
        # Started while the other still writes, as a next launch's may be.
        tracker = Tracker(record.folder)
        until(lambda: ended(work))
        launcher.kill()
    assert tracker.finish().problem is None
    until(lambda: orphan not in processes(record))
    assert_mirrored(record, store(work))


def test_a_killed_process_is_replaced(work):
    record = sweep(work / "results/demo", 30)
    tracker = Tracker(record.folder)
    until(lambda: ended(work))
    [process] = processes(record)
    process.kill()
    until(lambda: process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1)
    tracker.notify()
    assert tracker.finish().problem is None
    assert_mirrored(record, store(work))


def test_a_timeout_leaves_no_process_and_no_running_run(work):
    record = sweep(work / "results/demo", 500)
    tracker = Tracker(record.folder)
    until(lambda: ended(work))
    tracked = tracker.finish(timeout=0.5)
    assert "dctppdc report" in tracked.problem and tracked.link
    assert not processes(record)
    assert {run.info.status for run in runs_of(store(work))[0]} == {"FINISHED"}


def test_a_locked_store_and_a_silent_or_dead_server_are_given_up_on(work, monkeypatch):
    locked, unheard, refused = (sweep(work / "results" / name, 2) for name in "abc")
    with (
        closing(sqlite3.connect("mlflow.db")) as other,
        socket.create_server(("127.0.0.1", 0)) as silent,
    ):
        other.execute("BEGIN EXCLUSIVE")
        trackers = [Tracker(locked.folder)]
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{silent.getsockname()[1]}")
        trackers.append(Tracker(unheard.folder))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ada:sesame@127.0.0.1:{free_port()}")
        trackers.append(Tracker(refused.folder))
        with ThreadPoolExecutor() as threads:
            *stuck, dead = (each.problem for each in threads.map(Tracker.finish, trackers))
    assert all("locked or does not answer" in problem for problem in stuck)
    assert "at http://127.0.0.1:" in dead and "refused" in dead and "sesame" not in dead
    assert not processes(locked) + processes(unheard) + processes(refused)


def test_a_server_that_stops_mid_sweep_is_filled_in_once_it_is_back(work, tmp_path, monkeypatch):
    port, record = free_port(), sweep(work / "results/demo", 2)
    (record.folder / "report.html").write_text("the report")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ada:open%2Fsesame@127.0.0.1:{port}")
    tracker = Tracker(record.folder)
    with serving("server", port=port, folder=tmp_path) as url:
        until(lambda: len(runs_of(url)[0]) == 2)
    grow(record, 3)
    tracker.notify()
    until(lambda: "refused" in (record.folder / LOG).read_text())
    with serving("server", port=port, folder=tmp_path) as url:
        tracked = tracker.finish()
        assert_mirrored(record, url)
        files = MlflowClient(url).list_artifacts(runs_of(url)[1][0].info.run_id)
    assert {file.path for file in files} == {"report.html", "spec.yaml"}
    assert tracked.link.startswith(f"{url}/#/experiments/1/")
    assert (tracked.command, tracked.problem) == (None, None)
    assert not (work / "mlflow.db").exists()
    assert not [p for p in tmp_path.rglob("*") if p.is_file() and b"sesame" in p.read_bytes()]


@pytest.mark.parametrize(
    ("uri", "public", "command"),
    [
        ("https://ada:sesame@host/mlflow/", "https://host/mlflow/", None),
        ("https://sesame@host", "https://host", None),
        ("https://ada:sesame/x@y?z@host", "https://host", None),
        ("https://host?token=sesame", "https://host", None),
        ("postgresql://ada:sesame@host/db", "postgresql://host/db", '"$MLFLOW_TRACKING_URI"'),
        ("sqlite:////a b/me@home.db", "sqlite:////a b/me@home.db", "'sqlite:////a b/me@home.db'"),
    ],
)
def test_an_address_is_shown_without_its_credentials(monkeypatch, uri, public, command):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "abracadabra")
    address = Address.from_environment()
    assert address.public == public
    assert address.command == (command and f"mlflow ui --backend-store-uri {command}")
    assert "sesame" not in address.how_to_serve("models:/m-1")
    scrubbed = address.scrub(f"{uri} failed, as did {uri.partition('//')[2]} with abracadabra")
    assert "sesame" not in scrubbed and "abracadabra" not in scrubbed
