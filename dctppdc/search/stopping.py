"""Ending a trial that cannot reach the front. The driver sets the bar; the worker applies it."""

from dataclasses import dataclass

from dctppdc.config.metrics import METRICS, TIMES

BINS = 10


def stage_of(done: float) -> int:
    return min(BINS - 1, int(done * BINS + 1e-9))


@dataclass(frozen=True)
class Bar:
    score: str
    costs: tuple[str, ...]
    front: list[dict[str, float]]
    # By `stage_of` the share done: the error at the end over the error then, in the trials that
    # went on to improve most. 0 where too few trials tell.
    hope: list[float]

    def hopeless(self, done: float, metrics: dict[str, float], time_scale: float = 1.0) -> bool:
        """Whether a trial of the front would beat this one even if it improved that much.

        `metrics` has the times projected to the last epoch.
        """
        hope = self.hope[stage_of(done)] if stage_of(done) else 0  # the first tenth tells little
        best = 1 - hope * (1 - metrics[self.score])
        # A tenth off the times, which are measured and may be off by that.
        ours = metrics | {name: 0.9 * time_scale * metrics[name] for name in TIMES}
        return hope > 0 and any(
            rival[self.score] > best
            and all(METRICS[n].loss(rival[n]) <= METRICS[n].loss(ours[n]) for n in self.costs)
            for rival in self.front
        )
