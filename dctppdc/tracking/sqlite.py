"""What an MLflow store in a SQLite file needs that MLflow does not do for it."""

import json
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import mlflow
import sqlalchemy
from mlflow.entities import Experiment
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

from dctppdc.data.cache import cache_folder
from dctppdc.files import replacing

_ARTIFACT_COLUMNS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
}


def prepare(uri: str) -> Path:
    """Make the store ready for a client, and return its file."""
    database = Path(sqlalchemy.make_url(uri).database or "").absolute()
    _create(database)
    # MLflow pools connections for good, and they may be to a file that was deleted since.
    SqlAlchemyStore._get_or_create_engine(uri).dispose()
    return database


def _create(database: Path) -> None:
    """Give an absent or empty store its tables, in one transaction.

    MLflow does it in many and with no lock, so a kill or a second sweep leaves a broken store.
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
    """The SQL for an empty store. Cached, as MLflow's migrations take most of a second."""
    cache = cache_folder() / f"mlflow-{mlflow.__version__}-store.json"
    with suppress(OSError, ValueError):
        return json.loads(cache.read_bytes())
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "empty.db")
        SqlAlchemyStore(f"sqlite:///{path}", "/").engine.dispose()
        with closing(sqlite3.connect(path)) as connection:
            # MLflow adds the default experiment back, with the path of the store's own folder.
            connection.execute("DELETE FROM experiments")
            dump = [s for s in connection.iterdump() if s not in ("BEGIN TRANSACTION;", "COMMIT;")]
    with suppress(OSError), replacing(cache) as partial:
        partial.write_text(json.dumps(dump))
    return dump


def relocate(database: Path, experiment: Experiment, artifacts: str) -> None:
    """Follow a store that was moved. MLflow keeps absolute paths and has no call to change them."""
    with closing(sqlite3.connect(database)) as connection, connection:
        for table, column in _ARTIFACT_COLUMNS.items():
            connection.execute(
                f"UPDATE {table} SET {column} = replace({column}, ?, ?) WHERE experiment_id = ?",
                (experiment.artifact_location, artifacts, int(experiment.experiment_id)),
            )
