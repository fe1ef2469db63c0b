"""Ready-made charts in the MLflow UI.

MLflow has no call for these. The tags below are what its UI stores for a saved view, so a browser
test holds them to each release.
"""

import json

from mlflow import MlflowClient
from mlflow.entities import Experiment

from dctppdc.config.spec import Spec
from dctppdc.results.record import Record
from dctppdc.tracking.runs import NOTE_TAG

_VIEWS = {
    "front": ("The front", "tags.pareto = 'True'"),
    "trials": ("Complete trials", "tags.status = 'complete'"),
}


def install(client: MlflowClient, experiment: Experiment, record: Record) -> str:
    """Returns the front's charts' address within the UI."""
    tags = {
        f"mlflow.sharedViewState.{key}": json.dumps(
            {
                "name": name,
                "createdAt": experiment.creation_time,
                "state": json.dumps(_state(name, runs, record.spec)),
            }
        )
        for key, (name, runs) in _VIEWS.items()
    }
    front, trials = (
        f"#/experiments/{experiment.experiment_id}/runs?workflowType=machine_learning"
        f"&compareRunsMode=CHART&viewStateShareKey={key}"
        for key in _VIEWS
    )
    if NOTE_TAG not in experiment.tags:  # the user may have edited it
        tags[NOTE_TAG] = (
            f"[Trade-off charts]({front}) of the front, or of the [best 100 trials]({trials}). "
            "The run named summary holds the report and the model."
        )
    for key, value in tags.items():
        if experiment.tags.get(key) != value:
            client.set_experiment_tag(experiment.experiment_id, key, value)
    return front


def _state(title: str, runs: str, spec: Spec) -> dict[str, object]:
    costs = dict.fromkeys(("total_seconds", "compression_ratio", *spec.costs))
    return {
        "searchFilter": runs,
        # Charts draw the first 100 runs only.
        "orderByKey": f"metrics.`{spec.score}`",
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
                "yaxis": {"key": spec.score, "type": "METRIC"},
            }
            for cost in costs
        ],
    }
