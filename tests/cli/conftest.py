import shutil

import pytest
from support import ROOT

from dctppdc.cli import commands


@pytest.fixture
def command(work, tmp_path, monkeypatch, capfd):
    """Runs a command among copies of the stored samples, and returns what it printed."""
    shutil.copytree(ROOT / "tests/stored/1", work, dirs_exist_ok=True)
    monkeypatch.setenv("DCTPPDC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(commands.signal, "signal", lambda *_: None)

    def run(line, *more, status=0):
        got, printed = commands.main([*line.split(), *map(str, more)]), capfd.readouterr()
        assert got == status, printed
        return printed

    return run
