"""What to run next: the search's trials, the reference models, and more runs of the leaders."""

import itertools
import math
import time
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

from dctppdc.config.declarations import Settings
from dctppdc.config.settings import fold_prefix, identity, shared_stages
from dctppdc.config.space import Space
from dctppdc.config.tasks import TASKS
from dctppdc.results.baseline import to_unround, unrounded
from dctppdc.results.decision import Decision, candidates, decide
from dctppdc.results.front import front, meets
from dctppdc.results.record import Record, Run, Trial
from dctppdc.search import cost
from dctppdc.search.study import Search
from dctppdc.sweep.outdated import to_run_again
from dctppdc.sweep.recorder import Recorder
from dctppdc.tune.tasks import REPLACED, Outcome, Task

ATTEMPTS = 3  # a trial that loses this many workers has failed
GIVE_UP = 8  # a launch ends if its first so many trials all fail, not counting second tries
_SEARCH_SHARE = 0.9  # of a time limit; the rest is for the repeats
_SLOTS_PER_SPARE_TASK = 16
_LAST_TRIALS_SHARE = 0.05  # repeats start while this share still runs, as it seldom changes them


@dataclass(frozen=True)
class _Job:
    task: Task
    kind: Run = "trial"
    trial: int | None = None  # that it runs again

    @property
    def is_trial(self) -> bool:
        return self.kind == "trial" and not self.task.reference


class Schedule:
    """Call `tasks` for work and `finish` with each outcome, until nothing is running."""

    def __init__(self, record: Record, space: Space) -> None:
        self.record, self.spec, self.data = record, record.spec, space.data
        self.running: dict[int, _Job] = {}
        self._waiting: deque[_Job] = deque()
        self._recorder = Recorder(record)
        self._earlier = len(record.trials)
        self._failed_before = {identity(t.settings) for t in record.trials if t.status == "failed"}
        self._left = self.spec.total_trials - len(record.current)  # still to be asked for
        past = record.current if self._left > 0 else []
        self._search = Search(self.spec, space, past, to_run_again(record, space))
        self._front: list[Trial] = []
        fitted = [name for name, each in record.references.items() if each.score == self.spec.score]
        self._references_due = [
            name for name in TASKS[self.data.task].references if name not in fitted
        ]
        # A sweep of format 1 kept no predictions. If it is finished, it trains nothing more.
        self._has_predictions = False
        for trial in record.complete:
            self._learn_from(trial)
        self._attempts: Counter[int] = Counter()
        self._ids = itertools.count()
        self._stages_made: set[str] = set()
        start, limit = time.monotonic(), 60 * (self.spec.minutes or math.inf)
        self._deadline = start + limit
        self._last_ask = start + _SEARCH_SHARE * limit if self.spec.fresh_seeds else self._deadline

    @property
    def all_failed(self) -> bool:
        """A configuration that fails as it did before says nothing about this launch."""
        telling = (
            trial.status == "failed"
            for trial in self.record.trials[self._earlier :]
            if trial.status != "failed" or identity(trial.settings) not in self._failed_before
        )
        return sum(itertools.islice(telling, GIVE_UP)) == GIVE_UP

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() > self._deadline

    def tasks(self, slots: int) -> Iterator[Task]:
        """Enough to fill `slots`, and some to queue so that no worker waits for the search."""
        while len(self.running) < slots + 1 + slots // _SLOTS_PER_SPARE_TASK:
            job = self._next(idle=len(self.running) < slots, most_waiting=2 * slots)
            if job is None:
                return
            self.running[job.task.id] = job
            yield job.task

    def _next(self, idle: bool, most_waiting: int) -> _Job | None:
        """A job waits while another computes a stage that it shares, unless a core would idle."""
        making = {key for job in self.running.values() for key in job.task.shares}
        making -= self._stages_made
        while True:
            ready = next((j for j in self._waiting if making.isdisjoint(j.task.shares)), None)
            if ready or len(self._waiting) >= most_waiting:
                break
            if not (new := self._reference() or self._trial() or self._again()):
                break
            self._waiting.append(new)
        job = ready or (self._waiting[0] if idle and self._waiting else None)
        if job:
            self._waiting.remove(job)
        return job

    def _reference(self) -> _Job | None:
        if not (self._has_predictions and self._references_due):
            return None
        name = self._references_due.pop(0)
        return _Job(Task(next(self._ids), {}, self.spec.seed, self.spec.score, reference=name))

    def _trial(self) -> _Job | None:
        asks = self._left > 0 and time.monotonic() < self._last_ask
        settings = self._search.ask() if asks else None
        self._left = self._left - 1 if settings else 0
        return _Job(self._task(settings)) if settings else None

    def _again(self) -> _Job | None:
        jobs, record = [*self._waiting, *self.running.values()], self.record
        searching = sum(job.is_trial for job in jobs) > _LAST_TRIALS_SHARE * len(record.trials)
        if searching or not (self._has_predictions and (decision := decide(record))):
            return None
        begun = {(job.kind, job.trial, job.task.classifier_seed) for job in jobs}
        begun |= {("repeat", n, run.seed) for n, runs in record.repeats.items() for run in runs}
        begun |= {(kind, n, None) for kind, n in record.checks}
        for kind, trial, seed in self._due(decision):
            if (kind, trial.trial, seed) not in begun:
                settings = unrounded(trial.settings) if kind == "unrounded" else trial.settings
                task = self._task(settings, seed)
                if kind == "shuffled":
                    task = replace(task, shuffled=True, shares=())
                return _Job(task, kind, trial.trial)
        return None

    def _due(self, decision: Decision) -> Iterator[tuple[Run, Trial, int | None]]:
        # Repeats go seed by seed, so that a time limit leaves the candidates on equal terms.
        leaders = candidates(self.record, decision)
        for seed, trial in itertools.product(self.spec.fresh_seeds, leaders):
            yield "repeat", trial, seed
        if self.record.data.related and not self.record.data.no_estimate:
            yield "shuffled", decision.options[decision.chosen].trial, None
        yield from (("unrounded", trial, None) for trial in to_unround(decision))

    def _task(self, settings: Settings, classifier_seed: int | None = None) -> Task:
        spec, data = self.spec, self.data
        prefixes = ["", *map(fold_prefix, range(data.folds))] if data.folds > 1 else [""]
        keys = shared_stages(settings, data).values()
        return Task(
            next(self._ids),
            settings,
            spec.seed,
            spec.score,
            shares=tuple(prefix + key for prefix in prefixes for key in keys),
            memory=cost.memory(settings, data),
            seconds=spec.trial_minutes and 60 * spec.trial_minutes,
            classifier_seed=classifier_seed,
        )

    def finish(self, outcome: Outcome) -> Trial | None:
        """A trial or a repeat, once it is on disk. None for a reference, or a task to try again."""
        job = self.running.pop(outcome.id)
        if outcome.status == "lost":
            self._attempts[outcome.id] += REPLACED not in (outcome.error or "")
            if self._attempts[outcome.id] < ATTEMPTS:
                self._waiting.appendleft(job)
                return None
            late = job.task.seconds and outcome.finished - outcome.started > job.task.seconds
            why = f"passed its limit of {job.task.seconds:g} s" if late else "lost its worker"
            error = f"the trial {why}, {ATTEMPTS} times: {outcome.error}"
            outcome = replace(outcome, status="failed", error=error)
        if job.task.reference:
            self._recorder.add_reference(job.task.reference, job.task.score, outcome)
            return None
        if outcome.status != "failed":
            self._stages_made.update(job.task.shares)
        trial = self._recorder.entry(job.task, outcome, job.kind, job.trial)
        if job.is_trial:
            self._recorder.keep_files(trial, outcome, on_front=self._learn_from(trial))
        self.record.append(trial)
        if job.is_trial:
            self._search.tell(trial)
        return trial

    def _learn_from(self, trial: Trial) -> bool:
        """Whether the trial is on the front, or there is no front yet."""
        if trial.status != "complete":
            return False
        spec = self.spec
        self._has_predictions |= trial.errors is not None
        if meets(trial.metrics, spec):
            # What the recommendation goes by counts too, where it is not an objective.
            self._front = front([*self._front, trial], (spec.score, *spec.objectives, *spec.costs))
        return not self._front or any(each is trial for each in self._front)
