"""Sound files from `init` to a model in use, through one real sweep that is resumed."""

import json

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
import soundfile
from PIL import Image
from support import LAUNCH, run

import dctppdc
from dctppdc.cli.starter import starter_spec
from dctppdc.errors import InputError
from dctppdc.model import codes, predictions
from dctppdc.model.export import export
from dctppdc.results.record import Record


def test_sounds_of_unequal_lengths(work):
    random, clips = np.random.default_rng(0), []
    for number in range(40):
        name, pitch = (("high", 0.9), ("low", 0.3))[number // 20]
        tone = np.sin(pitch * np.arange(150 + 7 * number % 40) + random.uniform(0, 7))
        clips.append(tone / 4 + random.normal(0, 0.1, len(tone)))
        (work / "sounds" / name).mkdir(parents=True, exist_ok=True)
        soundfile.write(work / "sounds" / name / f"{number:02}.wav", clips[-1], 1000)
    names = ["high"] * 20 + ["low"] * 20
    text = starter_spec("sounds", work / "s.yaml")[0].partition("space:")[0]
    space = "{preprocessing: [resize, dct_bands], truncation: 4, hidden_width: 16, epochs: 40}"
    (work / "s.yaml").write_text(f"{text}space: {space}\nfolds: 3\nsearch: grid\n")
    run(*LAUNCH, "s.yaml", cwd=work)
    assert "2 done already" in run(*LAUNCH, "s.yaml", "--check", cwd=work).stdout

    record = Record.open(work / "results/s")
    resized, bands = sorted(record.trials, key=lambda t: t.settings["preprocessing"] != "resize")
    answer = json.loads((record.folder / "recommendation.json").read_text())
    assert answer["trial"] == bands.trial and "reconstruction_mse" not in bands.metrics
    assert answer["estimate_for"] == "new rows"  # the clips are no stretches of one recording
    assert Image.open(record.preview(resized.trial)).size == (960, 100)
    assert not record.preview(bands.trial).exists()

    model = dctppdc.load(record.folder / "model")
    predictions.write(model, work / "sounds", work / "p.csv")
    assert pd.read_csv("p.csv").iloc[-1].tolist() == ["low/39.wav", "low"]
    [logged] = work.rglob("MLmodel")
    served = mlflow.pyfunc.load_model(str(logged.parent))
    assert served.predict([clip.tolist() for clip in clips]).tolist() == names
    codes.compress(model, work / "sounds", work / "c.parquet")
    with pytest.raises(InputError, match="have no inverse"):
        codes.decompress(model, work / "c.parquet", work / "back.npy")

    export(record, resized.trial, work / "resized")
    model = dctppdc.load(work / "resized")
    codes.compress(model, work / "sounds", work / "c.parquet")
    codes.decompress(model, work / "c.parquet", work / "back.npy")
    assert np.load("back.npy").shape == (40, 1, 189)
