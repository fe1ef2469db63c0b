import re

from made_up import add, sweep

from dctppdc.cli.terminal import Terminal
from dctppdc.results.recommendation import recommend
from dctppdc.tracking.tracker import Tracked

LINK = "http://127.0.0.1:5000/#/experiments/1/runs?" + "x" * 80


def ending(record, capsys, monkeypatch, columns):
    for name, value in {"TTY_COMPATIBLE": "1", "TERM": "xterm", "COLUMNS": columns}.items():
        monkeypatch.setenv(name, str(value))
    Terminal().ended(record, Tracked(link=LINK, command="mlflow ui"), interrupted=False)
    return re.sub(r"\x1b\[[\d;]*m", "", capsys.readouterr().out).splitlines()


def test_the_table_has_the_useful_band_in_the_objectives_units(tmp_path, capsys, monkeypatch):
    record = sweep(tmp_path, 60, objectives=["accuracy", "bytes_per_sample"])
    add(record, metrics={"accuracy": 0.2, "bytes_per_sample": 1})
    lines = ending(record, capsys, monkeypatch, 100)
    rows = [found for line in lines if (found := re.search(r" ([\d.]+)% .* [\d,]+ B\s*$", line))]
    assert 5 <= len(rows) <= 10 and min(float(row[1]) for row in rows) > 85
    assert sum(row.string.split()[0] == "*" for row in rows) == 1
    last = lines[lines.index("", len(lines) - 7) + 1 :]
    assert last == recommend(record).summary and len(last) <= 5
    assert "B per sample instead of" in last[2] and not re.search(r"\d s\b", " ".join(lines))


def test_a_narrow_terminal_breaks_lines_between_words_and_no_link(tmp_path, capsys, monkeypatch):
    record = sweep(tmp_path, 20)
    lines = ending(record, capsys, monkeypatch, 60)
    long = [line.split()[0] for line in lines if len(line) > 60]
    assert set(long) <= {"Report", "Next", LINK} and LINK in long
    assert " ".join(lines).endswith(" ".join(recommend(record).summary))
