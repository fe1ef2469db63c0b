"""The columns that `predict` writes."""

import csv
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dctppdc

IDS = ["007", "1,50", "NA", "", "1e3", 'say "é"', "-", "=1+1"]


def read(path, delimiter=","):
    with Path(path).open(newline="", encoding="utf-8-sig") as file:
        header, *rows = csv.reader(file, delimiter=delimiter)
    return dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))


@pytest.fixture
def new(command):
    """new.csv has semicolons, decimal commas and some more columns."""
    columns = {name: cells[: len(IDS)] for name, cells in read("patients.csv", ";").items()}
    columns |= {"Key": IDS, "price": ["1,50"] * len(IDS), "Prediction": IDS}
    with Path("new.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=";").writerows([columns, *zip(*columns.values(), strict=True)])
    return columns


def test_probabilities_follow_the_models_classes(command):
    command("predict models/wine wine --probabilities -o p.csv")
    model, written = dctppdc.load("models/wine"), read("p.csv")
    assert list(written) == ["prediction", *(f"probability_{name}" for name in model.classes)]
    predicted, found = written.pop("prediction"), np.array([*written.values()], float).T
    np.testing.assert_array_equal(found, model.predict_proba("wine"))
    assert predicted == model.classes[found.argmax(1)].astype(str).tolist()
    assert predicted == read("outputs/wine.csv")["prediction"]


def test_copied_cells_are_as_the_input_had_them(command, new):
    features = [column.name for column in dctppdc.load("models/table-2").schema.columns]
    copy = [word for name in ("key", "price", *features) for word in ("--copy", name)]
    for out in ("p.parquet", "p.csv"):
        command("predict models/table-2 new.csv -o", out, *copy)
    text, exact = read("p.csv"), pq.read_table("p.parquet").to_pydict()
    assert list(text) == list(exact) == ["key", "price", *features, "prediction"]
    assert exact["key"] == IDS and text["key"] == [*IDS[:-1], "'=1+1"]
    for name in ("price", *features):
        assert text[name] == exact[name] == new[name]
    command("predict models/table-2 new.csv -o p.csv")
    assert read("p.csv") == {"prediction": text["prediction"]}


def test_columns_beside_images_are_copied_with_their_types(command):
    paths = sorted(Path("swatches").rglob("*.png"))
    images = [{"bytes": path.read_bytes(), "path": str(path)} for path in paths]
    weights = pa.array([0.1] * len(paths), pa.float32())
    table = pa.table({"image": images, "id": range(len(paths)), "weight": weights})
    pq.write_table(table, "images.parquet")
    for out in ("p.csv", "p.parquet"):
        command("predict models/colour-0 images.parquet --copy id --copy weight -o", out)
    assert pq.read_table("p.parquet", columns=["id", "weight"]) == table.drop_columns("image")
    assert set(read("p.csv")["weight"]) == {"0.1"}
    assert read("p.csv")["file"] == [*map(str, paths)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("models/table-2 new.csv --copy prize", "no such column; the nearest are price"),
        ("models/table-2 new.csv --copy Prediction", "has a column of that name"),
        ("models/grey-5 digits.npz --copy id", "has no columns"),
        ("models/colour-0 swatches --copy id", "has no columns"),
    ],
)
def test_a_column_that_cannot_be_copied_is_refused(command, new, line, message):
    before = set(Path().iterdir())
    assert message in command(f"predict {line} -o out/p.csv", status=2).err
    assert set(Path().iterdir()) == before
