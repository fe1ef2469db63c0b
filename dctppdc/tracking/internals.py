"""Everything that relies on MLflow's internals, each with the reason that no public call serves.

tests/tracking/test_mlflow_internals.py holds each use to the installed MLflow.
"""

import json
import sqlite3
import tempfile
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

import mlflow
from mlflow.entities import Experiment

from dctppdc.data.cache import cache_folder
from dctppdc.files import replacing

_ARTIFACT_COLUMNS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
}


def create_store(database: Path) -> None:
    """Give an absent or empty SQLite store its tables, in one transaction.

    MLflow uses many transactions and no lock, so a kill or a second sweep leaves a broken store.
    """
    database.parent.mkdir(parents=True, exist_ok=True)
    tables = "SELECT 1 FROM sqlite_master"
    with closing(sqlite3.connect(database, isolation_level=None)) as connection:
        if connection.execute(tables).fetchone():
            return
        statements = _empty_store()
        connection.execute("BEGIN EXCLUSIVE")
        if not connection.execute(tables).fetchone():
            for statement in statements:
                connection.execute(statement)
        connection.execute("COMMIT")


def _empty_store() -> list[str]:
    """The SQL of a store that MLflow made. It is cached, as MLflow takes 0.6 s of CPU for one."""
    cache = cache_folder() / f"mlflow-{mlflow.__version__}-store.json"
    with suppress(OSError, ValueError):
        return json.loads(cache.read_bytes())
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "empty.db")
        mlflow.MlflowClient(f"sqlite:///{path}")
        with closing(sqlite3.connect(path)) as connection:
            # The default experiment holds this folder's path. MLflow adds it to each store again.
            connection.execute("DELETE FROM experiments")
            dump = [s for s in connection.iterdump() if s not in ("BEGIN TRANSACTION;", "COMMIT;")]
    with suppress(OSError), replacing(cache) as partial:
        partial.write_text(json.dumps(dump))
    return dump


def move_artifacts(database: Path, experiment: Experiment, artifacts: str) -> None:
    """Follow a store that was moved. MLflow keeps absolute paths and has no call to change them."""
    with closing(sqlite3.connect(database)) as connection, connection:
        for table, column in _ARTIFACT_COLUMNS.items():
            connection.execute(
                f"UPDATE {table} SET {column} = replace({column}, ?, ?) WHERE experiment_id = ?",
                (experiment.artifact_location, artifacts, int(experiment.experiment_id)),
            )


def saved_view(
    experiment: Experiment, key: str, title: str, runs: str, score: str, costs: Iterable[str]
) -> tuple[dict[str, str], str]:
    """The experiment tag and the link for charts of `score` against each cost.

    `runs` is a search filter. MLflow has no call that makes charts, so this is the tag that its UI
    stores for a saved view.
    """
    state = {
        "searchFilter": runs,
        # Charts draw the first 100 runs only.
        "orderByKey": f"metrics.`{score}`",
        "orderByAsc": False,
        "runsHiddenMode": "SHOW_ALL",
        "runListHidden": True,
        "isAccordionReordered": True,
        "compareRunSections": [
            {"uuid": "s", "name": title, "display": True, "isReordered": True, "columns": 2}
        ],
        "compareRunCharts": [
            {
                "uuid": cost,
                "type": "SCATTER",
                "metricSectionId": "s",
                "deleted": False,
                "isGenerated": False,
                "xaxis": {"key": cost, "type": "METRIC"},
                "yaxis": {"key": score, "type": "METRIC"},
            }
            for cost in costs
        ],
    }
    view = {"name": title, "createdAt": experiment.creation_time, "state": json.dumps(state)}
    link = (
        f"#/experiments/{experiment.experiment_id}/runs?workflowType=machine_learning"
        f"&compareRunsMode=CHART&viewStateShareKey={key}"
    )
    return {f"mlflow.sharedViewState.{key}": json.dumps(view)}, link
