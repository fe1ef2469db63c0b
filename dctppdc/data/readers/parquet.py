"""Parquet: plain tables, images in the Hugging Face layout, and tensors as `decompress` writes."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dctppdc.data.chunk import CHUNK_VALUES, Chunk, Reading
from dctppdc.data.tables.table import as_table, column_names
from dctppdc.errors import InputError


def _is_image(field: pa.Field) -> bool:
    if pa.types.is_struct(field.type):
        return field.type.get_field_index("bytes") >= 0
    binary = field.type in (pa.binary(), pa.large_binary())
    return binary and field.name.lower() in ("image", "img")


def _class_names(schema: pa.Schema) -> dict[str, list[str]]:
    """Hugging Face stores class indices, and their names in the metadata."""
    with suppress(KeyError, TypeError, ValueError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {name: feature["names"] for name, feature in features.items() if "names" in feature}
    return {}


def read_parquet(path: Path, reading: Reading) -> Iterator[Chunk]:
    with pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
        schema, metadata = file.schema_arrow, file.metadata
        stored = sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
        reading.reserve(max(stored, 8 * metadata.num_rows * len(schema)), path)
        fields = [field for field in schema if field.name not in reading.options.ignore]
        image = next((field.name for field in fields if _is_image(field)), None)
        tensor = next((f for f in fields if isinstance(f.type, pa.FixedShapeTensorType)), None)
        width = tensor.type.storage_type.list_size if tensor else len(schema)
        width = max(width, stored // max(1, 4 * metadata.num_rows))
        # Arrow gives pandas' categories back as such only if they are text.
        of_pandas = (schema.pandas_metadata or {}).get("columns", ())
        categorical = {each["name"] for each in of_pandas if each["pandas_type"] == "categorical"}
        class_names, start = _class_names(schema), 1
        for batch in file.iter_batches(max(1, min(CHUNK_VALUES // width, 65_536))):
            batch.validate(full=True)
            chunk = Chunk(str(path), numbers=np.arange(start, start + len(batch)))
            start += len(batch)
            columns = dict(
                zip(column_names(tuple(schema.names), str(path)), batch.columns, strict=True)
            )
            for name in class_names.keys() & columns.keys():
                indices = columns[name]  # -1 stands for no label
                known = pc.if_else(pc.less(indices, 0), None, indices)
                columns[name] = pa.array(class_names[name]).take(known)
            classes = [name for name in class_names if name in columns]
            if len(classes) == 1 and classes[0] not in reading.options.ignore:
                chunk.label_column = classes[0]
            if image:
                _take_images(columns.pop(image), chunk)
            elif tensor:
                chunk.array = columns.pop(tensor.name).to_numpy_ndarray()
            if columns:
                table = as_table(columns, str(path))
                text = {name for name, each in columns.items() if "string" in str(each.type)}
                chunk.table = replace(table, declared_text=table.declared_text | text | categorical)
                chunk.typed = columns if reading.streaming else None
            yield chunk


def _take_images(column: pa.Array, chunk: Chunk) -> None:
    if pa.types.is_struct(column.type):
        parts = dict(zip((field.name for field in column.type), column.flatten(), strict=True))
        column = parts["bytes"]
        if "path" in parts and not parts["path"].null_count:
            chunk.names = parts["path"].to_pylist()
    contents = column.to_pylist()
    if None in contents:
        where = chunk.where(contents.index(None))
        raise InputError(f"{where} has no image bytes; embed the image or remove the row.")
    chunk.images = contents
