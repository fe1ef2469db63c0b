"""Whole data sets to a parquet file of codes and back, a batch at a time."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dctppdc import data
from dctppdc.data.chunk import CHUNK_VALUES
from dctppdc.data.tables.row_groups import in_row_groups
from dctppdc.errors import InputError
from dctppdc.model.inference import Model

FORMAT = 1
SUFFIXES = (".parquet", ".pq")
_KEY = b"dctppdc"  # in the file's metadata
_SHORT_DIGEST = 12


def compress(model: Model, source: Path, out: Path) -> int:
    """Returns the number of rows, as does `decompress`."""
    batches = data.stream(model.schema, source)
    first, kind = next(batches), pa.binary(model.bytes_per_sample)
    fields = [pa.field("code", kind, nullable=False)]
    if first.names is not None:
        fields.append(pa.field("file", pa.string()))
    about = {"format": FORMAT, "model": model.manifest.digest, "bits": model.bits}
    schema, count = pa.schema(fields, {_KEY: json.dumps(about)}), 0
    options = {"compression": "zstd", "use_dictionary": False, "write_statistics": False}

    def coded(batch: data.Batch) -> pa.Table:
        codes = np.ascontiguousarray(model.compress_rows(batch.x))
        column = pa.Array.from_buffers(kind, len(codes), [None, pa.py_buffer(codes)])
        return pa.table({"code": column, "file": batch.names}, schema=schema)

    with pq.ParquetWriter(out, schema, write_page_checksum=True, **options) as writer:
        for table in in_row_groups(map(coded, itertools.chain([first], batches))):
            writer.write_table(table)
            count += len(table)
    return count


def decompress(model: Model, source: Path, out: Path) -> int:
    model.check_inverse()
    file = _open(model, source)
    data.write_decoded(model.schema, _decoded(model, file, source), out)
    return file.metadata.num_rows


def _open(model: Model, source: Path) -> pq.ParquetFile:
    try:
        file = pq.ParquetFile(source, page_checksum_verification=True, pre_buffer=False)
        about = json.loads((file.schema_arrow.metadata or {})[_KEY])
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
            f"{source} holds codes from another model (digest {maker[:_SHORT_DIGEST]}, not "
            f"{model.manifest.digest[:_SHORT_DIGEST]}); give the model that compressed it."
        )
    return file


def _decoded(model: Model, file: pq.ParquetFile, source: Path) -> Iterator[np.ndarray]:
    size = max(1, CHUNK_VALUES // int(np.prod(model.schema.shape)))
    try:
        for batch in file.iter_batches(size, columns=["code"]):
            column, width = batch["code"], model.bytes_per_sample
            codes = np.frombuffer(
                column.buffers()[1], "u1", len(column) * width, column.offset * width
            )
            yield model.decompress(codes.view(model.code_type).reshape(len(column), -1))
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{source} is damaged: {error}") from None
