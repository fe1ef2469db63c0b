"""Classes that are a part of each file's name."""

import re
import statistics
from collections import Counter

from dctppdc.data.chunk import Chunk, Reading
from dctppdc.data.dataset import TRAIN
from dctppdc.data.names import (
    FIRST_PART,
    LABEL_NAMES,
    as_matched,
    captured,
    sees_folders,
    source_word,
)
from dctppdc.data.wording import listed
from dctppdc.errors import InputError

_DOTTED, _NUMBERED = r"^([^.]+)\.", r"^([^\W\d_]+)[-_ ]?\d+$"  # cat.17 and walk_3
# These may as well capture a person, so they are only offered.
_OFFERED = (FIRST_PART, r"[-_. ]([^-_. \d]+)$", r"^[^-_. ]+[-_. ]+([^-_. ]+)[-_. ]", _NUMBERED)
_LEAST_FILES = 3  # of the median class
_MOST_NUMBERED = 20  # files that are each a class, and have numbers in their names


def _paths(chunks: list[Chunk]) -> list[str]:
    trained = (chunk for chunk in chunks if chunk.split == TRAIN)
    return list(dict.fromkeys(p for c in trained for p in c.names or filter(None, [c.file])))


def _classes(paths: list[str], pattern: str) -> list[str]:
    """None unless the pattern gives every file a class, and each class several files."""
    files = Counter(captured(as_matched(paths, False), pattern))
    if None in files or len(files) < 2 or statistics.median(files.values()) < _LEAST_FILES:
        return []
    return [] if source_word(str(next(iter(files)))) else sorted(map(str, files))


def _offer(paths: list[str]) -> str:
    offers = [
        f"`label_pattern: '{p}'` gives {listed(c, 3)}"
        for p in _OFFERED
        if (c := _classes(paths, p))
    ]
    return (
        f" If a part of each file's name is its class: {'; '.join(offers[:2])}." if offers else ""
    )


def apply_pattern(chunks: list[Chunk], reading: Reading) -> None:
    """Labels the files by `label_pattern`. For images or sounds in one folder, it may be found."""
    first, paths = chunks[0], _paths(chunks)
    unlabelled = first.names and not reading.described and len(set(first.labels or ())) < 2
    if unlabelled and not (reading.options.label_pattern or reading.like):
        reading.hint = _offer(paths)
        _find(paths, (_DOTTED,), reading)
    if not (pattern := reading.options.label_pattern):
        return
    for chunk in chunks:
        names = as_matched(chunk.names or [chunk.file or chunk.origin], sees_folders(pattern))
        chunk.labels = captured(names, pattern) * (1 if chunk.names else len(chunk))
    if not any(label for chunk in chunks for label in chunk.labels or ()):
        raise InputError(
            f"{reading.options.source}: `label_pattern` matches no file, such as {names[0]!r}; "
            "it sees each name without its extension."
        )


def _find(paths: list[str], patterns: tuple[str, ...], reading: Reading) -> bool:
    for pattern in patterns:
        if classes := _classes(paths, pattern):
            reading.find(label_pattern=pattern)
            reading.note(f"The files' names start with their class, such as {listed(classes, 2)}.")
            return True
    return False


def are_numbered(chunks: list[Chunk]) -> bool:
    """Whether the tables' names differ only in a number, as those of people or days do."""
    words = {re.sub(r"[\W\d_]+", " ", chunk.file_class or "").strip().lower() for chunk in chunks}
    return len(words) == 1 and words.isdisjoint({"", *LABEL_NAMES})


def of_tables(chunks: list[Chunk], reading: Reading) -> None:
    """Where each table would be a class: finds the part of the names that is, or refuses."""
    paths, classes = _paths(chunks), {c.file_class or "" for c in chunks if c.split == TRAIN}
    if len(classes) == len(paths) and not (reading.like or reading.options.force_classes):
        if _find(paths, (_DOTTED, _NUMBERED), reading):
            return apply_pattern(chunks, reading)
        numbered = 2 * sum(bool(re.search(r"\d", name)) for name in classes) > len(classes)
        if numbered and ((offer := _offer(paths)) or len(paths) > _MOST_NUMBERED):
            raise InputError(
                f"{reading.options.source} has {len(paths):,} tables that would each be a class "
                f"({listed(sorted(classes), 2)}), but they look like samples. Put them in a folder "
                "per class, name a file of classes with `labels` or a column with `label`, or "
                f"insist with `force_classes: true`.{offer}"
            )
    what = "name" if len(classes) == len(paths) else "folder"
    reading.note(f"Each file's {what} is its class; `label` names a column instead.")
