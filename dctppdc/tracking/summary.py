"""The one MLflow run that stands for a whole sweep: its answer, its files and its front."""

import hashlib

from mlflow.entities import LoggedModelOutput, Metric

from dctppdc.results.front import front
from dctppdc.results.recommendation import recommend
from dctppdc.results.record import Record
from dctppdc.tracking import model
from dctppdc.tracking.runs import NOTE_TAG, SUMMARY_TAG, Runs, provenance, verbatim

FILES = ("report.html", "tradeoff.png", "front.csv", "recommendation.json")
_DIGEST_CHARACTERS = 16
# A cost -> its name and scale as a step, which MLflow takes only as a whole number.
_CURVES = {"total_seconds": ("total_milliseconds", 1000), "features": ("features", 1)}


def sync(runs: Runs) -> str | None:
    """Returns the recommended model's URI, if there is one. `runs` must be in sync."""
    client, record = runs.client, runs.record
    logged = model.sync(runs)
    uri = logged and f"models:/{logged}"
    curves, advice = _curves(record), recommend(record)
    note = " ".join(advice.summary) if advice else "No trial is complete."
    tags = {NOTE_TAG: verbatim(note), **provenance(record.launches[-1])}
    if advice:
        tags["recommended"] = str(advice.trial)
        low, high = advice.interval
        figures = {"estimate": advice.estimate, "interval_low": low, "interval_high": high}
        figures |= {f"reference/{name}": score for name, score in advice.references.items()}
        curves += [(name, 0, value) for name, value in figures.items()]
    if uri:
        tags["model"] = uri
        tags[NOTE_TAG] += f"\n\nServe it with `mlflow models serve -m {uri} --env-manager local`"
    # MLflow cannot take back a metric, so an outdated summary is replaced by a new run.
    content = hashlib.sha256(repr((curves, tags)).encode()).hexdigest()[:_DIGEST_CHARACTERS]
    run = next((one for one in runs.summaries if one.data.tags[SUMMARY_TAG] == content), None)
    for other in runs.summaries:
        if other is not run:
            runs.discard(other)
    runs.step()
    if run is None:
        tags[SUMMARY_TAG] = content
        run = client.create_run(runs.experiment, tags=tags, run_name="summary")
    run_id, when = run.info.run_id, run.info.start_time
    if run.info.status == "RUNNING":
        metrics = [Metric(name, value, when, step) for name, step, value in curves]
        client.log_batch(run_id, metrics, synchronous=True)
        if logged and not (run.outputs and run.outputs.model_outputs):
            client.log_outputs(run_id, [LoggedModelOutput(logged, 0)])
        client.set_terminated(run_id, "FINISHED", when)
    # The files are always sent: they change with every trial, and a moved store may lack them.
    client.log_dict(run_id, record.spec.model_dump(mode="json", exclude_none=True), "spec.yaml")
    for name in FILES:
        if (record.folder / name).is_file():
            runs.step(model.UPLOAD_SECONDS)
            client.log_artifact(run_id, str(record.folder / name))
    return uri


def _curves(record: Record) -> list[tuple[str, int, float]]:
    """Name, step and value. The step is the cost, so that two sweeps' curves share an axis."""
    score = record.spec.score
    points = {
        (f"front/{score}_by_{unit}", round(scale * trial.metrics[cost])): trial.metrics[score]
        for cost, (unit, scale) in _CURVES.items()
        # The best trial comes last, so that it wins where costs round to the same step.
        for trial in reversed(front(record.current, (score, cost)))
    }
    return [(name, step, value) for (name, step), value in points.items()]
