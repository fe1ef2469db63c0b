"""The ready-made charts of a sweep, and the experiment's description, which links to them."""

from dataclasses import dataclass

from mlflow import MlflowClient
from mlflow.entities import Experiment, Run

from dctppdc.report.chart import MAIN_COSTS
from dctppdc.results.record import Record
from dctppdc.tracking import curves, internals, notes, store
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


def save(client: MlflowClient, experiment: Experiment, record: Record, floor: float = 0) -> Links:
    """Trials that score below `floor` are left out of the charts."""
    spec, sweep, number = record.spec, sweep_key(record.header.id), experiment.experiment_id
    costs = dict.fromkeys((*spec.costs, *MAIN_COSTS))
    of_trials = [(cost, spec.score) for cost in costs]
    of_curves = [curves.axes(spec.score, cost) for cost in costs]
    ours, group = f"tags.`{SWEEP_TAG}` = '{sweep}'", curves.group(record)
    in_band = f"tags.status = 'complete' and metrics.{spec.score} >= {floor}"
    current = f"tags.`{SWEEP_TAG}` != '{REPLACED}'"
    views = {
        "trials": (f"{ours} and {in_band}", of_trials),
        "curves": (f"{ours} and tags.`{curves.GROUP_TAG}` = '{curves.OWN}'", of_curves),
        "sweeps": (f"tags.`{curves.GROUP_TAG}` = '{group}' and {current}", of_curves),
    }
    # In an experiment that several sweeps share, each has views of its own.
    suffix = "" if owns(record, experiment) else f"-{sweep[: store.SHORT_ID]}"
    group_tag = f"{curves.GROUP_TAG}.{group}"
    tags = {group_tag: "True"}
    for name, (runs, axes) in views.items():
        tags |= internals.saved_view(experiment, name + suffix, runs, spec.score, axes)
    found = client.search_experiments(
        filter_string=f"tags.`{group_tag}` = 'True'",
        order_by=["creation_time DESC"],
        max_results=_MOST_OVERLAID,
    )
    compared = list(dict.fromkeys([number, *(each.experiment_id for each in found)]))
    links = {
        "trials": internals.view_link([number], f"trials{suffix}"),
        "curves": internals.view_link([number], f"curves{suffix}"),
        "overlay": internals.view_link(compared[:_MOST_OVERLAID], f"sweeps{suffix}"),
    }
    # The user may have written in the description since the sweep began.
    experiment = client.get_experiment(number)
    store.set_tags(
        client, experiment, tags | notes.rewritten(experiment.tags, _NOTE.format(**links))
    )
    others = f"{views['sweeps'][0]} and tags.`{SWEEP_TAG}` != '{sweep}'"
    return Links(**links, others=client.search_runs(compared, others))
