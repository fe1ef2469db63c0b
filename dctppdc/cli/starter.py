"""The commented spec that `dctppdc init` writes."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from dctppdc.cli.goals import GOALS, USUAL_GOALS, describe
from dctppdc.config import spec
from dctppdc.config.declarations import Goal, Profile
from dctppdc.config.domains import largest
from dctppdc.config.settings import suggested
from dctppdc.config.space import Space
from dctppdc.data import DataInfo, DataSpec, Progress, load
from dctppdc.data.loading import stated
from dctppdc.errors import InputError


def _yaml(value: object) -> str:
    """One line of YAML. JSON's quoting is YAML's too."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_yaml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_yaml, value)) + "]"
    if isinstance(value, str) and value.isidentifier() and value.lower() not in _KEYWORDS:
        return value
    return json.dumps(value, ensure_ascii=not str(value).isprintable())


_KEYWORDS = ("true", "false", "null")
_PATHS = ("source", "test", "labels", "fallback")
_COMMENTS = {
    "source": "a path is relative to this file",
    "label": "the class column",
    "group": "rows that share its value are related, and stay in one split",
    "group_pattern": "rows whose id or file name shares this part stay in one split",
    "label_pattern": "this part of a file's name is its class",
    "split": "the held-out rows are consecutive, and the test rows the last",
    "time": "the column that orders the rows; false keeps the file's order",
    "ignore": "these give the class away, or name the rows' source",
    "size": "height and width after resizing",
    "kind": "each sample is channels x time; `table` or `image` overrules that",
    "test": "the rows for the final check",
    "window": "consecutive rows that make one signal",
    "length": "samples in each channel",
    "unequal": "how a signal of another length is made to fit",
    "rate": "samples per second",
}
_HINTS = {
    "ignore": "[COLUMN]  # columns that are not features",
    "group": "COLUMN  # rows that share its value, as a patient's do, stay in one split",
}


def starter_spec(
    source: str,
    out: Path,
    label: str | None = None,
    progress: Progress | None = None,
    overrides: Sequence[str] = (),
    goal: Goal | None = None,
) -> tuple[str, DataInfo]:
    """The text for `out`, and what was found. Paths are relative to the current folder."""
    if others := [override for override in overrides if not override.startswith("data.")]:
        raise InputError(
            f"--set {others[0]}: init takes data options, as in --set data.header=false."
        )
    options = spec.read({"data": {"source": source, "label": label}}, overrides).spec.data
    loaded = load(options, Path(), 0, progress)
    found = loaded.info.found
    options = stated(options, loaded.info)
    written = options.model_dump(exclude_defaults=True)
    chosen, goal = goal is not None, goal or USUAL_GOALS[loaded.samples.kind]
    notes = describe(goal, chosen)
    info = loaded.info.model_copy(update={"notes": [*loaded.info.notes, *notes]})
    lines = [f"# {_comment(line)}" for line in (info.summary(), *info.notes)]
    lines += ["", "data:"]
    for key, value in written.items():
        if key in _PATHS and (path := Path(value).expanduser()).exists():
            value = Path(os.path.relpath(path.resolve(), out.resolve().parent)).as_posix()
        comment = _COMMENTS.get(key) if key not in ("ignore", "kind") or key in found else None
        lines.append(f"  {key}: {_yaml(value)}" + (f"  # {comment}" if comment else ""))
    if info.schema_.columns:
        lines += [f"  # {key}: {hint}" for key, hint in _HINTS.items() if key not in written]
    lines += ["", "# A single value is fixed, a list is a choice, and low and high make a range."]
    lines += ["# Epochs, rate and dropout follow from each trial's size unless they are set here."]
    lines.append("space:")
    space = _space(options, loaded.samples.profile, goal)
    lines += [f"  {name}: {_yaml(domain)}" for name, domain in space.items()]
    lines.append("")
    accuracy = "accuracy"
    if loaded.samples.is_imbalanced:
        accuracy = "balanced_accuracy"
        lines.append(
            "# The classes are imbalanced: always answering the commonest scores an accuracy of "
            f"{info.majority_accuracy:.3f}."
        )
    lines.append(
        "# The recommendation has the least of the first cost, among the trials near the best."
    )
    lines.append(f"objectives: {_yaml([accuracy, *GOALS[goal].costs])}")
    lines.append("trials: 60  # raise it and launch again to add more")
    return "\n".join(lines) + "\n", info


def _space(options: DataSpec, data: Profile, goal: Goal) -> dict[str, object]:
    """What is suggested for the goal, as far as any of its preprocessings can use it."""
    wanted, space = suggested(data, goal), {}
    branches = Space(spec.Spec.model_validate({"data": options, "space": wanted}), data).branches
    for name, domain in wanted.items():
        if used := [branch[name] for branch in branches if name in branch]:
            is_range = isinstance(domain, dict)
            space[name] = domain | {"high": max(map(largest, used))} if is_range else domain
    return space


def _comment(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
