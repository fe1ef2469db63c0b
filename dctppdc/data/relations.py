"""How the rows are related, and so how they must be split to score a model as it will be used."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from dctppdc.data import groups as sources
from dctppdc.data.chunk import Reading
from dctppdc.data.dataset import FEW_ROWS, TEST, TRAIN
from dctppdc.data.names import source_word
from dctppdc.data.resemblance import Resemblance
from dctppdc.data.rows import Rows
from dctppdc.data.schema import Schema
from dctppdc.data.wording import counted, listed
from dctppdc.errors import InputError


@dataclass(frozen=True)
class Relation:
    groups: np.ndarray | None = None  # equal for rows that must stay on one side
    order: np.ndarray | None = None  # all rows from first to last, if they are split in blocks
    estimate_for: str = "new rows"
    no_estimate: str | None = None  # why no split of these rows stands for new data
    caveat: str | None = None
    shares_validation: bool = False  # whether the source's validation rows are related to others

    @property
    def held_out(self) -> Literal["rows", "groups", "blocks"]:
        return "blocks" if self.order is not None else "rows" if self.groups is None else "groups"


def relate(
    rows: Rows,
    x: np.ndarray,
    y: np.ndarray,
    schema: Schema,
    copies: np.ndarray | None,
    reading: Reading,
) -> Relation:
    """What the options leave open is found, and added to them. Given test rows have no say."""
    pool = np.flatnonzero(rows.given != TEST)
    at, finding = sources.sample(pool), sources.Finding([], None)
    possible = {} if reading.like else sources.candidates(rows, at, schema, reading)
    alike = Resemblance(x, y, schema, {source.column or "" for source in possible})
    if possible:
        finding = sources.find(possible, rows, at, y, alike)
    relation = _with_groups(finding, rows, schema, reading)
    if relation.groups is not None:
        _note_lone_classes(relation.groups[pool], y[pool], schema, reading)
        return (
            _in_blocks(relation, rows, reading) if reading.options.split == "blocks" else relation
        )
    if rows.chunks[0].bouts is not None:
        return _of_recording(relation, rows, y, schema, reading)
    # With `group: false`, what the groups explain does not call for blocks either.
    within = finding.related[0].groups(rows, np.arange(len(y)))[1] if finding.related else None
    clock = _clock(rows, reading)
    if schema.kind == "table":  # a column that named no source may be what the file is sorted by
        alike = Resemblance(x, y, schema, {source.column or "" for source in finding.related})
    if not (reading.like or reading.options.split):
        _find_blocks(clock, rows, alike, within, copies, reading)
    if reading.options.split == "blocks":
        relation = _in_blocks(relation, rows, reading, clock)
    return _if_recorded_once(relation, clock, rows, y, schema, reading)


def _with_groups(
    finding: sources.Finding, rows: Rows, schema: Schema, reading: Reading
) -> Relation:
    options = reading.options
    if options.group is False:
        return Relation()
    given = sources.given_groups(rows, reading)
    if given:
        groups, what = given
    elif finding.related:
        best = finding.related[0]
        names, groups = best.groups(rows, np.arange(len(rows.used)))
        what, where = best.what(names), f"column {best.column!r}" if best.column else "file names"
        reading.note(
            f"The {where} show{'s' if best.column else ''} {counted(len(names), 'group')} of "
            f"related rows, such as {listed(names[:2])}. Each stays in one split; `group: false` "
            "turns that off."
        )
        shared = sources.in_several_splits(names, groups, rows)
        if shared:
            reading.note("Some groups lie in two of the given splits, so test scores may be high.")
        # Stated in a spec, these options would be refused.
        reading.find(
            stated=not shared and names[0] != "", group=best.column, group_pattern=best.pattern
        )
        groups = sources.apart_if_unnamed(names, groups)
    elif finding.one_per_class and not source_word(schema.label or ""):
        _leave_out([finding.one_per_class], schema, reading)
        return Relation(no_estimate=f"classes come from one {finding.one_per_class!r} each")
    else:
        return Relation()
    _leave_out([source.column for source in finding.related], schema, reading)
    held_out = groups[(rows.given != TRAIN) & (rows.given != TEST)]
    shares = bool(np.isin(held_out, groups[rows.given == TRAIN]).any())
    return Relation(groups, estimate_for=what, shares_validation=shares)


def _leave_out(columns: Sequence[str | None], schema: Schema, reading: Reading) -> None:
    options = reading.options
    if names := [
        n for n in schema.names if n in columns and n not in (options.group, *options.ignore)
    ]:
        reading.note(
            f"Left out {listed(names)}: this names the rows' source. `keep` overrides that."
        )
        reading.find(ignore=(*options.ignore, *names))


def _sizeable(y: np.ndarray, schema: Schema, among: np.ndarray) -> list[object]:
    return [schema.classes[k] for k in np.flatnonzero(among & (np.bincount(y) >= FEW_ROWS))]


def _note_lone_classes(groups: np.ndarray, y: np.ndarray, schema: Schema, reading: Reading) -> None:
    if lone := _sizeable(y, schema, sources.per_class(groups, y) == 1):
        reading.note(f"The classes {listed(lone)} have one group each, so they count as missed.")


def _of_recording(
    relation: Relation, rows: Rows, y: np.ndarray, schema: Schema, reading: Reading
) -> Relation:
    """The windows of a bout stay together, and the bouts keep their order."""
    names, bouts = np.unique(rows.each(lambda chunk: chunk.bouts or ()), return_inverse=True)
    if not (reading.like or reading.options.split):
        reading.find(split="blocks")
    return replace(
        relation,
        groups=bouts if len(names) < len(bouts) else None,
        order=np.arange(len(y)) if reading.options.split == "blocks" else None,
        estimate_for="later recordings",
        no_estimate=_once(reading.recorded_once) or relation.no_estimate,
    )


def _once(classes: list[object]) -> str | None:
    classes = sorted(classes, key=str)
    subject = (
        f"the class {listed(classes)} was"
        if len(classes) == 1
        else f"the classes {listed(classes)} were"
    )
    return f"{subject} recorded only once" if classes else None


@dataclass(frozen=True)
class _Clock:
    name: str
    order: np.ndarray
    is_time: bool  # and no mere counter, which may have been added after a sort
    ticks: bool  # at an even pace of known rate, as a logger's does


def _clock(rows: Rows, reading: Reading) -> _Clock | None:
    name = reading.options.time
    if name is False or (not name and (reading.like or not rows.tables)):
        return None
    from dctppdc.data.tables import clocks

    if not name:
        found = (t.names[i] for t in rows.tables for i in clocks.find_clocks(t))
        if (name := next(found, None)) is None:
            return None
    column = rows.column(name, "time")
    times, are_dates = clocks.times(column, 0)
    if np.isnan(times).all():
        if reading.options.time:
            raise InputError(
                f"{reading.options.source}: `time` names {name!r}, which holds neither numbers "
                "nor dates; name another column."
            )
        return None
    order = clocks.in_order(times, may_restart=not are_dates)
    rate = clocks.sample_rate(name, times[order], are_dates)
    is_time = are_dates or clocks.names_time(name)
    return _Clock(column.names[0], order, is_time, bool(rate) and clocks.ticks(times[order]))


def _find_blocks(
    clock: _Clock | None,
    rows: Rows,
    alike: Resemblance,
    within: np.ndarray | None,
    copies: np.ndarray | None,
    reading: Reading,
) -> None:
    """The clock's order is tried, and then the file's."""
    as_given, trained = np.arange(len(rows.used)), rows.given == TRAIN
    orders = [(clock.order, clock.name)] if clock else []
    if not (clock and (reading.options.time or np.array_equal(clock.order, as_given))):
        orders.append((as_given, ""))
    for order, name in orders:
        order = order[trained[order]]
        timed = bool(name) and clock is not None and clock.is_time
        if alike.of_neighbours(order, 0 if within is None else within[order], copies, timed):
            reading.find(split="blocks", time=name or (False if clock else None))
            reading.note(
                f"Rows resemble their neighbours in {f'the order of {name!r}' if name else 'order'}"
                ", so they are split in blocks; `split: random` turns that off."
            )
            return


def _in_blocks(
    relation: Relation, rows: Rows, reading: Reading, clock: _Clock | None = None
) -> Relation:
    clock = clock or _clock(rows, reading)
    order = np.arange(len(rows.used))
    if clock and reading.options.time is not False:
        order = clock.order
        reading.find(time=clock.name)
    what = "later rows" if relation.groups is None else relation.estimate_for
    return replace(relation, order=order, estimate_for=what)


def _if_recorded_once(
    relation: Relation,
    clock: _Clock | None,
    rows: Rows,
    y: np.ndarray,
    schema: Schema,
    reading: Reading,
) -> Relation:
    """A class that fills one stretch of time may be told by anything else that changed then."""
    order = relation.order if relation.order is not None else clock and clock.ticks and clock.order
    if not isinstance(order, np.ndarray) or reading.options.split == "random":
        return relation
    y = y[order[rows.given[order] != TEST]]
    runs = np.bincount(y[np.flatnonzero(np.diff(y, prepend=-1))])
    if not (once := _sizeable(y, schema, runs == 1)):
        return relation
    if (clock and clock.is_time) or np.median(runs) > 1:
        return replace(relation, no_estimate=_once(once))
    return replace(
        relation,
        caveat="The rows come sorted by class, so only their neighbours could be kept apart. If "
        "a class comes from few people or recordings, name them with `group`.",
    )
