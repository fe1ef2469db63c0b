"""What a sweep shows: a progress bar in a terminal, plain lines elsewhere."""

import textwrap
from collections import Counter
from pathlib import Path
from typing import Self

from rich import box, progress
from rich.console import Console
from rich.table import Table

from dctppdc.config import domains
from dctppdc.config.metrics import SCORES, show
from dctppdc.config.settings import label
from dctppdc.data import DataInfo
from dctppdc.files import shell_word
from dctppdc.results import band, sentences
from dctppdc.results.answer import Recommendation
from dctppdc.results.choice import estimates
from dctppdc.results.front import nondominated, spread
from dctppdc.results.recommendation import recommend
from dctppdc.results.record import Record, Trial
from dctppdc.results.savings import amounts, in_values, words
from dctppdc.sweep.plan import Plan
from dctppdc.sweep.watcher import Watcher
from dctppdc.tracking.tracker import Tracked
from dctppdc.tune.messages import Nodes

_TABLE_ROWS = 8
_WORST_CLASSES = 3
_HEADING_WIDTH, _COLUMN_WIDTH = 8, 10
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

    def say(self, text: str, style: str | None = None, heading: str | None = None) -> None:
        """In a terminal, lines break between words. A log keeps them whole."""
        start = "" if heading is None else heading.ljust(_HEADING_WIDTH)
        lines = [text]
        if self.console.is_terminal:
            room = self.console.width - len(start)
            lines = textwrap.wrap(
                text, max(room, 1), break_long_words=False, break_on_hyphens=False
            )
        self._print(start + f"\n{' ' * len(start)}".join(lines), style)

    def _print(self, text: str, style: str | None = None) -> None:
        """With no line breaks of ours, so that a link or a command can be copied."""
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
        self.say(info.summary(), heading="Data")
        for note in info.notes:
            self.say(note, "dim", heading="")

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
                self.say(f"{name:{width}}  {domains.describe(domain)}", heading=heading)
                heading = ""
        self.say(", ".join(fixed), "dim", heading)
        self.total = plan.trials
        limits = [f"{self.total:,} trials"] if self.total else []
        if spec.minutes:
            limits.append(f"{spec.minutes:g} minutes at most")
        if done:
            limits.append(f"{done:,} done already")
        search = f"{spec.search} for {', '.join(spec.objectives)}; {', '.join(limits)}"
        self.say(search, heading="Search")
        self._print(f"Results {plan.folder}")

    def planned(self, plan: Plan, record: Record, moved: Path | None) -> None:
        self.show_plan(plan, len(record.current))
        if moved:
            self.say(f"earlier results moved to {moved}", heading="")
        self.best = max(record.complete, key=lambda t: plan.spec.merit(t.metrics), default=None)
        self._trials("Starting", record)

    def nodes(self, nodes: Nodes) -> None:
        hosts = ", ".join(f"{host} ({cores} cores)" for host, cores in nodes.cores)
        why = ", as memory allows" if nodes.by_memory else ""
        self.say(f"{hosts}; {nodes.slots} trials at a time{why}", heading="Nodes")

    def linked(self, tracked: Tracked) -> None:
        if tracked.command:
            self._print(f"MLflow  run `{tracked.command}`, then open")
        self._print(f"{'' if tracked.command else 'MLflow':{_HEADING_WIDTH}}{tracked.link}")

    def finished(self, trial: Trial, record: Record) -> None:
        score, merit = record.spec.score, record.spec.merit
        fresh = trial.kind == "trial" and trial.status == "complete"
        if fresh and (self.best is None or merit(trial.metrics) > merit(self.best.metrics)):
            self.best = trial
        self._trials("Trials" if trial.kind == "trial" else "Repeats", record)
        if trial.status == "failed" or not self.console.is_terminal:
            found = trial.error or amounts(trial.metrics, (score, *record.spec.costs))
            name = f"{trial.kind} {trial.trial} {trial.status}"
            self.say(f"{name}: {label(trial.settings)}  {found}", "red" if trial.error else None)

    def _trials(self, what: str, record: Record) -> None:
        done, score, best = len(record.current), record.spec.score, self.best
        text = f"best {show(score, best.metrics[score])} {label(best.settings)}" if best else ""
        self._update(what, done, self.total, f"{done}/{self.total or '-'}", text)

    def ended(self, record: Record, tracked: Tracked, interrupted: bool) -> None:
        self.bar.update(self.task, visible=False)
        answer = recommend(record)
        counts = Counter(trial.status for trial in record.current)
        self._print("")
        self.say(", ".join(f"{n:,} {status}" for status, n in counts.items()), heading="Trials")
        if aside := len(record.trials) - len(record.current):
            earlier = f"{aside} earlier ones do not count for this spec; trials.parquet has them"
            self.say(earlier, "dim", heading="")
        if answer:
            self.console.print(_table(record, answer))
            self.say(sentences.references(answer, record), heading="Others")
            self._classes(answer)
        self._print(f"Report  {record.folder / 'report.html'}")
        if tracked.link:
            self.linked(tracked)
        if tracked.overlay:
            self._print(f"Compare {tracked.overlay}")
        if tracked.problem:
            self.say(tracked.problem, "yellow", heading="MLflow")
        if answer:
            model = shell_word(record.folder / "model")
            self._print(f"Next    dctppdc predict {model} DATA -o predictions.csv\n")
            self.say(answer.summary[0], "bold green" if answer.sound else "bold yellow")
            for sentence in answer.summary[1:]:
                self.say(sentence, None if answer.sound else "yellow")
        self._fallback(record.data)
        if interrupted:
            self.say("Run the same command again to carry on.")

    def _classes(self, answer: Recommendation) -> None:
        recalls = [(each.recall, each.name) for each in answer.classes if each.recall is not None]
        shown = [f"{recall:.1%} for {name}" for recall, name in sorted(recalls)[:_WORST_CLASSES]]
        if shown:
            more = ", and higher for the other classes" if len(recalls) > len(shown) else ""
            self.say(f"{', '.join(shown)}{more}", heading="Recall")


def _table(record: Record, answer: Recommendation) -> Table:
    """Evenly spaced trials of the first cost's curve within the useful band, the best raw trial,
    and the recommended one.
    """
    score, costs, floor = answer.score, record.spec.costs, band.floor(record, answer)
    judged = {each.trial.trial: each for each in estimates(record)}
    curve = nondominated(list(judged.values()), (score, costs[0]))
    steps = {
        e.metrics[score]: e.trial for e in curve if SCORES[score].reaches(e.metrics[score], floor)
    }
    numbers = {answer.trial, *(trial.trial for trial in spread([*steps.values()], _TABLE_ROWS))}
    numbers |= {answer.against_raw.trial} if answer.against_raw else set()
    rows = {}
    for each in sorted(
        (judged[n] for n in numbers), key=lambda each: -record.spec.merit(each.metrics)
    ):
        own = {name: show(name, value) for name, value in each.trial.metrics.items()}
        # The choice goes by the mean over fresh seeds, so the table must show it to agree.
        fresh = {"fresh_seeds": show(score, each.metrics[score])} if each.is_repeated else {}
        rows[each.trial.trial] = own | fresh
    names = [score, "fresh_seeds", f"test_{score}", *in_values(costs)]
    names = [name for name in names if any(name in cells for cells in rows.values())]
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column("trial", justify="right")
    table.add_column("configuration")
    for name in names:
        table.add_column(textwrap.fill(words(name).title, _COLUMN_WIDTH), justify="right")
    for number, cells in rows.items():
        mark, style = (
            (f"* {number}", "bold green") if number == answer.trial else (f"{number}", None)
        )
        settings = label(record.trials[number].settings)
        table.add_row(mark, settings, *(cells.get(name, "") for name in names), style=style)
    return table
