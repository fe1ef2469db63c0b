"""Who is told of a launch as it goes."""

from pathlib import Path

from dctppdc.results.record import Record, Trial
from dctppdc.sweep.plan import Plan
from dctppdc.tracking.tracker import Tracked
from dctppdc.tune.messages import Nodes


class Watcher:
    """The methods are in the order of their first calls. This watcher keeps quiet."""

    def progress(self, what: str, done: int, total: int) -> None:
        """Data is being downloaded or decoded."""

    def planned(self, plan: Plan, record: Record, moved: Path | None) -> None:
        """`moved` is where earlier results went."""

    def nodes(self, nodes: Nodes) -> None:
        """Ray is up, or a node came or went."""

    def linked(self, tracked: Tracked) -> None:
        """MLflow has the experiment. Another thread calls this, at any time before the end."""

    def finished(self, trial: Trial, record: Record) -> None:
        """The trial is on disk."""

    def ended(self, record: Record, tracked: Tracked, interrupted: bool) -> None:
        """The results are written."""
