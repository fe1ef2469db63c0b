"""The ready-made charts of a sweep, and the experiment's description, which links to them."""

from contextlib import suppress
from dataclasses import dataclass

from mlflow import MlflowClient
from mlflow.entities import Experiment, Run
from mlflow.exceptions import MlflowException

from dctppdc.config.metrics import METRICS
from dctppdc.report.chart import MAIN_COSTS
from dctppdc.results.record import Record
from dctppdc.tracking import curves, internals, notes, store
from dctppdc.tracking.derived import digest
from dctppdc.tracking.runs import REPLACED, SWEEP_TAG, owns, sweep_key

_MOST_OVERLAID = 8  # experiments; more curves than this cannot be told apart
_NOTE = """\
[Trade-off charts]({curves}), the [best 100 trials]({trials}), and [all sweeps on this data]\
({overlay}).

The run named summary holds the report and the model. MLflow drops the charts when you reload \
the page: follow a link again, or first click "Override saved view"."""


@dataclass(frozen=True)
class Links:
    """Addresses within the UI."""

    trials: str
    curves: str
    overlay: str
    others: list[Run]  # the curves of the other sweeps in the overlay


def save(
    client: MlflowClient, experiment: Experiment, record: Record, floor: float | None = None
) -> Links:
    """Trials that do not reach the score `floor` are left out of the charts."""
    spec, sweep, number = record.spec, sweep_key(record.header.id), experiment.experiment_id
    costs = dict.fromkeys((*spec.costs, *MAIN_COSTS))
    of_trials = [(cost, spec.score) for cost in costs]
    of_curves = [curves.axes(spec.score, cost) for cost in costs]
    ours = f"tags.`{SWEEP_TAG}` = '{sweep}'"
    in_band = "tags.status = 'complete'"
    if floor is not None:
        in_band += (
            f" and metrics.{spec.score} {'>=' if METRICS[spec.score].maximize else '<='} {floor}"
        )
    views = {
        "trials": (f"{ours} and {in_band}", of_trials),
        "curves": (f"{ours} and tags.`{curves.GROUP_TAG}` = '{curves.OWN}'", of_curves),
    }
    # In an experiment that several sweeps share, each has views of its own.
    suffix = "" if owns(record, experiment) else f"-{sweep[: store.SHORT_ID]}"
    tags: dict[str, str] = {}
    links = {}
    for name, (runs, axes) in views.items():
        tags |= internals.saved_view(experiment, name + suffix, runs, spec.score, axes)
        links[name] = internals.view_link([number], name + suffix)
    links["overlay"], others = _overlay(client, experiment, record, of_curves)
    # The description is written once, and is then the user's.
    experiment = client.get_experiment(number)
    note = experiment.tags.get(notes.NOTE_TAG) or _NOTE.format(**links)
    store.set_tags(client, experiment, tags | {notes.NOTE_TAG: note})
    return Links(**links, others=others)


def _overlay(
    client: MlflowClient, own: Experiment, record: Record, axes: list[tuple[str, str]]
) -> tuple[str, list[Run]]:
    """The link to the curves of all sweeps on this data, and those of the other sweeps.

    MLflow may take the view from any of the experiments in a link. So all of them get the view,
    under a name that follows from its content.
    """
    group = curves.group(record)
    group_tag = f"{curves.GROUP_TAG}.{group}"
    runs = f"tags.`{curves.GROUP_TAG}` = '{group}' and tags.`{SWEEP_TAG}` != '{REPLACED}'"
    name = f"sweeps-{digest(runs, axes)[: store.SHORT_ID]}"
    found = client.search_experiments(
        filter_string=f"tags.`{group_tag}` = 'True'",
        order_by=["creation_time DESC"],
        max_results=_MOST_OVERLAID,
    )

    def join(experiment: Experiment) -> str:
        view = internals.saved_view(experiment, name, runs, record.spec.score, axes)
        store.set_tags(client, experiment, view | {group_tag: "True"})
        return experiment.experiment_id

    compared = [join(own)]
    for other in found:
        if other.experiment_id != own.experiment_id and len(compared) < _MOST_OVERLAID:
            with suppress(MlflowException):  # the user may have no right to edit it
                compared.append(join(other))
    others = f"{runs} and tags.`{SWEEP_TAG}` != '{sweep_key(record.header.id)}'"
    return internals.view_link(compared, name), client.search_runs(compared, others)
