"""Signals from every source have the right samples, and are told from tables and images."""

import gzip
import wave
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from table_files import as_csv, write

from dctppdc.cli.starter import starter_spec
from dctppdc.config import spec
from dctppdc.data import Arrays, DataSpec, encode, load, stream, write_decoded
from dctppdc.data.signals import windows
from dctppdc.errors import InputError

Y = np.arange(24) % 2
X = np.random.default_rng(0).normal(size=(24, 2, 40)).cumsum(2).round(2).astype(np.float32) + 0.005


def in_order(loaded):
    return loaded.samples.x[np.argsort(loaded.samples.position)]


def ts(signals, labels, header="@classLabel true Up down"):
    rows = [":".join(",".join(map(str, channel)) for channel in signal) for signal in signals]
    lines = [f"{row}:{('Up', 'down')[y]}" for row, y in zip(rows, labels, strict=True)]
    return "\n".join(["# About.", "@problemName Walks", header, "@data", *lines]) + "\n"


def init(source):
    text, info = starter_spec(source, Path("s.yaml"))[:2]
    return spec.read(Path(write(text, "s.yaml"))).spec.data, info


def test_a_pair_of_ts_files_is_read_and_init_finds_the_second(loaded, streamed):
    write(ts(X[:16], Y[:16]), "w/W_TRAIN.ts")
    write(ts(X[16:], Y[16:]).replace("\n", "\r\n").encode("utf-16"), "w/W_TEST.ts")
    found = loaded("w")
    np.testing.assert_array_equal(in_order(found), X)
    assert found.info.schema_.classes == ["Up", "down"]
    np.testing.assert_array_equal(streamed(found.info.schema_, "w/W_TEST.ts"), X[16:])
    options, info = init("w/W_TRAIN.ts")
    assert (options.kind, options.test, info.rows["test"]) == ("signal", "w/W_TEST.ts", 8)
    assert "signals of 2 channels x 40 samples" in info.summary()


@pytest.mark.parametrize(
    ("unequal", "expected"), [(None, [2, 3, 4, 5, 6]), ("pad", [2, 4, 6, 0, 0])]
)
def test_unequal_lengths_and_gaps(loaded, unequal, expected):
    signals = [[[2, "?", 6]], *([[i, 1, 2, 3, 4]] for i in range(23))]
    write(gzip.compress(ts(signals, Y).encode()), "u.ts.gz")
    found = loaded("u.ts.gz", unequal=unequal)
    assert in_order(found)[0, 0].tolist() == expected
    new = encode(found.info.schema_, [[2, 4, 6], np.arange(5)])
    assert new[:, 0].tolist() == [expected, [0, 1, 2, 3, 4]]
    rows = [[i % 2, *([2, 4, 6, "NaN", "NaN"] if i == 0 else [i, 1, 2, 3, 4])] for i in range(24)]
    padded = loaded(write(as_csv(rows), "U_TRAIN.tsv"), kind="signal", unequal=unequal)
    assert in_order(padded)[0, 0].tolist() == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (ts(X, Y).replace("@data\n", ""), {}, "no @data line"),
        (ts(X, Y)[:-30], {}, "row 28 does not end in a colon and a class"),
        (ts(X, Y) + "1,x:2,3:Up", {}, "row 29 cannot be read"),
        (ts(X, Y) + "1,2:Up", {}, "row 29 has 1 channel, but"),
        (ts(X, Y) + "1,2:?,?:Up", {}, "a channel without any value"),
        (ts(X, Y) + "1,2:1e99,1:Up", {}, "infinite or too large"),
        (ts(X, Y, "@timeStamps true"), {}, "gives each sample a time"),
        (ts(X, Y), {"window": 8}, "`window` does not apply"),
        (ts(X, Y), {"length": 10**11}, "a quarter of this machine's memory"),
        (ts(X, Y), {"kind": "table", "rate": 5}, "`rate` is for signals"),
    ],
)
def test_bad_ts_files_are_refused(loaded, text, options, message):
    with pytest.raises(InputError, match=message):
        loaded(write(text, "t.ts"), **options)


@pytest.mark.parametrize("last", [False, True])
def test_arrays_of_channels_are_signals_unless_kind_is_set(loaded, streamed, last):
    raw = X.transpose(0, 2, 1) if last else X
    np.savez("a.npz", x=raw, y=Y)
    assert loaded("a.npz", kind="image").info.schema_.kind == "image"
    assert init("a.npz")[0].kind == "signal"
    found = loaded("a.npz")
    np.testing.assert_array_equal(in_order(found), X)
    for name in ("back.npy", "back.parquet"):
        write_decoded(found.info.schema_, [X], Path(name))
        np.testing.assert_array_equal(streamed(found.info.schema_, name), X)
    np.testing.assert_array_equal(np.load("back.npy"), raw)
    with pytest.raises(InputError, match="has 39 samples, but the training signals all have 40"):
        encode(found.info.schema_, X[:, :, 1:])
    flat = loaded("a.npz", kind="table").info.schema_
    np.testing.assert_array_equal(encode(flat, raw), raw.reshape(24, 80))


@pytest.mark.parametrize("interleaved", [False, True])
def test_the_names_of_columns_give_the_channels(loaded, streamed, interleaved):
    names = np.array([[f"ch{c}_{t}" for t in range(40)] for c in (1, 2)])
    names, x = (names.T, X.transpose(0, 2, 1)) if interleaved else (names, X)
    table = pd.DataFrame(x.reshape(24, 80), columns=names.ravel()).assign(id=range(24), label=Y)
    table.to_csv("t.csv", index=False)
    assert loaded("t.csv", kind="table").info.schema_.shape == (80,)
    schema = init("t.csv")[1].schema_
    np.testing.assert_array_equal(encode(schema, table.iloc[:, ::-1]), X)
    write_decoded(schema, [X], Path("back.csv"))
    np.testing.assert_array_equal(streamed(schema, "back.csv"), X)


def test_tables_and_images_are_not_taken_for_signals(loaded):
    random = np.random.default_rng(0)
    y, noise = np.arange(200) // 100, random.normal(size=(200, 30))
    digits = loaded("mnist-5k").samples.x[::20, 0][:200]
    smooth = random.normal(size=(200, 16, 96)).cumsum(1).cumsum(2)
    one_factor, sorted_by_class = 9 * noise[:, :1] + noise, noise[:, :4] + y[:, None]
    slow_sensors = np.linspace(0, 9, 200)[:, None] + noise[:, :3] / 100
    for x in (digits, digits.reshape(200, -1), smooth, one_factor, sorted_by_class, slow_sensors):
        assert "kind" not in load(Arrays(x, y), Path(), 0).info.found
    replicates = pd.DataFrame(random.normal(size=(500, 4)).repeat(6, 0), columns=list("abcd"))
    replicates = replicates.assign(patient_id=np.arange(3000) // 6)
    hourly = recording(10).assign(time_ms=3_600_000 * np.arange(3000)).drop(columns="activity")
    for x in (replicates, hourly):
        assert "kind" not in load(Arrays(x, np.arange(3000) // 1500), Path(), 0).info.found
    assert load(Arrays(noise.cumsum(1), y), Path(), 0).info.found == {"kind": "signal"}


def recording(bouts, rows=300):
    """`count` is each row's number, which shows where a window came from."""
    count = np.arange(bouts * rows)
    bout, zigzag = count // rows, count % 2 / 4
    table = {"time_ms": 20 * count, "x": np.sin(count / (2 + bout % 2)), "y": np.cos(count / 3)}
    table |= {"count": count + 8 * zigzag, "activity": np.array(["sit", "run"])[bout % 2]}
    return pd.DataFrame(table)


@pytest.mark.parametrize("bouts", [2, 14])
def test_windows_never_touch_across_folds(loaded, bouts):
    recording(bouts).to_csv("r.csv", index=False)
    assert loaded("r.csv", kind="table").info.schema_.kind == "table"
    options, info = init("r.csv")
    assert (options.kind, options.rate, info.schema_.names) == ("signal", 50, ("x", "y", "count"))
    samples = loaded("r.csv", kind="signal", window=20).samples
    first = samples.x[:, 2, :2].min(1).astype(int)
    first -= samples.x[:, 2, 0] > samples.x[:, 2, 1]
    order = np.argsort(first)
    first, fold, y = first[order], samples.fold[order], samples.y[order]
    assert (first // 300 == (first + 19) // 300).all() and (y == 1 - first // 300 % 2).all()
    assert np.diff(first).min() >= 20
    apart = (np.diff(fold) != 0) & (np.diff(first // 300) == 0)
    assert (np.diff(first)[apart] > 20).all() and apart.any() == (bouts == 2)


def test_a_recordings_labels_are_tidied_and_its_dates_give_the_rate(loaded):
    table = recording(14).drop(columns="time_ms")
    table.loc[[50, 600], "activity"] = ["SIT", "sti"]
    table["at"] = (np.arange(len(table)) / 0.064).astype("datetime64[ms]").astype(str)
    table.to_csv("r.csv", index=False)
    info = loaded("r.csv", kind="signal", window=100).info
    assert (info.schema_.signal.rate, info.rows["train"]) == (64, 14 * 3 - 1)
    assert any("'sti' never last" in note for note in info.notes)


def test_a_delimiter_at_the_end_of_each_row_is_no_sample(loaded):
    write(as_csv([y, *x, ""] for x, y in zip(X[:, 0], Y, strict=True)), "U_TRAIN.csv")
    np.testing.assert_array_equal(in_order(loaded("U_TRAIN.csv", kind="signal")), X[:, :1])


def test_a_narrow_array_may_be_a_recording(loaded):
    table = recording(14)
    np.savez("r.npz", x=table[["x", "y"]].to_numpy(), y=table["activity"].to_numpy(str))
    assert init("r.npz")[1].schema_.shape == (2, 64)


def test_a_recording_is_grouped_by_its_subjects():
    table = recording(16)
    table.insert(0, "subject", np.arange(len(table)) // 1200)
    table["y"] += table["subject"]
    table.to_csv("r.csv", index=False)
    options, info = init("r.csv")
    assert (options.group, info.folds, info.schema_.shape[0]) == ("subject", 4, 3)


@settings(max_examples=200)
@given(st.integers(0, 400), st.integers(0, 12), st.integers(2, 50))
def test_parts_lie_within_their_bout(length, count, window):
    starts = [start for part in windows._parts(7, 7 + length, count, window) for start in part]
    assert bool(starts) == (length >= window)
    assert (np.diff([7 - window, *starts, 7 + length]) >= window).all()


def test_a_new_recording_gives_a_row_per_window_across_blocks(loaded, monkeypatch):
    table = recording(2)
    table.to_csv("r.csv", index=False)
    schema = loaded("r.csv", kind="signal", window=32).info.schema_
    expected = table[["x", "y", "count"]][:576].to_numpy("f4").reshape(18, 32, 3).transpose(0, 2, 1)
    monkeypatch.setattr("dctppdc.data.readers.layout._CHUNK_CELLS", 250)
    batches = list(stream(schema, "r.csv"))
    assert len(batches) > 5
    np.testing.assert_array_equal(np.concatenate([batch.x for batch in batches]), expected)
    times = [int(time) for batch in batches for time in batch.column("time_ms").to_pylist()]
    assert times == table["time_ms"][31::32].tolist()
    for new in (table, table[["x", "y", "count"]].to_numpy(), expected):
        np.testing.assert_array_equal(encode(schema, new), expected)
    with pytest.raises(InputError, match="has 31 rows, but the model takes windows of 32"):
        encode(schema, table[:31])


def tone(pitch, rate=8000, seconds=0.05):
    return 0.5 * np.sin(2 * np.pi * pitch * np.arange(round(rate * seconds)) / rate)


def sounds(voices=("a",)):
    for name, pitch in (("low", 300), ("high", 900), ("mid", 600)):
        Path("s", name).mkdir(parents=True)
        for number, voice in enumerate(4 * voices):
            with wave.open(f"s/{name}/{name}_{voice}_{number}.wav", "wb") as file:
                file.setparams((1, 2, 8000, 0, "NONE", ""))
                file.writeframes(np.rint(32768 * tone(pitch + number)).astype("<i2").tobytes())


@pytest.mark.parametrize(
    ("name", "rate", "channels", "depth"),
    [
        ("n.wav", 8000, 1, "PCM_U8"),
        ("n.WAV", 44100, 2, "PCM_24"),
        ("n.wav", 4000, 6, "FLOAT"),
        ("n.flac", 16000, 1, "PCM_16"),
    ],
)
def test_sound_of_any_rate_depth_and_channels(loaded, streamed, name, rate, channels, depth):
    sounds()
    soundfile.write(name, np.tile(tone(300, rate, 0.04)[:, None], channels), rate, depth)
    (row,) = streamed(loaded("s").info.schema_, name)
    np.testing.assert_allclose(row[0, 20:300], tone(300)[20:300], atol=0.01)
    assert row.shape == (1, 400) and not row[0, 320:].any()


def test_sound_beside_other_files_and_bad_sound(loaded, streamed):
    sounds(("ann", "bob", "cy", "di"))
    write("Recorded in May.", "s/README.txt")
    options, info = init("s")
    assert (options.rate, options.length) == (8000, 400)
    soundfile.write("long.wav", tone(300, seconds=9), 8000)
    with pytest.warns(UserWarning, match="Cut signals after 400 samples"):
        np.testing.assert_allclose(streamed(info.schema_, "long.wav")[0, 0], tone(300), atol=1e-4)
    with pytest.raises(InputError, match="divide 16-bit samples by 32768"):
        encode(info.schema_, 32768 * tone(300)[None])
    soundfile.write("whole.wav", 32768 * tone(300), 8000, "FLOAT")
    with pytest.raises(InputError, match=r"whole\.wav has values up to 16384"):
        streamed(info.schema_, "whole.wav")
    write(as_csv([["f", "label"], *zip(X[:, 0, 0], Y, strict=True)]), "s/features.csv")
    assert loaded("s", kind="table").info.schema_.kind == "table"
    assert loaded("s", label="label").info.schema_.kind == "table"
    assert init("s")[1].schema_ == info.schema_
    soundfile.write("s/low/empty.wav", [], 8000)
    with pytest.raises(InputError, match=r"low/empty\.wav has a channel without any value"):
        loaded("s", kind="signal")
    write("RIFF", "s/low/bad.wav")
    with pytest.raises(InputError, match=r"bad\.wav cannot be read"):
        loaded("s", kind="signal")


def test_held_out_signals_decide_nothing():
    train = [X[i, :, : 30 + i % 5] for i in range(24)]
    options = DataSpec(source="arrays")
    found = load(Arrays(train, Y, [X[0], X[1, :, :9]], Y[:2], options=options), Path(), 0)
    assert found.info.schema_.shape == (2, 34)
