"""Everything that relies on MLflow's internals, each with the reason that no public call serves.

tests/tracking/test_mlflow_internals.py holds each use to the installed MLflow.
"""

import json
import sqlite3
import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import mlflow
from mlflow.entities import Experiment
from mlflow.models import ModelSignature

from dctppdc.config.metrics import METRICS

_CHART_PIXELS = 460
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
    """The SQL of a store that MLflow made."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "empty.db")
        mlflow.MlflowClient(f"sqlite:///{path}")
        with closing(sqlite3.connect(path)) as connection:
            # The default experiment holds this folder's path. MLflow adds it to each store again.
            connection.execute("DELETE FROM experiments")
            return [s for s in connection.iterdump() if s not in ("BEGIN TRANSACTION;", "COMMIT;")]


def move_artifacts(database: Path, experiment: Experiment, artifacts: str) -> None:
    """Follow a store that was moved. MLflow keeps absolute paths and has no call to change them."""
    with closing(sqlite3.connect(database)) as connection, connection:
        for table, column in _ARTIFACT_COLUMNS.items():
            connection.execute(
                f"UPDATE {table} SET {column} = replace({column}, ?, ?) WHERE experiment_id = ?",
                (experiment.artifact_location, artifacts, int(experiment.experiment_id)),
            )


def unenforced(signature: ModelSignature) -> ModelSignature:
    """Leave the input to the model, which reads it as `dctppdc predict` does.

    MLflow would refuse whole numbers in a column of doubles, and every other layout of an image.
    It skips that check only for a model that checks its own type hints.
    """
    signature._is_signature_from_type_hint = True
    return signature


def saved_view(
    experiment: Experiment, key: str, runs: str, score: str, axes: Sequence[tuple[str, str]]
) -> dict[str, str]:
    """The experiment tag for charts of `score` on a logarithmic axis of each cost.

    `runs` is a search filter, and `axes` has each chart's metrics for x and y. MLflow has no call
    that makes charts, so this is the tag that its UI stores for a saved view.
    """
    state = {
        "searchFilter": runs,
        # Charts draw the first 100 runs only.
        "orderByKey": f"metrics.`{score}`",
        "orderByAsc": not METRICS[score].maximize,
        "runsHiddenMode": "SHOW_ALL",
        "runListHidden": False,  # it is the legend, as a chart's own has room for two lines
        "isAccordionReordered": True,
        "compareRunSections": [
            {
                "uuid": "s",
                "name": "Trade-offs",
                "display": True,
                "isReordered": True,
                "columns": 1,
                "cardHeight": _CHART_PIXELS,
            },
            # MLflow adds a chart by step for each other metric, which says nothing of a curve.
            {"uuid": "c", "name": "curve", "display": False, "isReordered": False},
        ],
        # A scatter chart has only linear axes.
        "compareRunCharts": [
            {
                "uuid": x,
                "type": "LINE",
                "metricSectionId": "s",
                "deleted": False,
                "isGenerated": False,
                "metricKey": y,
                "xAxisKey": "metric",
                "selectedXAxisMetricKey": x,
                "useGlobalXaxisKey": False,
                "xAxisScaleType": "log",
                "scaleType": "linear",
                "lineSmoothness": 0,
                "displayPoints": True,
            }
            for x, y in axes
        ],
    }
    view = {"name": key, "createdAt": experiment.creation_time, "state": json.dumps(state)}
    return {f"mlflow.sharedViewState.{key}": json.dumps(view)}


def view_link(experiments: Sequence[str], key: str) -> str:
    """The address within the UI of a view that each of these experiments has saved."""
    view = f"compareRunsMode=CHART&viewStateShareKey={key}"
    if len(experiments) == 1:
        return f"#/experiments/{experiments[0]}/runs?{view}"
    listed = quote(json.dumps(experiments, separators=(",", ":")), safe=",")
    return f"#/compare-experiments/s?experiments={listed}&{view}"
