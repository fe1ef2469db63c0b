"""The files that are drawn from a record.

The drawing libraries are imported late, so that a sweep starts sooner.
"""

import importlib
from collections.abc import Sequence
from pathlib import Path

from dctppdc.files import replacing
from dctppdc.report import chart, tables
from dctppdc.results.front import front
from dctppdc.results.recommendation import recommend
from dctppdc.results.record import Record

SUFFIXES = (".html", ".htm", ".png")


def preload() -> None:
    """Import now what `write` would import. Arrow imports pandas to convert Python values."""
    for module in ("pandas", "pyarrow.parquet", ".page", ".picture"):
        importlib.import_module(module, __package__)


def write(record: Record) -> None:
    """Write the tables, and then report.html and tradeoff.png."""
    columns, rows = tables.columns(record), tables.rows(record)
    with replacing(record.folder / "trials.parquet") as path:
        tables.write_parquet(path, columns, rows)
    with replacing(record.folder / "front.csv") as path:
        best = front(record.current, record.spec.objectives)
        tables.write_csv(path, columns, [rows[trial.trial] for trial in best])
    if splits := record.launches[-1].splits:
        with replacing(record.folder / "splits.parquet") as path:
            tables.write_splits(path, splits)

    from dctppdc.report import page, picture

    drawn = _describe([record])
    with replacing(record.folder / "report.html") as path:
        page.write(drawn, path)
    with replacing(record.folder / "tradeoff.png") as path:
        picture.draw(drawn, path)


def draw(records: Sequence[Record], out: Path) -> list[str]:
    """Write a page or, if `out` ends in .png, a picture. Several sweeps are compared.

    Returns the comparison's verdicts, in sentences.
    """
    from dctppdc.report import page, picture

    drawn = _describe(records)
    (picture.draw if out.suffix.lower() == ".png" else page.write)(drawn, out)
    said = [line for verdict, ranges in drawn.verdicts.items() for line in (verdict, *ranges)]
    return [*drawn.warnings, *said]


def _describe(records: Sequence[Record]) -> chart.Chart:
    named = zip(_names(records), records, strict=True)
    return chart.describe([chart.Sweep(name, record, recommend(record)) for name, record in named])


def _names(records: Sequence[Record]) -> list[str]:
    """The shortest kind of name that tells the sweeps apart."""
    for names in (
        [record.header.name for record in records],
        [record.folder.name for record in records],
        [str(record.folder) for record in records],
    ):
        if len(set(names)) == len(records):
            return names
    return [f"{name} ({number})" for number, name in enumerate(names, 1)]
