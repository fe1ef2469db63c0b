"""What a user could run instead: python -m benchmarks.peers stock|tuned|optuna DATA.npz GRID.json

Each logs every trial to MLflow, and is handed its splits decoded and its grid free of duplicates.
"""

import json
import multiprocessing
import os
import sys
from pathlib import Path

import mlflow
import numpy as np
import optuna

from benchmarks.peer_trial import trial

URI = f"sqlite:///{Path.cwd()}/mlflow.db"
OBJECTIVES = {"accuracy": "max", "total_seconds": "min", "compression_ratio": "max"}


def with_ray(data, grid, tuned):
    from ray import tune
    from ray.air.integrations.mlflow import MLflowLoggerCallback
    from ray.tune.search.optuna import OptunaSearch

    def objective(config, data):
        tune.report(trial(data, grid[config["index"]], loader=not tuned))

    search = OptunaSearch(
        {"index": tune.choice(range(len(grid)))},
        metric=list(OBJECTIVES),
        mode=list(OBJECTIVES.values()),
        points_to_evaluate=[{"index": index} for index in range(len(grid))],
    )
    tune.Tuner(
        tune.with_parameters(objective, data=data),
        tune_config=tune.TuneConfig(
            search_alg=search,
            num_samples=len(grid),
            max_concurrent_trials=os.cpu_count(),
            reuse_actors=tuned,
        ),
        run_config=tune.RunConfig(
            storage_path=str(Path.cwd()),
            callbacks=[MLflowLoggerCallback(tracking_uri=URI, experiment_name="peer")],
        ),
    ).fit()


def with_optuna(data, grid):
    def study():
        journal = optuna.storages.journal.JournalFileBackend("journal.log")
        return optuna.create_study(
            study_name="peer",
            storage=optuna.storages.JournalStorage(journal),
            directions=[f"{mode}imize" for mode in OBJECTIVES.values()],
            load_if_exists=True,
        )

    def objective(asked):
        config = grid[asked.suggest_int("index", 0, len(grid) - 1)]
        metrics = trial(data, config, loader=False)
        with mlflow.start_run():
            mlflow.log_params(config)
            mlflow.log_metrics(metrics)
        return [metrics[name] for name in OBJECTIVES]

    def work():
        mine = study()
        while left.acquire(block=False):
            mine.optimize(objective, n_trials=1)

    mlflow.set_tracking_uri(URI)
    mlflow.set_experiment("peer")
    shared, forking = study(), multiprocessing.get_context("fork")
    for index in range(len(grid)):
        shared.enqueue_trial({"index": index})
    left = forking.Semaphore(len(grid))
    processes = [forking.Process(target=work) for _ in range(os.cpu_count())]
    for process in processes:
        process.start()
    for process in processes:
        process.join()


if __name__ == "__main__":
    kind, arrays, configs = sys.argv[1:]
    data, grid = dict(np.load(arrays)), json.loads(Path(configs).read_text())
    if kind == "optuna":
        with_optuna(data, grid)
    else:
        with_ray(data, grid, tuned=kind == "tuned")
