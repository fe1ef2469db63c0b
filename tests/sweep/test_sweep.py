"""Small real sweeps, on real Ray, Optuna and MLflow."""

import ipaddress
import json
import pickle
import re
import shutil
import sys

import mlflow
import numpy as np
import optuna
import pandas as pd
import pytest
from support import CLI, LAUNCH, ROOT, loaded, mlflow_runs, processes_in, run

import dctppdc
from dctppdc.config.metrics import METRICS
from dctppdc.config.settings import SETTINGS
from dctppdc.core.trial import run_trial
from dctppdc.results.record import Record

SPEC = """
data: digits
trials: 12
repeats: 2
space:
  preprocessing: [raw, dct, dct_end, pca, ppdc, dct_ppdc]
  truncation: {low: 2, high: 6}
  hidden_width: {low: 8, high: 64, log: true}
  cosine_threshold: {low: 0.3, high: 0.6}
  epochs: 4
"""
TRACE = ["strace", "-f", "--seccomp-bpf", "-qq", "-o", "trace", "-e", "trace=connect,bind,sendto"]


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """One launch, in an awkward folder with a long temp path, traced if strace is there."""
    folder = tmp_path_factory.mktemp("sweep") / "my résumé"
    temp = folder / ("long temp " * 8)
    temp.mkdir(parents=True)
    (folder / "a.yaml").write_text(SPEC)
    trace = TRACE if shutil.which("strace") else []
    return folder, run(*trace, *LAUNCH, "a.yaml", cwd=folder, env={"TMPDIR": str(temp)})


def summaries(folder):
    client = mlflow.MlflowClient(f"sqlite:///{folder}/mlflow.db")
    return client.search_runs(["1"], "run_name = 'summary'")


def test_a_sweep_leaves_its_results_everywhere(first):
    folder, done = first
    assert done.stderr == ""
    summary = json.loads((folder / "results/a/recommendation.json").read_text())["summary"]
    assert done.stdout.splitlines()[-len(summary) :] == summary
    during, after = done.stdout.split("\nTrials ")
    assert "#/experiments/" in during and "#/experiments/" in after
    assert [run.data.tags["mlflow.note.content"].split()[:9] for run in summaries(folder)] == [
        " ".join(summary).split()[:9]
    ]
    assert not processes_in(folder)
    results = folder / "results/a"
    for name in ("front.csv", "tradeoff.png", "report.html", "model/model.json"):
        assert (results / name).stat().st_size
    trials = pd.read_parquet(results / "trials.parquet")
    assert list(trials.trial) == list(range(12))
    assert {"status", "error", "host", "pareto", *SETTINGS, *METRICS} <= set(trials)
    assert trials.preprocessing.nunique() == 6
    assert (trials.truncation.isna() == trials.preprocessing.isin(["raw", "ppdc"])).all()
    assert set(pd.read_csv(results / "front.csv").trial) == set(trials.trial[trials.pareto])
    assert [r.data.metrics["accuracy"] for r in mlflow_runs(folder, "a")] == list(trials.accuracy)
    assert Record(results).repeats
    assert [each.error for each in Record(results).references.values()] == [None, None]


def test_workers_give_the_accuracy_that_the_core_gives_alone(first):
    for trial in Record(first[0] / "results/a").complete:
        alone = run_trial(trial.settings, loaded("digits", folds=None).samples.dataset(), 0).metrics
        assert alone["accuracy"] == trial.metrics["accuracy"]


def test_a_local_sweep_stays_on_loopback(first):
    trace = first[0] / "trace"
    if not trace.exists():
        pytest.skip("needs strace")
    calls = re.findall(r'(\w+)\(.*?(?:inet_addr\(|inet_pton\(AF_INET6, )"(.+?)"', trace.read_text())
    assert {"connect", "bind"} <= {call for call, _ in calls}
    for call, text in set(calls):
        address = ipaddress.ip_address(text)
        assert (getattr(address, "ipv4_mapped", None) or address).is_loopback, (call, text)


def test_relaunching(first, tmp_path):
    folder = shutil.copytree(first[0], tmp_path / "moved")
    before = Record(folder / "results/a").trials

    (folder / "results/a/model/notes.txt").write_text("mine")
    assert "Nodes" not in run(*LAUNCH, "a.yaml", cwd=folder).stdout  # Ray was not started
    assert [path.read_text() for path in folder.glob("results/a/model.*/notes.txt")] == ["mine"]
    for change, cause in [("seed=1", "seed 0"), ("data=wine", "other data")]:
        sets = ["--set", change, "--set", "space.truncation=2"]
        message = run(*LAUNCH, "a.yaml", *sets, cwd=folder, status=2).stderr
        assert cause in message
        assert "--fresh" in message
    changes = ["trials=16", "search=tpe", "space.bits=[32,4]", "objectives=[accuracy,features]"]
    run(*LAUNCH, "a.yaml", *(f"--set={change}" for change in changes), cwd=folder)
    after = Record(folder / "results/a").trials
    assert after[:12] == before
    assert len({str(sorted(each.settings.items())) for each in after}) == 16
    assert len(mlflow_runs(folder, "a")) == 16

    changes = ["seed=1", "trials=2", "repeats=0", "cpus_per_trial=1"]
    run(*LAUNCH, "a.yaml", "--fresh", *(f"--set={change}" for change in changes), cwd=folder)
    (old,) = (folder / "results").glob("a.*")
    assert Record(old).trials == after
    assert len(Record(folder / "results/a").trials) == len(mlflow_runs(folder, "a")) == 2
    run(*CLI, "report", old, "results/a", cwd=folder)
    assert (folder / "comparison.html").exists()


def test_bad_input_and_check_start_nothing(tmp_path):
    (tmp_path / "a.yaml").write_text(SPEC)
    assert "12 trials" in run(*LAUNCH, "a.yaml", "--check", cwd=tmp_path).stdout
    for change in ("space.truncation=9", "data=missing.csv", "space.model=missing:model"):
        error = run(*LAUNCH, "a.yaml", "--set", change, cwd=tmp_path, status=2).stderr
        assert len(error.splitlines()) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["a.yaml"]
    assert not processes_in(tmp_path)


def test_without_data_or_network_the_shipped_spec_falls_back(tmp_path):
    nowhere = {"DCTPPDC_DATA": "", "DCTPPDC_CACHE": str(tmp_path / "cache"), "no_proxy": ""}
    nowhere |= dict.fromkeys(("https_proxy", "http_proxy"), "http://127.0.0.1:9")
    spec = ROOT / "sweeps/mnist_dct.yaml"
    lines = run(*LAUNCH, spec, "--set=trials=2", "--set=repeats=0", cwd=tmp_path, env=nowhere)
    said = [line for line in lines.stdout.splitlines() if not line.endswith("...")]
    assert "fallback data mnist-5k" in said[0]
    assert "fallback data mnist-5k" in said[-1]
    assert len(mlflow_runs(tmp_path, "mnist_dct-mnist-5k")) == 2
    assert not (tmp_path / "results/mnist_dct").exists()


def test_run_sweep_on_arrays_twice_in_one_process(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train = loaded("digits").samples.dataset().train
    x, y = train.x[:, 0], np.array(list("abcdefghij"))[train.y]
    space = {"preprocessing": "dct", "truncation": [4, 5], "epochs": 20}
    spec = {"data": {"x": x, "y": y}, "space": space, "search": "grid"}
    assert len(dctppdc.run_sweep(spec | {"trials": 1}).trials) == 1
    sweep = pickle.loads(pickle.dumps(dctppdc.run_sweep(spec)))
    assert sweep.load().manifest == dctppdc.load(sweep.model).manifest
    assert [sweep.load(trial).manifest.trial for trial in (0, 1)] == [0, 1]
    assert sorted(sweep.trials.truncation) == [4, 5]
    assert [each.values[0] for each in sweep.study.trials] == list(sweep.trials.accuracy)
    drawn = optuna.visualization.plot_pareto_front(sweep.study)
    assert sorted(x for trace in drawn.data for x in trace.x) == sorted(sweep.trials.accuracy)
    tested = (sweep.splits.split == "test").to_numpy()
    right = dctppdc.load(sweep.model).predict(x[tested]) == y[tested]
    assert right.mean() == sweep.recommended.test_accuracy
    assert sorted(set(sweep.splits.fold[~tested])) == [0, 1, 2, 3, 4]
    assert sweep.recommended.trial in set(sweep.front.trial)
    assert np.mean(dctppdc.load(sweep.model).predict(x) == y) > 0.9


@pytest.mark.integration
def test_the_shipped_spec_on_the_full_mnist(full_data, tmp_path):
    run(*LAUNCH, ROOT / "sweeps/mnist_dct.yaml", "--set=repeats=0", cwd=tmp_path)
    front = pd.read_csv(tmp_path / "results/mnist_dct/front.csv")
    assert len(mlflow_runs(tmp_path, "mnist_dct")) == 60
    for most, least in {4: 0.87, 7: 0.92, 16: 0.97, 100: 0.98}.items():  # 7 values are over 100x
        assert front.accuracy[front.features <= most].max() >= least
    trials = pd.read_parquet(tmp_path / "results/mnist_dct/trials.parquet")
    for name in ("preprocessing", "truncation", "hidden_width", "ppdc_epochs", "cosine_threshold"):
        assert trials[name].nunique() > 1


def test_launch_without_its_dependencies_says_what_to_run(tmp_path):
    done = run(sys.executable, "-S", ROOT / "launch.py", "a.yaml", cwd=tmp_path, status=1)
    assert "make install" in done.stderr
