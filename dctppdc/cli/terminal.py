"""What a sweep shows: a progress bar in a terminal, plain lines elsewhere."""

import shlex
from pathlib import Path
from typing import Self

from rich import box, progress
from rich.console import Console
from rich.table import Table

from dctppdc.config import domains
from dctppdc.config.metrics import show
from dctppdc.config.settings import label
from dctppdc.config.spec import MAX_TRIALS
from dctppdc.data import DataInfo
from dctppdc.results import sentences
from dctppdc.results.front import front
from dctppdc.results.recommendation import Recommendation, recommend
from dctppdc.results.record import Record, Trial
from dctppdc.sweep.plan import Plan
from dctppdc.sweep.watcher import Watcher
from dctppdc.tracking.tracker import Tracked
from dctppdc.tune.messages import Nodes

_TABLE_ROWS = 12
_WORST_CLASSES = 5
_BAR_WIDTH = 20
_LOG_WIDTH = 120  # where the output is not a terminal


class Terminal(Watcher):
    def __init__(self) -> None:
        self.console = Console(markup=False, highlight=False, emoji=False)
        self.console.width = self.console.width if self.console.is_terminal else _LOG_WIDTH
        self.bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(_BAR_WIDTH),
            progress.TextColumn("{task.fields[count]}"),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.fields[best]}", markup=False),
            console=self.console,
            transient=True,
            refresh_per_second=4,
        )
        self.task = self.bar.add_task("", visible=False, count="", best="")
        self.doing = ""
        self.total: int | None = None
        self.best: Trial | None = None

    def __enter__(self) -> Self:
        if self.console.is_terminal:
            self.bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self.console.is_terminal:
            self.bar.stop()

    def say(self, text: str, style: str | None = None) -> None:
        self.console.print(text, style=style, soft_wrap=True)

    def _update(self, what: str, done: int, total: int | None, count: str, best: str = "") -> None:
        self.bar.update(
            self.task, description=what, completed=done, total=total, count=count, best=best
        )
        self.bar.update(self.task, visible=True)

    def progress(self, what: str, done: int, total: int) -> None:
        if what != self.doing and not self.console.is_terminal:
            self.say(f"{what}...")
        self.doing = what
        self._update(what, done, total or None, f"{done / total:.0%}" if total else "")

    def show_data(self, info: DataInfo) -> None:
        self._fallback(info)
        self.say(f"Data    {info.summary()}")
        for note in info.notes:
            self.say(f"        {note}", "dim")

    def _fallback(self, info: DataInfo) -> None:
        if info.fallback:
            self.say(
                f"These results are for the fallback data {info.fallback}, not for the spec's "
                "source, and are kept under a name of their own.",
                "bold yellow",
            )

    def show_plan(self, plan: Plan, done: int) -> None:
        spec = plan.spec
        self.show_data(plan.loaded.info)
        width, heading = max(map(len, plan.space.domains)), "Space"
        fixed = []
        for name, domain in plan.space.domains.items():
            if domains.count(domain) == 1:
                fixed.append(f"{name} {domains.describe(domain)}")
            else:
                self.say(f"{heading:8}{name:{width}}  {domains.describe(domain)}")
                heading = ""
        self.say(f"{heading:8}{', '.join(fixed)}", "dim")
        total = int(min(spec.total_trials, plan.space.size))
        self.total = total if total < MAX_TRIALS else None
        limits = [f"{total:,} trials"] if self.total else []
        if spec.minutes:
            limits.append(f"{spec.minutes:g} minutes at most")
        if done:
            limits.append(f"{done:,} done already")
        self.say(f"Search  {spec.search} for {', '.join(spec.objectives)}; {', '.join(limits)}")
        self.say(f"Results {plan.folder}")

    def planned(self, plan: Plan, record: Record, moved: Path | None) -> None:
        self.show_plan(plan, len(record.current))
        if moved:
            self.say(f"        earlier results moved to {moved}")
        score = plan.spec.score
        self.best = max(record.complete, key=lambda trial: trial.metrics[score], default=None)
        self._trials("Starting", record)

    def nodes(self, nodes: Nodes) -> None:
        hosts = ", ".join(f"{host} ({cores} cores)" for host, cores in nodes.cores)
        why = ", as memory allows" if nodes.by_memory else ""
        self.say(f"Nodes   {hosts}; {nodes.slots} trials at a time{why}")

    def finished(self, trial: Trial, record: Record) -> None:
        score = record.spec.score
        fresh = trial.kind == "trial" and trial.status == "complete"
        if fresh and (self.best is None or trial.metrics[score] > self.best.metrics[score]):
            self.best = trial
        self._trials("Trials" if trial.kind == "trial" else "Repeats", record)
        if trial.status == "failed" or not self.console.is_terminal:
            names = (score, "total_seconds", "compression_ratio")
            found = trial.error or "  ".join(show(name, trial.metrics[name]) for name in names)
            name = f"{trial.kind} {trial.trial} {trial.status}"
            self.say(f"{name}: {label(trial.settings)}  {found}", "red" if trial.error else None)

    def _trials(self, what: str, record: Record) -> None:
        done, score, best = len(record.current), record.spec.score, self.best
        text = f"best {show(score, best.metrics[score])} {label(best.settings)}" if best else ""
        self._update(what, done, self.total, f"{done}/{self.total or '-'}", text)

    def ended(self, record: Record, tracked: Tracked, interrupted: bool) -> None:
        self.bar.update(self.task, visible=False)
        advice, spec = recommend(record), record.spec
        best = front(record.current, spec.objectives)
        counts = [
            f"{count} {status}"
            for status in ("complete", "stopped", "failed")
            if (count := sum(trial.status == status for trial in record.current))
        ]
        self.say(f"\nTrials  {', '.join(counts)}; {len(best)} on the front")
        if aside := len(record.trials) - len(record.current):
            self.say(
                f"        {aside} earlier ones do not count for this spec; trials.parquet has them",
                "dim",
            )
        if advice:
            self.console.print(_table(best, record.trials[advice.trial], record))
            self.say(f"Others  {sentences.references(advice, record)}")
            self._classes(advice)
        self.say(f"Report  {record.folder / 'report.html'}")
        if tracked.problem:
            self.say(f"MLflow  {tracked.problem}", "yellow")
        elif tracked.link:
            how = f"run `{tracked.command}`, then open " if tracked.command else ""
            self.say(f"MLflow  {how}{tracked.link}")
        if advice:
            model = shlex.quote(str(record.folder / "model"))
            self.say(f"Next    dctppdc predict {model} DATA -o predictions.csv\n")
            for sentence in advice.summary:
                self.say(sentence, "bold green" if advice.sound else "bold yellow")
        self._fallback(record.data)
        if interrupted:
            self.say("Run the same command again to carry on.")

    def _classes(self, advice: Recommendation) -> None:
        recalls = [(each.recall, each.name) for each in advice.classes if each.recall is not None]
        shown = [f"{name} {recall:.1%}" for recall, name in sorted(recalls)[:_WORST_CLASSES]]
        if shown:
            more = ", and higher for the rest" if len(recalls) > len(shown) else ""
            self.say(f"Recall  {', '.join(shown)}{more}")


def _table(best: list[Trial], choice: Trial, record: Record) -> Table:
    """The table lists evenly spaced trials of the front, and the recommended one."""
    spec = record.spec
    picks = {round(i * (len(best) - 1) / (_TABLE_ROWS - 1)) for i in range(_TABLE_ROWS)}
    trials = {trial.trial: trial for trial in [*(best[i] for i in picks if best), choice]}
    names = list(dict.fromkeys([spec.score, f"test_{spec.score}", *spec.costs, "features"]))
    names = [name for name in names if any(name in each.metrics for each in trials.values())]
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column("trial", justify="right")
    table.add_column("configuration")
    for name in names:
        table.add_column(name.replace("_", "\n"), justify="right")
    for trial in sorted(trials.values(), key=lambda trial: -trial.metrics[spec.score]):
        chosen = trial is choice
        cells = [show(n, trial.metrics[n]) if n in trial.metrics else "" for n in names]
        mark = f"* {trial.trial}" if chosen else str(trial.trial)
        table.add_row(mark, label(trial.settings), *cells, style="bold green" if chosen else None)
    return table
