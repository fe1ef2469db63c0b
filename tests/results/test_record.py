import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import sweep
from support import new_record, trial

from dctppdc.errors import InputError
from dctppdc.model.export import export
from dctppdc.report import outputs
from dctppdc.results.recommendation import recommend
from dctppdc.results.record import FILE, Record


@given(st.lists(st.tuples(st.floats(0, 1), st.text(max_size=9)), max_size=4), st.data())
def test_a_record_cut_anywhere_keeps_its_whole_lines_and_carries_on(tmp_path_factory, rows, draw):
    record = new_record(tmp_path_factory.mktemp("record"))
    path, ends = record.folder / FILE, []
    start = path.stat().st_size
    for number, (accuracy, error) in enumerate(rows):
        record.append(trial(number, accuracy, 1.0, error=error))
        ends.append(path.stat().st_size)
    cut = draw.draw(st.integers(start, path.stat().st_size))
    path.write_bytes(path.read_bytes()[:cut])
    follower, reopened = Record(record.folder), Record(record.folder)
    kept = record.trials[: sum(end <= cut for end in ends)]
    assert reopened.trials == kept
    reopened.append(later := trial(len(kept), 0.5, 1.0))
    follower.refresh()
    assert follower.trials == Record(record.folder).trials == [*kept, later]


def test_a_newer_or_damaged_record_is_refused(tmp_path):
    path = new_record(tmp_path).folder / FILE
    text = path.read_text()
    path.write_text(text.replace('"format":3', '"format":4'))
    with pytest.raises(InputError, match="upgrade dctppdc"):
        Record(tmp_path)
    path.write_text(text + "oops\n")
    with pytest.raises(InputError, match="line 3, is damaged"):
        Record(tmp_path)


def test_an_infinite_metric_is_read_back(tmp_path):
    new_record(tmp_path).append(trial(0, 0.5, float("inf")))
    assert Record(tmp_path).trials[0].metrics["total_seconds"] == float("inf")


@pytest.mark.parametrize(
    ("kept", "message"),
    [
        ([0, 1, 2, 4], "line 4, has trial 2 where trial 1 is due"),
        ([0, 1, 2, 2], "line 4, has trial 0 where trial 1 is due"),
        ([1, 2], "line 1, is not the header"),
        ([0, 2], "line 2, comes before any launch"),
        ([0, 1, 2, 5], "line 4, repeats trial 2, which is not above it"),
    ],
)
def test_a_lost_or_doubled_line_is_refused_by_number(tmp_path, kept, message):
    record = new_record(tmp_path)
    for number, kind in [(0, "trial"), (1, "trial"), (2, "trial"), (2, "repeat")]:
        record.append(trial(number, 0.5, 1.0, kind=kind))
    lines = (tmp_path / FILE).read_text().splitlines(keepends=True)
    (tmp_path / FILE).write_text("".join(lines[i] for i in kept))
    with pytest.raises(InputError, match=message):
        Record(tmp_path)


def test_a_record_opens_without_the_code_that_made_it(tmp_path):
    record = sweep(tmp_path / "a", 8, objectives=["accuracy", "features"], require={"features": 99})
    path = record.folder / "record.jsonl"
    text = path.read_text().replace('"dct_end"', '"wavelets"').replace('"dropout"', '"noise"')
    text = text.replace('"tolerance":', '"patience":3,"tolerance":').replace('"mlp"', '"forest"')
    text = text.replace('"objectives":["accuracy",', '"objectives":["accuracy","joules",')
    path.write_text(text.replace('"fallback":null,"test"', '"dither":true,"fallback":null,"test"'))
    assert all(word in path.read_text() for word in ("wavelets", "patience", "joules", "dither"))
    later = Record.open(record.folder)
    assert later.spec == record.spec
    outputs.write(later)
    assert recommend(later).trial == recommend(record).trial
    table = pd.read_parquet(later.folder / "trials.parquet")
    assert table.noise.notna().all() and "wavelets" in set(table.preprocessing)
    assert "wavelets D=" in (later.folder / "report.html").read_text()
    with pytest.raises(InputError, match="needs the release that has wavelets D="):
        export(later, int(table.query("preprocessing == 'wavelets'").trial.iloc[0]), tmp_path / "m")
