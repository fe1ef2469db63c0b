"""Tables in files of their own that describe the samples: their classes, groups and times."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, islice
from pathlib import Path

import numpy as np

from dctppdc.config.data_options import DataSpec
from dctppdc.data.chunk import Chunk, Reading
from dctppdc.data.names import is_id_name, source_word
from dctppdc.data.readers.arrays import is_idx, per_row, read_array
from dctppdc.data.readers.matching import Match, by_file, by_id, by_order
from dctppdc.data.readers.tabular import read_table
from dctppdc.data.tables import cells, roles
from dctppdc.data.tables.table import Table, beside, join
from dctppdc.data.wording import listed, read_errors
from dctppdc.errors import InputError

_SPLIT_NAMES = {"train", "training", "val", "valid", "validation", "test", "testing"}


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
    match = (
        by_id(path, table, chunks)
        or by_file({path: table}, chunks, beside_files=False)
        or by_order(path, table, chunks, reading)
    )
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
    found = [(by_file(tables, chunks, beside_files=True), tables) for tables in alike.values()]
    used = [(m, tables) for m, tables in found if m and 2 * (m.rows >= 0).sum() >= len(m.rows)]
    if used:
        names = [path.name for _, tables in used for path in tables]
        reading.note(f"The files are described by {listed(dict.fromkeys(names), 3)}.")
        _describe([match for match, _ in used], chunks, reading, sure=False, has_labels=True)
    return [path for _, tables in used for path in tables]


def _describe(
    matches: list[Match], chunks: list[Chunk], reading: Reading, sure: bool, has_labels: bool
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
    matches: list[Match], chunks: list[Chunk], reading: Reading, sure: bool
) -> tuple[Match, tuple[str, ...]] | None:
    """The table that has the classes, and its columns for them. It is `sure` to have some."""
    options, first, own = reading.options, matches[0], chunks[0].table
    if options.label:
        for match in matches:
            if sure or cells.match([options.label], match.table.names)[0] >= 0:
                names = ("", *match.table.names) if options.label.isdigit() else match.table.names
                return match, (roles.find_column(options.label, names, "label", match.origin),)
        return None
    if reading.lacks("label rules") or (sure and len(first.table.names) == 1):
        return first, first.table.names[-1:]
    if options.label_pattern or (own and not sure and roles.named_label(own, has_y=False)):
        return None
    folders = None if sure else _folder_classes(chunks)
    for match in matches:
        name = roles.named_label(match.table, describes=True)
        if name and not (folders and _agree(folders, match, name)):
            reading.find(label=name)
            return match, roles.find_label(match.table, name, match.origin, reading, True)
    table, aside = first.table.take(slice(-1)), {options.group, options.time, *options.ignore}
    rest = [i for i, n in enumerate(table.names) if n not in aside and not _is_no_class(table, i)]
    if folders or not (sure or (rest and len(matches) == 1)):
        return None
    table = table.select(rest) if rest else table
    return first, roles.find_label(table, None, first.origin, reading, describes=True)


def _folder_classes(chunks: list[Chunk]) -> list[object] | None:
    """Each sample's class by its folder, if folders give several."""
    classes = [each for c in chunks for each in c.labels or [c.file_class] * len(c)]
    files = sum(len(chunk.names or ".") for chunk in chunks)
    return classes if 1 < len(set(classes)) < files else None


def _agree(folders: list[object], match: Match, name: str) -> bool:
    """Whether that column sorts the files as their folders do, whatever it calls them."""
    labels = match.table.labels(match.table.names.index(name))
    rows = zip(folders, match.rows.tolist(), strict=True)
    pairs = {(folder, labels[row]) for folder, row in rows if row >= 0}
    return len(pairs) == len(dict(pairs)) == len({label for _, label in pairs})


def _is_no_class(table: Table, column: int) -> bool:
    name, texts = table.names[column], table.select([column]).texts()[1]
    return bool(source_word(name) or is_id_name(name) or {*map(str.lower, texts)} <= _SPLIT_NAMES)


def _set_labels(chunks: list[Chunk], labels: Sequence[object]) -> None:
    left = iter(labels)
    for chunk in chunks:
        chunk.labels = list(islice(left, len(chunk)))
