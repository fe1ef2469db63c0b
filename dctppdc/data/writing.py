"""Decompressed rows to a file that `stream` reads again, in the input's own units."""

import itertools
import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from dctppdc.data.images.pixels import LARGEST_FRACTION
from dctppdc.data.schema import Schema


def decoded_suffixes(schema: Schema) -> tuple[str, ...]:
    """The formats that such rows can be written in, the usual one first."""
    binary = (".parquet", ".npy", ".npz")
    return (".csv", *binary) if _has_columns(schema) else binary


def _has_columns(schema: Schema) -> bool:
    """A table could not show where signals that each came as a recording end."""
    return bool(schema.columns) and not (schema.signal and schema.signal.ends_at)


def write_decoded(schema: Schema, batches: Iterable[np.ndarray], out: Path) -> None:
    """`batches` are float32 in `Dataset`'s layout. `out` ends in one of `decoded_suffixes`."""
    write = {".csv": _csv, ".parquet": _parquet, ".npy": _npy, ".npz": _npz}[out.suffix.lower()]
    # A first, empty batch gives the file its columns even if no row follows.
    batches = itertools.chain([np.empty((0, *schema.shape), np.float32)], batches)
    write(schema, (_raw(schema, x) for x in batches), out)


def _raw(schema: Schema, x: np.ndarray) -> np.ndarray:
    x, pixels = np.asarray(x, np.float32), schema.pixels
    if schema.signal and schema.signal.channels_last:
        return np.ascontiguousarray(x.transpose(0, 2, 1))
    if pixels is None:
        return x
    x = x * pixels.scale
    x.clip(pixels.low, pixels.high, out=x)
    if pixels.whole and pixels.low == 0:  # else a black image would be read again as fractions
        x[x.max((1, 2, 3)) <= LARGEST_FRACTION] /= pixels.scale
    return np.ascontiguousarray(x.transpose(0, 2, 3, 1) if pixels.channels_last else x)


def _table(schema: Schema, x: np.ndarray) -> Any:
    import pyarrow as pa

    from dctppdc.data.tables.columns import decode_columns

    width = int(np.prod(schema.shape))
    if _has_columns(schema):
        if schema.signal and schema.signal.recording:
            x, width = x.transpose(0, 2, 1), x.shape[1]
        return decode_columns(x.reshape(-1, width), schema.columns).select(schema.narrowed.names)
    values = pa.FixedSizeListArray.from_arrays(x.ravel(), width)
    tensors = pa.fixed_shape_tensor(pa.float32(), x.shape[1:]).wrap_array(values)
    return pa.table({schema.kind: tensors})


def _parquet(schema: Schema, batches: Iterator[np.ndarray], path: Path) -> None:
    import pyarrow.parquet as pq

    with pq.ParquetWriter(path, _table(schema, next(batches)).schema, compression="zstd") as file:
        for x in batches:
            file.write_table(_table(schema, x))


def _csv(schema: Schema, batches: Iterator[np.ndarray], path: Path) -> None:
    from dctppdc.data.tables.csv_file import write_csv

    write_csv(path, schema.narrowed.names, (_table(schema, x) for x in batches), ending="\r\n")


def _write_array(batches: Iterator[np.ndarray], file: IO[bytes]) -> None:
    """The header is written again at the end. NumPy leaves room in it for any number of rows."""
    rows, shape = 0, next(batches).shape[1:]
    header = {"descr": "<f4", "fortran_order": False}
    np.lib.format.write_array_header_1_0(file, header | {"shape": (rows, *shape)})
    for x in batches:
        file.write(np.ascontiguousarray(x, "<f4").data)
        rows += len(x)
    file.seek(0)
    np.lib.format.write_array_header_1_0(file, header | {"shape": (rows, *shape)})


def _npy(schema: Schema, batches: Iterator[np.ndarray], path: Path) -> None:
    with path.open("wb") as file:
        _write_array(batches, file)


def _npz(schema: Schema, batches: Iterator[np.ndarray], path: Path) -> None:
    with (
        tempfile.TemporaryFile(dir=path.parent) as array,  # a member of an archive cannot seek
        zipfile.ZipFile(path, "w") as archive,
        archive.open("x.npy", "w", force_zip64=True) as file,
    ):
        _write_array(batches, array)
        array.seek(0)
        shutil.copyfileobj(array, file)
