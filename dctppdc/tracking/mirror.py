"""What goes into MLflow, and in which order: what matters most goes first, and the model last."""

from collections.abc import Callable, Iterable

from mlflow.entities import Run

from dctppdc.results import band
from dctppdc.results.recommendation import recommend
from dctppdc.results.record import Record
from dctppdc.tracking import curves, derived, model, store, summary, views
from dctppdc.tracking.address import Address
from dctppdc.tracking.runs import Runs
from dctppdc.tracking.watched import Watch


class Mirror:
    """A record's image in MLflow. After an error this object is out of date: make a new one.

    `watch` is told of each call to MLflow. `checkpoint` is called whenever no run is half written.
    """

    def __init__(
        self, record: Record, address: Address, watch: Watch, checkpoint: Callable[[], None]
    ) -> None:
        self.record, self.address = record, address
        self.client, self.experiment = store.connect(record, address.uri, watch)
        self.links = views.save(self.client, self.experiment, record)
        self.runs = Runs(self.client, self.experiment, record, checkpoint)
        self._summary: Run | None = None
        self._note = ""

    def add_trials(self, each: Callable[..., Iterable[None]] = map) -> None:
        """`each` is a `map`, which may write several runs at once."""
        self.record.refresh()
        self.runs.sync(each)

    def add_results(self) -> None:
        """The summary with its files, and the curves. Call `add_trials` first."""
        record, runs, answer = self.record, self.runs, recommend(self.record)
        old, floor = runs.derived(), band.floor(record, answer)
        summarised = summary.of(record, answer)
        self._summary, self._note = derived.sync(runs, summarised, old), summarised.note
        summary.send_files(runs, self._summary)
        runs.recommend(answer.trial if answer else None)
        self.links = views.save(self.client, self.experiment, record, floor)
        wanted = curves.of(record, answer, floor, self.links.others) if answer else []
        for curve in wanted:
            derived.sync(runs, curve, old)
        roles = {derived.SUMMARY, *(curve.role for curve in wanted)}
        for run in old:
            if derived.role(run) not in roles:
                runs.discard(run)

    def add_model(self) -> str | None:
        """Returns its URI, if the results folder has one. Call `add_results` first."""
        assert self._summary
        if not (logged := model.sync(self.runs)):
            return None
        uri = f"models:/{logged}"
        note = f"{self._note}\n\n{self.address.how_to_serve(uri)}"
        summary.name_model(self.runs, self._summary, logged, note)
        return uri
