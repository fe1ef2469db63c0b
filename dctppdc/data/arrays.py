"""IDX, .npy and .npz files, and arrays in memory, as chunks. Nothing is unpickled."""

import gzip
import math
import re
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from dctppdc.config.data_options import Arrays
from dctppdc.data.chunk import CHUNK_VALUES, Chunk, Reading, blaming, check_size, listed
from dctppdc.data.dataset import TEST, TRAIN, VALIDATION
from dctppdc.errors import InputError

_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_AFFIXES = {TRAIN: ("train", ""), VALIDATION: ("val", "valid", "validation"), TEST: ("test",)}
_ROWS = ("x", "images", "data", "features", "arr_0")
_LABELS = ("y", "labels", "label", "target", "targets", "arr_1")


def is_idx(name: str) -> bool:
    return bool(re.search(r"(idx\d?(-\w+)?|-ubyte)(\.gz)?$", name))


def label_file(path: Path) -> Path | None:
    """The file of labels that goes with a file of rows: x_train.npy has y_train.npy."""
    name = path.name.replace("images", "labels").replace("idx3", "idx1")
    for letter in "yY":
        other = path.with_name(re.sub(r"(?<![a-zA-Z])[xX](?![a-zA-Z])", letter, name))
        if other != path and other.is_file():
            return other
    return None


def _blocks(file: IO[bytes] | gzip.GzipFile, origin: str, reading: Reading) -> Iterator[np.ndarray]:
    """The rows of an IDX or .npy stream, a block at a time."""
    magic, fortran = file.read(4), False
    if magic == b"\x93NUM":
        old = file.read(4)[2] == 1
        header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        shape, fortran, dtype = header(file)
    elif len(magic) == 4 and magic[:2] == b"\0\0" and magic[2] in _IDX_TYPES:
        dtype = np.dtype(_IDX_TYPES[magic[2]])
        shape = tuple(np.frombuffer(file.read(4 * magic[3]), ">u4").tolist())
    else:
        raise InputError(f"{origin} is neither an IDX nor a NumPy file; repair or replace it.")
    if dtype.hasobject:
        raise InputError(
            f"{origin} holds pickled objects, which are never read; save numbers or text instead, "
            "as in `array.astype(float)` or `array.astype(str)`."
        )
    if not shape or 0 in shape:
        raise InputError(f"{origin} has shape {shape}, so no values; give one row per sample.")
    width = math.prod(shape[1:])
    reading.reserve(shape[0] * width * dtype.itemsize, origin)
    step = shape[0] if fortran else max(1, CHUNK_VALUES // width)
    check_size(min(step, shape[0]) * width * dtype.itemsize, origin)
    for start in range(0, shape[0], step):
        rows = min(step, shape[0] - start)
        content = file.read(rows * width * dtype.itemsize)
        if len(content) < rows * width * dtype.itemsize:
            raise InputError(f"{origin} ends before its {shape[0]:,} rows do; copy it again.")
        block = np.frombuffer(content, dtype).reshape(rows, *shape[1:], order="CF"[fortran])  # type: ignore[call-overload]
        yield block.astype(dtype.newbyteorder("="), copy=False)
    if file.read(1):  # which also makes gzip and zip verify their checksums
        raise InputError(f"{origin} is longer than its header says; repair or replace it.")


def _file_blocks(path: Path, reading: Reading) -> Iterator[np.ndarray]:
    with blaming(path), gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        yield from _blocks(file, str(path), reading)


def _chunks(
    origin: str,
    split: int,
    rows: Iterator[np.ndarray],
    labels: Iterator[np.ndarray] | None,
    reading: Reading,
) -> Iterator[Chunk]:
    if reading.schema is None:
        chunk = Chunk(origin, split, array=np.concatenate(list(rows)))
        if labels is not None:
            chunk.labels = per_row(np.concatenate(list(labels)), chunk, "labels")
        yield chunk
        return
    start = 1
    for block in rows:
        yield Chunk(origin, split, array=block, numbers=np.arange(start, start + len(block)))
        start += len(block)


def read_array_file(path: Path, alone: bool, reading: Reading) -> Iterator[Chunk]:
    if path.suffix.lower() == ".npz":
        yield from _read_npz(path, reading)
        return
    is_labels = re.search(r"labels|(?<![a-zA-Z])[yY](?![a-zA-Z])", path.name)
    # torchvision keeps each file both packed and unpacked.
    if alone or not (is_labels or Path(f"{path}.gz").exists()):
        beside = label_file(path)
        labels = _file_blocks(beside, reading) if beside else None
        rows = _file_blocks(path, reading)
        yield from _chunks(str(path), TRAIN, rows, labels, reading)


def _read_npz(path: Path, reading: Reading) -> Iterator[Chunk]:
    with zipfile.ZipFile(path) as archive:
        members = {name.removesuffix(".npy").lower(): name for name in archive.namelist()}

        def find(words: tuple[str, ...], split: int) -> Iterator[np.ndarray] | None:
            pairs = [(word, affix) for affix in _AFFIXES[split] for word in words]
            keys = [key.strip("_") for w, a in pairs for key in (f"{w}_{a}", f"{a}_{w}")]
            return next((blocks(members[key]) for key in keys if key in members), None)

        def blocks(member: str) -> Iterator[np.ndarray]:
            with archive.open(member) as file:
                yield from _blocks(file, f"{path}: {member.removesuffix('.npy')}", reading)

        reading.reserve(sum(member.file_size for member in archive.infolist()), path)
        found = {split: rows for split in _AFFIXES if (rows := find(_ROWS, split))}
        if not found:
            raise InputError(
                f"{path} holds {listed(members)}; name the arrays x and y, x_train and y_train, "
                "or train_images and train_labels, and likewise for val and test."
            )
        for split, rows in found.items():
            for chunk in _chunks(str(path), split, rows, find(_LABELS, split), reading):
                if reading.schema is None and (groups := find(("groups",), split)):
                    chunk.groups = per_row(np.concatenate(list(groups)), chunk, "groups")
                yield chunk


def per_row(values: Any, chunk: Chunk, what: str) -> list[Any]:
    """One Python value per row, None where it is missing. One-hot rows give their index."""
    gaps = np.asarray(values.isna()).ravel() if hasattr(values, "isna") else None
    with blaming(f"The {what} of {chunk.origin}", "give exactly one per row"):
        array = np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    elif (
        array.ndim == 2
        and array.size
        and np.isin(array, (0, 1)).all()
        and (array.sum(1) == 1).all()
    ):
        array, gaps = array.argmax(1), None
    if array.shape != (len(chunk),):
        raise InputError(
            f"{chunk.origin} has {len(chunk):,} rows, but its {what} have shape {array.shape}; "
            "give exactly one per row."
        )
    items = (np.char.decode(array) if array.dtype.kind == "S" else array).tolist()
    gaps = array != array if gaps is None else gaps
    return [None if gap else item for item, gap in zip(items, gaps, strict=True)]


def in_memory(data: Any, origin: str) -> Chunk:
    """An array, a data frame, an Arrow table or a dict of columns."""
    with blaming(origin, "give an array or a table with one row per sample"):
        if not (isinstance(data, Mapping) or hasattr(data, "columns")):
            array = np.asarray(data)
            if array.ndim < 2 or 0 in array.shape[1:]:
                raise InputError(
                    f"{origin} has shape {array.shape}; give one row per sample, and a single "
                    "sample as `x[None]`."
                )
            return Chunk(origin, array=array)
        from dctppdc.data.cells import as_table

        return Chunk(origin, table=as_table(data, origin))


def read_arrays(arrays: Arrays) -> Iterator[Chunk]:
    train = in_memory(arrays.x, "data.x")
    train.labels = per_row(arrays.y, train, "labels")
    if arrays.groups is not None:
        train.groups = per_row(arrays.groups, train, "groups")
    yield train
    if (arrays.x_test is None) != (arrays.y_test is None):
        raise InputError("data has only one of x_test and y_test; give both or neither.")
    if arrays.x_test is not None:
        test = in_memory(arrays.x_test, "data.x_test")
        test.split, test.labels = TEST, per_row(arrays.y_test, test, "labels")
        yield test
