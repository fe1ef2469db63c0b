"""A row's features depend on that row and the schema alone, whatever carries it."""

import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from PIL import Image
from table_files import as_csv, workbook, write

from dctppdc import serving
from dctppdc.data import Arrays, Schema, encode, load, write_decoded
from dctppdc.data.tables import cells
from dctppdc.data.tables.table import from_cells
from dctppdc.errors import InputError
from dctppdc.results import migration

quick = settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
HEADER, WARDS = ["dose", "tick", "ward"], ["01", "1", "A1", "NA", "None", "Mb", "MB", "a b"]
TRAIN = [[i * 37 % 41 / 8, [1.0, None][i % 3 == 0], [*WARDS, None][i % 9]] for i in range(90)]
ROW = st.tuples(
    st.integers(-9999, 9999).map(lambda n: n / 1000),
    st.sampled_from([1.0, None]),
    st.sampled_from([*WARDS, None]),
)


def written(rows, mark):
    def text(cell):
        return f"{cell:.3f}".replace(".", mark) if isinstance(cell, float) else cell

    return as_csv([map(text, row) for row in rows], delimiter="," if mark == "." else ";")


@quick
@given(rows=st.lists(ROW, min_size=1, max_size=5), mark=st.sampled_from(".,"))
def test_a_row_reads_alike_alone_in_a_batch_and_from_anywhere(rows, mark, loaded, streamed):
    labelled = [[*HEADER, "label"], *([*row, i % 2] for i, row in enumerate(TRAIN))]
    schema = loaded(write(written(labelled, mark), "train.csv")).info.schema_
    schema = Schema.model_validate_json(schema.model_dump_json())
    wards = schema.columns[2].categories
    expected = np.float32([[d, 1, not t, *(w == c for c in wards), not w] for d, t, w in rows])
    for part in (slice(None), *(slice(i, i + 1) for i in range(len(rows)))):
        frame = pd.DataFrame(rows[part], columns=HEADER)
        frame.to_parquet("new.parquet")
        workbook(
            "new.xlsx",
            {"s": [HEADER, *([c if c is not None else "" for c in r] for r in rows[part])]},
        )
        files = [write(written([HEADER, *rows[part]], m), f"{i}.csv") for i, m in enumerate(".,")]
        request = serving._rows(frame.to_dict("records"))
        for path in (*files, "new.parquet", "new.xlsx"):
            np.testing.assert_array_equal(streamed(schema, path), expected[part], path)
        for data in (frame, frame.to_dict("list"), pa.table(frame), rows[part], request):
            np.testing.assert_array_equal(encode(schema, data), expected[part])


@quick
@given(
    peaks=st.lists(st.sampled_from([0, 0.7, 1.5, 3, 100]), min_size=1, max_size=4),
    whole=st.booleans(),
)
def test_an_image_reads_alike_alone_and_in_a_batch(peaks, whole, streamed):
    train = np.random.default_rng(0).random((30, 5, 6)) * 100
    schema = load(
        Arrays(train.round() if whole else train, np.arange(30) % 2), Path(), 0
    ).info.schema_
    x = train[: len(peaks)] / 100 * np.reshape(peaks, (-1, 1, 1))
    # Only a model of whole numbers takes fractions up to 1 to be divided already.
    expected = np.stack([row if whole and row.max() < 1.75 else row / 255 for row in x])[:, None]
    for part in (slice(None), *(slice(i, i + 1) for i in range(len(x)))):
        np.save("new.npy", x[part])
        write(as_csv(x[part].reshape(-1, 30).tolist()))
        for rows in (
            encode(schema, x[part]),
            streamed(schema, "new.npy"),
            streamed(schema, "t.csv"),
        ):
            np.testing.assert_allclose(rows, expected[part], rtol=1e-6)
    write_decoded(schema, [expected / 255], Path("dim.npy"))
    np.testing.assert_allclose(streamed(schema, "dim.npy"), expected / 255, rtol=1e-5)


def test_an_image_file_reads_alike_alone_and_in_a_folder(loaded, streamed):
    for i in range(12):
        Path(f"d/{i % 2}").mkdir(parents=True, exist_ok=True)
        values = np.random.default_rng(i).integers(0, [4000, 2, 30][i % 3], (5 + i % 2, 6))
        Image.fromarray(values.astype(np.uint16)).save(f"d/{i % 2}/{i}.png")
    schema = loaded("d", size=5).info.schema_
    alone = [streamed(schema, path) for path in sorted(Path("d").glob("*/*"))]
    np.testing.assert_array_equal(np.concatenate(alone), streamed(schema, "d"))


@given(
    st.lists(st.text("0123456789", max_size=4) | st.sampled_from([*".,-+", "e-0", "e"]), max_size=6)
)
@example(["1e-01000"])
@example(["9" * 400])
def test_the_quick_path_parses_a_cell_as_the_general_one_does(parts):
    text = "".join(parts)
    table, (value, flags) = from_cells([text], 1), cells.parse(text)
    np.testing.assert_equal((table.values[0, 0], table.flags[0, 0]), (value, flags))


@pytest.mark.parametrize(
    ("trained", "value"),
    [("{},5", 2.5), ("{}.000,5", 2500), ("{}000", 2500), ("{}000,5", None)],
)
def test_the_training_rows_decide_a_mark_that_could_be_either(trained, value, loaded, streamed):
    rows = [[trained.format(1 + i * 7 % 9), f"{i % 7},5", i % 2] for i in range(40)]
    schema = loaded(write(as_csv([["a", "b", "y"], *rows], delimiter="\t"))).info.schema_
    for others in ("", "1,25\t1\n", "1.25\t1\n"):
        write(f"a\tb\n2.500\t1\n{others}")
        if value is None:
            with pytest.raises(InputError, match=r"row 2: '2\.500' .* decimal or a thousands"):
                streamed(schema, "t.csv")
        else:
            assert streamed(schema, "t.csv")[0, 0] == value


def test_a_german_export_of_english_data_reads_the_same(loaded, streamed):
    rows = [[1000 + i * 7919 % 9973, i * 37 % 41 / 8, i % 2] for i in range(40)]
    schema = loaded(write(as_csv([["n", "dose", "y"], *rows]))).info.schema_
    assert streamed(schema, write("n;dose\n2.500;1,125\n")).tolist() == [[2500, 1.125]]


def test_a_workbooks_numbers_are_real_and_equal_its_export(loaded, streamed):
    rows = [[1.046 + i % 7, i % 9 / 100, "ab"[i % 2]] for i in range(40)]
    workbook("t.xlsx", {"s": [["a", "share", "label"], *rows]})
    schema = loaded("t.xlsx", decimal=",").info.schema_
    expected = np.float32([row[:2] for row in rows])
    np.testing.assert_array_equal(streamed(schema, "t.xlsx"), expected)
    write(
        as_csv([["a", "share"], *([f"{a:.3f}".replace(".", ","), f"{b:.0%}"] for a, b, _ in rows)])
    )
    np.testing.assert_array_equal(streamed(schema, "t.csv"), expected)


def test_a_schema_of_format_1_keeps_its_rules(streamed):
    columns = [{"name": "a", "fill": 7.0}, {"name": "b", "fill": "x", "categories": ["x", "y"]}]
    stored = {
        "shape": [3],
        "classes": [0, 1],
        "columns": columns,
        "header": ["a", "b"],
        "named": True,
    }
    write("a;b\n12%;Y\n1.234;\n2,5;x\n;y\n")
    model = migration.manifest({"format": 2, "schema": stored | {"pixels": None}, "settings": {}})
    rows = streamed(Schema.model_validate(model["schema"]), "t.csv")
    assert rows.tolist() == [[12, 0, 1], [1234, 1, 0], [2.5, 1, 0], [7, 0, 1]]


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y %H:%M", "%d %b %Y", None])
def test_dates_are_left_out_in_every_form(form):
    days = [datetime.datetime(2020, 1, 1 + i % 5) for i in range(40)]
    x = {"day": [day.strftime(form) for day in days] if form else days, "a": np.sin(np.arange(40))}
    info = load(Arrays(x, np.arange(40) % 2), Path(), 0).info
    assert info.schema_.shape == (1,)
    assert "Left out 'day': dates" in info.notes[0]


def test_one_reversed_row_has_plain_strides():
    for x in (
        np.sin(np.arange(90, dtype="f4")).reshape(30, 3),
        np.arange(240, dtype="u1").reshape(30, 2, 4),
    ):
        schema = load(Arrays(x, np.arange(30) % 2), Path(), 0).info.schema_
        assert min(encode(schema, x[:1][::-1]).strides) > 0


def test_a_request_cannot_name_a_file(monkeypatch):
    monkeypatch.setattr("dctppdc.load", lambda path: None)
    with pytest.raises(Exception, match="not text or a path"):
        serving._Served("model").predict("t.csv")


@pytest.mark.parametrize("rows", [1, 2])
def test_a_gap_among_whole_number_categories_stays_one_in_a_short_frame(rows):
    grades = pd.Categorical([None, *np.arange(29) % 3])
    frame = pd.DataFrame({"a": np.arange(30) % 5, "b": np.arange(30) % 7, "grade": grades})
    schema = load(Arrays(frame, np.arange(30) % 2), Path(), 0).info.schema_
    assert encode(schema, frame[:rows]).tolist() == [[0, 0, 0, 0, 0, 1], [1, 1, 1, 0, 0, 0]][:rows]
