"""The trials behind docs/results.md. A job is one data set, one seed and its configurations."""

import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pandas as pd

from benchmarks.common import ROOT, cifar, load, settings
from dctppdc.config import spec
from dctppdc.config.declarations import Settings
from dctppdc.sweep.plan import plan
from dctppdc.tune.engine import WORKER_ENVIRONMENT

SEEDS = range(3)
_TINY = {"truncation": 14, "hidden_width": 512}
_EXACT = {"hidden_width": 512, "epochs": 12, "learning_rate": 0.02, "dropout": 0.05}
_CODES = [("pca", {})]
_CODES += [("dct_ppdc", {"truncation": 14, "perceptual": term}) for term in ("kl", "labels")]


def _grid(name: str, source: str) -> list[Settings]:
    return list(plan(spec.read(ROOT / f"sweeps/{name}.yaml", [f"data={source}"])).space.grid())


def _with_other_rates(grid: list[Settings]) -> list[Settings]:
    """Raw pixels may prefer a lower rate than their codes do."""
    return grid + [grid[0] | {"learning_rate": rate} for rate in (0.001, 0.002)]


def _sars(recipe: str, threshold: float, epochs: int, term: str) -> Settings:
    ppdc = {"ppdc_recipe": recipe, "cosine_threshold": threshold, "ppdc_epochs": epochs}
    ppdc["ppdc_classifier_epoch"] = "best" if recipe == "paper" else "last"
    return settings("ppdc", perceptual=term, hidden_width=64, epochs=20, **ppdc)


def _jobs() -> list[tuple[str, str, int, list[Settings]]]:
    studies = {
        "sars paper": ("sars", [_sars("paper", 0.96, n, "mse") for n in range(10, 31, 5)]),
        "cifar": (cifar(), _with_other_rates(_grid("paper_cifar10", cifar()))),
        "cnn": ("mnist", _grid("mnist_cnn", "mnist")),
        "mnist": ("mnist", _with_other_rates(_grid("paper_mnist", "mnist"))),
        "tiny": (
            "mnist",
            [settings("dct_ppdc", cosine_threshold=t, **_TINY) for t in (0.25, 0.3, 0.35, 0.45)],
        ),
        "widths": (
            "mnist",
            [
                settings(name, code_width=width, **_EXACT | changes)
                for width in (2, 4, 8, 16)
                for name, changes in _CODES
            ],
        ),
        "terms": (
            "mnist",
            [
                settings("dct_ppdc", cosine_threshold=0, ppdc_rounds=5, perceptual=term, **_TINY)
                for term in ("none", "mse", "kl", "features")
            ],
        ),
        "bits": ("mnist", [settings(name, truncation=8, bits=4) for name in ("dct", "pca")]),
        "mnist pixels": ("mnist", [settings("ppdc", ppdc_epochs=4, cosine_threshold=0.3)]),
        "cifar pixels": (cifar(), [settings("ppdc", ppdc_epochs=4, cosine_threshold=0.7)]),
        "sars raw": ("sars", [settings("raw", hidden_width=64, epochs=20)]),
    }
    jobs = [(name, s, seed, each) for name, (s, each) in studies.items() for seed in SEEDS]
    return jobs + [("sars fast", "sars", n, [_sars("fast", 0.9, 10, "kl")]) for n in range(10)]


def _run(study: str, source: str, seed: int, configurations: list[Settings]) -> list[dict]:
    from dctppdc.core.stages import Stages, stage_cache
    from dctppdc.core.trial import run_trial
    from dctppdc.tune.warm_up import WarmUp
    from dctppdc.tune.worker import CACHE_BYTES

    data, cache, rows = load(source, seed), stage_cache(CACHE_BYTES), []
    warm_up = WarmUp(data)
    for chosen in configurations:
        warm_up.before(chosen)
        result = run_trial(chosen, data, seed, Stages(cache))
        row = {"study": study, "source": source, "seed": seed, "rounds": result.rounds}
        rows.append(row | chosen | result.metrics)
        if study == "widths" and chosen["preprocessing"] == "pca":
            rows[-1]["lda_test_accuracy"] = _lda(data, chosen, seed)
    return rows


def _lda(data, chosen: Settings, seed: int) -> float | None:
    """scikit-learn's discriminant directions, under the same classifier.

    It gets the DCT that PPDC gets, and has one direction fewer than there are classes.
    """
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    from dctppdc.core.compress.fitting import compress
    from dctppdc.core.stages import Stages
    from dctppdc.core.trial import run_trial
    from dctppdc.data.dataset import SPLITS, Dataset, Split
    from dctppdc.program.running import run

    if chosen["code_width"] >= data.n_classes:
        return None
    coded = compress(data, settings("dct", truncation=14), seed, Stages())
    lda = LinearDiscriminantAnalysis(n_components=chosen["code_width"], solver="eigen")
    lda.fit(coded.train.double().numpy(), data.train.y)
    splits = [
        Split(lda.transform(run(coded.compressor.encoder, split.x)).astype("f4"), split.y)
        for split in (getattr(data, name) for name in SPLITS)
    ]
    codes = Dataset(*splits, data.n_classes, "table")
    return run_trial(settings("raw", **_EXACT), codes, seed).metrics["test_accuracy"]


def collect() -> pd.DataFrame:
    os.environ |= WORKER_ENVIRONMENT
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        return pd.DataFrame(
            row for rows in pool.map(_run, *zip(*_jobs(), strict=True)) for row in rows
        )
