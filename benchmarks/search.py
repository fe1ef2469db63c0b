"""How soon each search comes near a dense grid's curves.

Searches replay the grid's measured trials, so all have the same trainer. The goal is
the distance that the better of Optuna's TPE and GP samplers has after 60 trials.
"""

import json
import math
import os
import statistics
import warnings
from collections import deque
from collections.abc import Iterator
from contextlib import nullcontext
from typing import NamedTuple
from unittest import mock

import optuna

from benchmarks.common import KEPT, Row
from benchmarks.curves import Distance, grid
from dctppdc.config import domains
from dctppdc.config.declarations import Settings, Value
from dctppdc.config.metrics import log_loss
from dctppdc.config.space import Space
from dctppdc.results.record import Record, Trial
from dctppdc.search import auto
from dctppdc.search.study import Search

GRIDS = ("mnist", "waveform", "weightlifting_har")  # `auto` was tuned to these
GRIDS += ("fashion-mnist", "SwedishLeaf", "digits", "cell_segmentation")
SEEDS, TRIALS, MOST_TRIALS, MOST_ASKS = range(int(os.environ.get("SEEDS", "5"))), 60, 120, 150
FAR_BELOW = 0.15
PEERS = {"TPE": optuna.samplers.TPESampler, "GP": optuna.samplers.GPSampler}
OURS = ("auto", "auto, blind to cost", "nsga2", "random")


class State(NamedTuple):
    seconds: float
    distance: float
    far_below: int  # trials so far


class Table:
    def __init__(self, record: Record) -> None:
        self.record, measured = record, [trial.metrics for trial in record.complete]
        self.distance = Distance(measured, record.spec.score, record.spec.costs)
        self.space = Space(record.spec, record.profile, record.launches[-1].defaults)
        self.varied = {n: d for n, d in self.space.domains.items() if domains.count(d) > 1}
        self._trials = {self._key(trial.settings): trial for trial in record.complete}

    def _key(self, settings: Settings) -> tuple:
        return tuple(map(settings.get, self.varied))

    def run(self, settings: Settings) -> Trial:
        return self._trials[self._key(settings)].model_copy(update={"settings": settings})

    def follow(self, trials: Iterator[Trial]) -> Iterator[State]:
        seconds, complete, far_below, score = 0.0, [], 0, self.distance.score
        for trial in trials:
            seconds += trial.metrics["total_seconds"]
            far_below += trial.metrics[score] < self.distance.top - FAR_BELOW
            complete.append(trial.metrics)
            yield State(seconds, self.distance(complete), far_below)


def ours(table: Table, name: str, seed: int) -> Iterator[Trial]:
    """Two trials run at a time."""
    changes = {"search": name.partition(",")[0], "seed": seed, "trials": TRIALS}
    spec = table.record.spec.model_copy(update=changes)
    search, running = Search(spec, table.space, []), deque[Trial]()
    blind = mock.patch.object(auto, "COST_EXPONENTS", (0, 0))
    for _ in range(MOST_TRIALS):
        with blind if "blind" in name else nullcontext():
            while len(running) < 2 and (settings := search.ask()):
                running.append(table.run(settings))
        search.tell(trial := running.popleft())
        yield trial


def peer(table: Table, name: str, seed: int) -> Iterator[Trial]:
    """Set up to do well: every setting is always a parameter, so that the samplers model them
    together; numbers are ordered; the objectives are logarithms; a repeat costs nothing; and each
    result is known before the next trial is chosen."""
    objectives, seen = table.record.spec.objectives, set()
    study = optuna.create_study(
        directions=["minimize"] * len(objectives), sampler=PEERS[name](seed=seed)
    )

    def suggest(asked: optuna.Trial, name: str, values: tuple) -> Value:
        if domains.is_numeric(values):
            return sorted(values)[asked.suggest_int(name, 0, len(values) - 1)]
        return asked.suggest_categorical(name, values)

    for _ in range(MOST_ASKS):
        asked = study.ask()
        chosen = {name: suggest(asked, name, values) for name, values in table.varied.items()}
        trial = table.run(table.space.build(lambda name, _, chosen=chosen: chosen[name]))
        study.tell(asked, [log_loss(each, trial.metrics[each]) for each in objectives])
        if trial.trial not in seen:
            seen.add(trial.trial)
            yield trial
        if len(seen) == TRIALS:
            return


def peer_states(table: Table, name: str, seed: int) -> list[State]:
    """The GP sampler takes minutes, so a peer's trials are kept beside the grid's."""
    path = KEPT / f"{table.record.header.id} {name} {seed}.json"
    if not path.exists():
        with warnings.catch_warnings(action="ignore"):
            path.write_text(json.dumps([trial.trial for trial in peer(table, name, seed)]))
    return list(table.follow(table.record.trials[n] for n in json.loads(path.read_text())))


def compare(table: Table) -> Row:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    runs = {name: [peer_states(table, name, seed) for seed in SEEDS] for name in PEERS}
    runs |= {n: [list(table.follow(ours(table, n, seed))) for seed in SEEDS] for n in OURS}

    def at_the_end(name: str) -> State:
        ends = [run[:TRIALS][-1] for run in runs[name]]
        return State(*map(statistics.median, zip(*ends, strict=True)))

    record, goal = table.record, min(map(at_the_end, PEERS), key=lambda state: state.distance)

    def share(name: str) -> str:
        reached = ([s.seconds for s in run if s.distance <= goal.distance] for run in runs[name])
        needed = statistics.median(min(seconds, default=math.inf) for seconds in reached)
        return f"{needed / goal.seconds:.0%}" if needed < math.inf else "not reached"

    ends = {name: at_the_end(name) for name in runs if "," not in name}
    return {
        "grid, trials": f"{record.header.name.removeprefix('grid-')}, {len(record.current)}",
        **{name: f"{end.distance:.2f} in {end.seconds:.0f} s" for name, end in ends.items()},
        "time share": share("auto"),
        "blind to cost": share("auto, blind to cost"),
        "far below": " and ".join(f"{ends[n].far_below / TRIALS:.0%}" for n in ("auto", "GP")),
    }


def measure() -> list[Row]:
    return [compare(Table(grid(name))) for name in GRIDS]
