"""Really trained models in MLflow, and every way to write a request for them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import requests
import support
from made_up import add, sweep

from dctppdc import data
from dctppdc.core.trial import run_trial
from dctppdc.model.export import export
from dctppdc.program import storage

WARDS = ["01", "1", "NA", "None", "", "north"]


def trained(folder, x, labels, preprocessing="raw", **options):
    options = data.DataSpec(source="arrays", test_share=0.2, **options)
    loaded = data.load(data.Arrays(x, labels, options=options), Path(), 0, folds=1)
    settings = support.settings(preprocessing, hidden_width=256, epochs=40)
    result = run_trial(settings, loaded.samples.dataset(), 0)
    record = sweep(folder, data=loaded.info, name=folder.name)
    add(record, settings=settings, metrics=result.metrics)
    record.weights(0).parent.mkdir()
    record.weights(0).write_bytes(storage.dump(result.program))
    export(record, None, folder / "model")
    return record


def patients(rows=400):
    """A table whose class depends on telling apart the cells that pandas would confuse."""
    random = np.random.default_rng(0)
    table = pd.DataFrame({"age": random.integers(20, 90, rows), "bmi": random.normal(25, 3, rows)})
    table["ward"] = pd.Series(random.choice(WARDS, rows), dtype=object).replace({"": None})
    table.loc[::7, "bmi"] = np.nan
    classes = {"01": "bénin", "NA": "bénin", "1": "malin", "None": "malin", "north": "malin"}
    return table, [classes.get(ward, "unplaced") for ward in table["ward"]]


def bodies(table):
    """Each format of a table, as its content type and text."""
    split = json.loads(table.to_json(orient="split"))
    records = json.loads(table.to_json(orient="records"))
    columns = {name: [row[name] for row in records] for name in table}
    sparse = [{name: cell for name, cell in row.items() if cell is not None} for row in records]
    written = [{"dataframe_split": split}, {"dataframe_records": records}, {"inputs": columns}]
    written += [{"inputs": records}, {"instances": records}]
    if {name for row in sparse for name in row} == set(table):
        written += [{"dataframe_records": sparse}, {"instances": sparse}]
    tables = [table.to_csv(index=False), table.to_csv()]
    return [*(("text/csv", text) for text in tables), *map(as_json, written)]


def as_json(body):
    return "application/json", json.dumps(body)


def post(url, kind, text):
    return requests.post(f"{url}/invocations", text.encode(), headers={"Content-Type": kind})
