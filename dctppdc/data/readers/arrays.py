"""IDX, .npy and .npz files, and arrays in memory, as chunks. Nothing is unpickled."""

import gzip
import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from dctppdc.config.data_options import Arrays
from dctppdc.data.chunk import CHUNK_VALUES, Chunk, Reading, check_size
from dctppdc.data.dataset import TEST, TRAIN, VALIDATION
from dctppdc.data.wording import listed, read_errors
from dctppdc.errors import InputError

_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_AFFIXES = {TRAIN: ("train", ""), VALIDATION: ("val", "valid", "validation"), TEST: ("test",)}
_ROWS = ("x", "images", "data", "features", "arr_0")
_LABELS = ("y", "labels", "label", "target", "targets", "arr_1")
_NO_PICKLES = "save it again; pickled objects are never read, so give numbers or text"


def is_idx(name: str) -> bool:
    return bool(re.search(r"(idx\d?(-\w+)?|-ubyte)(\.gz)?$", name))


def read_array(path: Path) -> np.ndarray:
    """A .npy file, mapped into memory, or an IDX file."""
    if not is_idx(path.name):
        with read_errors(path, _NO_PICKLES):
            return np.asarray(np.lib.format.open_memmap(path, mode="r"))
    with read_errors(path), gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        magic = file.read(4)
        if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _IDX_TYPES:
            raise InputError(f"{path} is not an IDX file; repair or replace it.")
        dtype = np.dtype(_IDX_TYPES[magic[2]])
        shape = np.frombuffer(file.read(4 * magic[3]), ">u4").tolist()
        check_size(size := math.prod(shape) * dtype.itemsize, path)
        if len(content := file.read(size + 1)) != size:
            fault = "ends before" if len(content) < size else "goes on after"
            raise InputError(f"{path} {fault} its {shape[0]:,} rows; copy it again.")
        return np.frombuffer(content, dtype).reshape(shape)


def array_chunks(origin: str, array: np.ndarray, reading: Reading) -> Iterator[Chunk]:
    """A chunk per block if streaming, else one."""
    if array.ndim < 2 or not array.size:
        raise InputError(f"{origin} has shape {array.shape}; give one row of values per sample.")
    step = max(1, CHUNK_VALUES // array[0].size) if reading.streaming else len(array)
    for start in range(0, len(array), step):
        block = array[start : start + step].astype(array.dtype.newbyteorder("="), copy=False)
        yield Chunk(origin, array=block, numbers=np.arange(len(block)) + start + 1)


def read_npz(path: Path, reading: Reading) -> Iterator[Chunk]:
    with (
        read_errors(path, _NO_PICKLES),
        path.open("rb") as file,
        np.lib.npyio.NpzFile(file) as archive,
    ):
        members = {name.lower(): name for name in archive.files}

        def find(words: tuple[str, ...], split: int) -> str | None:
            pairs = [(word, affix) for affix in _AFFIXES[split] for word in words]
            keys = [key.strip("_") for w, a in pairs for key in (f"{w}_{a}", f"{a}_{w}")]
            return next((members[key] for key in keys if key in members), None)

        assert archive.zip
        check_size(sum(member.file_size for member in archive.zip.infolist()), path)
        found = {split: rows for split in _AFFIXES if (rows := find(_ROWS, split))}
        if not found:
            raise InputError(
                f"{path} holds {listed(members)}; name the arrays x and y, x_train and y_train, "
                "or train_images and train_labels, and likewise for val and test."
            )
        for split, rows in found.items():
            for chunk in array_chunks(str(path), archive[rows], reading):
                chunk.split = split
                for what, words in (("labels", _LABELS), ("groups", ("groups",))):
                    if not reading.streaming and (member := find(words, split)):
                        setattr(chunk, what, per_row(archive[member], len(chunk), path, what))
                yield chunk


def per_row(values: object, rows: int, origin: object, what: str = "labels") -> list[object]:
    """One Python value per row, None where it is missing. One-hot rows give their index."""
    gaps = np.asarray(values.isna()).ravel() if hasattr(values, "isna") else None
    with read_errors(f"The {what} of {origin}", "give exactly one per row"):
        array = np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    elif array.ndim == 2 and np.isin(array, (0, 1)).all() and set(array.sum(1)) == {1}:
        array, gaps = array.argmax(1), None
    if array.shape != (rows,):
        raise InputError(
            f"{origin} has {rows:,} rows, but its {what} have shape {array.shape}; "
            "give exactly one per row."
        )
    items = (np.char.decode(array) if array.dtype.kind == "S" else array).tolist()
    gaps = array != array if gaps is None else gaps
    return [None if gap else item for item, gap in zip(items, gaps, strict=True)]


def _of_several_lengths(data: object) -> list[np.ndarray] | None:
    if not isinstance(data, list | tuple) or not all(isinstance(x, np.ndarray) for x in data):
        return None
    if len({x.shape for x in data}) < 2 or not all(x.ndim in (1, 2) for x in data):
        return None
    if len({np.atleast_2d(x).shape[0] for x in data}) > 1:  # such as images of several sizes
        return None
    return [np.atleast_2d(x).astype(np.float32, casting="same_kind") for x in data]


def in_memory(data: object, origin: str) -> Chunk:
    """An array, a data frame, an Arrow table, a dict of columns, or signals of several lengths."""
    with read_errors(origin, "give an array or a table with one row per sample"):
        if signals := _of_several_lengths(data):
            return Chunk(origin, signals=signals)
        if not (isinstance(data, Mapping) or hasattr(data, "columns")):
            array = np.asarray(data)
            if array.dtype.kind == "U":  # NumPy has written any numbers among text as text
                array = np.asarray(data, object)
            if array.ndim < 2 or 0 in array.shape[1:]:
                raise InputError(
                    f"{origin} has shape {array.shape}; give one row per sample, and a single "
                    "sample as `x[None]`."
                )
            return Chunk(origin, array=array)
        from dctppdc.data.tables.table import as_table  # arrays alone need no pyarrow

        return Chunk(origin, table=as_table(data, origin))


def read_arrays(arrays: Arrays) -> Iterator[Chunk]:
    train = in_memory(arrays.x, "data.x")
    train.labels = per_row(arrays.y, len(train), train.origin)
    if arrays.groups is not None:
        train.groups = per_row(arrays.groups, len(train), train.origin, "groups")
    yield train
    if (arrays.x_test is None) != (arrays.y_test is None):
        raise InputError("data has only one of x_test and y_test; give both or neither.")
    if arrays.x_test is not None:
        test = in_memory(arrays.x_test, "data.x_test")
        test.split, test.labels = TEST, per_row(arrays.y_test, len(test), test.origin)
        yield test
