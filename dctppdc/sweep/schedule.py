"""What to run next, and what each outcome adds to the record."""

import hashlib
import itertools
import os
import time
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

from dctppdc.config.declarations import Settings
from dctppdc.config.preprocessings import RAW
from dctppdc.config.settings import shared_stages
from dctppdc.config.space import Space
from dctppdc.files import replacing
from dctppdc.results.front import front, meets
from dctppdc.results.recommendation import candidates
from dctppdc.results.record import Host, Record, Trial
from dctppdc.search import cost
from dctppdc.search.stopping import LearningCurves, StoppingRule
from dctppdc.search.study import Search
from dctppdc.tune.tasks import Outcome, Task

ATTEMPTS = 3  # a trial that loses this many workers has failed
GIVE_UP = 8  # a launch ends if its first so many trials all fail
KEEP_ALL_BYTES = 1 << 30  # past this, only trials that reach the front keep their weights


@dataclass(frozen=True)
class _Job:
    task: Task
    repeats: int | None = None  # the trial that it runs again


class Schedule:
    """Call `tasks` for work and `finish` with each outcome, until nothing is running."""

    def __init__(self, record: Record, space: Space) -> None:
        self.record, self.spec, self.data = record, record.spec, space.data
        self.earlier = len(record.trials)
        self.left = self.spec.total_trials - self.earlier  # still to be asked for
        self.search = Search(self.spec, space, record.trials if self.left > 0 else [])
        self.curves, self.front = LearningCurves(self.spec), list[Trial]()
        for trial in record.complete:
            self._learn_from(trial)
        self.waiting: deque[_Job] = deque()
        self.running: dict[int, _Job] = {}
        self.attempts: Counter[int] = Counter()
        self.ids = itertools.count()
        self.first_cost: dict[str, float] = {}  # by stage
        self.kept_bytes = sum(file.stat().st_size for file in record.folder.glob("trials/*"))
        limit = self.spec.minutes and 60 * self.spec.minutes
        self.deadline = limit and time.monotonic() + limit
        # The last tenth of a time limit is for the repeats.
        self.last_ask = limit and self.deadline - 0.1 * limit * bool(self.spec.fresh_seeds)  # type: ignore[operator]

    @property
    def all_failed(self) -> bool:
        first = self.record.trials[self.earlier : self.earlier + GIVE_UP]
        return sum(trial.status == "failed" for trial in first) == GIVE_UP

    @property
    def out_of_time(self) -> bool:
        return bool(self.deadline and time.monotonic() > self.deadline)

    def tasks(self, slots: int) -> Iterator[Task]:
        """Enough to fill `slots`, and some to queue so that no worker waits for the search."""
        while len(self.running) < slots + 1 + slots // 16:
            job = self._next(idle=len(self.running) < slots, most_waiting=2 * slots)
            if job is None:
                return
            self.running[job.task.id] = job
            yield replace(job.task, stopping=self._stopping(job), time_scales=self._time_scales())

    def _stopping(self, job: _Job) -> StoppingRule | None:
        """Raw trials are the baseline, so they are never cut short."""
        spec = self.spec
        one_score = set(spec.objectives) <= {spec.score, *spec.costs}  # the rule forecasts one
        is_baseline = job.task.settings["preprocessing"] == RAW
        if spec.search != "auto" or not one_score or is_baseline or job.repeats is not None:
            return None
        return self.curves.rule([trial.metrics for trial in self.front])

    def _learn_from(self, trial: Trial) -> bool:
        """Whether the trial is on the front, or there is no front yet."""
        if trial.status != "complete":
            return False
        spec = self.spec
        self.curves.add(trial.epochs)
        if meets(trial.metrics, spec):
            # What the recommendation goes by counts too, where it is not an objective.
            self.front = front([*self.front, trial], (spec.score, *spec.objectives, *spec.costs))
        return not self.front or any(each is trial for each in self.front)

    def _next(self, idle: bool, most_waiting: int) -> _Job | None:
        """A job waits while another computes a stage that it shares, unless a core would idle."""
        making = {key for job in self.running.values() for key in job.task.shares}
        making -= self.first_cost.keys()
        while True:
            ready = next((j for j in self.waiting if making.isdisjoint(j.task.shares)), None)
            if ready or len(self.waiting) >= most_waiting or not self._add():
                break
        job = ready or (self.waiting[0] if idle and self.waiting else None)
        if job:
            self.waiting.remove(job)
        return job

    def _add(self) -> bool:
        if self.last_ask and time.monotonic() > self.last_ask:
            self.left = 0
        if self.left > 0 and (settings := self.search.ask()):
            self.left -= 1
            self.waiting.append(_Job(self._task(settings)))
            return True
        self.left = 0
        jobs = [*self.waiting, *self.running.values()]
        # Repeats start while the last trials run, which seldom change the candidates.
        if (
            not self.spec.fresh_seeds
            or sum(j.repeats is None for j in jobs) > len(self.record.trials) // 20
        ):
            return False
        begun = {(job.repeats, job.task.classifier_seed) for job in jobs}
        begun |= {(n, run.seed) for n, runs in self.record.repeats.items() for run in runs}
        # Seed by seed, so that a time limit leaves the candidates on equal terms.
        for seed, trial in itertools.product(self.spec.fresh_seeds, candidates(self.record)):
            if (trial.trial, seed) not in begun:
                self.waiting.append(_Job(self._task(trial.settings, seed), trial.trial))
                return True
        return False

    def _task(self, settings: Settings, classifier_seed: int | None = None) -> Task:
        seed, memory = self.spec.seed, cost.memory(settings, self.data)
        shares = tuple(shared_stages(settings, self.data).values())
        seconds = self.spec.trial_minutes and 60 * self.spec.trial_minutes
        return Task(next(self.ids), settings, seed, shares, memory, seconds, classifier_seed)

    def _time_scales(self) -> dict[str, float]:
        hosts = self.record.hosts
        scales = {host: next(iter(hosts.values())) / seconds for host, seconds in hosts.items()}
        # Like machines measure up to a tenth apart, and correcting for that would add error.
        return {host: 1.0 if 1 / 1.1 < scale < 1.1 else scale for host, scale in scales.items()}

    def finish(self, outcome: Outcome) -> Trial | None:
        """The entry, once it is on disk. None if the task will be tried again."""
        job, record = self.running.pop(outcome.id), self.record
        if outcome.status == "lost":
            self.attempts[outcome.id] += 1
            if self.attempts[outcome.id] < ATTEMPTS:
                self.waiting.appendleft(job)
                return None
            late = job.task.seconds and outcome.finished - outcome.started > job.task.seconds
            why = f"passed its limit of {job.task.seconds:g} s" if late else "lost its worker"
            error = f"the trial {why}, {ATTEMPTS} times: {outcome.error}"
            outcome = replace(outcome, status="failed", error=error)
        if outcome.host and outcome.host not in record.hosts:
            record.append(Host(host=outcome.host, reference_seconds=outcome.reference_seconds))
        trial = Trial(
            kind="trial" if job.repeats is None else "repeat",
            trial=len(record.trials) if job.repeats is None else job.repeats,
            status=outcome.status,  # type: ignore[arg-type]
            error=outcome.error,
            host=outcome.host,
            seed=job.task.classifier_seed or job.task.seed,
            digest=hashlib.sha256(outcome.weights).hexdigest() if outcome.weights else None,
            settings=job.task.settings,
            metrics=outcome.metrics | self._times(outcome),
            epochs=outcome.epochs,
            rounds=outcome.rounds,
            started=outcome.started,
            finished=outcome.finished,
        )
        if job.repeats is None:
            self._keep_files(trial, outcome, on_front=self._learn_from(trial))
        record.append(trial)
        if job.repeats is None:
            self.search.tell(trial)
        return trial

    def _times(self, outcome: Outcome) -> dict[str, float]:
        """In the first host's seconds, each stage at what it first cost."""
        scale = self._time_scales().get(outcome.host or "", 1.0)
        preprocess = sum(
            self.first_cost.setdefault(key, scale * seconds)
            for key, seconds in outcome.charges.items()
        )
        if not outcome.metrics:
            return {}
        train = scale * outcome.metrics["train_seconds"]
        return {
            "train_seconds": train,
            "preprocess_seconds": preprocess,
            "total_seconds": train + preprocess,
        }

    def _keep_files(self, trial: Trial, outcome: Outcome, on_front: bool) -> None:
        paths = (self.record.weights(trial.trial), self.record.preview(trial.trial))
        for path, content in zip(paths, (outcome.weights, outcome.preview), strict=True):
            path.unlink(missing_ok=True)  # a killed launch may have left another trial's
            if content and (on_front or self.kept_bytes < KEEP_ALL_BYTES):
                self.kept_bytes += len(content)
                with replacing(path) as partial, partial.open("wb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
