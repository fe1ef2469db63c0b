"""The commented spec that `dctppdc init` writes."""

import json
import os
from pathlib import Path

import numpy as np

from dctppdc.config.settings import suggested
from dctppdc.data import DataInfo, DataSpec, Progress, load
from dctppdc.data.dataset import TRAIN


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


def starter_spec(
    source: str, out: Path, label: str | None, progress: Progress | None = None
) -> tuple[str, DataInfo]:
    """The text for `out`, and what was found. `source` is relative to the current folder."""
    loaded = load(DataSpec(source=source, label=label), Path(), 0, progress)
    info, schema = loaded.info, loaded.info.schema_
    if (path := Path(source).expanduser()).exists():
        source = Path(os.path.relpath(path.resolve(), out.resolve().parent)).as_posix()
    lines = [f"# {_comment(line)}" for line in (info.summary(), *info.notes)]
    lines += ["", "data:", f"  source: {_yaml(source)}  # a path is relative to this file"]
    if label or schema.label:
        lines.append(f"  label: {_yaml(schema.label or label)}  # the class column")
    if schema.columns:
        lines.append("  # ignore: [COLUMN]  # columns that are not features")
        lines.append(
            "  # group: COLUMN  # rows that share its value, as a patient's do, stay in one split"
        )
    elif schema.pixels and schema.pixels.resize:
        lines.append(f"  size: {_yaml(schema.shape[1:])}  # height and width after resizing")
    lines += ["", "# A single value is fixed, a list is a choice, and low and high make a range."]
    lines.append("space:")
    space = suggested(loaded.samples.profile)
    lines += [f"  {name}: {_yaml(domain)}" for name, domain in space.items()]
    lines.append("")
    counts = np.bincount(loaded.samples.y[loaded.samples.split == TRAIN])
    accuracy = "accuracy"
    if counts.max() >= 3 * counts[counts > 0].min():
        accuracy = "balanced_accuracy"
        lines.append(
            "# The classes are imbalanced: always answering the commonest scores an accuracy of "
            f"{info.majority_accuracy:.3f}."
        )
    lines.append(f"objectives: [{accuracy}, total_seconds, compression_ratio]")
    lines.append("trials: 60  # raise it and launch again to add more")
    return "\n".join(lines) + "\n", info


def _comment(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
