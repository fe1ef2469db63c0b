import gzip
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dctppdc.data import Arrays, DataSpec, Schema, encode, load, write_decoded
from dctppdc.data.readers import arrays
from dctppdc.errors import InputError

X = np.random.default_rng(0).integers(0, 256, (30, 3, 5, 6), np.uint8)
Y = np.arange(30) % 3
THREE_SPLITS = DataSpec(source="arrays", test_share=0.2, validation_share=0.2)
quick = settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])


def from_arrays(x=X, y=Y, seed=0, **others):
    return load(Arrays(x, y, **others), Path(), seed)


def idx(array):
    return (
        struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
        + array.astype("u1").tobytes()
    )


def test_idx_files(loaded, streamed, monkeypatch):
    monkeypatch.setattr(arrays, "CHUNK_VALUES", 100)
    Path("d/raw").mkdir(parents=True)
    for split, rows in (("train", slice(24)), ("t10k", slice(24, None))):
        for name, array in (("images-idx3", X[rows, 0]), ("labels-idx1", Y[rows])):
            Path(f"d/raw/{split}-{name}-ubyte").write_bytes(idx(array))
            Path(f"d/raw/{split}-{name}-ubyte.gz").write_bytes(gzip.compress(idx(array)))
    result = loaded("d")
    np.testing.assert_array_equal(result.samples.dataset().test.x, X[24:, :1], strict=True)
    np.testing.assert_array_equal(result.samples.dataset().test.y, Y[24:])
    np.testing.assert_array_equal(streamed(result.info.schema_, "d"), X[:, :1])
    one = Path("d/raw/train-images-idx3-ubyte")
    for content, message in (
        (idx(X[:24, 0])[:-1], "ends before its 24 rows"),
        (idx(X[:20, 0]), "has 20 rows, but its labels"),
        (struct.pack(">HBB3I", 0, 8, 3, 2**31, 999, 999), "the limit is"),
    ):
        one.write_bytes(content)
        with pytest.raises(InputError, match=message):
            loaded(one)


@pytest.mark.parametrize(
    "members",
    [
        {"x": X, "y": Y},
        {"x_train": X.transpose(0, 2, 3, 1), "y_train": np.eye(3)[Y]},
        {"train_images": np.asfortranarray(X.astype(">f8")), "train_labels": Y[:, None]},
    ],
)
def test_npz_key_names_and_layouts(members, loaded):
    np.savez_compressed("d.npz", **members)
    assert loaded("d.npz").info.fingerprint == from_arrays().info.fingerprint


def test_npz_splits_and_npy_pairs(loaded):
    np.savez("d.npz", x_train=X, y_train=Y, x_val=X[:3], y_val=Y[:3], x_test=X[:6], y_test=Y[:6])
    assert loaded("d.npz").info.rows == {"train": 24, "validation": 3, "test": 6}
    np.save("X.npy", X)
    np.save("y.npy", Y)
    assert loaded("X.npy").info.fingerprint == from_arrays().info.fingerprint
    np.save("y.npy", Y + 1)
    assert loaded("X.npy").info.schema_.classes == [1, 2, 3]


def test_nothing_is_unpickled(loaded):
    np.savez("d.npz", x=X, y=Y.astype(object))
    with pytest.raises(InputError, match="pickled objects"):
        loaded("d.npz")


def test_an_unclear_channel_axis_needs_the_option(loaded):
    x = X[:, :, :3, :3]
    np.savez("d.npz", x=x, y=Y)
    with pytest.raises(InputError, match="set `channels`"):
        loaded("d.npz")
    schema = loaded("d.npz", channels="last").info.schema_
    np.testing.assert_array_equal(encode(schema, x), x.transpose(0, 3, 1, 2))


def test_pixels_are_read_on_their_true_scale_or_refused():
    of_bytes, of_fractions = from_arrays().info.schema_, from_arrays(X / 255).info.schema_
    assert Schema.model_validate_json(of_bytes.model_dump_json()) == of_bytes
    for same in (X.astype(np.int64), X.astype(float).tolist(), X.transpose(0, 2, 3, 1)):
        np.testing.assert_array_equal(encode(of_bytes, same), X, strict=True)
    for schema in (of_bytes, of_fractions):
        np.testing.assert_allclose(encode(schema, X / 255), X / 255, rtol=1e-6)
    standardised = (X - 60.0) / 60
    for schema, x in (
        (of_fractions, X),
        (of_fractions, standardised),
        (of_bytes, standardised),
        (of_bytes, X > 128),
        (of_bytes, X * 257.0),
    ):
        with pytest.raises(InputError, match="scale them alike"):
            encode(schema, x)
    for x in (X[0], X[:, :1], X.reshape(30, -1)):
        with pytest.raises(InputError, match=r"need \(N, 3, 5, 6\)"):
            encode(of_bytes, x)


@pytest.mark.parametrize("suffix", [".parquet", ".npy", ".npz"])
@pytest.mark.parametrize("x", [X, X.transpose(0, 2, 3, 1) / 255, X[:, 0] * 16.0])
def test_decoded_images_read_again(x, suffix, streamed):
    schema = from_arrays(x).info.schema_
    rows = np.random.default_rng(0).random((8, *schema.shape), np.float32)
    write_decoded(schema, np.split(rows, 2), Path("out" + suffix))
    np.testing.assert_allclose(streamed(schema, "out" + suffix), rows, atol=1e-6)


@pytest.mark.parametrize(
    ("given_", "message"),
    [
        ({"y": Y[:5]}, "30 rows, but its labels"),
        ({"y": np.linspace(0, 1, 30)}, "continuous"),
        ({"y": [[1, 2], [3]]}, "exactly one per row"),
        ({"x": X * 1e300}, "infinite pixel"),
        ({"x": X[:, :0]}, "one row per sample"),
        ({"x": Y}, "one row per sample"),
        ({"x": X[..., None]}, "only rows and 2-D images"),
        ({"x": np.where(np.arange(30)[:, None, None] == 4, np.nan, X[:, 0])}, "row 5 has an"),
        ({"x_test": X}, "both or neither"),
        ({"x_test": X / 255, "y_test": Y}, "scale them alike"),
        ({"x_test": X[:, :1], "y_test": Y}, "make them alike"),
        ({"x_test": X, "y_test": Y + 5}, "not among the training"),
        ({"groups": np.zeros(30)}, "2 groups of a class"),
    ],
)
def test_a_fault_is_named(given_, message):
    with pytest.raises(InputError, match=message):
        from_arrays(**given_)


def test_a_data_frame_with_gaps():
    import pandas as pd

    frame = pd.DataFrame(
        {"a": np.sin(Y + np.arange(30)), "b": pd.Categorical(["u", "v", None] * 10)}
    )
    info = from_arrays(frame, pd.Series(["p", "q"] * 14 + [None, None], dtype="string")).info
    assert (info.schema_.shape, info.schema_.classes, sum(info.rows.values())) == (
        (4,),
        ["p", "q"],
        28,
    )


@quick
@given(
    counts=st.lists(st.integers(3, 60), min_size=2, max_size=12),
    seed=st.integers(0, 2**32),
    grouped=st.booleans(),
)
def test_splits_are_whole_disjoint_stratified_and_seeded(counts, seed, grouped):
    y = np.repeat(np.arange(len(counts)), counts)
    groups = np.arange(len(y))
    y, groups = (np.tile(y, 2), np.tile(groups, 2)) if grouped else (y, groups)
    x = np.column_stack([np.arange(len(y)), groups])
    result, again = (
        from_arrays(x, y, seed, groups=groups if grouped else None, options=THREE_SPLITS)
        for _ in "ab"
    )
    data = result.samples.dataset()
    splits = (data.train, data.validation, data.test)
    assert result.info == again.info
    assert sorted(np.concatenate([split.x[:, 0] for split in splits])) == list(range(len(y)))
    assert sum(len(set(split.x[:, 1])) for split in splits) == len(set(groups))
    for split in splits:
        assert split.x.flags.c_contiguous
        assert (split.x.dtype, split.y.dtype) == (np.float32, np.int64)
        assert set(split.y) == set(y)
        np.testing.assert_array_equal(split.y, y[split.x[:, 0].astype(int)])
    assert np.abs(np.bincount(data.test.y) - 0.2 * np.bincount(y)).max() <= 2
    commonest = np.bincount(data.train.y).argmax()
    assert result.info.majority_accuracy == np.mean(data.validation.y == commonest)


@quick
@given(
    values=st.lists(st.integers(-(10**8), 10**8), min_size=1, max_size=6),
    marks=st.sampled_from([".", ",", ".,", ",.", ", ", ".'"]),
    delimiter=st.sampled_from(";\t"),
)
def test_numbers_read_alike_in_every_locale(values, marks, delimiter, streamed):
    schema = from_arrays({"a": np.sin(np.arange(30)), "b": Y / 2}).info.schema_
    local = {ord("."): marks[0], ord(","): marks[1:]}
    rows = [f"{value / 100:,.2f}{delimiter}1".translate(local) for value in values]
    Path("t.csv").write_text("\n".join([f"a{delimiter}b", *rows]))
    assert streamed(schema, "t.csv")[:, 0].tolist() == np.float32(np.divide(values, 100)).tolist()


def test_hundreds_of_classes_and_a_rare_one():
    y = np.append(np.arange(1500) % 300, 300)
    data = from_arrays(np.sin(np.arange(1501))[:, None], y, options=THREE_SPLITS).samples.dataset()
    assert (data.n_classes, len(set(data.train.y)), len(set(data.validation.y))) == (301, 301, 300)
