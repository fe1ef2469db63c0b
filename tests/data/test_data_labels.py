"""Files are samples, tables describe them, and an absurd reading is never a success."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from table_files import as_csv, write

from dctppdc.data import Arrays, encode, load, stream
from dctppdc.data.readers import labels as label_files
from dctppdc.errors import InputError

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(60, 3)).round(3), np.arange(60) % 3
NAMES = np.array(["cat", "dog", "owl"])


def classes_in_order(found):
    return np.array(found.info.schema_.classes)[found.samples.y[found.samples.position.argsort()]]


def images(names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(RANDOM.integers(0, 256, (4, 4), np.uint8)).save(name)


def gesture(label, rows=40):
    wave = np.sin(np.arange(rows)[:, None] / (3 + label) + RANDOM.random(2))
    return (wave + RANDOM.normal(0, 0.05, wave.shape)).round(3)


PATHS = [f"p{i // 20}/{i % 20:03}.png" for i in range(60)]


@pytest.mark.parametrize(
    "form", ["{}", "images/{}", "./{}", "/home/me/export/{}", "C:\\data\\{}", "bare"]
)
def test_paths_match_by_their_longest_common_end(loaded, form):
    images(f"images/{path}" for path in PATHS)
    keys = [path[:-4] if form == "bare" else form.format(path) for path in PATHS]
    keys = [key.replace("/", "\\") for key in keys] if "\\" in form else keys
    write(as_csv([["kind", "path"], *np.c_[NAMES[Y], keys][::-1]]), "truth.csv")
    assert classes_in_order(loaded("images", labels="truth.csv")).tolist() == NAMES[Y].tolist()


def test_an_ambiguous_path_is_refused(loaded):
    images(f"images/{path}" for path in PATHS)
    write(as_csv([["file", "label"], *([path[3:], "a"] for path in PATHS[:20])]), "truth.csv")
    with pytest.raises(InputError, match=r"'000\.png' could be any of 'p0/000', .*its folder"):
        loaded("images", labels="truth.csv")
    write(as_csv([["file", "label"], *np.c_[PATHS, Y], [PATHS[0], 2]]), "truth.csv")
    with pytest.raises(InputError, match=r"gives 'p0/000\.png' two labels"):
        loaded("images", labels="truth.csv")


@given(st.sets(st.integers(0, 59), min_size=1), st.sets(st.integers(0, 59), min_size=1))
def test_a_file_never_gets_the_row_of_one_that_is_missing(listed, present):
    listed, present = listed | {19, 59}, present | {19, 59}
    keys, files = [PATHS[i] for i in listed], [f"images/{PATHS[i]}" for i in present]
    rows, _ = label_files._by_path(keys, [""] * len(keys), files, "truth.csv")
    assert [keys[row] if row >= 0 else None for row in rows] == [
        PATHS[i] if i in listed else None for i in present
    ]


def test_a_table_among_the_files_gives_their_classes_and_groups(loaded):
    Path("s/audio").mkdir(parents=True)
    for i in range(60):
        tone = np.sin(np.arange(400) * (0.2 + i // 5 / 5) + i)
        soundfile.write(f"s/audio/{i:02}.wav", tone / 2 + RANDOM.normal(0, 0.01, 400), 4000)
    rows = [
        [f"{i:02}.wav", i // 5 % 4, i // 20, NAMES[i // 20], i // 5, "AB"[i % 2]] for i in range(60)
    ]
    write(
        as_csv([["filename", "fold", "target", "category", "src_file", "take"], *rows]),
        "s/meta.csv",
    )
    found = loaded("s")
    assert classes_in_order(found).tolist() == (np.arange(60) // 20).tolist()
    assert found.info.found["group"] == "src_file"
    named = loaded("s", label="category", group="fold")
    assert (named.info.schema_.classes, named.info.folds) == (NAMES.tolist(), 4)
    write(Path("s/meta.csv").read_text().replace("00.wav,0,0", "00.wav,0,1"), "s/meta.csv")
    assert classes_in_order(loaded("s"))[0] == 1


def test_one_hot_columns_are_the_class_in_each_split_and_in_a_table(loaded):
    for split, rows in (("train", range(45)), ("test", range(45, 60))):
        images(f"d/{split}/{i % 45:02}.png" for i in rows)
        lines = [
            f"{i % 45:02}.png, " + ", ".join(map(str, np.eye(3, dtype=int)[i // 2 % 3]))
            for i in rows
        ]
        write("\n".join(["filename, cat, dog, owl", *lines]), f"d/{split}/_classes.csv")
    assert classes_in_order(loaded("d")).tolist() == NAMES[np.arange(60) // 2 % 3].tolist()
    write(
        Path("d/train/_classes.csv").read_text().replace("1, 0, 0", "1, 1, 0", 1),
        "d/train/_classes.csv",
    )
    with pytest.raises(InputError, match="mark several of 'cat', 'dog', 'owl' in one row"):
        loaded("d")
    found = loaded(write(as_csv([[*"abc", *NAMES], *np.c_[X, np.eye(3)[Y]]])))
    assert classes_in_order(found).tolist() == NAMES[Y].tolist()
    np.testing.assert_array_equal(encode(found.info.schema_, X), np.float32(X))


def test_folders_stand_beside_a_table_that_is_no_list_of_classes(loaded):
    paths = [f"{NAMES[i // 20]}/{i:02}.png" for i in range(60)]
    images(f"d/{path}" for path in paths)
    write(as_csv([["file", "prediction"], *np.c_[paths, NAMES[Y]]]), "d/out.csv")
    write(as_csv([["file", "light"], *np.c_[paths, Y]]), "d/notes.csv")
    assert classes_in_order(loaded("d")).tolist() == NAMES.repeat(20).tolist()


def test_a_file_of_subjects_goes_with_x_and_y(loaded):
    write(as_csv(X + 3 * RANDOM.normal(size=(6, 3)).repeat(10, 0), delimiter=" "), "d/X_all.txt")
    write("\n".join(map(str, Y)), "d/y_all.txt")
    write("\n".join(map(str, np.arange(60) // 10)), "d/subject_all.txt")
    for found in (loaded("d"), loaded("d/X_all.txt", group="subject")):
        assert (found.info.folds, found.info.estimate_for) == (6, "new people ('subject')")
    assert sum(map(len, stream(found.info.schema_, "d"))) == 60


@pytest.mark.parametrize("form", ["{label}.{i:03}x", "{label}_{i:03}", "{label}/take{i:03}"])
def test_a_short_recording_in_a_file_is_one_sample(loaded, form):
    signals = np.array([gesture(i // 20) for i in range(60)], np.float32)
    names = [form.format(label=NAMES[i // 20], i=i) + ".csv" for i in range(60)]
    for name, signal in zip(names, signals, strict=True):
        write(as_csv([["timestamp", "x", "y"], *np.c_[10 * np.arange(40), signal]]), f"d/{name}")
    found = loaded("d")
    assert classes_in_order(found).tolist() == NAMES.repeat(20).tolist()
    batches = list(stream(found.info.schema_, "d"))
    assert [name for batch in batches for name in batch.names] == names
    for x in (found.samples.x, np.concatenate([batch.x for batch in batches])):
        np.testing.assert_allclose(x, signals.transpose(0, 2, 1), rtol=1e-6)
    assert loaded("d", window=20).info.rows["train"] == 120


def test_a_class_per_file_is_refused_with_a_pattern_that_works(loaded):
    for i in range(30):
        write(as_csv(gesture(Y[i])), f"d/{i}-{NAMES[Y[i]]}.csv")
    with pytest.raises(InputError, match="30 tables that would each be a class") as refusal:
        loaded("d")
    pattern = re.search(r"`label_pattern: '(.*?)'`", str(refusal.value))[1]
    assert loaded("d", label_pattern=pattern).info.schema_.classes == NAMES.tolist()
    with pytest.raises(InputError, match="`label_pattern` matches no file"):
        loaded("d", label_pattern="zebra")


def test_images_take_their_class_from_their_names(loaded):
    images(f"d/{NAMES[y]}.{i}.png" for i, y in enumerate(Y))
    assert loaded("d").info.schema_.classes == NAMES.tolist()
    images(f"e/{NAMES[y]}_{i}.png" for i, y in enumerate(Y))
    with pytest.raises(InputError, match=r"`label_pattern: .* gives 'cat', 'dog', 'owl'"):
        loaded("e")


def test_a_table_of_labels_may_number_the_recordings(loaded):
    for i in range(1, 31):
        write(as_csv([["u", "v"], *gesture(i % 2, 20 + i)]), f"d/walk_{i}.csv")
    write(as_csv([["#number", "class_label"], *([i, i % 2] for i in range(1, 31))]), "d/target.csv")
    expected = [int(name) % 2 for name in sorted(map(str, range(1, 31)), key="{}.csv".format)]
    for options in ({}, {"labels": "d/target.csv"}):
        found = loaded("d", **options)
        assert classes_in_order(found).tolist() == expected
    assert sum(map(len, stream(found.info.schema_, "d"))) == 30


def test_files_of_people_take_their_class_from_a_column(loaded):
    for person in range(4):
        rows = np.c_[X + 5 * RANDOM.normal(size=3), NAMES[Y]]
        write(as_csv([[*"abc", "activity"], *rows]), f"d/s{person}.csv")
    info = loaded("d").info
    assert (info.schema_.classes, info.folds) == (NAMES.tolist(), 4)


@pytest.mark.parametrize("blank", ["\n", ",\n", "\n\n"])
def test_a_blank_line_ends_each_gesture(loaded, streamed, blank):
    signals = np.array([gesture(i // 6) for i in range(12)])
    for name, own in zip("ab", np.split(signals, 2), strict=True):
        write("x,y\n" + "".join(as_csv(each) + blank for each in own), f"d/{name}.csv")
    found = loaded("d")
    for x in (found.samples.x, streamed(found.info.schema_, "d")):
        np.testing.assert_allclose(x, signals.transpose(0, 2, 1), rtol=1e-6)
    assert loaded("d", window=20).samples.shape == (2, 20)


def test_short_events_set_the_window_or_are_refused_with_one_that_works(loaded):
    rows = np.arange(6000)
    state = np.where(rows % 300 < 20, "knock", np.where(rows // 600 % 2, "idle", "run"))
    pd.DataFrame({"time": rows / 100, "x": RANDOM.normal(size=6000), "state": state}).to_csv(
        "r.csv", index=False
    )
    assert loaded("r.csv").info.schema_.classes == ["idle", "knock", "run"]
    with pytest.raises(InputError, match=r"'knock' never last .* `window: 20` keeps them"):
        loaded("r.csv", window=128)
    assert loaded("r.csv", window=20).samples.n_classes == 3


def test_a_loggers_lines_may_end_in_semicolons(loaded):
    rows = [
        [1 + i // 800, NAMES[i // 200 % 2], 10**13 + 50 * i, *gesture(0, 1)[0]] for i in range(2400)
    ]
    for i, row in enumerate(rows):
        row[3:] = np.sin(np.array([i / 3, i / 5])).round(2)
    clean = loaded(write(as_csv(rows), "a.txt")).info
    assert (clean.schema_.classes, clean.schema_.names) == (["cat", "dog"], ("column4", "column5"))
    assert (
        loaded(write(as_csv(rows, lineterminator=";\n"), "b.txt")).info.fingerprint
        == clean.fingerprint
    )


def test_samples_that_are_columns_are_refused(loaded):
    calls = RANDOM.choice(list("APM"), (60, 12))
    rows = np.stack([RANDOM.integers(-500, 500, (60, 12)), calls], 2).reshape(60, 24)
    header = [cell for i in range(12) for cell in (i + 1, "call")]
    write(as_csv([["gene", *header], *([f"g{i}", *row] for i, row in enumerate(rows))]))
    with pytest.raises(InputError, match="If each sample is a column, transpose"):
        loaded("t.csv")


def test_the_class_is_not_a_numbered_column_or_a_last_id(loaded):
    write(as_csv([["Letter", *range(1, 10)], *np.c_[NAMES[Y], RANDOM.integers(4, size=(60, 9))]]))
    assert loaded("t.csv").info.schema_.label == "Letter"
    write(as_csv([[*"abc", "state", "device_id"], *np.c_[X, NAMES[Y], np.arange(60) % 2]]))
    assert loaded("t.csv").info.schema_.label == "state"


ARFF = """% About.
@relation r
@attribute\tsize\tinteger % in cm
@attribute dose {10,20,30}
@attribute kids {0,1,5more}
@attribute seen date "yyyy-MM-dd"
@attribute class {'a%',b}
@data
"""


def arff_rows(mark=","):
    cells = (
        [
            X[i, 0],
            10 + i % 3 * 10,
            (0, 1, 0, 1, 1, "5more")[i // 2 % 6],
            "2024-01-05",
            ("'a%'", "b")[i % 2],
        ]
        for i in range(60)
    )
    return "".join(mark.join(map(str, row)) + " % checked\n" for row in cells)


@pytest.mark.parametrize("mark", [",", "\t", ",\t"])
def test_declared_types_are_obeyed(loaded, mark):
    found = loaded(write(ARFF + arff_rows(mark), "t.arff"))
    columns = {column.name: column.categories for column in found.info.schema_.columns}
    assert columns == {"size": (), "dose": ("10", "20", "30"), "kids": ("0", "1", "5more")}
    np.testing.assert_array_equal(found.samples.x[:, 0], np.float32(X[:, 0]))
    table = pd.DataFrame({"size": X[:, 0], "dose": pd.Categorical(10 + Y * 10)})
    table["kids"] = np.array(["0", "1", "0", "1", "1", "5more"])[np.arange(60) // 2 % 6]
    table.assign(label=np.array(["a%", "b"])[np.arange(60) % 2]).to_parquet("t.parquet")
    assert loaded("t.parquet").info.schema_.columns == found.info.schema_.columns


def test_a_duration_is_a_number_of_seconds(loaded):
    pd.DataFrame({"wait": pd.to_timedelta(X[:, 0] ** 2, "s"), "label": Y}).to_parquet("t.parquet")
    np.testing.assert_allclose(loaded("t.parquet").samples.x[:, 0], X[:, 0] ** 2, atol=1e-6)


def streamed_flac():
    soundfile.write("a.flac", np.zeros(500), 8000)
    content = bytearray(Path("a.flac").read_bytes())
    content[21] &= 0xF0
    content[22:26] = bytes(4)
    return bytes(content)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.arff", lambda: ARFF + "1,10,0,2024-01-05,b,{0.5}\n"),
        ("t.arff", lambda: "@relation r\n@attribute bag relational\n@attribute a real\n@end bag\n"),
        ("d/a/1.m4a", lambda: b"\0\0\0 ftypM4A "),
        ("d/a/1.heic", lambda: b"\0\0\0 ftypheic"),
        ("d/a/1.flac", streamed_flac),
    ],
)
def test_a_valid_file_that_is_not_read_is_called_unsupported(loaded, name, content):
    write(content(), name)
    if "/" in name:
        for other in ("a/2", "a/3", "b/1", "b/2", "b/3"):
            write(content(), f"d/{other}{Path(name).suffix}")
    with pytest.raises(InputError, match="not supported"):
        loaded(name.partition("/")[0])


@pytest.mark.parametrize(
    ("suffix", "form"), [("mp3", {}), ("opus", {"format": "OGG", "subtype": "OPUS"})]
)
def test_compressed_sound_is_read(loaded, suffix, form):
    for i in range(12):
        Path(f"s/{i % 2}").mkdir(parents=True, exist_ok=True)
        soundfile.write(
            f"s/{i % 2}/{i}.{suffix}", np.sin(np.arange(4000) * (0.3 + i / 9)) / 2, 16_000, **form
        )
    assert loaded("s").samples.x.std() == pytest.approx(0.35, abs=0.07)


def test_free_text_may_stand_in_the_header_of_a_ts_file(loaded):
    rows = "".join(f"{','.join(map(str, x))}:{y}\n" for x, y in zip(X, Y, strict=True))
    write(f"Walks, from 2019.\n@classLabel true 0 1 2\nSee the paper.\n@data\n{rows}", "t.ts")
    assert loaded("t.ts").samples.x.shape == (60, 1, 3)


def rows_out(schema, path):
    """Each row's first feature, or None where it is no sample."""
    batches = stream(schema, path, other_rows=True)
    return [value for b in batches for value in (b.x[:, 0].tolist() or [None] * len(b))]


@pytest.mark.parametrize("cells", [1 << 20, 40])
@pytest.mark.parametrize("units", [["kg", "m/s", "", ""], ["", "-", "", ""]])
def test_units_totals_and_repeated_headers_are_no_samples(loaded, monkeypatch, units, cells):
    header, rows = [*"abc", "label"], np.c_[np.abs(X), NAMES[Y]].tolist()
    clean = loaded(write(as_csv([header, *rows]))).info
    write(as_csv([header, units, *rows[:30], header, *rows[30:], [*np.abs(X).sum(0), ""]]))
    assert loaded("t.csv").info.fingerprint == clean.fingerprint
    monkeypatch.setattr("dctppdc.data.readers.layout._CHUNK_CELLS", cells)
    first = np.float32(np.abs(X[:, 0])).tolist()
    with pytest.warns(UserWarning, match="no sample"):
        assert rows_out(clean.schema_, "t.csv") == [None, *first[:30], None, *first[30:], None]


@pytest.mark.parametrize("cells", [1 << 20, 40])
@pytest.mark.parametrize("needed", [[0], [0, 2]])
def test_a_row_whose_needed_cells_are_all_empty_keeps_its_place(monkeypatch, needed, cells):
    table = pd.DataFrame(X, columns=list("abc"))
    schema = load(Arrays(table, Y), Path(), 0).info.schema_.updated(needed=needed)
    table.iloc[[0, 7, 8, 41, 59]] = np.nan
    table.iloc[:, needed].to_csv("new.csv", index=False)
    monkeypatch.setattr("dctppdc.data.readers.layout._CHUNK_CELLS", cells)
    assert rows_out(schema, "new.csv") == encode(schema, table)[:, 0].tolist()


def test_input_on_another_scale_is_refused_but_an_outlier_is_not():
    table = pd.DataFrame({"mass": 4000 + 500 * X[:, 0], "age": 50 + 9 * X[:, 1]})
    schema = load(Arrays(table, Y), Path(), 0).info.schema_
    for other in (table / [1000, 1], table * [100, 1], (table - table.mean()) / table.std()):
        with pytest.raises(InputError, match=r"'mass' have a size of .* training data's units"):
            encode(schema, other)
    table.iloc[0] = 1e9
    assert len(encode(schema, table)) == 60 and len(encode(schema, table[:1])) == 1
    signals = np.array([gesture(y).T for y in Y])
    with pytest.raises(InputError, match="channel 0 have a size of"):
        encode(load(Arrays(signals, Y), Path(), 0).info.schema_, 16384 * signals[:1])


def test_a_model_of_standardised_pixels_refuses_fractions():
    pixels = RANDOM.random((60, 8, 8))
    schema = load(Arrays((pixels - 0.5) / 0.3, Y), Path(), 0).info.schema_
    with pytest.raises(InputError, match="scale them alike"):
        encode(schema, pixels[:2])
    assert len(encode(schema, (pixels - 0.5) / 0.3)) == 60
