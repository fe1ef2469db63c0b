import base64
import re

import nbclient
import nbformat

CELL = """
import dctppdc
space = {"preprocessing": "pca", "truncation": [1, 2], "epochs": 5}
spec = {"name": "a", "data": "wine", "space": space, "search": "grid", "folds": 1}
dctppdc.run_sweep(spec, progress=True)
"""


def test_a_notebook_shows_progress_and_then_the_curve(tmp_path):
    book = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL)])
    nbclient.execute(book, cwd=tmp_path)
    assert [output for output in book.cells[0].outputs if output.output_type == "stream"] == []
    progress, result = (output["data"]["text/html"] for output in book.cells[0].outputs)
    assert '<progress value="2" max="2">' in progress and "2 trials done, the best at" in progress
    assert 'href="http://127.0.0.1:5000/#/experiments/' in progress
    assert "trial " in result and "95% interval" in result
    [picture] = re.findall(r"base64,(.*?)\"", result)
    assert base64.b64decode(picture) == (tmp_path / "results/a/tradeoff.png").read_bytes()
