"""What `init --goal` can save. Each setting and preprocessing declares what it suggests for one."""

from typing import NamedTuple

from dctppdc.config.data_options import Kind
from dctppdc.config.declarations import Goal


class Saving(NamedTuple):
    meaning: str
    costs: tuple[str, ...]  # the recommendation goes by the first


GOALS: dict[Goal, Saving] = {
    "time": Saving("the quickest training", ("total_seconds", "compression_ratio")),
    "bytes": Saving("the fewest bytes per sample", ("bytes_per_sample", "compression_ratio")),
    "model": Saving("the smallest model", ("model_bytes",)),
    "inputs": Saving("the fewest inputs to measure", ("inputs",)),
}
# Images are slow to train on, a table's columns each cost something to get, and signals are sent.
USUAL_GOALS: dict[Kind, Goal] = {"image": "time", "table": "inputs", "signal": "bytes"}


def describe(goal: Goal, chosen: bool) -> list[str]:
    """The goal in words and, unless the user chose it, the others."""
    lines = [f"The goal is `{goal}`: {GOALS[goal].meaning}."]
    if not chosen:
        others = [f"`{name}` ({each.meaning})" for name, each in GOALS.items() if name != goal]
        lines.append(f"`--goal` also takes {', '.join(others[:-1])} and {others[-1]}.")
    return lines
