"""60 trials of five folds on a 2,000-row table, against `RandomizedSearchCV` on all cores.

Both search the number of principal components, the hidden width and the weight penalty, train as
long as their own defaults say, and fit the best on all rows. Each is timed as a whole process.
"""

import json
import statistics
import sys

from benchmarks.answer import read
from benchmarks.common import LAUNCH, Row, scratch, timed
from benchmarks.equal_work import ROUNDS

ROWS = 2000
SPEC = {
    "data": {"source": "rows.csv", "test": "held_out.csv"},
    "folds": 5,
    "trials": 60,
    "space": {
        "preprocessing": "pca",
        "truncation": {"low": 2, "high": 30},
        "hidden_width": {"low": 16, "high": 128, "log": True},
        "weight_decay": {"low": 1e-4, "high": 1e-2, "log": True},
    },
}
PEER = """
import pandas as pd
from scipy.stats import loguniform, randint
from sklearn.decomposition import PCA
from sklearn.model_selection import RandomizedSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

x, held_out = pd.read_csv("rows.csv"), pd.read_csv("held_out.csv")
y, held_out_y = x.pop("label"), held_out.pop("label")
space = {
    "pca__n_components": randint(2, 31),
    "mlpclassifier__hidden_layer_sizes": [round(16 * 8 ** (i / 29)) for i in range(30)],
    "mlpclassifier__alpha": loguniform(0.02, 2),  # it is divided by the batch's 200 rows
}
model = make_pipeline(StandardScaler(), PCA(), MLPClassifier(random_state=0))
search = RandomizedSearchCV(model, space, n_iter=60, cv=5, n_jobs=-1, random_state=0).fit(x, y)
open("score", "w").write(str(search.score(held_out, held_out_y)))
"""


def _race(name: str) -> list[Row]:
    x, y = read(name)
    table, runs = (
        x.join(y).sample(frac=1, random_state=0),
        {"dctppdc": [], "RandomizedSearchCV": []},
    )
    for _ in range(ROUNDS):
        with scratch() as folder:
            table[:ROWS].to_csv(folder / "rows.csv", index=False)
            table[ROWS:].to_csv(folder / "held_out.csv", index=False)
            (folder / "a.yaml").write_text(json.dumps(SPEC))
            seconds = timed([*LAUNCH, "a.yaml"], folder, DCTPPDC_CACHE=str(folder / "cache"))
            answer = json.loads((folder / "results/a/recommendation.json").read_text())
            runs["dctppdc"].append((seconds, answer["metrics"]["test_accuracy"]))
            seconds = timed([sys.executable, "-W", "ignore", "-c", PEER], folder)
            runs["RandomizedSearchCV"].append((seconds, float((folder / "score").read_text())))
    medians = {tool: statistics.median(s for s, _ in each) for tool, each in runs.items()}
    return [
        {
            "table": name,
            "tool": tool,
            "median s": f"{medians[tool]:.1f}",
            "against dctppdc": f"{medians[tool] / medians['dctppdc']:.2f}x",
            "accuracy on the other rows": f"{statistics.fmean(a for _, a in each):.1%}",
            "their number": len(y) - ROWS,
        }
        for tool, each in runs.items()
    ]


def measure() -> list[Row]:
    return [*_race("waveform"), *_race("cell_segmentation")]
