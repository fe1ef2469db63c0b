"""What is inferred from training data, and what `init` makes of it."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image
from table_files import as_csv, write

from dctppdc.cli.starter import starter_spec
from dctppdc.config import spec
from dctppdc.data import Arrays, chunk, load, loading
from dctppdc.errors import InputError

X = np.random.default_rng(0).normal(size=(120, 5)).round(3)
Y = np.arange(120) % 2


def columns(**named):
    return write(as_csv([list(named), *zip(*named.values(), strict=True)]))


def init(source, *overrides):
    """The options that `init` writes, and what a sweep then loads."""
    text, info = starter_spec(source, Path("s.yaml"), overrides=overrides)
    request = spec.read(write(text, "s.yaml"))
    result = load(request.data, request.base, 0)
    assert result.info.fingerprint == info.fingerprint
    return request.data, result


def test_an_empty_cell_is_a_feature(loaded):
    data = loaded(columns(tick=np.where(Y, "1", ""), label=Y)).samples.dataset()
    np.testing.assert_array_equal(data.train.x, np.c_[np.ones(len(data.train.y)), 1 - data.train.y])


def test_case_keeps_symbols_and_columns_apart(loaded):
    genes, units = np.resize(["AA", "Aa", "aa"], 120), np.resize(["Mb", "MB"], 120)
    schema = loaded(columns(d=genes, D=units, label=np.sort(genes))).info.schema_
    assert [c.categories for c in schema.columns] == [("AA", "Aa", "aa"), ("MB", "Mb")]
    assert schema.classes == ["AA", "Aa", "aa"]


@pytest.mark.parametrize("form", ["{}000", "{}", "{}.5", "${},000.00"])
def test_a_quantity_is_refused_unless_the_user_insists(form, loaded):
    columns(rooms=Y + 2, area=X[:, 0], price=[form.format(20 + i % 30) for i in range(120)])
    with pytest.raises(InputError, match=r"'price', .* a quantity.*force_classes.*'rooms'\.$"):
        loaded("t.csv")
    assert init("t.csv", "data.force_classes=true")[1].samples.n_classes == 30


@pytest.mark.parametrize(
    "names",
    [[900, 902, 904, 906, 908], [1, 2, 3, 4, 5], [0, 1, 2, 3, 4], [410.5, 433, 480, 520, 700]],
)
def test_numbers_may_name_the_columns(names, loaded, streamed):
    write(as_csv([[*names, "variety"], *([*row, "ab"[y]] for row, y in zip(X, Y, strict=True))]))
    for label in (None, "variety"):
        schema = loaded("t.csv", label=label).info.schema_
        assert schema.classes == ["a", "b"]
        new = write(as_csv([names, *X[:4]]), "new.csv")
        np.testing.assert_array_equal(streamed(schema, new), np.float32(X[:4]))


def test_a_first_row_that_may_be_a_header_needs_the_option(loaded):
    write(
        as_csv([[3, -1, 2, 0, 1, "variety"], *([*r, "ab"[y]] for r, y in zip(X, Y, strict=True))])
    )
    with pytest.raises(InputError, match=r"'variety', so it may be a header; set `header`"):
        loaded("t.csv")
    assert init("t.csv", "data.header=true")[1].info.schema_.classes == ["a", "b"]


def test_a_count_is_a_quantity_but_class_indices_are_not(loaded):
    counts = np.repeat(np.arange(25), 3 + np.arange(25)[::-1] ** 2 // 9)
    with pytest.raises(InputError, match="a quantity"):
        loaded(columns(a=np.sin(np.arange(len(counts))), visits=counts))
    assert loaded(columns(a=np.sin(np.arange(len(counts))), label=counts)).samples.n_classes == 25


@pytest.mark.parametrize("seed", range(20))
def test_measurements_are_never_taken_for_a_header(seed, loaded):
    rng = np.random.default_rng(seed)
    x = [rng.normal(size=(40, 2)), rng.integers(1, 6, (40, 3)), rng.random((40, 9)).cumsum(1)][
        seed % 3
    ]
    assert len(loaded(write(as_csv(np.c_[x, Y[:40]]))).samples.y) == 40


@pytest.mark.parametrize("label", [None, 1, "column1", -6])
def test_the_class_may_come_first(label, loaded):
    for name in ("d/a_TRAIN.txt", "d/a_TEST.txt"):
        write("".join("".join(f"{v:16.7e}" for v in row) + "\n" for row in np.c_[Y, X]), name)
    info = loaded("d", label=label).info
    assert (info.schema_.label, info.schema_.classes, info.rows["test"]) == ("column1", [0, 1], 120)
    with pytest.raises(InputError, match="positions run from 1 to 6"):
        loaded("d", label=0)


def test_splits_may_be_named_within_a_word_or_by_the_extension(loaded):
    for names in (("a/datatraining.txt", "a/datatest2.txt"), ("b/sat.trn", "b/sat.tst")):
        for name in names:
            write(as_csv(np.c_[X, Y], delimiter=" "), name)
        info = loaded(name[0]).info
        assert (info.schema_.classes, info.rows["test"]) == ([0, 1], 120)


def test_shards_are_no_classes(loaded):
    features = {"info": {"features": {"species": {"names": ["ant", "bee"]}}}}
    Path("d").mkdir()
    for shard in range(2):
        rows = pa.table(
            {"species": Y, "a": X[:, shard]}, metadata={"huggingface": json.dumps(features)}
        )
        pq.write_table(rows, f"d/train-0000{shard}-of-00002.parquet")
        write(as_csv(np.c_[X, Y]), f"e/part-{shard}.csv")
    assert loaded("d").info.schema_.classes == ["ant", "bee"]
    assert loaded("e").info.schema_.classes == [0, 1]


def test_labels_may_be_in_a_second_file(loaded, streamed):
    names = np.array(["lying down", "walking"])[Y]
    ids = [f"r{i}" for i in range(120)]
    expected = load(Arrays(X, names), Path(), 0).info.fingerprint
    write(as_csv(X, delimiter=" "), "d/X_all.txt")
    write("\n".join(names), "d/y_all.txt")
    write(as_csv([["id", *"abcde"], *np.c_[ids, X]]), "rows.csv")
    write(as_csv([["id", "kind"], *np.c_[ids, names][::-1]]), "by_id.csv")
    write("\n".join(["kind", *names]), "by_order.csv")
    for source in ("d", "d/X_all.txt"):
        info = loaded(source).info
        assert info.fingerprint == expected
        assert len(streamed(info.schema_, source)) == 120
    for labels in ("by_id.csv", "by_order.csv"):
        assert init("rows.csv", f"data.labels={labels}")[1].info.fingerprint == expected
    write("a\nb\n", "by_order.csv")
    with pytest.raises(InputError, match=r"has 120 rows, but .* has 2 labels"):
        loaded("rows.csv", labels="by_order.csv")


def images(names):
    for i, name in enumerate(names):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.random.default_rng(i).integers(0, 256, (4, 4), np.uint8)).save(name)
    return "d"


def test_images_take_labels_by_their_names(loaded):
    images(f"d/{i}.png" for i in range(20))
    write(as_csv([["file", "kind"], *([i, "ab"[i < 5]] for i in range(20))]), "d/truth.csv")
    assert np.bincount(loaded("d", labels="d/truth.csv").samples.y).tolist() == [15, 5]


def test_data_options_go_beside_arrays():
    x = {"a": X[:, 0], "b": X[:, 1], "ward": np.arange(120) // 4}
    request = spec.read({"data": {"x": x, "y": Y, "ignore": ["b"], "group": "ward"}})
    samples = load(request.data, Path(), 0).samples
    assert (samples.shape, len(set(samples.units))) == ((1,), 30)
    assert load(
        spec.read({"data": {"x": X, "y": Y, "ignore": 2}}).data, Path(), 0
    ).samples.shape == (4,)
    with pytest.raises(InputError, match=r"unknown key 'data\.ignor'"):
        spec.read({"data": {"x": X, "y": Y, "ignor": 2}})


def test_what_init_decoded_serves_the_sweep(monkeypatch):
    for source, overrides in ((columns(a=X[:, 0], kind=Y), []), ("d", [])):
        images(f"d/{i % 2}/{i}.png" for i in range(10))
        Image.new("L", (9, 9)).save("d/0/large.png")
        request = spec.read(
            write(starter_spec(source, Path("s.yaml"), overrides=overrides)[0], "s.yaml")
        )
        assert request.data.label or request.data.size
        with monkeypatch.context() as patch:
            patch.delattr(loading, "assemble")
            load(request.data, request.base, 0)
    with pytest.raises(InputError, match="init takes data options"):
        starter_spec("t.csv", Path("s.yaml"), overrides=["trials=3"])


@pytest.mark.parametrize(
    ("given", "delimiter"), [("|", "|"), (":", ":"), ("' '", " "), ("\\t", "\t")]
)
def test_init_takes_marks_as_they_are_typed(given, delimiter):
    write(as_csv([[f"1,{i * 7 % 40:03}", i % 2] for i in range(40)], delimiter=delimiter))
    options, result = init("t.csv", "data.decimal=,", f"data.delimiter={given}")
    assert (options.delimiter, result.samples.x.max()) == (delimiter, np.float32(1.039))


def test_a_file_too_large_is_refused_unread(loaded, monkeypatch):
    np.save("x.npy", X)
    monkeypatch.setattr(chunk, "memory_bytes", lambda: 1000)
    monkeypatch.delattr("hashlib.file_digest")
    with pytest.raises(InputError, match="the limit is"):
        loaded("x.npy")


SUBJECT = np.arange(120) // 4


def assert_whole_subjects(samples):
    assert len(set(samples.units)) == 30


@pytest.mark.parametrize("form", ["{}_{}", "lab-{}-{}", "{}"])
@pytest.mark.parametrize("shared", ["class", "features"])
def test_init_groups_by_the_part_of_an_id_that_repeats(form, shared):
    ids = [form.format(300 + subject, i % 4) for i, subject in enumerate(SUBJECT)]
    a, y = (X[:, 0], SUBJECT % 2) if shared == "class" else (X[SUBJECT, 0] + X[:, 1] / 9, Y)
    options, result = init(columns(MouseID=ids, a=a, label=y))
    assert options.group == "MouseID"
    assert_whole_subjects(result.samples)


def test_init_groups_images_by_their_names():
    options, result = init(
        images(f"d/{s % 2}/patient{s}_{i % 4}.png" for i, s in enumerate(SUBJECT))
    )
    assert options.group is None
    assert_whole_subjects(result.samples)


def test_init_makes_no_groups_out_of_nothing():
    by_class = images(f"d/kind{i % 12}/kind{i % 12}_{i}.png" for i in range(120))
    unrelated = np.random.default_rng(0).permutation(SUBJECT)
    ids = [f"{number}-x{i}" for i, number in enumerate(unrelated)]
    for source in (by_class, columns(customerID=ids, a=X[:, 0], label=Y)):
        assert (
            init(source)[0].model_dump(include={"group", "group_pattern"}, exclude_none=True) == {}
        )


def test_a_group_that_groups_nothing_is_refused_unless_a_sweep_began_so(loaded):
    info = loaded(columns(id=[f"{s}_{i}" for i, s in enumerate(SUBJECT)], a=X[:, 0], y=Y)).info
    with pytest.raises(InputError, match=r"group of its own .* `group_pattern`"):
        loaded("t.csv", group="id")
    options = spec.read({"data": {"source": "t.csv", "group": "id"}}).data
    assert load(options, Path(), 0, like=info).info.rows == info.rows


def test_init_ignores_the_parts_of_the_class_but_not_good_features():
    y = np.arange(120) % 4
    options, result = init(columns(a=X[:, 0], gene=y // 2, drug=np.where(y % 2, "u", "v"), label=y))
    assert (options.ignore, result.samples.shape) == (("gene", "drug"), (1,))
    options, result = init(columns(milk=y == 0, feathers=y == 1, fins=y == 2, label=y))
    assert (options.ignore, result.samples.shape) == ((), (3,))
    assert any("give the class away" in note for note in result.info.notes)
