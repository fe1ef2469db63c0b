"""Whole data sets through a model, a batch at a time: predictions to CSV, codes to parquet."""

import csv
import itertools
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dctppdc import data
from dctppdc.errors import InputError
from dctppdc.files import as_text, replacing
from dctppdc.model.inference import Model

FORMAT = 1
_BATCH_VALUES = 1 << 22


def _batches(model: Model, source: Path) -> tuple[bool, Iterator[data.Batch]]:
    """Whether the rows have file names, and the rows."""
    batches = iter(data.stream(model.schema, source))
    first = next(batches, None)
    if first is None:
        raise InputError(f"{source} has no rows.")
    return first.names is not None, itertools.chain([first], batches)


def predict(model: Model, source: Path, out: Path) -> int:
    """Returns the number of rows, as do the other two."""
    named, batches = _batches(model, source)
    count = 0
    with replacing(out) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["file"] * named + ["prediction"])
        for batch in batches:
            columns = [batch.names or []] * named + [model.predict_rows(batch.x).tolist()]
            writer.writerows(zip(*(map(as_text, column) for column in columns), strict=True))
            count += len(batch.x)
    return count


def compress(model: Model, source: Path, out: Path) -> int:
    named, batches = _batches(model, source)
    kind = pa.binary(model.bytes_per_sample)
    about = {"format": FORMAT, "model": model.manifest.digest, "bits": model.bits}
    schema = pa.schema(
        [pa.field("code", kind, nullable=False)] + [("file", pa.string())] * named,
        {"dctppdc": json.dumps(about)},
    )
    count = 0
    options = {"compression": "zstd", "use_dictionary": False, "write_statistics": False}
    with (
        replacing(out) as partial,
        pq.ParquetWriter(partial, schema, write_page_checksum=True, **options) as writer,
    ):
        for batch in batches:
            codes = np.ascontiguousarray(model.compress_rows(batch.x))
            column = pa.Array.from_buffers(kind, len(codes), [None, pa.py_buffer(codes)])
            writer.write_table(pa.table([column] + [batch.names] * named, schema=schema))
            count += len(codes)
    return count


def decompress(model: Model, source: Path, out: Path) -> int:
    try:
        file = pq.ParquetFile(source, page_checksum_verification=True, pre_buffer=False)
        about = json.loads((file.schema_arrow.metadata or {})[b"dctppdc"])
        stored, maker = about["format"], about["model"]
    except FileNotFoundError:
        raise InputError(f"{source} does not exist.") from None
    except (OSError, pa.ArrowException, KeyError):
        raise InputError(f"{source} is not a file that `dctppdc compress` wrote.") from None
    if stored > FORMAT:
        raise InputError(
            f"{source} has code format {stored}, and this dctppdc reads up to {FORMAT}; "
            "upgrade dctppdc."
        )
    if maker != model.manifest.digest:
        raise InputError(
            f"{source} holds codes from another model (digest {maker[:12]}, not "
            f"{model.manifest.digest[:12]}); give the model that compressed it."
        )

    def rows() -> Iterator[np.ndarray]:
        size = max(1, _BATCH_VALUES // int(np.prod(model.schema.shape)))
        try:
            for batch in file.iter_batches(size, columns=["code"]):
                column, width = batch["code"], model.bytes_per_sample
                codes = np.frombuffer(
                    column.buffers()[1], "u1", len(column) * width, column.offset * width
                )
                yield model.decompress(codes.view(model.code_type).reshape(len(column), -1))
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"{source} is damaged: {error}") from None

    data.write_decoded(model.schema, rows(), out)
    return file.metadata.num_rows
