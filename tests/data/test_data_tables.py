import gzip
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from table_files import as_csv, workbook, write

from dctppdc.data import DataInfo, encode, write_decoded
from dctppdc.data.readers import layout
from dctppdc.errors import InputError

HEADER = ["weight", "income", "city", "kind"]
ROWS = [
    [
        f"{(i * 37 % 41 - 9) / 4:.2f}",
        str(i * 7919 % 9973 + 500),
        ["Oslo", "Zürich"][i % 3 > 0],
        "ab"[i % 2],
    ]
    for i in range(40)
]
EXPECTED = np.array([[r[0], r[1], r[2] == "Oslo", r[2] != "Oslo"] for r in ROWS], object).astype(
    "f4"
)


def table(rows=(HEADER, *ROWS), **dialect):
    return as_csv(rows, **dialect)


def rewritten(column, change, **dialect):
    rows = [[*r[:column], change(r[column]), *r[column + 1 :]] for r in ROWS]
    return table([HEADER, *rows], **dialect)


def with_cell(row, column, value):
    rows = [list(r) for r in ROWS]
    rows[row][column] = value
    return table([HEADER, *rows])


def with_column(name, values):
    return table([[name, *HEADER], *([v, *r] for v, r in zip(values, ROWS, strict=True))])


GERMAN = [[r[0].replace(".", ","), f"{int(r[1]):,}".replace(",", "."), *r[2:]] for r in ROWS]
FORMS = {
    "clean": table(),
    "tabs": table(delimiter="\t"),
    "german": table([HEADER, *GERMAN], delimiter=";"),
    "quoted decimal commas": rewritten(0, lambda cell: cell.replace(".", ",")),
    "thousands and currency": rewritten(1, lambda cell: f"${int(cell):,}"),
    "accounting": rewritten(0, lambda cell: f"({cell[1:]})" if "-" in cell else cell),
    "bom and crlf": table(lineterminator="\r\n").encode("utf-8-sig"),
    "utf-16": table(delimiter="\t").encode("utf-16"),
    "windows-1252": table(delimiter=";").encode("cp1252"),
    "empty rows": table([[], HEADER, [], *ROWS[:9], [""] * 4, ["  "], *ROWS[9:], [], []]),
    "title": table([["Survey", " 2024"], [], HEADER, *ROWS]),
    "title of three cells": table([["Survey", "of", "2024"], HEADER, *ROWS]),
    "padded title": table([["Survey", "", "", ""], [""] * 4, HEADER, *ROWS]),
    "trailing delimiter": table().replace("\n", ",\n"),
    "decomposed accents": table().replace("ü", "u\u0308"),
    "spaces": table().replace(",", ", "),
    "space-separated": table(delimiter=" "),
    "aligned": "".join(f"{a:>9} {b:>9} {c:>9}  {d:<6}\n" for a, b, c, d in (HEADER, *ROWS)),
    "row names": table([HEADER, *([i + 1, *row] for i, row in enumerate(ROWS))]),
    "delimiter after the rows alone": table([HEADER, *([*row, ""] for row in ROWS)]),
    "other case": table().replace("Oslo", "OSLO", 2),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_like_the_clean_file(form, loaded, streamed):
    info = loaded(write(FORMS[form])).info
    assert info.fingerprint == loaded(write(table(), "clean.csv")).info.fingerprint
    assert info.schema_.columns[2].categories == ("Oslo", "Zürich")
    np.testing.assert_array_equal(streamed(info.schema_, "t.csv"), EXPECTED)


@pytest.mark.parametrize(
    "last", [["1", "2", "", "Total"], [*EXPECTED[:, :2].sum(0), "all", "both"]]
)
def test_a_last_row_of_totals_is_left_out(last, loaded):
    info = loaded(write(table([HEADER, *ROWS, last]))).info
    assert info.fingerprint == loaded(write(table())).info.fingerprint
    assert "holds totals" in info.notes[0]


def test_other_formats_read_like_the_clean_file(loaded):
    typed = [[float(row[0]), int(row[1]), *row[2:]] for row in ROWS]
    workbook("t.xlsx", {"Notes": [["Read me"]], "Rows": [["Survey"], HEADER, *typed]})
    weight, income, city, kind = zip(*ROWS, strict=True)
    columns = [
        list(map(float, weight)),
        list(map(int, income)),
        pa.array(city).dictionary_encode(),
        kind,
    ]
    pq.write_table(pa.table(columns, HEADER), "t.parquet")
    write(gzip.compress(table().encode()), "t.csv.gz")
    clean = loaded(write(table())).info.fingerprint
    kinds = ["numeric", "integer", "string", "{a,b}"]
    attributes = "".join(f"@attribute {n} {k}\n" for n, k in zip(HEADER, kinds, strict=True))
    write(f"% A comment\n@relation t\n{attributes}@data\n{table(ROWS)}", "t.arff")
    for name in ("t.xlsx", "t.parquet", "t.csv.gz", "t.arff", write(table(), "t.anything")):
        assert loaded(name).info.fingerprint == clean
    with pytest.raises(InputError, match="no sheet 'Data'; use 'Notes', 'Rows'"):
        loaded("t.xlsx", sheet="Data")


def test_a_file_of_many_blocks_keeps_its_rows_and_their_numbers(loaded, streamed, monkeypatch):
    monkeypatch.setattr(layout, "_CHUNK_CELLS", 30)
    schema = loaded(write(FORMS["german"])).info.schema_
    np.testing.assert_array_equal(streamed(schema, "t.csv"), EXPECTED)
    with pytest.raises(InputError, match="row 37: 'oops'"):
        loaded(write(with_cell(35, 0, "oops")))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (with_cell(3, 0, "inf"), {}, "row 5: 'inf' in column 'weight' is infinite"),
        (with_cell(3, 0, "1e39"), {}, "row 5: '1e39' in column 'weight' is infinite or too large"),
        (
            with_cell(3, 1, "#DIV/0!").replace("\n", "\n\n", 1),
            {},
            "row 6: '#DIV/0!' in column 'income'",
        ),
        (table([HEADER, *ROWS[:20], ["1", "2"], *ROWS[20:]]), {}, "row 22: '1,2' has 2 cells"),
        (table([HEADER[1:], *ROWS]), {}, "row 2: .* has 4 cells, but the table has 3"),
        (table().replace(",b\n", ',"b\n', 1), {}, "row 3: .* check its quotes"),
        (table([["n", "kind"], *([f"{int(r[1]):,}", r[3]] for r in ROWS)]), {}, "set `decimal`"),
        (rewritten(3, lambda cell: "a"), {}, "column 'kind', has only one class"),
        (table(), {"label": "weight"}, "column 'weight', .* continuous"),
        (table(), {"label": "knd"}, "did you mean 'kind'"),
        (table(), {"ignore": HEADER[:3]}, "no usable feature"),
        (table(), {"size": 8}, "`size` does not apply"),
        (table([["a", "a", "b", "c"], *ROWS]), {}, "several columns named 'a'"),
        (table(delimiter=":"), {}, "only one column.*`delimiter`"),
        (table([HEADER]), {}, "has no rows"),
        ("", {}, "is empty"),
        (bytes(range(256)), {}, "t.csv"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) and "\n" not in value else "",
)
def test_a_fault_is_named(content, options, message, loaded):
    with pytest.raises(InputError, match=message):
        loaded(write(content), **options)


def test_the_decimal_option_settles_doubt_but_not_against_a_later_file(loaded, streamed):
    write(table([["n", "kind"], *([f"1,{i * 7 % 40:03}", "ab"[i % 2]] for i in range(40))]))
    assert loaded("t.csv", decimal=".", keep="n").samples.dataset().train.x.min() >= 1000
    schema = loaded("t.csv", decimal=",").info.schema_
    assert streamed(schema, "t.csv").max() == np.float32(1.039)
    assert streamed(schema, write("n\n1.125\n2.5\n", "new.csv")).tolist() == [[1.125], [2.5]]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("PatientID", [i * 17 % 13 for i in range(40)]),
        ("", range(40)),
        ("n", range(400, 0, -10)),
        ("n", [i % 20 for i in range(40)]),
        ("n", [i * 17 % 40 for i in range(40)]),
        ("name", [f"person {i}" for i in range(40)]),
        ("site", [7] * 40),
    ],
)
def test_ids_and_constants_are_left_out_unless_kept(name, values, loaded):
    info = loaded(write(with_column(name, values))).info
    assert info.schema_.shape == (4,)
    assert any(f"Left out {name or 'column1'!r}" in note for note in info.notes)
    assert loaded("t.csv", keep=name or "column1").info.schema_.shape > (4,)


def test_columns_that_may_leak_the_label_are_pointed_out(loaded):
    notes = " ".join(loaded(write(with_column("code", [3, 8] * 20))).info.notes)
    assert "serial" not in notes
    serial = with_column("Cell", [207_800_000 + i * 7919 % 9973 for i in range(40)])
    assert "any ids: 'Cell'." in " ".join(loaded(write(serial)).info.notes)
    assert "Left out 'code': this gives the class away" in notes


def test_fills_and_categories_come_from_the_training_rows_alone(loaded):
    write(table([HEADER, *[["9", "", "Rome", "a"], ["NA", "9", "", "b"]] * 50]), "test.csv")
    result = loaded(write(table()), test="test.csv")
    train, test = result.samples.dataset().train.x, result.samples.dataset().test.x
    medians = np.median(train, axis=0)
    np.testing.assert_array_equal(test[:2], [[9, medians[1], 0, 0], [medians[0], 9, 0, 0]])
    assert any("city=Rome" in note for note in result.info.notes)


def test_labels_are_typed_and_gaps_left_out(loaded):
    def classes(*labels):
        rows = [[*row[:3], labels[i % len(labels)]] for i, row in enumerate(ROWS)]
        info = loaded(write(table([HEADER, *rows]))).info
        assert DataInfo.model_validate_json(info.model_dump_json()) == info
        return info.schema_.classes, sum(info.rows.values())

    assert classes("10", "2.0", "2", "NA") == ([2, 10], 30)
    assert classes("007", "7") == (["007", "7"], 40)
    assert classes("yes", "yes", "YES.", "none", "") == (["none", "yes"], 32)
    assert classes("a", "A") == (["A", "a"], 40)


def test_a_table_per_class_without_header(loaded, streamed):
    for kind in "ab":
        write(
            table([row[:2] for row in ROWS if row[3] == kind]).replace("-2.25", "NA"),
            f"d/{kind}.csv",
        )
    write("notes", "d/README.txt")
    info = loaded("d").info
    assert (info.schema_.classes, sum(info.rows.values())) == (["a", "b"], 40)
    assert streamed(info.schema_, write("1,2\n")).tolist() == [[1, 0, 2]]


def test_without_a_header_columns_match_by_position(loaded, streamed):
    schema = loaded(write(table([row[::-1] for row in ROWS])), label="column1").info.schema_
    unlabelled = write(table([row[2::-1] for row in ROWS]), "new.csv")
    np.testing.assert_array_equal(streamed(schema, unlabelled), EXPECTED[:, [2, 3, 1, 0]])
    with pytest.raises(InputError, match="has 2 columns, but the model takes 3"):
        streamed(schema, write("1,2\n3,4\n"))


def test_text_alone_without_a_header_loses_no_row(loaded, streamed):
    rows = [["xyz"[i % 3], "uv"[i % 5 > 1], ["target", "other"][i % 2]] for i in range(30)]
    info = loaded(write(table(rows, delimiter=" ")), delimiter=" ").info
    assert sum(info.rows.values()) == 30
    assert len(streamed(info.schema_, write("x u\ny v\n"))) == 2


def test_a_folder_of_splits_with_an_unlabelled_test_file(loaded):
    write(table(), "d/train.csv")
    write(table([row[::-1] for row in (HEADER, *ROWS[:6])]), "d/val.csv")
    write(table([row[:3] for row in (HEADER, *ROWS)]), "d/test.csv")
    write("id,kind\n1,a\n", "d/sample_submission.csv")
    result = loaded("d")
    assert result.info.rows == {"train": 34, "validation": 6, "test": 0}
    np.testing.assert_array_equal(result.samples.dataset().validation.x, EXPECTED[:6])
    with pytest.raises(InputError, match="has no labels"):
        loaded("d/train.csv", test="d/test.csv")


def test_new_input_is_matched_by_name(loaded):
    import pandas as pd

    schema = loaded(write(table())).info.schema_
    columns = {"extra": [0], "City": ["oslo "], "income": [3], "weight": [1.5]}
    for data in (
        columns,
        pa.table(columns),
        pd.DataFrame(columns),
        [[1.5, 3, "Oslo"]],
        [[1.5, 3, 1, 0]],
    ):
        assert encode(schema, data).tolist() == [[1.5, 3, 1, 0]]
    with pytest.warns(UserWarning, match="city=Rome"):
        assert encode(schema, columns | {"City": ["Rome"]}).tolist() == [[1.5, 3, 0, 0]]
    assert encode(schema, pa.table(columns)[:0]).shape == (0, 4)
    with pytest.raises(InputError, match="column 'City' is neither a number nor text"):
        encode(schema, columns | {"City": [[1]]})
    with pytest.raises(InputError, match="lacks 'income'"):
        encode(schema, {"weight": [1], "city": ["Oslo"]})
    with pytest.raises(InputError, match="is infinite"):
        encode(schema, columns | {"weight": [np.inf]})


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".npy", ".npz"])
def test_decoded_rows_read_again(suffix, loaded, streamed):
    schema = loaded(write(table().replace("Oslo", "=Oslo").replace("income", "@in"))).info.schema_
    write_decoded(schema, np.split(EXPECTED, 4), Path("out" + suffix))
    np.testing.assert_array_equal(streamed(schema, "out" + suffix), EXPECTED)
    if suffix == ".csv":
        assert Path("out.csv").read_text("utf-8").split()[:2] == [
            "weight,'@in,city",
            "-2.25,500,'=Oslo",
        ]


def test_a_group_stays_in_one_split(loaded):
    result = loaded(write(with_column("ward", [f"w{i // 4}" for i in range(40)])), group="ward")
    ward = {income: i // 4 for i, income in enumerate(EXPECTED[:, 1])}
    data = result.samples.dataset()
    wards = [{ward[v] for v in split.x[:, 1]} for split in (data.train, data.validation, data.test)]
    assert sum(map(len, wards)) == 10


def test_a_flat_pixel_table(loaded, streamed):
    x = np.random.default_rng(0).integers(0, 256, (30, 12))
    write(
        table([["label", *(f"p{i}" for i in range(12))], *([i % 2, *r] for i, r in enumerate(x))])
    )
    schema = loaded("t.csv", shape=[3, 4]).info.schema_
    np.testing.assert_array_equal(
        streamed(schema, "t.csv"), x.reshape(30, 1, 3, 4).astype("u1"), strict=True
    )
    write_decoded(schema, [x.reshape(30, 1, 3, 4) / 256], Path("out.csv"))
    np.testing.assert_allclose(streamed(schema, "out.csv").reshape(30, 12), x / 256, atol=1e-6)
    with pytest.raises(InputError, match="takes 16 values, but a row has 12"):
        loaded("t.csv", shape=[4, 4])
