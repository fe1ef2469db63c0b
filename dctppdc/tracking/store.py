"""Opening the MLflow store, and finding or making a sweep's experiment in it."""

import socket
from urllib.parse import quote

from mlflow import MlflowClient
from mlflow.entities import Experiment, LifecycleStage, ViewType

from dctppdc.results.record import Record

SWEEP_TAG, FOLDER_TAG = "dctppdc.sweep", "dctppdc.folder"


def connect(record: Record, uri: str) -> tuple[MlflowClient, Experiment]:
    """The sweep's experiment, active and with artifacts that can be reached."""
    if not uri.startswith("sqlite:///"):
        client = MlflowClient(uri)
        return client, _experiment(client, record, None)
    from dctppdc.tracking import sqlite  # half a second that a server's client can skip

    database = sqlite.prepare(uri)
    client = MlflowClient(uri)
    # Not MLflow's own choice of mlruns/<number>, which an old file store may be using.
    artifacts = (database.parent / "mlartifacts" / f"dctppdc-{_key(record.header.id)}").as_uri()
    experiment = _experiment(client, record, artifacts)
    old = experiment.artifact_location
    if old != artifacts and old.endswith(artifacts.rpartition("/")[2]):
        sqlite.relocate(database, experiment, artifacts)
    return client, experiment


def _key(sweep: str) -> str:
    """A sweep's id, safe in a filter and in a path."""
    return quote(sweep, safe="")


def _experiment(client: MlflowClient, record: Record, artifacts: str | None) -> Experiment:
    header = record.header
    tags = {
        SWEEP_TAG: _key(header.id),
        FOLDER_TAG: f"{socket.gethostname()}:{record.folder.resolve()}",
    }
    found = client.search_experiments(
        ViewType.ALL, filter_string=f"tags.`{SWEEP_TAG}` = '{tags[SWEEP_TAG]}'"
    )
    experiment = found[0] if found else _claim(client, record, tags, artifacts)
    if experiment.lifecycle_stage == LifecycleStage.DELETED:
        client.restore_experiment(experiment.experiment_id)
    for key, value in tags.items():
        if experiment.tags.get(key) != value:
            client.set_experiment_tag(experiment.experiment_id, key, value)
    return experiment


def _claim(
    client: MlflowClient, record: Record, tags: dict[str, str], artifacts: str | None
) -> Experiment:
    """An experiment for a sweep that has none, under the sweep's name if that can be had."""
    name = record.header.name
    if holder := client.get_experiment_by_name(name):
        owner = holder.tags.get(SWEEP_TAG, "")
        moved = {_key(sweep): folder for sweep, folder in record.header.replaces.items()}
        if SWEEP_TAG not in holder.tags and _prepared(client, holder):
            return holder
        # Only the sweep that had this very folder before makes way.
        if owner in moved or holder.tags.get(FOLDER_TAG) == tags[FOLDER_TAG]:
            _rename(client, holder, _unused(client, moved.get(owner, name), owner))
        else:
            name = _unused(client, name, tags[SWEEP_TAG])
    return client.get_experiment(client.create_experiment(name, artifacts, tags))


def _prepared(client: MlflowClient, experiment: Experiment) -> bool:
    """Whether it is still empty: made by hand, for its permissions or its artifact location."""
    return experiment.lifecycle_stage == LifecycleStage.ACTIVE and not client.search_runs(
        [experiment.experiment_id], run_view_type=ViewType.ALL, max_results=1
    )


def _unused(client: MlflowClient, name: str, sweep: str) -> str:
    while client.get_experiment_by_name(name):
        name = f"{name}-{sweep[:8]}"
    return name


def _rename(client: MlflowClient, experiment: Experiment, name: str) -> None:
    # A deleted experiment keeps its name and refuses a new one.
    deleted = experiment.lifecycle_stage == LifecycleStage.DELETED
    if deleted:
        client.restore_experiment(experiment.experiment_id)
    client.rename_experiment(experiment.experiment_id, name)
    if deleted:
        client.delete_experiment(experiment.experiment_id)
