"""Opening the MLflow store, and finding or making a sweep's experiment in it."""

import socket
import sqlite3
from pathlib import Path
from urllib.parse import quote

import sqlalchemy
from mlflow import MlflowClient
from mlflow.entities import Experiment, LifecycleStage, ViewType

from dctppdc.report.chart import MAIN_COSTS
from dctppdc.results.record import Record
from dctppdc.tracking import internals
from dctppdc.tracking.runs import NOTE_TAG

SWEEP_TAG, FOLDER_TAG = "dctppdc.sweep", "dctppdc.folder"
_SHORT_ID = 8  # characters of a sweep's id that tell its experiment from others of the same name
_VIEWS = {  # key -> title and search filter
    "front": ("The front", "tags.pareto = 'True'"),
    "trials": ("Complete trials", "tags.status = 'complete'"),
}


@sqlalchemy.event.listens_for(sqlalchemy.Engine, "handle_error")
def _reconnect(context: sqlalchemy.engine.ExceptionContext) -> None:
    """MLflow keeps its connections open, also to a file that has been deleted or replaced."""
    if isinstance(context.original_exception, sqlite3.OperationalError):
        context.is_disconnect = True


def connect(record: Record, uri: str) -> tuple[MlflowClient, Experiment]:
    """The sweep's experiment, active and with artifacts that can be reached."""
    if not uri.startswith("sqlite:///"):
        client = MlflowClient(uri)
        return client, _experiment(client, record, None)
    database = Path(sqlalchemy.make_url(uri).database or "").absolute()
    internals.create_store(database)
    client = MlflowClient(uri)
    # MLflow would choose mlruns/<number>, which an old file store may be using.
    artifacts = (database.parent / "mlartifacts" / f"dctppdc-{_key(record.header.id)}").as_uri()
    experiment = _experiment(client, record, artifacts)
    old = experiment.artifact_location
    if old != artifacts and old.endswith(artifacts.rpartition("/")[2]):
        internals.move_artifacts(database, experiment, artifacts)
    return client, experiment


def add_charts(client: MlflowClient, experiment: Experiment, record: Record) -> str:
    """Save the ready-made charts, and return the address of the front's within the UI."""
    spec, links = record.spec, {}
    tags: dict[str, str] = {}
    costs = dict.fromkeys((*MAIN_COSTS, *spec.costs))
    for key, (title, runs) in _VIEWS.items():
        tag, links[key] = internals.saved_view(experiment, key, title, runs, spec.score, costs)
        tags |= tag
    if NOTE_TAG not in experiment.tags:  # the user may have edited it
        tags[NOTE_TAG] = (
            f"[Trade-off charts]({links['front']}) of the front, or of the [best 100 trials]"
            f"({links['trials']}). The run named summary holds the report and the model."
        )
    _set_tags(client, experiment, tags)
    return links["front"]


def _set_tags(client: MlflowClient, experiment: Experiment, tags: dict[str, str]) -> None:
    for key, value in tags.items():
        if experiment.tags.get(key) != value:
            client.set_experiment_tag(experiment.experiment_id, key, value)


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
    _set_tags(client, experiment, tags)
    return experiment


def _claim(
    client: MlflowClient, record: Record, tags: dict[str, str], artifacts: str | None
) -> Experiment:
    """An experiment for a sweep that has none, under the sweep's name if that is free."""
    name = record.header.name
    if holder := client.get_experiment_by_name(name):
        owner = holder.tags.get(SWEEP_TAG, "")
        moved = {_key(sweep): folder for sweep, folder in record.header.replaces.items()}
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
        name = f"{name}-{sweep[:_SHORT_ID]}"
    return name


def _rename(client: MlflowClient, experiment: Experiment, name: str) -> None:
    # A deleted experiment keeps its name and refuses a new one.
    deleted = experiment.lifecycle_stage == LifecycleStage.DELETED
    if deleted:
        client.restore_experiment(experiment.experiment_id)
    client.rename_experiment(experiment.experiment_id, name)
    if deleted:
        client.delete_experiment(experiment.experiment_id)
