import re
from pathlib import Path

from dctppdc.cli.starter import starter_spec
from dctppdc.data import DataSpec
from dctppdc.data.readers.builtin import BUNDLED, DOWNLOADS

DOCS = Path(__file__).resolve().parents[2] / "docs"


def test_the_reference_lists_every_option_and_built_in_name():
    rows = re.findall(r"^\| `([\w-]+)` \|", (DOCS / "data.md").read_text("utf-8"), re.MULTILINE)
    assert set(rows) == {*DataSpec.model_fields, *BUNDLED, *DOWNLOADS}


def test_the_guide_shows_what_init_finds(streamed):
    guide = (DOCS / "own-data.md").read_text("utf-8")
    for code in re.findall(r"```python\n(.*?)```", guide, re.DOTALL):
        if "results/" not in code:  # the others make the data
            exec(code, {})
    scans = starter_spec("scans", Path("scans.yaml"), None)[1]
    assert streamed(scans.schema_, "new_scans").shape == (5, 1, 8, 8)
    wines = starter_spec("wines.csv", Path("wines.yaml"), "grower")[1]
    assert streamed(wines.schema_, "new_wines.csv").shape == (5, 16)
    assert "\n        ".join([wines.summary(), *wines.notes]) in guide
