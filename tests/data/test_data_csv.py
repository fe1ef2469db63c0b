"""The quick ways of reading and writing delimited text, against the `csv` module."""

import csv
import random
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from table_files import as_csv, write

from dctppdc.data import DataSpec, stream
from dctppdc.data.chunk import Reading
from dctppdc.data.readers import delimited, layout
from dctppdc.data.readers.tabular import read_table
from dctppdc.data.tables import cells
from dctppdc.data.tables.csv_file import write_csv
from dctppdc.data.tables.table import from_cells
from dctppdc.errors import InputError

PLAIN = ["1.5", "-2", " 3", "4 ", "007", "é x", "", "NA", '"a"', ' " b"', '""', "\t"]
ODD = ['"a,b"', '"a\nb"', '"a""b"', 'a"b', '"a" ', '"', "\n", "\r", ",", ",,\n , ,\n,"]


def read(name):
    reading = Reading(DataSpec(source=name, delimiter=",", header=True), streaming=True)
    found = []
    try:
        for chunk in read_table(Path(name), reading):
            table, (codes, texts) = chunk.table, chunk.table.texts(str)
            words = [texts[code] for code in codes.flat]
            found.append((chunk.numbers.tolist(), words, str(table.values), table.flags.tolist()))
    except InputError as error:
        return found, str(error)
    return found, None


def test_lines_split_in_blocks_give_the_same_cells_rows_and_errors(monkeypatch):
    monkeypatch.setattr(layout, "_CHUNK_CELLS", 20)
    draw, split, taken, refused = random.Random(0), delimited.plain_cells, [], 0

    def counting(*arguments):
        taken.append(split(*arguments))
        return taken[-1]

    for odd in [None, *ODD] * 4:
        rows = [draw.choices(PLAIN, k=3) for _ in range(60)]
        if odd:
            draw.choice(rows[25:])[draw.randrange(3)] = odd
        name = write(draw.choice(["\n", "\r\n", "\r"]).join(["a,b,c", *map(",".join, rows)]))
        monkeypatch.setattr(delimited, "plain_cells", counting)
        quick = read(name)
        monkeypatch.setattr(delimited, "plain_cells", lambda *_: None)
        assert quick == read(name)
        refused += bool(quick[1])
    assert sum(each is not None for each in taken) > 20 and 0 < refused < 40


@pytest.mark.filterwarnings("ignore")
def test_numbers_parsed_by_arrow_give_the_same_rows_copies_and_errors(monkeypatch, loaded):
    draw, parse, taken, refused = random.Random(0), delimited.typed_columns, [], 0
    rows = [f"{i / 7},{i % 9},{'pq'[i % 2]},{i % 3}" for i in range(60)]
    schema = loaded(write("\n".join(["a,b,c,label", *rows]))).info.schema_
    numbers = ["1.50", "-2", " 3", "4 ", "007", "", "NA", "1.234", "+1", ".5", "5.", "1E3"]
    odd = ["nan", "-nan", "inf", "1e999", "1e39", "0x1", "1_0", "1d2", "5%", "true", "a", *ODD]
    monkeypatch.setattr(layout, "_CHUNK_CELLS", 20)

    def counting(*arguments):
        taken.append(parse(*arguments))
        return taken[-1]

    def found(name):
        try:
            batches = stream(schema, name, other_rows=True, verbatim=["B"])
            return [(each.x.tolist(), each.column("b").to_pylist()) for each in batches]
        except InputError as error:
            return str(error)

    for cell in [None, *odd] * 2:
        rows = [[*draw.choices(numbers, k=2), draw.choice(["p", " q", "", "1"])] for _ in range(60)]
        if cell:
            draw.choice(rows[25:])[0] = cell
        name = write(draw.choice(["\n", "\r\n", "\r"]).join(["a,b,c", *map(",".join, rows)]))
        monkeypatch.setattr(delimited, "typed_columns", counting)
        quick = found(name)
        monkeypatch.setattr(delimited, "typed_columns", lambda *_: None)
        assert quick == found(name), cell
        refused += isinstance(quick, str)
    assert sum(each is not None for each in taken) > 100 and 0 < refused < 40


def test_a_late_error_names_its_row(monkeypatch):
    monkeypatch.setattr(layout, "_CHUNK_CELLS", 20)
    assert "row 103:" in read(write("a,b\n\n" + "1,2\n" * 100 + "3\n"))[1]


def test_words_and_dates_are_flagged_as_each_cell_alone_would_be():
    parts = ["u", "E", "5", "-", " ", "\n", "NA", "n/a", "Null", "TRUE", "Inf", "inity", "\\N", "é"]
    parts += ["May 3, 2020", "2020-01-02", "T10:30", " 10:30", "Z", "$", "(", ")"]
    draw = random.Random(0)
    texts = ["".join(draw.choices(parts, k=draw.randint(1, 3))) for _ in range(5000)]
    table, (values, flags) = from_cells(texts, 1), zip(*map(cells.parse, texts), strict=True)
    assert table.flags.ravel().tolist() == list(flags)
    np.testing.assert_array_equal(table.values.ravel(), values)


def test_the_files_of_a_folder_may_differ_in_their_delimiter(loaded):
    for number, delimiter in enumerate(",;,;\t"):
        rows = [[number + row / 8, row * row % 7, "ab"[row % 2]] for row in range(20)]
        write(as_csv([["u", "v", "label"], *rows], delimiter=delimiter), f"all/{number}.csv")
    assert loaded("all").samples.x.shape == (100, 2)


@pytest.mark.parametrize("delimiter", [",", "\t"])
def test_tables_are_written_as_the_csv_module_writes_them(delimiter):
    columns = {
        'te,"xt': ["a,b", 'c"d', "e\nf", "g\th", None],
        "id": [12345678901.0, 1.0, None, -0.5, 1e-7],
        "whole": [1, None, -3, 2**62, 0],
        "flag": [True, False, None, True, True],
        "list": [[1, 2], [], None, [3], [4]],
    }
    tables = [pa.table(columns).slice(0, 0), *[pa.table(columns)] * 2]
    assert write_csv(Path("t.csv"), list(columns), tables, delimiter) == 10
    rows = [list(columns), *[*zip(*columns.values(), strict=True)] * 2]
    assert Path("t.csv").read_bytes().decode() == as_csv(rows, delimiter=delimiter)


def test_signs_stay_as_they_are_and_formulas_stay_text():
    plain = ["+", "-", "--", "+/-", "=", "-1.5", "007", "a=b", "a\r=1+1", ""]
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "-cmd|x!A0", "\t=1", "+\n=1"]
    write_csv(Path("t.csv"), ["=a"], [pa.table({"=a": plain + formulas})])
    with Path("t.csv").open(newline="") as file:
        found = [cell for [cell] in csv.reader(file)]
    assert found == ["'=a", *plain, *(f"'{cell}" for cell in formulas)]


def test_valid_utf_8_is_never_read_as_windows_1252(loaded):
    rows = "".join(f"{i % 7},\N{MINUS SIGN}{i % 5}.5,{'ab'[i % 2]}\n" for i in range(900))
    assert loaded(write(f"x,y,label\n{rows}")).samples.x[:, 1].max() == -0.5
