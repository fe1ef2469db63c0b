"""Descriptions of runs, in which our text stands above the user's."""

import re
import textwrap
from collections.abc import Mapping

NOTE_TAG = "mlflow.note.content"
_LONGEST = 8000  # MLflow's limit for a run's tag
_OURS = re.compile(r"\A(    .*\n?)*(\n.*[Ss]erve it with.*(\n\n    .*mlflow models serve.*)?)?")


def verbatim(text: str) -> str:
    """Markdown that shows `text` as it is: an indented code block, which nothing can close."""
    return "\n".join(f"    {part}" for line in text.splitlines() for part in textwrap.wrap(line))


def rewritten(tags: Mapping[str, str], ours: str) -> dict[str, str]:
    """The tag of a description that has `ours`, and below it what followed our earlier text."""
    theirs = _OURS.sub("", tags.get(NOTE_TAG, "")).strip("\n")
    note = f"{ours}\n\n{theirs}" if theirs else ours
    return {NOTE_TAG: note if len(note) <= _LONGEST else theirs}
