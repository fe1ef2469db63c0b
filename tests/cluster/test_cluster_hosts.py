"""The cluster file $DCTPPDC_TEST_CLUSTER on four test hosts, from `ray up` to `ray down`."""

import json
import os
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
from cluster_lab import CHECKOUT, DATA_BYTES, NAME, TRIALS, Lab, until

from dctppdc.results.record import Record

pytestmark = pytest.mark.skipif(
    not os.environ.get("DCTPPDC_TEST_CLUSTER"), reason="run by `make test-cluster`"
)

SIGNALS = """
data: {source: pump.npz, kind: signal}
search: grid
folds: 3
space: {preprocessing: select_bands, code_width: [1, 2], truncation: [6, 8], hidden_width: 16}
objectives: [accuracy, inputs]
"""
OPEN_MLFLOW = """
import sys, time, requests
def ask(route, **query):
    answer = requests.get("http://127.0.0.1:5000/" + route, query)
    answer.raise_for_status()
    return answer
for _ in range(240):
    try:
        ask("health")
        break
    except requests.ConnectionError:
        time.sleep(0.5)
from mlflow import MlflowClient
client = MlflowClient("http://127.0.0.1:5000")
runs = client.search_runs([client.get_experiment_by_name(sys.argv[1]).experiment_id])
print(sum("accuracy" in run.data.metrics and "truncation" in run.data.params for run in runs))
for run in runs:
    listed = ask("api/2.0/mlflow/artifacts/list", run_id=run.info.run_id).json()
    for file in listed.get("files", []):
        if not file["is_dir"]:
            content = ask("get-artifact", run_uuid=run.info.run_id, path=file["path"]).content
            print(file["path"], len(content))
"""


@pytest.fixture
def lab():
    missing = [t for t in ("/usr/sbin/sshd", "rsync", "ip", "nsenter") if not shutil.which(t)]
    if missing or os.geteuid():
        pytest.fail("needs root, and Debian's openssh-server, rsync, iproute2 and util-linux")
    # Not pytest's folder, which only its owner may enter.
    with tempfile.TemporaryDirectory(prefix="dctppdc-hosts-") as folder:
        lab = Lab(Path(folder))
        try:
            yield lab
        finally:
            lab.close()


def test_a_sweep_outlives_the_laptop_a_worker_and_the_head(lab, capsys):
    figures = {}
    for step in (
        bring_up,
        use_every_node,
        close_the_laptop,
        lose_a_worker,
        stop,
        lose_the_head,
        finish_with_changed_code,
        compare_with_a_local_sweep,
        start_afresh_and_leave,
        carry_on_a_sweep_of_release_0_1_0,
        select_channels_of_signals_by_folds,
        open_mlflow,
        bring_down,
    ):
        started = time.monotonic()
        step(lab, figures)
        figures[f"step {step.__name__}, s"] = time.monotonic() - started
    with capsys.disabled():
        print(json.dumps({what: round(value, 2) for what, value in figures.items()}, indent=2))


def asks_for_cores(lab):
    """Whether an autoscaler that had more machines would start them."""
    status = lab.run(".dctppdc/bin/ray status", lab.head).ends()
    return "CPU" in status.split("From request_resources:")[1].split("Pending Demands:")[0]


def bring_up(lab, figures):
    lab.laptop.power_on()
    assert "cannot reach the head" in lab.submit().ends(2)
    lab.head.power_on()
    lab.big.power_on()
    lab.ray("up")
    assert lab.dashboard("/api/jobs/") == 401
    until(lab.big.raylets)


def use_every_node(lab, figures):
    before = {host: host.received() for host in (lab.head, lab.big)}
    sweep = lab.submit()
    sweep.until(lambda: lab.waiting(lab.head) and len(lab.waiting(lab.big)) == 2)
    lab.late.power_on()
    sweep.until(lab.late.raylets)
    sweep.until(lambda: lab.waiting(lab.late))
    for host in 2 * lab.nodes:
        lab.finish_a_trial_on(host)
    sweep.until(lambda: {trial.host for trial in lab.trials()} == {"head", "big", "late"})
    sweep.until(lambda: "big (2 cores), head (1 cores), late (1 cores); 4 trials" in sweep.output)
    for host, earlier in before.items():
        copies = figures[f"bytes into {host.name} / bytes of data"] = (
            host.received() - earlier
        ) / DATA_BYTES
        assert 1 < copies < 1.9
    until(lambda: asks_for_cores(lab), 60)
    assert "running already" in lab.submit().ends(2)


def close_the_laptop(lab, figures):
    lab.laptop.power_off()
    lab.finish_a_trial_on(lab.big)
    assert len(lab.trials_on_head()) > len(lab.trials())
    lab.laptop.power_on()
    assert "with another spec" in lab.submit("--set space.epochs=2").ends(2)
    lab.sweep = lab.submit()
    lab.sweep.until(lambda: "4 trials at a time" in lab.sweep.output)
    assert lab.trials() == lab.trials_on_head()
    assert len(Record(lab.results).launches) == 1


def lose_a_worker(lab, figures):
    lost = lab.next_on(lab.late)
    lab.late.power_off()
    cut = time.monotonic()
    lab.sweep.until(lambda: "big (2 cores), head (1 cores); 3 trials" in lab.sweep.output)
    figures["power cut to notice, s"] = time.monotonic() - cut

    for _ in range(8):  # it queues behind what the other cores have been given
        if lost not in lab.finished_on(lab.big):
            lab.finish_a_trial_on(lab.big, preferred=lost)
    assert lost in lab.finished_on(lab.big)
    figures["power cut to retry, s"] = time.monotonic() - cut


def stop(lab, figures):
    lab.submit("--stop").ends()
    lab.sweep.ends(130)
    assert len(lab.trials()) == len(lab.trials_on_head()) < TRIALS
    assert (lab.results / "report.html").is_file()
    until(lambda: not any("dctppdc.tune" in line for line in lab.head.processes()), 60)
    until(lambda: not asks_for_cores(lab), 60)


def lose_the_head(lab, figures):
    before = lab.head.received()
    sweep = lab.submit()
    sweep.until(lambda: lab.waiting(lab.big))
    figures["bytes into head, second launch / bytes of data"] = (
        lab.head.received() - before
    ) / DATA_BYTES
    lab.finish_a_trial_on(lab.big)
    lab.kept = lab.trials_on_head()
    lab.head.power_off()
    assert "If the head is up" in sweep.ends(1)
    lab.head.power_on()
    assert "Ray does not run on the head" in lab.submit().ends(2)


def finish_with_changed_code(lab, figures):
    lab.late.power_on()
    (lab.laptop.home / "checkout/dctppdc/added.py").write_text("print('new code')\n")
    # A worker's raylet outlives the head for a while. Only a new one shows that the code has come.
    started, old = time.monotonic(), lab.big.raylets()
    lab.ray("up")
    figures["ray up again, s"] = time.monotonic() - started
    for host in lab.nodes:
        until(lambda host=host: host.raylets() - old)
        added = lab.run(".dctppdc/venv/bin/python -m dctppdc.added", host)
        assert added.ends() == "new code\n"
        (host.home / "gate/open").touch()
    lab.submit().ends()
    trials = lab.trials()
    assert trials[: len(lab.kept)] == lab.kept
    assert [trial.status for trial in trials] == ["complete"] * TRIALS


def compare_with_a_local_sweep(lab, figures):
    def accuracies(record):
        return {
            tuple(sorted(t.settings.items())): (t.metrics["accuracy"], t.metrics["test_accuracy"])
            for t in record.trials
        }

    lab.run("cd elsewhere && dctppdc sweep ~/study/grid.yaml").ends()
    local = lab.laptop.home / "elsewhere/results" / NAME
    expected = accuracies(Record(local))
    assert len(expected) == TRIALS and len(set(expected.values())) > TRIALS / 2
    assert accuracies(Record(lab.results)) == expected
    before = (local / "record.jsonl").read_bytes()
    assert "different sweeps of that name" in lab.submit(folder="elsewhere").ends(2)
    assert (local / "record.jsonl").read_bytes() == before


def start_afresh_and_leave(lab, figures):
    for host in lab.nodes:
        (host.home / "gate/open").unlink()
    sweep = lab.submit("--set trials=1 --fresh", "elsewhere")
    sweep.until(lambda: any(map(lab.waiting, lab.nodes)))
    sweep.interrupt()
    sweep.ends(130)
    for host in lab.nodes:
        (host.home / "gate/open").touch()
    until(lambda: not any("cluster.job" in line for line in lab.head.processes()))
    lab.submit("--set trials=1", "elsewhere").ends()
    for copies in (lab.laptop.home / "elsewhere/results", lab.head.home / ".dctppdc/sweeps"):
        new, old = map(Record, sorted(copies.glob("[!.]*")))
        assert (len(new.launches), len(new.complete), len(old.complete)) == (1, 1, TRIALS)


def carry_on_a_sweep_of_release_0_1_0(lab, figures):
    stored, folder = CHECKOUT / "tests/stored/1", lab.laptop.home / "released"
    copy = shutil.copytree(stored / "results/grey", lab.head.home / ".dctppdc/sweeps/grey-67fc3638")
    (copy / "plan.pickle").write_bytes(b"cdctppdc.spec\nSpec\n.")  # a module that has gone
    lab.run("mkdir released").ends()
    for name in ("grey.yaml", "digits.npz"):
        shutil.copy(stored / name, folder)
    lab.head.give_home_to_user()
    wider = "--set 'space.hidden_width=[8, 9]'"
    lab.run(f"cd released && dctppdc submit ~/checkout/cluster.yaml grey.yaml {wider}").ends()
    before, after = Record(stored / "results/grey").trials, Record(folder / "results/grey").trials
    assert after[: len(before)] == before
    assert [trial.status for trial in after[len(before) :]] == ["complete"] * len(before)


def select_channels_of_signals_by_folds(lab, figures):
    random, y = np.random.default_rng(0), np.arange(90) % 2
    x = random.normal(size=(90, 3, 64))
    x[:, 1] += 2 * np.sin(np.outer(0.5 + y, np.arange(64)) + random.uniform(0, 7, (90, 1)))
    np.savez(lab.laptop.home / "data/pump.npz", x=x, y=y)
    (lab.laptop.home / "released/pump.yaml").write_text(SIGNALS)
    lab.run("cd released && dctppdc submit ~/checkout/cluster.yaml pump.yaml").ends()
    results = lab.laptop.home / "released/results/pump"
    assert len(Record(results).complete) == 4
    answer = json.loads((results / "recommendation.json").read_text())
    assert answer["steadiness"] == {"channel 1": 1.0}
    assert answer["metrics"]["accuracy"] > 0.95


def open_mlflow(lab, figures):
    (lab.laptop.home / "ask.py").write_text(OPEN_MLFLOW)
    (lab.laptop.home / "name").write_text(NAME)
    # The two settings only make the server start sooner.
    lab.run("cd study && MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false mlflow ui --workers 1")
    runs, *files = lab.run('python ask.py "$(cat name)" 2>errors').ends().splitlines()
    assert int(runs) >= TRIALS
    assert f"report.html {(lab.results / 'report.html').stat().st_size}" in files


def bring_down(lab, figures):
    assert all(host.processes() for host in lab.nodes)
    lab.ray("down")
    returned = time.monotonic()
    until(lambda: not any(host.processes() for host in lab.nodes), 50)
    figures["ray down to no process, s"] = time.monotonic() - returned
