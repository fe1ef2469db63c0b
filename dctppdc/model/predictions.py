"""A whole data set's predictions, written a batch at a time as CSV, TSV or parquet."""

import difflib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from dctppdc import data
from dctppdc.data.tables.csv_file import write_csv
from dctppdc.data.tables.row_groups import in_row_groups
from dctppdc.errors import InputError
from dctppdc.model.inference import Model

DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": ","}
SUFFIXES = (*DELIMITERS, ".parquet", ".pq")
FILE, PREDICTION, PROBABILITY = "file", "prediction", "probability_"
_SUGGESTIONS = 5


def write(
    model: Model, source: Path, out: Path, probabilities: bool = False, copy: Sequence[str] = ()
) -> int:
    """Returns the number of rows. The suffix of `out` chooses the format."""
    tables: Iterator[pa.Table] = (
        _table(model, batch, probabilities, {name: _copied(batch, name, source) for name in copy})
        for batch in data.stream(model.schema, source, other_rows=True, verbatim=copy)
    )
    first = next(tables)
    tables = itertools.chain([first], tables)
    if out.suffix not in DELIMITERS:
        return sum(_write_parquet(out, first.schema, tables))
    fractions = _probability_names(model) if probabilities else []
    return write_csv(
        out, first.schema.names, tables, DELIMITERS[out.suffix], fractions={*fractions}
    )


def _probability_names(model: Model) -> list[str]:
    return [f"{PROBABILITY}{name}" for name in model.classes]


def _copied(batch: data.Batch, name: str, source: Path) -> pa.ChunkedArray:
    names = batch.header
    if not names:
        raise InputError(f"--copy {name}: {source} has no columns; leave out --copy.")
    alike = [each for each in names if each.casefold() == name.casefold()]
    if not alike:
        nearest = difflib.get_close_matches(name, names, _SUGGESTIONS, cutoff=0)
        raise InputError(
            f"--copy {name}: {source} has no such column; the nearest are {', '.join(nearest)}."
        )
    return batch.column(name if name in alike else alike[0])


def _table(
    model: Model, batch: data.Batch, probabilities: bool, copied: dict[str, pa.ChunkedArray]
) -> pa.Table:
    nothing = np.zeros((len(batch), model.program.head[-1].size))
    found = model.outputs(batch.x) if len(batch.x) else nothing
    files = {} if batch.names is None else {FILE: pa.array(batch.names, pa.string())}
    results = {PREDICTION: pa.array(model.predictions(found))}
    if probabilities:
        results |= dict(zip(_probability_names(model), model.probabilities(found).T, strict=True))
    if not len(batch.x):  # the rows are no samples
        results = {
            name: pa.nulls(len(batch), pa.array(each).type) for name, each in results.items()
        }
    taken = {name.casefold() for name in files | results}
    for name in copied:
        if name.casefold() in taken:
            raise InputError(
                f"--copy {name}: the output has a column of that name already; rename the input's."
            )
    return pa.table(files | copied | results)


def _write_parquet(out: Path, schema: pa.Schema, tables: Iterator[pa.Table]) -> Iterator[int]:
    import pyarrow.parquet as pq

    def checked(table: pa.Table) -> pa.Table:
        if not table.schema.equals(schema):
            raise InputError(
                "the input's files differ in a copied column's type, and parquet takes only "
                "one; write a .csv file."
            )
        return table

    with pq.ParquetWriter(out, schema, compression="zstd") as file:
        for table in in_row_groups(map(checked, tables)):
            file.write_table(table)
            yield len(table)
