"""Which row of a table of labels belongs to which sample: by a key, or else by their order."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np

from dctppdc.data.chunk import Chunk, Reading
from dctppdc.data.names import is_id_name, stem
from dctppdc.data.tables import cells
from dctppdc.data.tables.table import Table, empty, join
from dctppdc.data.wording import listed, tidy
from dctppdc.errors import InputError

_KEY_COLUMNS, _KEY_ROWS = 50, 500  # a key is looked for in so many of the first
_NUMBER = re.compile(r"(\d+)\D*$")
_EXTENSION = re.compile(r"(?i)\.[a-z][a-z0-9]{1,3}(\.gz)?$")
_ROW_INDEX = re.compile(r"column1|Unnamed: \d+|rownames")  # as pandas and R write it

Parts = tuple[str, ...]  # of a path, from its end
Twins = list[tuple[object, int, int]]  # a key that is given twice, and its two rows


@dataclass(frozen=True)
class Match:
    origin: str
    table: Table  # without its key, and with an empty last row
    rows: np.ndarray  # of the table for each sample, or -1
    twins: Twins

    @classmethod
    def of(cls, origin: object, table: Table, key: int, rows: np.ndarray, twins: Twins) -> "Match":
        table = table.select([i for i in range(len(table.names)) if i != key])
        return cls(str(origin), join([table, empty(1, table)]), rows, twins)


def by_order(path: Path, table: Table, chunks: list[Chunk], reading: Reading) -> Match:
    rows = sum(map(len, chunks))
    if len(table) == rows + 1 and (labels := table.labels(-1))[0] not in labels[1:]:
        header = tuple(str(table.labels(i)[0]) for i in range(len(table.names)))
        table = replace(table.take(slice(1, None)), names=header)
    files = list(dict.fromkeys(name for chunk in chunks for name in chunk.names or [chunk.origin]))
    # 10.png comes before 2.png here, and after it in most lists.
    padded = [re.sub(r"\d+", lambda number: number[0].zfill(20), name) for name in files]
    unclear = len(table.names) > 1 or (padded != sorted(padded) and not reading.like)
    if len(files) > 1 and (len(table) != rows or (chunks[0].names and unclear)):
        raise InputError(
            f"{path} has {len(table):,} rows, and no column that names the {len(files):,} files, "
            f"such as {PurePosixPath(files[0]).name!r}; add one."
        )
    if len(table) != rows:
        raise InputError(
            f"{chunks[0].origin} has {rows:,} rows, but {path} has {len(table):,} labels; "
            "give exactly one per row."
        )
    return Match.of(path, table, -1, np.arange(rows), [])


def _possible_keys(table: Table) -> list[int]:
    """The columns whose cells mostly differ. A row index comes last."""
    head, columns = table.take(slice(_KEY_ROWS)), range(min(len(table.names), _KEY_COLUMNS))
    able = [i for i in columns if i == 0 or 2 * len(head.select([i]).texts()[1]) > len(head)]
    return sorted(able, key=lambda i: _is_row_index(table, i)) if len(table.names) > 1 else []


def _is_row_index(table: Table, column: int) -> bool:
    return table.named and bool(_ROW_INDEX.fullmatch(table.names[column]))


def by_id(path: Path, table: Table, chunks: list[Chunk]) -> Match | None:
    """By a column that the samples' own table has too."""
    tables = [chunk.table for chunk in chunks if chunk.table]
    if not (tables and tables[0].named and table.named):
        return None
    keys = sorted(
        _possible_keys(table),
        key=lambda i: (_is_row_index(table, i), not is_id_name(table.names[i])),
    )
    for key in keys:
        if min(own := [cells.match([table.names[key]], each.names)[0] for each in tables]) >= 0:
            index, twins = _index(table.labels(key))
            ids = (each for t, i in zip(tables, own, strict=True) for each in t.labels(i))
            return Match.of(path, table, key, np.array([index.get(i, -1) for i in ids]), twins)
    return None


def by_file(tables: dict[Path, Table], chunks: list[Chunk], beside_files: bool) -> Match | None:
    """By the files' names. The tables have like columns, and may each lie beside their files."""
    table, origin = join([*tables.values()]), next(iter(tables))
    files = [name for chunk in chunks for name in chunk.names or [chunk.file or ""]]
    if len(files) < 2:
        return None
    if (key := _naming_column(table, files, origin)) is not None:
        folders = [path.parent.as_posix() * beside_files for path in tables]
        own = np.repeat(folders, [*map(len, tables.values())]).tolist()
        paths = [
            path
            for c in chunks
            for path in [f"{c.origin}/{n}" for n in c.names or ()] or [c.origin]
        ]
        rows, twins = by_path([str(each or "") for each in table.labels(key)], own, paths, origin)
    elif (key := _numbering_column(table, files)) is not None:
        index, twins = _index(table.values[:, key].tolist())
        rows = np.array([index.get(_number(file), -1) for file in files])
    else:
        return None
    sizes = [size for c in chunks for size in ([1] * len(c) if c.names else [len(c)])]
    return Match.of(origin, table, key, np.repeat(rows, sizes), twins)


def _index(keys: Sequence[Hashable]) -> tuple[dict[Hashable, int], Twins]:
    """Each key's first row, and the keys that have more."""
    index: dict[Hashable, int] = {}
    twins: Twins = []
    for row, key in enumerate(keys):
        if key is not None and index.setdefault(key, row) != row:
            twins.append((key, index[key], row))
    return index, twins


def _number(file: str) -> int | None:
    match = _NUMBER.search(stem(file.rpartition("/")[2]))
    return int(match[1]) if match else None


def _split(path: str) -> Parts:
    parts = tidy(path).replace("\\", "/").split("/")
    return tuple(part for part in reversed(parts) if part not in ("", ".")) or ("",)


def _as_key(key: str, stems: set[str]) -> Parts:
    """Without its extension, if it has one. The files may have been converted since."""
    name, *folders = _split(key)
    return (name if name in stems or not _EXTENSION.search(name) else stem(name), *folders)


def _stems(files: list[str]) -> set[str]:
    return {_split(stem(file))[0] for file in files}


def _naming_column(table: Table, files: list[str], origin: Path) -> int | None:
    """A column of text is preferred, since any numbers fit files that are named 1, 2 and 3."""
    head, stems, found = table.take(slice(_KEY_ROWS)), _stems(files), {}
    for i in _possible_keys(table):
        keys = {_as_key(text, stems) for text in head.select([i]).texts()[1]}
        if (count := sum(key[0] in stems for key in keys)) and not _is_row_index(table, i):
            found[i] = bool(head.has(cells.TEXT)[:, i].any()), count
    best = [i for i, fit in found.items() if fit == max(found.values())]
    if best and not found[best[0]][0] and np.ptp(head.values[:, best], axis=1).any():
        raise InputError(
            f"{origin}: any of {listed(table.names[i] for i in best)} could name the files; "
            "write the names with their extensions."
        )
    return best[0] if best else None


def _numbering_column(table: Table, files: list[str]) -> int | None:
    """The first column, if it holds the number in each file's name and no other holds names."""
    head, numbers = table.take(slice(_KEY_ROWS)), set(map(_number, files)) - {None}
    keys = [i for i in _possible_keys(table) if not _is_row_index(table, i)]
    if not keys or len(numbers) < len(files) or head.has(cells.TEXT)[:, keys].any():
        return None
    return keys[0] if 2 * len(numbers & set(head.values[:, keys[0]].tolist())) > len(head) else None


def by_path(
    keys: list[str], folders: list[str], files: list[str], origin: object
) -> tuple[np.ndarray, Twins]:
    """Each file's row: that whose path has the longest end in common with the file's own."""
    stems, ours = _stems(files), [_split(stem(file)) for file in files]
    written = zip(folders, keys, strict=True)
    theirs = [_as_key(f"{folder}/{key}", stems) if key else None for folder, key in written]
    index, twins = _index(theirs)
    twins = [(keys[first], first, second) for _, first, second in twins]
    rows, left = np.full(len(files), -1), {theirs[row] or (): row for row in index.values()}
    root = len(os.path.commonprefix([parts[:0:-1] for parts in ours]))  # noqa: RUF071
    inner = ["/".join(parts[::-1][root:]) for parts in ours]

    def is_whole(parts: Parts, depth: int) -> bool:
        return len(_split(keys[left[parts]])) <= depth

    # Paths that part ways within the source are of two files, unless all do: then it was moved.
    for strict in (True, False):
        for depth in range(min(max(map(len, left)), max(map(len, ours))), 0, -1):
            sharing, candidates = Counter(parts[:depth] for parts in ours), defaultdict(list)
            for parts in left:
                candidates[parts[:depth]].append(parts)
            for i in np.flatnonzero(rows < 0).tolist():
                end, parts_ways = ours[i][:depth], strict and depth < len(ours[i]) - root
                found = [p for p in candidates.get(end, ()) if not parts_ways or is_whole(p, depth)]
                if not found or len(end) < depth:
                    continue
                if len(found) > 1:
                    rivals = listed((keys[left[parts]] for parts in found), 3)
                    raise InputError(f"{origin}: {inner[i]!r} could be any of {rivals}; keep one.")
                if sharing[end] > 1:
                    alike = (
                        n for n, parts in zip(inner, ours, strict=True) if parts[:depth] == end
                    )
                    raise InputError(
                        f"{origin}: {keys[left[found[0]]]!r} could be any of {listed(alike, 3)}; "
                        "give each path with its folder."
                    )
                rows[i] = left.pop(found[0])
        if (rows >= 0).any():
            break
    return rows, twins
