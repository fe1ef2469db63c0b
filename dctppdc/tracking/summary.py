"""The one MLflow run that stands for a whole sweep: its answer, its files and its front."""

from mlflow.entities import LoggedModelOutput, Run

from dctppdc.results.answer import Recommendation
from dctppdc.results.front import front
from dctppdc.results.record import Record
from dctppdc.tracking import notes
from dctppdc.tracking.derived import SUMMARY, Derived, Point
from dctppdc.tracking.runs import Runs, provenance

FILES = ("report.html", "tradeoff.png", "front.csv", "recommendation.json")
# A cost -> its name and scale as a step, which MLflow takes only as a whole number.
_STEPS = {"total_seconds": ("total_milliseconds", 1000), "features": ("features", 1)}


def of(record: Record, answer: Recommendation | None) -> Derived:
    tags, points = provenance(record.launches[-1]), _front(record)
    if answer:
        tags["recommended"] = str(answer.trial)
        figures = {f"reference/{name}": score for name, score in answer.references.items()}
        if answer.estimate is not None and answer.interval:
            low, high = answer.interval
            figures |= {"estimate": answer.estimate, "interval_low": low, "interval_high": high}
        points += [(name, 0, value) for name, value in figures.items()]
    note = " ".join(answer.summary) if answer else "No trial is complete."
    return Derived(SUMMARY, SUMMARY, tags, points, note=notes.verbatim(note))


def send_files(runs: Runs, run: Run) -> None:
    """They are always sent: they change with every trial, and a moved store may lack them."""
    client, record = runs.client, runs.record
    for name in FILES:
        if (record.folder / name).is_file():
            runs.checkpoint()
            client.log_artifact(run.info.run_id, str(record.folder / name))
    spec = record.spec.model_dump(mode="json", exclude_none=True)
    client.log_dict(run.info.run_id, spec, "spec.yaml")


def name_model(runs: Runs, run: Run, model: str, note: str) -> None:
    """Tie the model with that id to the summary, and give it that description."""
    run = runs.client.get_run(run.info.run_id)  # the user may have written in it meanwhile
    if not (run.outputs and model in [each.model_id for each in run.outputs.model_outputs]):
        runs.client.log_outputs(run.info.run_id, [LoggedModelOutput(model, 0)])
    tags = {"model": f"models:/{model}"} | notes.rewritten(run.data.tags, note)
    runs.set_tags(run.info.run_id, run.data.tags, tags)


def _front(record: Record) -> list[Point]:
    """The step is the cost, so that the run's own page draws the front."""
    score = record.spec.score
    points = {
        (f"front/{score}_by_{unit}", round(scale * trial.metrics[cost])): trial.metrics[score]
        for cost, (unit, scale) in _STEPS.items()
        # The best trial comes last, so that it wins where costs round to the same step.
        for trial in reversed(front(record.current, (score, cost)))
    }
    return [(name, step, value) for (name, step), value in points.items()]
