"""One MLflow run per trial of the record.

A run is ended only once it is whole, and every write may be repeated, so a run that a killed
process left RUNNING is simply written again.
"""

import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run

from dctppdc.config.settings import label
from dctppdc.report.tables import repeated
from dctppdc.results.front import front
from dctppdc.results.record import Launch, Record, Trial

NOTE_TAG, SUMMARY_TAG = "mlflow.note.content", "dctppdc.summary"
_REPEATS_TAG = "dctppdc.repeats"  # how many of the record's repeats the run has
_STATUS = {"complete": "FINISHED", "stopped": "KILLED", "failed": "FAILED"}
_ERROR_CHARACTERS = 4000  # MLflow refuses a tag of more than 8000
_PAGE_RUNS = 500


def milliseconds(seconds: float) -> int:
    return round(1000 * seconds)


def verbatim(text: str) -> str:
    """Markdown that shows `text` as it is: an indented code block, which nothing can close."""
    return "\n".join(f"    {part}" for line in text.splitlines() for part in textwrap.wrap(line))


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

    `step` is called between runs. After an error this object is out of date: make a new one.
    """

    def __init__(
        self, client: MlflowClient, experiment: str, record: Record, step: Callable[..., None]
    ) -> None:
        self.client, self.experiment, self.record, self.step = client, experiment, record, step
        self.ids: dict[int, str] = {}
        self.summaries: list[Run] = []
        self._ended: set[int] = set()
        self._pareto: set[int] = set()
        self._repeats: dict[int, int] = {}
        self._front: list[Trial] = []
        self._seen = 0
        record.refresh()
        for run in list(self._search()):  # read to the end, as deletions shift the pages
            if SUMMARY_TAG in run.data.tags:
                self.summaries.append(run)
            elif run.data.tags.get("trial", "").isdecimal():
                self._adopt(int(run.data.tags["trial"]), run)

    def sync(self) -> None:
        new = self.record.trials[self._seen :]
        aside = self.record.launches[-1].set_aside
        counted = [trial for trial in new if trial.trial not in aside]
        self._front = front([*self._front, *counted], self.record.spec.objectives)
        best = {trial.trial for trial in self._front}
        for trial in new:
            if trial.trial not in self._ended:
                self._write(trial, trial.trial in best)
        self._seen += len(new)
        for number in best ^ self._pareto:
            self.step()
            self.client.set_tag(self.ids[number], "pareto", number in best, synchronous=True)
        self._pareto = best
        for number, repeats in self.record.repeats.items():
            if self._repeats.get(number) != len(repeats):
                self._write_repeats(self.record.trials[number], repeats)

    def discard(self, run: Run) -> None:
        """Move a run to MLflow's deleted runs, from where the UI can restore it."""
        self.step()
        if run.info.status == "RUNNING":
            self.client.set_terminated(run.info.run_id, "KILLED")
        self.client.delete_run(run.info.run_id)

    def _search(self) -> Iterator[Run]:
        token = None
        while True:
            self.step()
            page = self.client.search_runs(
                [self.experiment], max_results=_PAGE_RUNS, page_token=token
            )
            yield from page
            if not (token := page.token):
                return

    def _adopt(self, number: int, run: Run) -> None:
        if number >= len(self.record.trials):
            return  # the run is from a copy of this folder that has more trials
        started = milliseconds(self.record.trials[number].started)
        if number in self.ids or run.info.start_time != started:
            # This is a duplicate from a request that timed out but was served, or another
            # copy's trial of this number.
            self.discard(run)
            return
        self.ids[number] = run.info.run_id
        self._repeats[number] = int(run.data.tags.get(_REPEATS_TAG, 0))
        if run.info.status != "RUNNING":
            self._ended.add(number)
        if run.data.tags.get("pareto") == "True":
            self._pareto.add(number)

    def _write(self, trial: Trial, pareto: bool) -> None:
        self.step()
        number = trial.trial
        if number not in self.ids:
            name = f"{number}: {label(trial.settings)}"
            tags = self._tags(trial) | {"pareto": str(pareto)}
            run = self.client.create_run(self.experiment, milliseconds(trial.started), tags, name)
            self.ids[number] = run.info.run_id
            if pareto:
                self._pareto.add(number)
        finished = milliseconds(trial.finished)
        metrics = [Metric(name, value, finished, 0) for name, value in trial.metrics.items()]
        metrics += _stepped("epoch", trial.epochs, trial.finished)
        metrics += _stepped("round", trial.rounds, trial.finished)
        params = [Param(name, str(value)) for name, value in trial.settings.items()]
        self.client.log_batch(self.ids[number], metrics, params, synchronous=True)
        self.client.set_terminated(self.ids[number], _STATUS[trial.status], finished)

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
        self.step()
        when, count, run = repeats[-1].finished, len(repeats), self.ids[trial.trial]
        metrics = [
            Metric(name, value, milliseconds(when), count)
            for name, value in repeated(self.record, trial).items()
            if value is not None
        ]
        # These carry the trial's time, so that writing an earlier repeat again adds nothing.
        metrics += _stepped("repeat", [repeat.metrics for repeat in repeats], trial.finished)
        self.client.log_batch(run, metrics, synchronous=True)
        self.client.set_tag(run, _REPEATS_TAG, count, synchronous=True)
        self._repeats[trial.trial] = count
