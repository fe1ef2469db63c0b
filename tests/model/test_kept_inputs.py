"""A model that keeps some inputs names them, draws them, and needs no others."""

import hashlib
import re

import numpy as np
import pandas as pd
import pytest
from support import launch_of, new_record, settings, trial

import dctppdc
from dctppdc import data
from dctppdc.cli import commands as cli
from dctppdc.core.trial import run_trial
from dctppdc.data.typical import typical
from dctppdc.errors import InputError
from dctppdc.model.c import header
from dctppdc.model.export import export
from dctppdc.program import storage
from dctppdc.report import outputs
from dctppdc.results.kept import kept_by
from dctppdc.results.packing import pack
from dctppdc.results.recommendation import recommend

MARKUP = "<img src=x onerror=alert(1)>"
ROWS = 240


def swept(folder, source, chosen, **options):
    """The record of one real trial, and its model."""
    loaded = data.load(data.DataSpec(source=source, **options), folder, 0, folds=3)
    record = new_record(folder / "results")
    launch = launch_of(record.spec, loaded)
    if loaded.samples.kind != "table":
        launch = launch.model_copy(update={"typical": pack(typical(loaded.samples))})
    record.append(launch)
    chosen |= {"epochs": 40, "learning_rate": 0.03}
    result = run_trial(chosen, loaded.samples.dataset(), 0)
    record.weights(0).parent.mkdir()
    record.weights(0).write_bytes(content := storage.dump(result.program))
    arrays = {"kept": result.program.kept, "kept_in_folds": result.kept_in_folds}
    arrays["errors"] = result.scored.errors
    found = {name: pack(array) for name, array in arrays.items() if array is not None}
    found |= {"metrics": result.metrics, "digest": hashlib.sha256(content).hexdigest()}
    record.append(trial(0, 0, 0, settings=chosen, **found))
    export(record, 0, folder / "model")
    return record, dctppdc.load(folder / "model")


@pytest.fixture
def table(work):
    """The class follows from a text column and from where a column of numbers is empty."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(ROWS, 6)).round(3)).add_prefix("n")
    frame.insert(1, "idle", random.choice(["p", "q", "r"], ROWS))
    frame.insert(4, MARKUP, random.choice(["a", "b", "c", "d"], ROWS))
    frame.loc[random.random(ROWS) < 0.4, "n4"] = np.nan
    frame["label"] = np.where(frame.n4.isna(), "gap", np.where(frame[MARKUP] < "c", "ab", "cd"))
    frame.to_csv("all.csv", index=False)
    return frame


def test_a_table_needs_only_the_named_columns(table, work):
    record, model = swept(work, "all.csv", settings("select", code_width=2))
    answer = recommend(record)
    assert answer.inputs == [MARKUP, "n4"] and answer.steadiness == {MARKUP: 1, "n4": 1}
    assert (answer.metrics["inputs"], answer.metrics["features"]) == (2, 6)
    assert any("only 2 of the 8 columns" in s and "Every fold" in s for s in answer.summary)
    few = table[answer.inputs]
    for given in (table, table.assign(n0="broken"), few, few.iloc[:, ::-1], few.to_numpy()):
        assert (model.predict(given) == table.label).all()
    assert (model.compress(few) == model.compress(table)).all()
    with pytest.raises(InputError, match="lacks 'n4';"):
        model.predict(table.drop(columns=["n4", "n0"]))

    few.to_csv("few.csv", index=False)
    assert cli.main(["compress", "model", "few.csv", "-o", "codes.parquet"]) == 0
    assert cli.main(["decompress", "model", "codes.parquet", "-o", "back.csv"]) == 0
    pd.testing.assert_frame_equal(pd.read_csv("back.csv"), few, atol=1e-5)

    from dctppdc.serving import _Served

    assert _Served("model").predict(few.to_dict("records")).tolist() == table.label.tolist()


def test_a_small_code_is_said_to_need_every_column(table, work):
    answer = recommend(swept(work, "all.csv", settings("pca"))[0])
    assert answer.inputs is None and answer.steadiness is None
    assert any("still needs every column" in sentence for sentence in answer.summary)


def marked(shape, *places):
    """Noise, but for places that each give one bit of the class."""
    x, y = np.random.default_rng(0).integers(99, size=(ROWS, *shape)), np.arange(ROWS) % 4
    for bit, place in enumerate(places):
        x[(y >> bit & 1 == 1, *place)] += 150
    return x.astype(np.uint8), y


@pytest.mark.parametrize("options", [{}, {"ignore": ["column1"]}])
def test_an_arrays_columns_are_named_by_the_indices_that_numpy_takes(work, options):
    x, y = marked((12,), (2,), (10,))
    np.savez("all.npz", x=x, y=y)
    record, model = swept(work, "all.npz", settings("select", code_width=2), **options)
    answer = recommend(record)
    assert answer.inputs == sorted(answer.steadiness, key=len) == ["column 2", "column 10"]
    assert re.findall(r'x\[\d\]  "(.*?)"', header.text(model, work / "m.h")) == answer.inputs
    few = x[:, [int(name.split()[1]) for name in answer.inputs]]
    # A served model's signature has the schema's names.
    served = pd.DataFrame(few, columns=kept_by(record.trials[0], record).columns)
    assert list(served) == ["column3", "column11"]
    for given in (x, few, pd.DataFrame(few, columns=answer.inputs), served.iloc[:, ::-1]):
        assert (model.predict(given) == y).all()


@pytest.mark.parametrize("delimiter", [",", " "])
def test_a_file_without_a_header_keeps_the_names_that_its_options_take(work, delimiter):
    np.savetxt("all.txt", np.column_stack(marked((12,), (2,), (10,))), "%d", delimiter)
    record, _ = swept(work, "all.txt", settings("select", code_width=2))
    assert recommend(record).inputs == ["column3", "column11"]


def test_an_image_needs_only_the_kept_pixels(work, page):
    x, y = marked((3, 6, 9), (0, 1, 7), (2, 4, 2))
    np.savez("all.npz", x=x, y=y)
    record, model = swept(work, "all.npz", settings("select", code_width=2))
    assert recommend(record).inputs == ["pixel (1, 7)", "pixel (4, 2)"]
    assert (model.predict(x[:, :, [1, 4], [7, 2]].reshape(ROWS, 6)) == y).all()

    outputs.write(record)
    page.goto((record.folder / "report.html").as_uri())
    image = page.locator("#inputs svg").bounding_box()
    mark = page.locator("#inputs rect", has_text="pixel (4, 2)").bounding_box()
    assert (mark["y"] - image["y"]) / image["height"] == pytest.approx(4 / 6, abs=0.01)
    assert (mark["x"] - image["x"]) / image["width"] == pytest.approx(2 / 9, abs=0.01)


def test_interleaved_signals_need_only_the_columns_of_the_kept_samples(work):
    x, y = marked((12, 2), (3, 1), (10, 0))
    names = [f"{channel}{time}" for time in range(12) for channel in "uv"]
    frame = pd.DataFrame(x.reshape(ROWS, -1), columns=names)
    frame.assign(label=y).to_csv("all.csv", index=False)
    record, model = swept(work, "all.csv", settings("select", code_width=2), kind="signal")
    assert recommend(record).inputs == ["v3", "u10"]
    for given in (frame, frame[["u10", "v3"]], frame[["v3", "u10"]].to_numpy()):
        assert (model.predict(given) == y).all()


def test_the_report_lists_a_tables_columns_as_text(table, work, page):
    record, _ = swept(work, "all.csv", settings("select", code_width=2))
    outputs.write(record)
    page.goto((record.folder / "report.html").as_uri())
    assert sorted(page.locator("#inputs li b").all_text_contents()) == [MARKUP, "n4"]
    assert page.locator("#inputs li span").all_text_contents() == ["in 100% of folds"] * 2
