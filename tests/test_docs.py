"""The examples in the docs run, and the reference tables are current."""

import re
import runpy
import shlex
import sys

import pytest
from support import CLI, LAUNCH, ROOT, run


@pytest.mark.parametrize("page", ["spec.md", "models.md", "own-data.md", "export.md", "frozen.md"])
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.S | re.M)
    assert blocks
    for language, text in blocks:
        if file := re.match(r"# (\w+\.\w+)\n", text):
            (tmp_path / file[1]).write_text(text)
        elif language == "python":
            exec(text, names)
        elif language == "sh":
            for words in map(shlex.split, text.splitlines()):
                command = [*CLI, *words[1:]] if words[0] == "dctppdc" else [*LAUNCH, *words[2:]]
                run(*command, cwd=tmp_path)
                if "-o" in words:
                    assert (tmp_path / words[words.index("-o") + 1]).exists()
        else:
            assert language == "text"


def test_the_examples_on_patients(tmp_path):
    rows = [
        f"{i // 2},north,none,{i * 37 % 11 / 7},{i % 4 / 3},{'AB'[i % 4 // 2]}" for i in range(80)
    ]
    header = "patient,clinic,notes,pulse,fever,diagnosis"
    (tmp_path / "patients.csv").write_text("\n".join([header, *rows]))
    init, sweep = re.findall(
        r"^dctppdc ((?:init|sweep) [^#\n]*)", (ROOT / "README.md").read_text(), re.M
    )
    run(*CLI, *init.split(), cwd=tmp_path)
    assert "2 classes" in run(*CLI, *sweep.split(), "--check", cwd=tmp_path).stdout
    (spec,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/data.md").read_text(), re.S)
    (tmp_path / "a.yaml").write_text(spec)
    assert "2 features" in run(*LAUNCH, "a.yaml", "--check", cwd=tmp_path).stdout


def test_the_example_of_the_selector():
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/selection.md").read_text(), re.S)
    exec(code, names := {})
    assert names["selector"].get_support().sum() == 5


def test_the_reference_tables_are_current():
    reference = runpy.run_path(str(ROOT / "docs/reference.py"))
    assert reference["current"]() == reference["PAGE"].read_text(), (
        f"run {sys.executable} docs/reference.py"
    )


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            file = page.parent / target if target else page
            assert file.exists(), (page, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", file.read_text(), re.M)
                assert anchor in [
                    re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings
                ], (page, target, anchor)
