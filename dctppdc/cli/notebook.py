"""What a sweep shows in a notebook: one bar, which is redrawn in place."""

import html
import time
from pathlib import Path

from dctppdc.config.metrics import SCORES, show
from dctppdc.data.wording import counted
from dctppdc.results.record import Record, Trial
from dctppdc.sweep.plan import Plan
from dctppdc.sweep.watcher import Watcher
from dctppdc.tracking.tracker import Tracked

_REDRAW_SECONDS = 0.25  # Jupyter drops output that comes too fast


class Notebook(Watcher):
    def __init__(self) -> None:
        from IPython.display import display

        self._output = display({"text/html": ""}, raw=True, display_id=True)
        self._total: int | None = None
        self._tracked, self._drawn = Tracked(), 0.0

    def progress(self, what: str, done: int, total: int) -> None:
        self._draw(what, done, total)

    def planned(self, plan: Plan, record: Record, moved: Path | None) -> None:
        self._total = plan.trials
        self._draw(f"Starting on {record.data.summary()}", 0, None, at_once=True)

    def linked(self, tracked: Tracked) -> None:
        self._tracked = tracked  # drawn with the next trial, as only this cell's thread may draw

    def finished(self, trial: Trial, record: Record) -> None:
        self._draw(_counted(record), len(record.current), self._total)

    def ended(self, record: Record, tracked: Tracked, interrupted: bool) -> None:
        self._tracked = tracked
        text = f"{_counted(record)}. The report is {record.folder / 'report.html'}"
        done = len(record.current)
        self._draw(text, done, self._total if interrupted else done, at_once=True)

    def _draw(self, text: str, done: int, total: int | None, at_once: bool = False) -> None:
        if not at_once and time.monotonic() < self._drawn + _REDRAW_SECONDS:
            return
        self._drawn, tracked = time.monotonic(), self._tracked
        bar = f'<progress value="{done}" max="{total}">' if total else "<progress>"
        lines = [f"{bar}</progress> {html.escape(text)}."]
        if tracked.link:
            how = (
                f"run <code>{html.escape(tracked.command)}</code>, then " if tracked.command else ""
            )
            lines.append(f'MLflow: {how}<a href="{html.escape(tracked.link)}">open the charts</a>.')
        if tracked.problem:
            lines.append(html.escape(tracked.problem))
        shown = f'<p class="tex2jax_ignore">{"<br>".join(lines)}</p>'
        self._output.update({"text/html": shown, "text/plain": text}, raw=True)


def _counted(record: Record) -> str:
    score = record.spec.score
    scores = [trial.metrics[score] for trial in record.complete]
    best = f", the best at {show(score, max(scores, key=SCORES[score].merit))}" if scores else ""
    return f"{counted(len(record.current), 'trial')} done{best}"
