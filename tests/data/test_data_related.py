"""Related rows are found and split as the model will be used. Independent ones are left alone."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from PIL import Image

from dctppdc.cli.starter import starter_spec
from dctppdc.config import spec
from dctppdc.data import Arrays, DataSpec, load, stream
from dctppdc.data.dataset import TEST
from dctppdc.errors import InputError

ROWS = np.arange(1200)
DAYS = pd.date_range("2021-01-01", periods=len(ROWS))


def frame(x, y, **first):
    columns = dict(zip("abcdef", x.round(3).T, strict=False))
    return pd.DataFrame(first | columns | {"label": np.array(["no", "yes", "maybe"])[y]})


def drifting(seed=0, **first):
    x = np.random.default_rng(seed).normal(size=(len(ROWS), 4)).cumsum(0)
    return frame(x, ROWS // 30 % 2, **first)


def people(count, name="patient", seed=0, spread=1.0):
    """They take turns, so that the order shows nothing."""
    random, person = np.random.default_rng(seed), ROWS[:480] % count
    x = spread * random.normal(size=(count, 6))[person] + 0.5 * random.normal(size=(480, 6))
    return frame(x, random.integers(2, size=480), **{name: 100 + 7 * person % 97})


def independent(seed, rows=300):
    random = np.random.default_rng(seed)
    y, shared = random.integers(2, size=rows), random.normal(size=(rows, 1))
    x = 2 * shared * random.random(6) + random.normal(size=(rows, 6)) + y[:, None]
    x[:, 1] = x[:, 0] ** 3
    plan = np.array(["basic", "gold", "family"])[np.digitize(shared[:, 0], [-0.4, 0.4])]
    income = (30_000 * np.exp(shared[:, 0] / 2)).astype(int)
    extra = {"plan": plan, "income": income, "age": (45 + 9 * shared[:, 0]).astype(int)}
    return frame(x, y, user=random.integers(30, size=rows), **extra)


@pytest.fixture
def read(loaded):
    def run(table, header=True, **options):
        table.to_csv("t.csv", index=False, header=header)
        return loaded("t.csv", **options)

    return run


def sides(found):
    """Each input row's fold from 1, with the test rows after the last."""
    split, fold = found.samples.by_position()
    return np.where(split == TEST, fold.max() + 1, fold)


def is_kept_together(found, groups):
    return pd.Series(sides(found)).groupby(np.asarray(groups)).nunique().max() == 1


def test_rows_that_resemble_their_neighbours_are_split_in_blocks(read):
    found = read(drifting())
    assert (found.info.found, found.info.estimate_for) == ({"split": "blocks"}, "later rows")
    assert (np.diff(sides(found)) >= 0).all() and found.info.rows["test"] == 240
    shuffled = read(drifting(), split="random")
    assert not shuffled.info.related and (np.diff(sides(shuffled)) < 0).mean() > 0.3


def test_one_drifting_column_among_many_is_enough(read):
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(len(ROWS), 40))).add_prefix("n")
    table = noise.join(drifting()[["a", "label"]]).rename(columns=lambda name: name + "x")
    assert read(table).info.found["split"] == "blocks"


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("when", DAYS.strftime("%Y-%m-%d")),
        ("when", DAYS.strftime("%d/%m/%Y")),
        ("when", DAYS.strftime("%m/%d/%Y %H:%M")),
        ("when", DAYS.strftime("%d %b %Y")),
        ("sampled", DAYS.strftime("%Y%m%d").astype(int)),
        ("sampled", 44_197 + ROWS),
        ("visit_date", 30_000.5 + ROWS),
        ("created", 1_700_000_000 + 61 * ROWS),
        ("created", 1_700_000_000_000 + 61_000 * ROWS),
    ],
)
@pytest.mark.parametrize("order", ["first", "last", "shuffled"])
def test_a_clock_is_no_input_and_gives_the_order(read, name, times, order):
    rows = {"first": ROWS, "last": ROWS[::-1]}.get(
        order, np.random.default_rng(0).permutation(ROWS)
    )
    found = read(drifting(**{name: times}).iloc[rows])
    assert found.info.schema_.names == tuple("abcd")
    assert found.info.found == {"split": "blocks", "time": name}
    assert (np.diff(sides(found)[np.argsort(rows)]) >= 0).all()


@pytest.mark.parametrize("values", [ROWS // 20, ROWS / 50, ROWS % 100, 5 * ROWS[::-1]])
def test_a_column_that_ticks_is_no_input_whatever_its_name(read, values):
    table = independent(0, len(ROWS)).assign(z=values)
    assert "z" not in read(table).info.schema_.names
    assert "z" in read(table, keep="z").info.schema_.names
    x = table[["a", "c", "z"]].to_numpy()
    assert load(Arrays(x, table["label"]), Path(), 0).samples.shape == (2,)


def test_the_hour_of_the_day_and_a_reaction_time_are_inputs(read):
    table = independent(0, len(ROWS)).assign(hour=ROWS % 24)
    assert "hour" in read(table).info.schema_.names
    table = table.rename(columns={"c": "reaction_time"}).sort_values("reaction_time")
    assert "reaction_time" in read(table).info.schema_.names


def test_time_names_the_order_and_must_hold_times(read):
    rows = np.random.default_rng(0).permutation(ROWS)
    table = drifting(lap=ROWS**1.5, word="x").iloc[rows]
    assert not read(table).info.related
    found = read(table, time="lap")
    assert (np.diff(sides(found)[np.argsort(rows)]) >= 0).all()
    assert "lap" not in found.info.schema_.names
    with pytest.raises(InputError, match="`time` names 'word', which holds neither"):
        read(table, time="word")


@pytest.mark.parametrize(
    "key", [None, "label", "a", "plan", "income", "age", ["plan", "label", "c"]]
)
def test_independent_rows_keep_their_split_however_they_are_sorted(read, key):
    for seed in range(8):
        table = independent(seed).sort_values(key or [], kind="stable")
        found = read(table)
        assert not found.info.found and found.info.estimate_for == "new rows"
        assert found.info.schema_.names == tuple(table.columns[:-1])
    assert read(table, split="random", group=False).info.fingerprint == found.info.fingerprint


def test_copies_that_follow_each_other_call_for_no_blocks(read):
    assert not read(independent(0).drop(columns="user").iloc[ROWS[:600] // 2]).info.related


@pytest.mark.parametrize("count", [2, 3, 8, 40])
@pytest.mark.parametrize("name", ["patient", "userId", "Subject No", "device", "cow_id"])
def test_whatever_names_a_source_is_a_group_if_its_rows_are_alike(read, count, name):
    table = people(count, name)
    found = read(table)
    assert found.info.found == {"group": name} and found.info.schema_.names == tuple("abcdef")
    assert is_kept_together(found, table[name]) and found.info.folds == min(count, 10)
    assert not read(people(count, name, spread=0)).info.related


def test_an_ordinary_category_stays_an_input_and_an_option_turns_a_group_off(read):
    for table, options in ((people(8, "user_age"), {}), (people(8), {"keep": "patient"})):
        info = read(table, **options).info
        assert not info.related and len(info.schema_.names) == 7
    assert not read(people(8).sort_values("patient"), group=False).info.related


def test_a_counter_is_no_group_and_an_unnamed_person_is(read):
    table = people(12, "user").sort_values("user", kind="stable")
    table.insert(0, "UNIQUE_ID", 1 + ROWS[:480] % 40)
    assert read(table).info.found == {"group": "user"}
    found = read(table, header=False)
    assert found.info.found == {"group": "column2"} and len(found.info.schema_.names) == 6


def test_sessions_give_way_to_the_people_that_they_belong_to(read):
    table = people(8).assign(session=ROWS[:480] * 13 % 32)
    table[list("abc")] += np.random.default_rng(1).normal(size=(32, 3))[table["session"]]
    table = table[[*table.columns.drop("label"), "label"]]
    assert read(table).info.found == {"group": "patient", "ignore": ["session"]}


def test_an_ignored_id_still_groups_and_rows_without_one_stand_alone(read):
    table = people(8).astype({"patient": "Int64"})
    table.loc[:9, "patient"] = None
    found = read(table, ignore="patient")
    assert is_kept_together(found, table["patient"].astype(float))
    assert len(set(found.samples.units)) == 18


def test_people_that_the_given_splits_share_are_held_out_in_folds(loaded):
    Path("d").mkdir()
    for name, part in zip(("train", "val", "test"), np.split(ROWS[:480], [320, 400]), strict=True):
        people(8).iloc[part].to_csv(f"d/{name}.csv", index=False)
    info = loaded("d").info
    assert (info.folds, info.rows["train"], info.found) == (8, 400, {"group": "patient"})
    assert "group: patient" not in starter_spec("d", Path("s.yaml"))[0]


@pytest.mark.parametrize(
    "form", ["{word}_{voice}_{take}", "{take}-{word}-{voice}", "{voice}/{take}"]
)
def test_voices_are_found_in_any_part_of_a_name(loaded, form):
    random, voices = np.random.default_rng(0), []
    for word, voice, take in np.ndindex(3, 3, 5):
        pitches = np.array([[300 + 150 * word], [1200 + 900 * voice]])
        sound = np.sin(2 * np.pi * (pitches * ROWS / 8000 + random.random())).sum(0)
        name = form.format(word=word, voice=("ann", "bo", "cy")[voice], take=take)
        (path := Path(f"s/{word}/{name}.wav")).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, sound / 4 + random.normal(0, 0.01, len(ROWS)), 8000)
        voices.append((path.as_posix(), voice))
    found = loaded("s")
    assert is_kept_together(found, [voice for _, voice in sorted(voices)])
    assert found.info.folds == 3 and "'ann'" in found.info.estimate_for


def test_the_frames_of_a_film_are_split_in_blocks(loaded):
    frames = np.random.default_rng(0).normal(0, 6, (2, 60, 6, 6)).cumsum(1) + 128
    for label, number in np.ndindex(2, 60):
        Path(f"d/{label}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(frames[label, number].astype(np.uint8)).save(f"d/{label}/{number:03}.png")
    info = loaded("d").info
    assert info.found == {"split": "blocks"} and "sorted by class" in info.caveat


def recording(labels, rate=50):
    x = np.random.default_rng(0).normal(size=(len(labels), 2))
    return frame(x, labels, time=np.arange(len(labels)) / rate)


@pytest.mark.parametrize("kind", ["signal", "table"])
def test_one_recording_per_class_allows_no_estimate(read, kind):
    once, twice = (recording(np.arange(6000) // rows % 3) for rows in (2000, 1000))
    assert "'yes' were recorded only once" in read(once, kind=kind).info.no_estimate
    assert read(twice, kind=kind).info.no_estimate is None


def test_one_person_per_class_allows_no_estimate(read):
    table = people(2).assign(label=ROWS[:480] % 2)
    assert read(table, ignore="patient").info.no_estimate.endswith("one value of 'patient'")
    assert read(table).info.no_estimate.endswith("one value of 'patient'")


def test_windows_follow_the_clock_when_training_and_predicting(read, streamed):
    table = recording(np.arange(6000) // 500 % 2)
    clean = read(table)
    swapped = np.arange(6000).reshape(-1, 12)[:, [0, 1, 2, 4, 3, *range(5, 12)]].ravel()
    windows = streamed(clean.info.schema_, "t.csv")
    for rows in (swapped, slice(None, None, -1), np.random.default_rng(0).permutation(6000)):
        assert read(table.iloc[rows], window=128).info.fingerprint == clean.info.fingerprint
        np.testing.assert_array_equal(streamed(clean.info.schema_, "t.csv"), windows)
    seconds = read(table.assign(time=1_700_000_000 + table["time"].astype(int))[::-1]).info
    assert (seconds.fingerprint, seconds.schema_.signal.rate) == (clean.info.fingerprint, 50)


def test_devices_that_take_turns_and_sessions_that_restart_are_not_mixed(read):
    table = recording(np.arange(3000) // 500 % 2).assign(device_id="A")
    both = pd.concat([table, table.assign(device_id="B", a=table["a"] + 50)])
    for each in (both.sort_values("time", kind="stable"), both.drop(columns="device_id")):
        x = read(each).samples.x[:, 0]
        assert np.ptp(x, axis=1).max() < 10 and (x.mean(1) > 25).mean() == 0.5


def test_a_dropout_costs_only_its_windows(read):
    table = recording(np.arange(6144) // 512 % 2)
    table.loc[256:511, "a"] = np.nan
    found = read(table)
    assert len(found.samples.y) == 46
    with pytest.warns(UserWarning, match="mostly empty gets no class"):
        batches = list(stream(found.info.schema_, "t.csv", other_rows=True))
    assert [(len(batch), len(batch.x)) for batch in batches] == [(2, 2), (2, 0), (44, 44)]


@pytest.mark.parametrize(
    "table",
    [
        drifting(date=DAYS),
        people(8),
        independent(0).assign(copy=lambda t: t["label"] == "yes"),
        recording(np.arange(6000) // 500 % 2),
    ],
)
def test_init_a_typed_spec_a_frame_and_a_later_launch_read_alike(read, table, monkeypatch):
    typed = read(table).info
    Path("s.yaml").write_text(starter_spec("t.csv", Path("s.yaml"))[0])
    stated = spec.read("s.yaml").data
    assert (
        typed.found
        and stated.model_dump(include=set(typed.found), mode="json")
        == typed.model_dump(mode="json")["found"]
    )
    monkeypatch.setenv("DCTPPDC_CACHE", "/dev/null/none")
    for info in (
        load(stated, Path(), 0).info,
        load(DataSpec(source="t.csv"), Path(), 0, like=typed).info,
        load(Arrays(table.drop(columns="label"), table["label"]), Path(), 0).info,
    ):
        assert (info.fingerprint, info.estimate_for) == (typed.fingerprint, typed.estimate_for)


def test_a_copy_of_the_label_is_left_out_unless_it_is_kept(read):
    table = independent(0).assign(code=lambda t: (t["label"] == "yes") * 7)
    assert "code" not in read(table).info.schema_.names
    assert "code" in read(table, keep="code").info.schema_.names
    x = table[["a", "code", "c"]].to_numpy()
    assert load(Arrays(x, table["label"]), Path(), 0).info.schema_.names == ("column1", "column3")


def test_small_groups_that_are_scattered_over_a_large_table_are_found():
    random = np.random.default_rng(0)
    patient = random.permutation(np.arange(60_000) // 3)
    x = random.normal(size=(20_000, 4))[patient] + 0.3 * random.normal(size=(60_000, 4))
    table = frame(x, patient % 2, patient_id=patient)
    found = load(Arrays(table.drop(columns="label"), table["label"]), Path(), 0)
    assert is_kept_together(found, patient)


def test_a_stray_cell_leaves_the_clock_and_a_last_clock_is_no_class(read):
    table = recording(np.arange(6000) // 500 % 2).rename(columns={"label": "state"})
    clean = read(table).info
    assert read(table[["a", "b", "state", "time"]]).info.fingerprint == clean.fingerprint
    table["time"] = ["#REF!", *table["time"][1:]]
    assert read(table).info.schema_.signal.rate == 50
