"""A compressor is one file and one entry: a copy of the package gets a toy one, and uses it."""

import shutil

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from support import CLI, ROOT, run

FILE = """
from dctppdc.core.compress.contract import Fitted
from dctppdc.core.modules import Compressor
from dctppdc.core.rows import moments
from dctppdc.program.operations import Spread, Take


def fit(job):
    def rank():
        mean, deviation = moments(job.x)
        return {"mean": mean.numpy(), "order": deviation.argsort(descending=True).numpy()}

    found = job.stages.shared(job.keys["ranking"], rank)
    kept = found["order"][: job.settings["pixels"]].copy()
    kept.sort()
    return Fitted(Compressor([Take(kept)], [Spread(kept, found["mean"])]))
"""
ENTRY = """
import numpy as np

from dctppdc.config.declarations import Preprocessing, Setting
from dctppdc.program.operations import Take

PREPROCESSINGS["liveliest"] = Preprocessing(
    steps=("liveliest:fit",),
    settings={
        "pixels": Setting(int, "kept", 8, low=1, limit=lambda d: d.inputs, label="P={}".format)
    },
    kinds=("image",),
    width=lambda settings, data: settings["pixels"],
    outline=lambda settings, data, width: [Take(np.arange(width))],
    seconds=lambda settings, data: 1e-9 * data.rows * data.inputs,
    memory=lambda settings, data: data.rows * settings["pixels"],
    stages=lambda settings, data: {"ranking": ()},
)
"""
SPEC = """
data: digits.npz
trials: 5
repeats: 0
space: {preprocessing: [raw, liveliest], pixels: {low: 20, high: 30}, hidden_width: 64}
"""


def test_a_toy_compressor_goes_through_a_sweep_and_an_export(tmp_path):
    package = shutil.copytree(ROOT / "dctppdc", tmp_path / "site/dctppdc")
    (package / "core/compress/liveliest.py").write_text(FILE)
    with (package / "config/preprocessings/__init__.py").open("a") as file:
        file.write(ENTRY)
    (tmp_path / "toy.yaml").write_text(SPEC)
    digits = load_digits()
    np.savez(tmp_path / "digits.npz", x=digits.images, y=digits.target)

    def command(*words, status=0):
        done = run(*CLI, *words, cwd=tmp_path, status=status, env={"PYTHONPATH": package.parent})
        return done.stdout + done.stderr

    assert "use 64 or less" in command("sweep", "toy.yaml", "--set=space.pixels=65", status=2)
    assert "does not take tables" in command("sweep", "toy.yaml", "--set=data=wine", status=2)
    assert "liveliest P=2" in command("sweep", "toy.yaml")
    trials = pd.read_parquet(tmp_path / "results/toy/trials.parquet")
    toys = trials.query("preprocessing == 'liveliest' and status == 'complete'")
    assert len(toys) == 4 and (toys.features == toys.pixels).all()
    assert "liveliest" in (tmp_path / "results/toy/report.html").read_text()

    command("export", "results/toy", "--trial", toys.trial.iloc[0], "-o", "model")
    command("predict", "model", "digits.npz", "-o", "out.csv")
    assert (pd.read_csv(tmp_path / "out.csv").prediction == digits.target).mean() > 0.9
    command("compress", "model", "digits.npz", "-o", "codes.parquet")
    command("decompress", "model", "codes.parquet", "-o", "back.npy")
    exact = np.isclose(np.load(tmp_path / "back.npy")[:, 0], digits.images, atol=1e-3).all(0)
    assert (exact & (digits.images.std(0) > 0)).sum() == toys.pixels.iloc[0]

    # Its results and its models outlive the code that made them.
    shutil.rmtree(package)
    package = ROOT / "dctppdc"
    assert "liveliest mlp-64" in command("report", "results/toy")
    assert "liveliest" in (tmp_path / "results/toy/report.html").read_text()
    assert "pixels" in pd.read_parquet(tmp_path / "results/toy/trials.parquet")
    export = ("export", "results/toy", "--trial", toys.trial.iloc[0], "--format", "c", "-o", "a.h")
    assert "agrees with `predict`" in command(*export)
    command("predict", "model", "digits.npz", "-o", "again.csv")
    assert (tmp_path / "again.csv").read_text() == (tmp_path / "out.csv").read_text()
