"""Arrow tables as CSV, a column at a time.

Arrow's own writer quotes all text, and leaves in what a spreadsheet would run as a formula.
"""

import re
from collections.abc import Container, Iterable, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from dctppdc.files import as_text


def write_csv(
    path: Path,
    names: Sequence[str],
    tables: Iterable[pa.Table],
    delimiter: str = ",",
    ending: str = "\n",
    fractions: Container[str] = (),
) -> int:
    """Returns the number of rows.

    Arrow spells a float64 far sooner than Python does, but gives a long id an exponent. So of such
    columns it spells only those that `fractions` names.
    """
    needs_quotes = re.compile(f'[{delimiter}"\r\n]').search

    def cell(value: object) -> str:
        text = "" if value is None else str(as_text(value))
        return '"' + text.replace('"', '""') + '"' if needs_quotes(text) else text

    def cells(name: str, column: pa.Array) -> pa.Array:
        if pa.types.is_integer(column.type) or column.type == pa.float32() or name in fractions:
            return column.cast(pa.string())
        if column.type not in (pa.string(), pa.large_string()):
            return pa.array(map(cell, column.to_pylist()), pa.string())
        coded = column.dictionary_encode()
        return pa.array(map(cell, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)

    rows = 0
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(delimiter.join(map(cell, names)) + ending)
        for batch in (batch for table in tables for batch in table.to_batches()):
            columns = map(cells, names, batch.columns)
            lines = pc.binary_join_element_wise(*columns, delimiter, null_handling="replace")
            # A reader would pass over a blank line.
            file.write("".join([(line or '""') + ending for line in lines.to_pylist()]))
            rows += len(batch)
    return rows
