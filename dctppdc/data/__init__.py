"""From a file, a folder, a built-in name or arrays to rows that a trial can train on."""

from dctppdc.config.data_options import Arrays, DataSpec, Progress
from dctppdc.data.dataset import Dataset, Split
from dctppdc.data.inputs import Batch, encode, stream
from dctppdc.data.loading import load
from dctppdc.data.schema import DataInfo, Loaded, Schema
from dctppdc.data.writing import write_decoded

__all__ = [
    "Arrays",
    "Batch",
    "DataInfo",
    "DataSpec",
    "Dataset",
    "Loaded",
    "Progress",
    "Schema",
    "Split",
    "encode",
    "load",
    "stream",
    "write_decoded",
]
