"""Opening the MLflow store, and finding or making a sweep's experiment in it."""

import os
import socket
import sqlite3
from http import HTTPStatus
from pathlib import Path

import sqlalchemy
from mlflow import MlflowClient
from mlflow.entities import Experiment, LifecycleStage, ViewType
from mlflow.exceptions import MlflowException

from dctppdc.errors import InputError
from dctppdc.results.record import Record
from dctppdc.tracking import internals, watched
from dctppdc.tracking.address import SQLITE
from dctppdc.tracking.runs import SWEEP_TAG, sweep_key

FOLDER_TAG = "dctppdc.folder"
SHORT_ID = 8  # characters of a sweep's id that tell it from others of the same name
_ARTIFACTS, _PREFIX = "mlartifacts", "dctppdc-"


@sqlalchemy.event.listens_for(sqlalchemy.Engine, "handle_error")
def _reconnect(context: sqlalchemy.engine.ExceptionContext) -> None:
    """MLflow keeps its connections open, also to a file that has been deleted or replaced."""
    if isinstance(context.original_exception, sqlite3.OperationalError):
        context.is_disconnect = True


def connect(record: Record, uri: str, watch: watched.Watch) -> tuple[MlflowClient, Experiment]:
    """The sweep's experiment, active and with artifacts that can be reached."""
    chosen = os.environ.get("MLFLOW_EXPERIMENT_NAME", "")
    if uri.startswith("databricks") and not chosen.startswith("/"):
        raise InputError(
            "Databricks names an experiment by its path, so set MLFLOW_EXPERIMENT_NAME to one such "
            "as /Users/you@example.com/sweeps."
        )
    database, artifacts = None, None
    if uri.startswith(SQLITE):
        database = Path(sqlalchemy.make_url(uri).database or "").absolute()
        internals.create_store(database)
        # MLflow would choose mlruns/<number>, which an old file store may be using.
        artifacts = _artifacts(database, _PREFIX + sweep_key(record.header.id))
    client = watched.client(uri, watch)
    experiment = _chosen(client, chosen, artifacts) if chosen else _own(client, record, artifacts)
    parent, _, name = experiment.artifact_location.rpartition(f"/{_ARTIFACTS}/")
    ours = parent.startswith("file:") and name.startswith(_PREFIX)
    if database and ours and (here := _artifacts(database, name)) != experiment.artifact_location:
        internals.move_artifacts(database, experiment, here)
    return client, experiment


def set_tags(client: MlflowClient, experiment: Experiment, tags: dict[str, str]) -> None:
    for key, value in tags.items():
        if experiment.tags.get(key) != value:
            client.set_experiment_tag(experiment.experiment_id, key, value)


def _artifacts(database: Path, name: str) -> str:
    return f"{(database.parent / _ARTIFACTS).as_uri()}/{name}"


def _chosen(client: MlflowClient, name: str, artifacts: str | None) -> Experiment:
    """The experiment that the user named. Other sweeps and the user's own runs may share it."""
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        return client.get_experiment(client.create_experiment(name, artifacts))
    if experiment.lifecycle_stage == LifecycleStage.DELETED:
        raise InputError(
            f"MLFLOW_EXPERIMENT_NAME names {name!r}, which is deleted; restore it or name another."
        )
    return experiment


def _own(client: MlflowClient, record: Record, artifacts: str | None) -> Experiment:
    header = record.header
    tags = {
        SWEEP_TAG: sweep_key(header.id),
        FOLDER_TAG: f"{socket.gethostname()}:{record.folder.resolve()}",
    }
    found = client.search_experiments(
        ViewType.ALL, filter_string=f"tags.`{SWEEP_TAG}` = '{tags[SWEEP_TAG]}'"
    )
    experiment = found[0] if found else _claim(client, record, tags, artifacts)
    if experiment.lifecycle_stage == LifecycleStage.DELETED:
        client.restore_experiment(experiment.experiment_id)
    set_tags(client, experiment, tags)
    return client.get_experiment(experiment.experiment_id)


def _claim(
    client: MlflowClient, record: Record, tags: dict[str, str], artifacts: str | None
) -> Experiment:
    """An experiment for a sweep that has none, under the sweep's name if that is free."""
    name = record.header.name
    try:
        holder = client.get_experiment_by_name(name)
    except MlflowException as error:
        if error.get_http_status_code() != HTTPStatus.FORBIDDEN:
            raise
        holder, name = None, f"{name}-{tags[SWEEP_TAG][:SHORT_ID]}"  # it is another user's
    if holder:
        owner = holder.tags.get(SWEEP_TAG, "")
        moved = {sweep_key(sweep): folder for sweep, folder in record.header.replaces.items()}
        if SWEEP_TAG not in holder.tags and _prepared(client, holder):
            return holder
        # Only an earlier sweep in the same folder gives up the name.
        if owner in moved or holder.tags.get(FOLDER_TAG) == tags[FOLDER_TAG]:
            _rename(client, holder, _unused(client, moved.get(owner, name), owner))
        else:
            name = _unused(client, name, tags[SWEEP_TAG])
    return client.get_experiment(client.create_experiment(name, artifacts, tags))


def _prepared(client: MlflowClient, experiment: Experiment) -> bool:
    """Whether it is empty, as is one that a user made to set permissions or artifact location."""
    return experiment.lifecycle_stage == LifecycleStage.ACTIVE and not client.search_runs(
        [experiment.experiment_id], run_view_type=ViewType.ALL, max_results=1
    )


def _unused(client: MlflowClient, name: str, sweep: str) -> str:
    while client.get_experiment_by_name(name):
        name = f"{name}-{sweep[:SHORT_ID]}"
    return name


def _rename(client: MlflowClient, experiment: Experiment, name: str) -> None:
    # A deleted experiment keeps its name and refuses a new one.
    deleted = experiment.lifecycle_stage == LifecycleStage.DELETED
    if deleted:
        client.restore_experiment(experiment.experiment_id)
    client.rename_experiment(experiment.experiment_id, name)
    if deleted:
        client.delete_experiment(experiment.experiment_id)
