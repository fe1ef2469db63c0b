"""Small Arrow tables as larger ones, since each costs a parquet file a row group."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

_BYTES = 1 << 20


def in_row_groups(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    waiting, size = [], 0
    for table in tables:
        waiting.append(table)
        if (size := size + table.nbytes) >= _BYTES:
            yield pa.concat_tables(waiting)
            waiting, size = [], 0
    if waiting:
        yield pa.concat_tables(waiting)
