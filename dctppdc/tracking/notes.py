"""Descriptions of runs and experiments, in which our lines and the user's stand together."""

import re
import textwrap
import zlib
from collections.abc import Mapping

NOTE_TAG = "mlflow.note.content"
LINES_TAG = "dctppdc.note"  # a checksum of each line that is ours
_LONGEST = 8000  # MLflow's limit for a run's tag
# Our lines in descriptions that were stored without checksums: a summary's, and an experiment's.
_UNMARKED = re.compile(
    r"\A(    .*\n)+\nServe it with `mlflow models serve -m \S+ --env-manager local`"
    r"|\A    No trial is complete\."
    r"|^\[Trade-off charts\].* holds the report and the model\.",
    re.MULTILINE,
)


def verbatim(text: str) -> str:
    """Markdown that shows `text` as it is: an indented code block, which nothing can close."""
    return "\n".join(f"    {part}" for line in text.splitlines() for part in textwrap.wrap(line))


def rewritten(tags: Mapping[str, str], ours: str) -> dict[str, str]:
    """The tags of a description that has `ours`, and below it every line that the user wrote."""
    old, known = tags.get(NOTE_TAG, ""), tags.get(LINES_TAG, "").split()
    rest = old if known else _UNMARKED.sub("", old)
    own = [_checksum(line) for line in ours.splitlines() if line]
    theirs = "\n".join(line for line in rest.splitlines() if _checksum(line) not in known + own)
    theirs = theirs.strip("\n")
    note = f"{ours}\n\n{theirs}" if theirs else ours
    # The description comes first, so that a sync that is cut off between the two loses nothing.
    return {NOTE_TAG: note if len(note) <= _LONGEST else theirs, LINES_TAG: " ".join(own)}


def _checksum(line: str) -> str:
    return f"{zlib.crc32(line.encode()):x}"
