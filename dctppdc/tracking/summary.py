"""The one MLflow run that stands for a whole sweep: its answer and its files."""

from mlflow.entities import LoggedModelOutput, Run

from dctppdc.results.answer import Recommendation
from dctppdc.results.record import Record
from dctppdc.tracking import notes
from dctppdc.tracking.derived import SUMMARY, Derived, Point
from dctppdc.tracking.runs import Runs, provenance

FILES = ("report.html", "tradeoff.png", "front.csv", "recommendation.json")


def of(record: Record, answer: Recommendation | None) -> Derived:
    tags, points = provenance(record.launches[-1]), list[Point]()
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
