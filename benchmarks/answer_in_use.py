"""Does the answer hold for later rows and for other people? `init` and `sweep` with no options.

The real sets are looked for in $DCTPPDC_DATA/public. Beside each sweep stands a random forest, with
what five shuffled folds promise for it and what it then scores.
"""

import json
import os
import shutil
import statistics
import sys
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import StratifiedKFold, cross_val_score

import dctppdc
from benchmarks.common import Row, scratch, timed
from benchmarks.related_rows import CASES, Pair
from dctppdc import data

CLI = [sys.executable, "-m", "dctppdc"]
SEEDS = range(int(os.environ.get("DRAWS", "3")))
PUBLIC = Path(os.environ.get("DCTPPDC_DATA", ""), "public")
# It writes the training data and the new data, and returns their paths and the new labels.
Writer = Callable[[Path, int], tuple[Path, Path, list[object]]]


def _tables(pair: Pair, folder: Path) -> tuple[Path, Path, list[object]]:
    paths = folder / "train.csv", folder / "new.csv"
    for table, path in zip(pair, paths, strict=True):
        table.to_csv(path, index=False)
    return *paths, pair[1].iloc[:, -1].tolist()


def _others(people: list, seed: int) -> list:
    """A third of them, and with each of three seeds another."""
    return np.random.default_rng(seed // 3).permutation(sorted(people))[seed % 3 :: 3].tolist()


def occupancy(folder: Path, seed: int) -> tuple[Path, Path, list[object]]:
    train, new = (PUBLIC / f"tables/occupancy/data{name}.txt" for name in ("training", "test2"))
    return train, new, pd.read_csv(new)["Occupancy"].tolist()


def wisdm(folder: Path, seed: int) -> tuple[Path, Path, list[object]]:
    table = pd.read_csv(PUBLIC / "tables/WISDM_ar_v1.1_transformed.csv")
    new = table["user"].isin(_others([*set(table["user"])], seed))
    return _tables((table[~new], table[new]), folder)


def _files(people: dict[Path, str], folder: Path, seed: int) -> tuple[Path, Path, list[object]]:
    others = _others([*set(people.values())], seed)
    for path, person in people.items():
        target = folder / ("new" if person in others else "known") / path.parent.name
        target.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, target)
    labels = [path.parent.name for path in sorted(folder.glob("new/*/*"))]
    return folder / "known", folder / "new", [*labels]


def fsdd(folder: Path, seed: int) -> tuple[Path, Path, list[object]]:
    clips = PUBLIC.glob("signals/fsdd/*/*.wav")
    return _files({path: path.stem.split("_")[1] for path in clips}, folder, seed)


def wrist_adl(folder: Path, seed: int) -> tuple[Path, Path, list[object]]:
    zipfile.ZipFile(PUBLIC / "recordings/wrist_adl.zip").extractall(folder)
    files = folder.glob("wrist_adl/*/*.txt")
    return _files({path: path.stem.split("-")[-1] for path in files}, folder, seed)


def _made_up(name: str, folder: Path, seed: int) -> tuple[Path, Path, list[object]]:
    return _tables(CASES[name](np.random.default_rng(seed)), folder)


def _forest(train: Path, new: np.ndarray, y: np.ndarray, score: str) -> tuple[float, float]:
    """It gets the model's own inputs, so only its split differs."""
    samples = data.load(data.DataSpec(source=str(train)), Path(), 0).samples
    known = samples.encoded(slice(None))
    x, forest = known.x.reshape(len(known.y), -1), RandomForestClassifier(random_state=0)
    folds = StratifiedKFold(shuffle=True, random_state=0)
    promised = cross_val_score(forest, x, known.y, scoring=score, cv=folds).mean()
    return promised, get_scorer(score)(forest.fit(x, known.y), new.reshape(len(y), -1), y)


def draw(write: Writer, seed: int) -> dict[str, float]:
    with scratch() as folder:
        train, new, labels = write(folder, seed)
        timed([*CLI, "init", train, "-o", "a.yaml"], folder)
        timed([*CLI, "sweep", "a.yaml", "--set", f"seed={seed}"], folder)
        answer = json.loads((folder / "results/a/recommendation.json").read_text())
        print(*answer["summary"], file=sys.stderr)
        model = dctppdc.load(folder / "results/a/model")
        classes = {str(name): index for index, name in enumerate(model.classes)}
        predicted = np.array([classes[str(name)] for name in model.predict(new)])
        y = np.array([classes[str(name)] for name in labels[:: len(labels) // len(predicted)]])
        recalls = [np.mean(predicted[y == k] == k) for k in np.unique(y)]
        found = {"true": np.mean(predicted == y if answer["score"] == "accuracy" else recalls)}
        x = np.concatenate(
            [batch.x for batch in data.stream(model.schema.updated(needed=None), new)]
        )
        found["promised"], found["peer"] = _forest(train, x, y, answer["score"])
    if answer["interval"]:
        low, high = answer["interval"]
        found |= {"estimate": answer["estimate"], "width": high - low}
        found |= {"error": abs(answer["estimate"] - found["true"])}
        found["covered"] = low <= found["true"] <= high
    print(seed, found, file=sys.stderr)
    return found


def row(name: str, draws: list[dict[str, float]]) -> Row:
    def mean(key: str, form: str, scale: float = 1) -> str:
        values = [each[key] for each in draws if key in each]
        return form.format(scale * statistics.fmean(values)) if values else "none"

    promised = [each["covered"] for each in draws if "covered" in each]
    return {
        "data": name,
        "estimate": mean("estimate", "{:.1%}"),
        "in use": mean("true", "{:.1%}"),
        "error of the claim": mean("error", "{:.1f}", 100),
        "interval": mean("width", "±{:.1f}", 50),
        "covered": f"{sum(promised)} of {len(promised)}" if promised else "no promise",
        "forest, shuffled": mean("promised", "{:.1%}"),
        "forest, in use": mean("peer", "{:.1%}"),
    }


def measure() -> list[Row]:
    writers = {"occupancy": occupancy, "WISDM": wisdm, "fsdd": fsdd, "wrist_adl": wrist_adl}
    real = {name: [draw(write, seed) for seed in SEEDS] for name, write in writers.items()}
    return [
        *(row(name, draws) for name, draws in real.items()),
        row("these four", [each for draws in real.values() for each in draws]),
        *(row(name, [draw(partial(_made_up, name), 0)]) for name in CASES),
    ]
