"""One MLflow run per trial of the record.

A run is ended only once it is whole, and every write may be repeated, so a run that a killed
process left RUNNING is simply written again.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from urllib.parse import quote

from mlflow import MlflowClient
from mlflow.entities import Experiment, Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException

from dctppdc.config.settings import label
from dctppdc.report.style import colour_of
from dctppdc.report.tables import repeated
from dctppdc.results.front import front
from dctppdc.results.record import Launch, Record, Trial
from dctppdc.tracking.notes import NOTE_TAG, verbatim

NAME_TAG, COLOUR_TAG = "mlflow.runName", "mlflow.runColor"
RECOMMENDED_COLOUR = "#ff1f1f"  # unlike the report's star, it needs no outline to be seen
SWEEP_TAG = "dctppdc.sweep"  # on each run, and on an experiment that is one sweep's own
CONTENT_TAG = "dctppdc.summary"  # on a run that stands for no one trial, a digest of what it holds
REPLACED = "replaced"  # stands for the sweep on a run that could not be deleted
_REPEATS_TAG = "dctppdc.repeats"  # how many of the record's repeats the run has
_STATUS = {"complete": "FINISHED", "stopped": "KILLED", "failed": "FAILED"}
_ERROR_CHARACTERS = 4000  # MLflow refuses a tag of more than 8000
_PAGE_RUNS = 500


def milliseconds(seconds: float) -> int:
    return round(1000 * seconds)


def sweep_key(sweep: str) -> str:
    """A sweep's id, safe in a filter and in a path."""
    return quote(sweep, safe="")


def owns(record: Record, experiment: Experiment) -> bool:
    return experiment.tags.get(SWEEP_TAG) == sweep_key(record.header.id)


def provenance(launch: Launch) -> dict[str, str]:
    data = launch.data
    return {
        "mlflow.source.name": "dctppdc",
        "data": data.summary(),
        "data_fingerprint": data.fingerprint,
        **({"data_fallback": data.fallback} if data.fallback else {}),
        "versions": ", ".join(f"{name} {version}" for name, version in launch.versions.items()),
    }


def _stepped(prefix: str, steps: Sequence[Mapping[str, float]], when: float) -> list[Metric]:
    return [
        Metric(f"{prefix}/{name}", value, milliseconds(when), int(values.get("epoch", step)))
        for step, values in enumerate(steps, 1)
        for name, value in values.items()
        if name != "epoch"
    ]


class Runs:
    """Reads the experiment once. After that, `sync` costs only as much as the record grew.

    `checkpoint` is called between runs.
    """

    def __init__(
        self,
        client: MlflowClient,
        experiment: Experiment,
        record: Record,
        checkpoint: Callable[[], None],
    ) -> None:
        self.client, self.record, self.checkpoint = client, record, checkpoint
        self.experiment, self._owned = experiment.experiment_id, owns(record, experiment)
        self.sweep_tags = {SWEEP_TAG: sweep_key(record.header.id), "sweep": record.header.name}
        self.started = milliseconds(record.launches[0].started)
        self.ids: dict[int, str] = {}
        self._stored: dict[int, dict[str, str]] = {}  # each run's tags
        self._ended: set[int] = set()
        self._front: list[Trial] = []
        self._seen = 0
        record.refresh()
        for run in self._search("tags.trial != ''"):
            if run.data.tags["trial"].isdecimal():
                self._adopt(int(run.data.tags["trial"]), run)

    def sync(self, each: Callable[..., Iterable[None]]) -> None:
        new = self.record.trials[self._seen :]
        aside = self.record.launches[-1].set_aside
        counted = [trial for trial in new if trial.trial not in aside]
        before = self._front
        self._front = front([*before, *counted], self.record.spec.objectives)
        best = {trial.trial for trial in self._front}

        def update(trial: Trial) -> None:
            number = trial.trial
            tags = self.sweep_tags | {"pareto": str(number in best)}
            if COLOUR_TAG not in self._stored.get(number, ()):  # or the user may have chosen it
                tags[COLOUR_TAG] = colour_of(trial.settings["preprocessing"])
            if number not in self._ended:
                self._write(trial, tags)
            self._retag(number, tags)

        list(each(update, [*new, *(trial for trial in before if trial.trial not in best)]))
        self._seen += len(new)
        for number, repeats in self.record.repeats.items():
            if self._stored[number].get(_REPEATS_TAG) != str(len(repeats)):
                self._write_repeats(self.record.trials[number], repeats)

    def recommend(self, chosen: int | None) -> None:
        """Mark that trial's run, and no other."""
        for number, tags in self._stored.items():
            if (number == chosen) != (tags.get("chosen") == "True"):
                own = colour_of(self.record.trials[number].settings["preprocessing"])
                colour = RECOMMENDED_COLOUR if number == chosen else own
                self._retag(number, {"chosen": str(number == chosen), COLOUR_TAG: colour})

    def derived(self) -> list[Run]:
        """The sweep's other runs as they are now, the newest first."""
        return self._search(f"tags.`{CONTENT_TAG}` != ''")

    def discard(self, run: Run) -> None:
        """Move a run to MLflow's deleted runs, from where the UI can restore it."""
        self.checkpoint()
        if run.info.status == "RUNNING":
            self.client.set_terminated(run.info.run_id, "KILLED")
        try:
            self.client.delete_run(run.info.run_id)
        except MlflowException:  # without the right to delete, it is taken out of the sweep
            gone = {SWEEP_TAG: REPLACED, NAME_TAG: f"{REPLACED} {run.info.run_name}"}
            self.set_tags(run.info.run_id, {}, gone)

    def set_tags(self, run: str, stored: Mapping[str, str], wanted: Mapping[str, str]) -> None:
        if tags := [
            RunTag(key, value) for key, value in wanted.items() if stored.get(key) != value
        ]:
            self.checkpoint()
            self.client.log_batch(run, tags=tags, synchronous=True)

    def _retag(self, number: int, tags: Mapping[str, str]) -> None:
        self.set_tags(self.ids[number], self._stored[number], tags)
        self._stored[number] |= tags

    def _search(self, having: str) -> list[Run]:
        """Those of the sweep's runs. In its own experiment, a stored run may lack its tag."""
        sweep, found, token = self.sweep_tags[SWEEP_TAG], [], None
        having += "" if self._owned else f" and tags.`{SWEEP_TAG}` = '{sweep}'"
        while True:
            self.checkpoint()
            page = self.client.search_runs(
                [self.experiment], having, max_results=_PAGE_RUNS, page_token=token
            )
            found += [run for run in page if run.data.tags.get(SWEEP_TAG, sweep) == sweep]
            if not (token := page.token):
                return found

    def _adopt(self, number: int, run: Run) -> None:
        if number >= len(self.record.trials):
            return  # the run is from a copy of this folder that has more trials
        started = milliseconds(self.record.trials[number].started)
        if number in self.ids or run.info.start_time != started:
            # This is a duplicate from a request that timed out but was served, or another
            # copy's trial of this number.
            self.discard(run)
            return
        self.ids[number], self._stored[number] = run.info.run_id, dict(run.data.tags)
        if run.info.status != "RUNNING":
            self._ended.add(number)

    def _write(self, trial: Trial, tags: dict[str, str]) -> None:
        self.checkpoint()
        number = trial.trial
        if number not in self.ids:
            tags, started = self._tags(trial) | tags, milliseconds(trial.started)
            name = f"{number}: {label(trial.settings)}"
            run = self.client.create_run(self.experiment, started, tags, name)
            self.ids[number], self._stored[number] = run.info.run_id, tags
        finished = milliseconds(trial.finished)
        metrics = [Metric(name, value, finished, 0) for name, value in trial.metrics.items()]
        metrics += _stepped("epoch", trial.epochs, trial.finished)
        metrics += _stepped("round", trial.rounds, trial.finished)
        params = [Param(name, str(value)) for name, value in trial.settings.items()]
        self.client.log_batch(self.ids[number], metrics, params, synchronous=True)
        self.client.set_terminated(self.ids[number], _STATUS[trial.status], finished)
        self._ended.add(number)

    def _tags(self, trial: Trial) -> dict[str, str]:
        launches = self.record.launches
        launch = next((one for one in launches[::-1] if one.started <= trial.started), launches[0])
        tags = {"trial": str(trial.trial), "status": trial.status, "seed": str(trial.seed)}
        if trial.host:
            tags["host"] = trial.host
        if trial.error:
            tags["error"] = trial.error[:_ERROR_CHARACTERS]
            tags[NOTE_TAG] = verbatim(tags["error"])[:_ERROR_CHARACTERS]
        return tags | provenance(launch)

    def _write_repeats(self, trial: Trial, repeats: list[Trial]) -> None:
        self.checkpoint()
        when, count, run = repeats[-1].finished, len(repeats), self.ids[trial.trial]
        metrics = [
            Metric(name, value, milliseconds(when), count)
            for name, value in repeated(self.record, trial).items()
            if value is not None
        ]
        # These carry the trial's time, so that writing an earlier repeat again adds nothing.
        metrics += _stepped("repeat", [repeat.metrics for repeat in repeats], trial.finished)
        self.client.log_batch(run, metrics, synchronous=True)
        self._retag(trial.trial, {_REPEATS_TAG: str(count)})
