"""A whole data set's predictions, written a batch at a time as CSV, TSV or parquet."""

import csv
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from dctppdc import data
from dctppdc.files import as_text, write_rows
from dctppdc.model.inference import Model

DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": ","}
SUFFIXES = (*DELIMITERS, ".parquet", ".pq")
FILE, PREDICTION, PROBABILITY = "file", "prediction", "probability_"
_PARQUET_MAGIC = b"PAR1"
_HEADER_BYTES = 1 << 20


def write(model: Model, source: Path, out: Path, probabilities: bool = False) -> int:
    """Returns the number of rows. The suffix of `out` chooses the format."""
    tables = (_table(model, batch, probabilities) for batch in data.stream(model.schema, source))
    first = next(tables)
    save = _write_text if out.suffix in DELIMITERS else _write_parquet
    return sum(save(out, first.schema, itertools.chain([first], tables)))


def recognises(path: Path, copy: Sequence[str] = ()) -> bool:
    """Whether the file has no columns but those that `write` gives it."""
    with path.open("rb") as file:
        line = file.readline(_HEADER_BYTES)
    if line.startswith(_PARQUET_MAGIC):
        names = pq.read_schema(path).names
    else:
        delimiter = "\t" if b"\t" in line else ","
        names = next(csv.reader(line.decode().splitlines()[:1], delimiter=delimiter))
    others = {name for name in names if not name.startswith(PROBABILITY)}
    return others - {FILE, *copy, *map(as_text, copy)} == {PREDICTION}


def _table(model: Model, batch: data.Batch, probabilities: bool) -> pa.Table:
    found = model.predict_proba_rows(batch.x)
    columns = {} if batch.names is None else {FILE: pa.array(batch.names, pa.string())}
    columns[PREDICTION] = pa.array(model.classes[found.argmax(1)])
    if probabilities:
        names = (f"{PROBABILITY}{name}" for name in model.classes)
        columns |= dict(zip(names, found.T, strict=True))
    return pa.table(columns)


def _write_text(out: Path, schema: pa.Schema, tables: Iterator[pa.Table]) -> Iterator[int]:
    with out.open("w", newline="", encoding="utf-8") as file:
        write_rows(file, [schema.names], DELIMITERS[out.suffix])
        for table in tables:
            rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
            write_rows(file, rows, DELIMITERS[out.suffix])
            yield len(table)


def _write_parquet(out: Path, schema: pa.Schema, tables: Iterator[pa.Table]) -> Iterator[int]:
    with pq.ParquetWriter(out, schema, compression="zstd") as file:
        for table in tables:
            file.write_table(table)
            yield len(table)
