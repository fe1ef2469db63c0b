"""Tables in files of their own that describe the samples: their classes, groups and times."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, islice
from pathlib import Path, PurePosixPath

import numpy as np

from dctppdc.config.data_options import DataSpec
from dctppdc.data.chunk import Chunk, Reading
from dctppdc.data.names import is_id_name, source_word, stem
from dctppdc.data.readers.arrays import is_idx, per_row, read_array
from dctppdc.data.readers.tabular import read_table
from dctppdc.data.tables import cells, roles
from dctppdc.data.tables.table import Table, beside, empty, join
from dctppdc.data.wording import listed, read_errors, tidy
from dctppdc.errors import InputError

_KEY_COLUMNS, _KEY_ROWS = 50, 500  # the files' names are looked for in so many of the first
_NUMBER = re.compile(r"(\d+)\D*$")

Parts = tuple[str, ...]  # of a path, from its end


@dataclass(frozen=True)
class _Match:
    origin: str
    table: Table  # without its key, and with an empty last row
    rows: np.ndarray  # of the table for each sample, or -1
    twins: list[tuple[object, int, int]]  # a key that is given twice, and its two rows


def read_label_table(path: Path) -> Table:
    """Whether a single column has a header shows only in its length, so it is read without."""

    def read(header: bool | None) -> Table:
        reading = Reading(DataSpec(source=str(path), header=header))
        with read_errors(path):  # a label may hold spaces, so they separate nothing
            tables = [chunk.table for chunk in read_table(path, reading, ",;\t|") if chunk.table]
        if not tables:
            raise InputError(f"{path} has no rows; give one label per sample.")
        return join(tables)

    table = read(None)
    return read(False) if len(table.names) == 1 else table


def attach(path: Path, chunks: list[Chunk], reading: Reading, column: str | None = None) -> None:
    """The file has the chunks' classes or, if it is to be that `column`, one more about them."""
    if path.suffix.lower() == ".npy" or is_idx(path.name):
        _set_labels(chunks, per_row(read_array(path), sum(map(len, chunks)), chunks[0].origin))
        reading.described = True
        return
    table = read_label_table(path)
    match = _by_key({path: table}, chunks, reading) or _by_order(path, table, chunks)
    if column and len(match.table.names) == 1:
        match = replace(match, table=replace(match.table, names=(column,)))
    _describe([match], chunks, reading, sure=column is None, has_labels=column is None)


def discover(paths: list[Path], chunks: list[Chunk], reading: Reading) -> list[Path]:
    """Attaches those of the tables that list the chunks' files, and returns them."""
    alike: dict[tuple[str, ...], dict[Path, Table]] = defaultdict(dict)
    for path in paths:
        try:
            table = read_label_table(path)
        except InputError:  # then it is one more file that is passed over
            continue
        if "prediction" not in table.names:  # which a model wrote
            alike[table.names][path] = table
    found = [(_by_key(tables, chunks, reading, True), tables) for tables in alike.values()]
    used = [(m, tables) for m, tables in found if m and 2 * (m.rows >= 0).sum() >= len(m.rows)]
    if used:
        names = [path.name for _, tables in used for path in tables]
        reading.note(f"The files are described by {listed(dict.fromkeys(names), 3)}.")
        _describe([match for match, _ in used], chunks, reading, sure=False, has_labels=True)
    return [path for _, tables in used for path in tables]


def _describe(
    matches: list[_Match], chunks: list[Chunk], reading: Reading, sure: bool, has_labels: bool
) -> None:
    labelled = _labels(matches, chunks, reading, sure) if has_labels else None
    for match in matches:
        table = match.table
        if labelled and labelled[0] is match:
            labels = roles.labels_of(table, [table.names.index(name) for name in labelled[1]])
            for key, first, second in match.twins:
                if labels[first] != labels[second]:
                    raise InputError(f"{match.origin} gives {key!r} two labels; keep one.")
            _set_labels(chunks, [labels[row] for row in match.rows.tolist()])
            table = table.select([i for i, n in enumerate(table.names) if n not in labelled[1]])
            reading.described = True
        ends = list(accumulate(map(len, chunks)))[:-1]
        for chunk, rows in zip(chunks, np.split(match.rows, ends), strict=True):
            if table.names:
                chunk.about = beside([*filter(None, [chunk.about]), table.take(rows)])


def _labels(
    matches: list[_Match], chunks: list[Chunk], reading: Reading, sure: bool
) -> tuple[_Match, tuple[str, ...]] | None:
    """The table that has the classes, and its columns for them. It is `sure` to have some."""
    options, first = reading.options, matches[0]
    if options.label and (sure or reading.version > 2):
        for match in matches:
            if sure or cells.match([options.label], match.table.names)[0] >= 0:
                names = ("", *match.table.names) if options.label.isdigit() else match.table.names
                return match, (roles.find_column(options.label, names, "label", match.origin),)
        return None
    if reading.version < 3 or (sure and len(first.table.names) == 1):
        return first, first.table.names[-1:]
    if options.label_pattern or (
        not sure and (t := chunks[0].table) and roles.named_label(t, has_y=False)
    ):
        return None
    folders = [y for c in chunks for y in c.labels or [c.file_class] * len(c)]
    has_folders = not sure and 1 < len(set(folders)) < len({c.file for c in chunks}) + len(
        chunks[0].names or ()
    )
    for match in matches:
        name = roles.named_label(match.table, describes=True)
        if name and has_folders:  # which stand, unless the table sorts the files otherwise
            labels = match.table.labels(match.table.names.index(name))
            pairs = {
                (a, labels[row])
                for a, row in zip(folders, match.rows.tolist(), strict=True)
                if row >= 0
            }
            name = None if len(pairs) == len(dict(pairs)) == len({b for _, b in pairs}) else name
        if name:
            reading.find(label=name)
            return match, roles.find_label(match.table, name, match.origin, reading, True)
    aside = {options.group, options.time, *options.ignore}
    names = first.table.names
    rest = [i for i, n in enumerate(names) if not (n in aside or source_word(n) or is_id_name(n))]
    if has_folders or not (sure or (rest and len(matches) == 1)):
        return None
    table = first.table.take(slice(-1))
    return first, roles.find_label(
        table.select(rest) if rest else table, None, first.origin, reading, True
    )


def _set_labels(chunks: list[Chunk], labels: Sequence[object]) -> None:
    left = iter(labels)
    for chunk in chunks:
        chunk.labels = list(islice(left, len(chunk)))


def _with_empty_row(table: Table) -> Table:
    return join([table, empty(1, table)])


def _by_order(path: Path, table: Table, chunks: list[Chunk]) -> _Match:
    rows = sum(map(len, chunks))
    if len(table) == rows + 1 and (labels := table.labels(-1))[0] not in labels[1:]:
        header = tuple(str(table.labels(i)[0]) for i in range(len(table.names)))
        table = replace(table.take(slice(1, None)), names=header)
    files = {name for chunk in chunks for name in chunk.names or [chunk.origin]}
    if len(files) > 1 and (len(table) != rows or (len(table.names) > 1 and chunks[0].names)):
        raise InputError(
            f"{path} has {len(table):,} rows, and no column that names the {len(files):,} files, "
            f"such as {PurePosixPath(min(files)).name!r}; add one."
        )
    if len(table) != rows:
        raise InputError(
            f"{chunks[0].origin} has {rows:,} rows, but {path} has {len(table):,} labels; "
            "give exactly one per row."
        )
    return _Match(str(path), _with_empty_row(table), np.arange(rows), [])


def _by_key(
    tables: dict[Path, Table], chunks: list[Chunk], reading: Reading, beside_files: bool = False
) -> _Match | None:
    """By an id that the rows have too, or by the files' names. The tables have like columns."""
    table, origin, first = join([*tables.values()]), str(next(iter(tables))), chunks[0].table
    if len(table.names) < 2:
        return None
    if first and first.named and table.names[0] in first.names and not beside_files:
        key, tables_of = 0, (chunk.table for chunk in chunks if chunk.table)
        index, twins = _index(table.labels(0))
        ids = (each for t in tables_of for each in t.labels(t.names.index(table.names[0])))
        rows = np.array([index.get(each, -1) for each in ids])
    else:
        files = [n for c in chunks for n in c.names or [c.file or ""]]
        if (found := _key_column(table, files)) is None:
            return None
        key, by_number = found
        keys = [str(each or "") for each in table.labels(key)]
        if by_number:
            index, twins = _index([int(each) if each.isdigit() else None for each in keys])
            rows = np.array([index.get(_number(file), -1) for file in files])
        else:
            folders = [
                p.parent.as_posix() if beside_files else ""
                for p, t in tables.items()
                for _ in range(len(t))
            ]
            roots = [
                c.origin if c.names else c.origin.removesuffix(c.file or "")
                for c in chunks
                for _ in c.names or "."
            ]
            paths = [f"{root}/{file}" for root, file in zip(roots, files, strict=True)]
            rows, twins = _by_path(keys, folders, paths, origin)
        rows = np.repeat(rows, [n for c in chunks for n in ([1] * len(c) if c.names else [len(c)])])
    table = table.select([i for i in range(len(table.names)) if i != key])
    return _Match(origin, _with_empty_row(table), rows, twins)


def _index(keys: Sequence[Hashable]) -> tuple[dict[Hashable, int], list[tuple[object, int, int]]]:
    """Each key's first row, and the keys that have more."""
    index: dict[Hashable, int] = {}
    twins: list[tuple[object, int, int]] = []
    for row, key in enumerate(keys):
        if key is not None and index.setdefault(key, row) != row:
            twins.append((key, index[key], row))
    return index, twins


def _number(file: str) -> int | None:
    match = _NUMBER.search(stem(file.rpartition("/")[2]))
    return int(match[1]) if match else None


def _parts(path: str, suffixes: set[str] | None = None) -> Parts:
    """Without the extension, if it is one of `suffixes` or none are given."""
    path = tidy(path).replace("\\", "/")
    bare = stem(path)
    path = bare if suffixes is None or path[len(bare) :].lower() in suffixes else path
    return tuple(part for part in reversed(path.split("/")) if part not in ("", ".")) or ("",)


def _suffixes(files: list[str]) -> set[str]:
    return {file[len(stem(file)) :].lower() for file in files}


def _key_column(table: Table, files: list[str]) -> tuple[int, bool] | None:
    """The column that names most files, and whether it gives only the number in each name."""
    if len(files) < 2:
        return None
    head, known, suffixes = (
        table.take(slice(_KEY_ROWS)),
        {_parts(f)[0] for f in files},
        _suffixes(files),
    )
    named = []
    for i in range(min(len(table.names), _KEY_COLUMNS)):
        paths = {_parts(text, suffixes) for text in head.select([i]).texts()[1]}
        named.append(sum(parts[0] in known for parts in paths))
    numbers, keys = set(map(_number, files)), set(head.values[:, 0].tolist())
    by_number = len(keys & numbers) if len(numbers - {None}) == len(files) else 0
    if by_number > max(named) and 2 * len(keys) > len(head):
        return 0, True
    return (int(np.argmax(named)), False) if max(named) else None


def _by_path(
    keys: list[str], folders: list[str], files: list[str], origin: str
) -> tuple[np.ndarray, list[tuple[object, int, int]]]:
    """Each file's row: that whose path has the longest end in common with the file's own."""
    suffixes = _suffixes(files)
    theirs = [
        _parts(f"{a}/{key}", suffixes) if key else None
        for a, key in zip(folders, keys, strict=True)
    ]
    (index, twins), ours = _index(theirs), [*map(_parts, files)]
    twins = [(keys[first], first, second) for _, first, second in twins]
    rows, left = np.full(len(files), -1), {theirs[row] or (): row for row in index.values()}
    root = len(os.path.commonprefix([parts[:0:-1] for parts in ours]))  # noqa: RUF071
    inner = ["/".join(parts[::-1][root:]) for parts in ours]

    def is_whole(parts: Parts, depth: int) -> bool:
        return len(_parts(keys[left[parts]])) <= depth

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
