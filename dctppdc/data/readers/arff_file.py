"""ARFF files. liac-arff reads them, after each line is put in the one form that it takes."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

from dctppdc.data.chunk import Chunk, Reading
from dctppdc.data.readers.layout import to_chunks
from dctppdc.errors import InputError

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_COMMENT = re.compile(rf"({_QUOTED})|\s*%.*")
_TABS = re.compile(rf"({_QUOTED})|(\s*,\s*|\t\s*)")
_TYPE = re.compile(rf"(?i)(@attribute +(?:{_QUOTED}|[^\s{{]+)) *(.*)")
_WEIGHT = re.compile(r"[,}\s]\s*\{[\d.eE+-]+\}$")


def read_arff(file: Iterable[str], origin: str, reading: Reading) -> Iterator[Chunk]:
    import arff

    content = arff.load(_plain(file, origin, reading), return_type=arff.DENSE_GEN)
    names, types = zip(*content["attributes"], strict=True)
    for chunk in to_chunks(chain([names], content["data"]), origin, reading, named=True):
        if table := chunk.table:
            nominal = (
                n for n, kind in zip(table.names, types, strict=True) if isinstance(kind, list)
            )
            chunk.table = replace(table, declared_text=frozenset(nominal))
        yield chunk


def _plain(lines: Iterable[str], origin: str, reading: Reading) -> Iterator[str]:
    for line in map(str.strip, lines):
        if "%" in line:
            line = _COMMENT.sub(lambda match: match[1] or "", line)
        if line.startswith("@"):
            line = line.replace("\t", " ")
        elif "\t" in line and not line.startswith("{"):
            line = _TABS.sub(lambda match: match[1] or ",", line)
        if declared := _TYPE.fullmatch(line):
            start, kind = declared.groups()
            if kind.lower() == "relational":
                raise _unsupported(origin, "relational attributes")
            # The library would cut off an integer's fraction, which the format allows.
            if kind.lower().startswith("integer") and reading.version > 2:
                kind = "numeric"
            line = f"{start} {'string' if kind.lower().startswith('date') else kind}"
        elif line.endswith("}") and _WEIGHT.search(line):
            raise _unsupported(origin, "weights on its rows")
        yield line


def _unsupported(origin: str, what: str) -> InputError:
    return InputError(f"{origin} has {what}, which are not supported; save it as a plain table.")
