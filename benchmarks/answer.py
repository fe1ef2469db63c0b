"""Is the answer true? `init` and `sweep` on 300 rows of a public table, judged on its other rows.

The tables are looked for in $DCTPPDC_DATA/public/tables. Beside each sweep stands the best of
logistic regression, an SVM and a random forest, chosen by five folds on the same rows.
"""

import json
import os
import statistics
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import arff
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import dctppdc
from benchmarks.common import Row, scratch, timed

ROWS, SEEDS = 300, range(100, 100 + int(os.environ.get("DRAWS", "4")))
CLI = [sys.executable, "-m", "dctppdc"]
# The file, its class column, columns to leave out, and whether the defaults were tuned on it.
TABLES = {
    "telco": ("telco.csv", "Churn", ["customerID"], True),
    "phoneme": ("phoneme.csv", "5", [], True),
    "cell_segmentation": ("cell_segmentation.csv", "Class", ["Cell", "Case"], True),
    "german": ("german.csv", "20", [], True),
    "weightlifting_har": ("weightlifting_har.csv", "classe", [], True),
    "bank": ("bank.csv", "y", [], False),
    "waveform": ("waveform5000.arff", "class", [], False),
    "occupancy": ("occupancy/datatraining.txt", "Occupancy", ["date"], False),
}


def read(name: str) -> tuple[pd.DataFrame, pd.Series]:
    file, label, dropped, _ = TABLES[name]
    path = Path(os.environ["DCTPPDC_DATA"], "public/tables", file)
    if path.suffix == ".arff":
        table = pd.DataFrame(arff.loadarff(path)[0])
    else:
        separator, header = ";" if name == "bank" else ",", None if label.isdigit() else 0
        table = pd.read_csv(path, sep=separator, header=header, na_values=[" "]).rename(columns=str)
    x = table.drop(columns=[label, *dropped]).rename(columns="x{}".format)
    return x, pd.Series(pd.factorize(table[label], sort=True)[0], x.index, name="label")


def _scikit_learn(x: pd.DataFrame, y: pd.Series, drawn: np.ndarray, score: str) -> float:
    x, weight = pd.get_dummies(x).astype(float), "balanced" if score != "accuracy" else None
    x = x.fillna(x[drawn].median())
    models = [
        LogisticRegression(max_iter=1000, class_weight=weight),
        SVC(class_weight=weight),
        RandomForestClassifier(random_state=0, class_weight=weight),
    ]
    pipeline = Pipeline([("scale", StandardScaler()), ("model", models[0])])
    search = GridSearchCV(pipeline, {"model": models}, scoring=score, cv=5)
    return search.fit(x[drawn], y[drawn]).score(x[~drawn], y[~drawn])


def _draw(name: str, seed: int) -> dict[str, float]:
    x, y = read(name)
    drawn = np.random.default_rng(seed).permutation(len(y)) < ROWS
    with scratch() as folder:
        x.join(y)[drawn].to_csv(folder / "rows.csv", index=False)
        timed([*CLI, "init", "rows.csv", "--set", "data.split=random", "-o", "a.yaml"], folder)
        seconds = timed([*CLI, "sweep", "a.yaml"], folder)
        answer = json.loads((folder / "results/a/recommendation.json").read_text())
        predicted = dctppdc.load(folder / "results/a/model").predict(x[~drawn])
    scorer = accuracy_score if answer["score"] == "accuracy" else balanced_accuracy_score
    true = scorer(y[~drawn], predicted)
    found = {
        "true": true,
        "peer": _scikit_learn(x, y, drawn, answer["score"]),
        "error": abs(answer["estimate"] - true),
        "covered": answer["interval"][0] <= true <= answer["interval"][1],
        "width": answer["interval"][1] - answer["interval"][0],
        "ratio": answer["metrics"]["compression_ratio"],
        "seconds": seconds,
    }
    print(name, seed, answer["score"], answer["estimate"], found, file=sys.stderr)
    return found


def _row(name: str, draws: list[dict[str, float]]) -> Row:
    mean = {key: statistics.fmean(draw[key] for draw in draws) for key in draws[0]}
    return {
        "table": name,
        "dctppdc": f"{mean['true']:.1%}",
        "scikit-learn": f"{mean['peer']:.1%}",
        "points": f"{100 * (mean['true'] - mean['peer']):+.1f}",
        "median compression": f"{statistics.median(draw['ratio'] for draw in draws):.1f}x",
        "error of the claim": f"{100 * mean['error']:.1f}",
        "interval": f"±{50 * mean['width']:.1f}",
        "covered": f"{sum(draw['covered'] for draw in draws)} of {len(draws)}",
    }


def measure() -> list[Row]:
    draws = {name: [_draw(name, seed) for seed in SEEDS] for name in TABLES}
    untuned = [draw for name, each in draws.items() if not TABLES[name][3] for draw in each]
    return [
        *(_row(name, each) for name, each in draws.items()),
        _row("the last three, not tuned to", untuned),
        _row("all", [draw for each in draws.values() for draw in each]),
    ]
