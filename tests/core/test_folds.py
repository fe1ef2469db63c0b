"""Cross-validation, and the defaults that a trial trains with."""

from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import loaded, settings

from dctppdc import data
from dctppdc.config.metrics import TIMES
from dctppdc.config.preprocessings import PREPROCESSINGS
from dctppdc.config.settings import with_defaults
from dctppdc.config.tasks.classification import TASK, log_probabilities
from dctppdc.core.compress.fitting import compress
from dctppdc.core.stages import Stages, stage_cache
from dctppdc.core.train import references
from dctppdc.core.trial import run_reference, run_trial
from dctppdc.data import Arrays, Dataset, Split
from dctppdc.program.storage import dump


def dataset(x, y):
    return data.load(Arrays(x, y), Path(), 0).samples.dataset()


def by_default(rows, **given):
    given = {"preprocessing": "raw", "hidden_width": 32} | given
    return run_trial(with_defaults(given, rows.profile), rows, 0).metrics


@pytest.mark.parametrize("method", ["raw", "pca", "ppdc"])
def test_random_labels_score_as_chance_does_even_if_rows_repeat(method):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(200, 60)), random.integers(2, size=200)
    rows = dataset(x.repeat(3, 0), y.repeat(3))
    assert 0.39 < by_default(rows, preprocessing=method)["accuracy"] < 0.61


@pytest.mark.parametrize(
    "method", [name for name, each in PREPROCESSINGS.items() if "table" in each.kinds]
)
def test_no_code_depends_on_the_validation_rows(method):
    rows = loaded("wine").samples.dataset()
    other = Split(rows.validation.x * 3, np.random.default_rng(0).permutation(rows.validation.y))
    changed = Dataset(rows.train, other, rows.test, 3, "table")
    codes = [compress(each, settings(method), 0, Stages()).train for each in (rows, changed)]
    assert torch.equal(*codes)


@pytest.mark.parametrize("model", ["mlp", "cnn"])
def test_the_delivered_model_is_one_fit_on_all_rows_and_alone_is_charged(model):
    rows, chosen = loaded("digits", folds=3).samples.dataset(), settings("dct", model=model)
    stages = Stages(stage_cache(1 << 30))
    folded = run_trial(chosen, rows, 0, stages)
    plain = run_trial(chosen, Dataset(rows.train, rows.test, rows.test, 10, "image"), 0)
    assert dump(folded.program) == dump(plain.program)
    assert folded.metrics["test_accuracy"] == plain.metrics["accuracy"]
    assert len(folded.scored.errors) == len(rows.train.y)
    assert folded.metrics["accuracy"] == np.mean(folded.scored.errors == 0)
    assert folded.epochs[-1]["accuracy"] == folded.metrics["accuracy"]
    assert (len(stages.cache), len(stages.charges)) == (4, 1)


def test_with_folds_metrics_do_not_depend_on_the_cache():
    rows, cache = loaded("wine", folds=3).samples.dataset(), stage_cache(1 << 30)

    def untimed(chosen, stages):
        found = run_trial(chosen, rows, 0, stages).metrics
        return {name: value for name, value in found.items() if name not in TIMES}

    varied = [settings("pca"), settings("pca", scaling="standard"), settings("ppdc")]
    for chosen in [*varied, settings("pca", truncation=5), *varied]:
        assert untimed(chosen, Stages(cache)) == untimed(chosen, Stages())


@pytest.mark.parametrize("method", ["raw", "pca"])
def test_a_few_wild_rows_cost_nothing(method):
    x = np.random.default_rng(0).normal(size=(900, 4))
    y, wild = x.sum(1) > 0, x.copy()
    wild[::180] = 999_999
    given = {"preprocessing": method} | ({"truncation": 4} if method == "pca" else {})
    clean = by_default(dataset(x, y), **given)["accuracy"]
    assert by_default(dataset(wild, y), **given)["accuracy"] > clean - 0.015 > 0.95
    assert by_default(dataset(wild, y), scaling="standard", **given)["accuracy"] < 0.7


def test_weighted_classes_find_a_rare_one():
    random = np.random.default_rng(0)
    y = np.arange(12_000) % 200 == 0
    rows = dataset(random.normal(size=(len(y), 5)) + y[:, None], y)
    assert len(rows.folds) == 5  # one split would hold five rare rows
    assert by_default(rows, hidden_layers=0, class_weight="balanced")["balanced_accuracy"] > 0.8
    assert by_default(rows, hidden_layers=0)["balanced_accuracy"] < 0.6


@pytest.mark.parametrize("sizes", [(2, 8), (3, 64), (6, 16), (8, 512)])
def test_by_default_every_size_is_trained_to_its_end(sizes):
    rows = loaded("digits", folds=5).samples.dataset()
    given = {"preprocessing": "dct", "truncation": sizes[0], "hidden_width": sizes[1]}
    longer = 4 * with_defaults(given, rows.profile)["epochs"]
    found, limit = by_default(rows, **given), by_default(rows, epochs=longer, **given)
    assert found["accuracy"] > limit["accuracy"] - 0.01


@given(st.integers(2, 4), st.integers(0, 99))
def test_roc_auc_agrees_with_scikit_learn_ties_included(classes, seed):
    random = np.random.default_rng(seed)
    y, found = np.arange(40) % classes, random.integers(1, 4, (40, classes)).astype(float)
    found /= found.sum(1, keepdims=True)
    found = np.log(found)
    probabilities = log_probabilities(found)
    expected = np.mean([roc_auc_score(y == k, probabilities[:, k]) for k in range(classes)])
    auc, influence = TASK.measure(found, y)["roc_auc"]
    assert auc == pytest.approx(expected)
    assert influence.sum() == pytest.approx(0, abs=1e-12)


def test_the_influences_give_the_sampling_error_of_roc_auc():
    random, y = np.random.default_rng(0), (np.arange(300) % 5 == 0).astype(int)
    draws = (random.normal(size=300) + y for _ in range(400))
    found = [TASK.measure(np.stack([-each, each], 1), y)["roc_auc"] for each in draws]
    claimed = np.mean([np.linalg.norm(influence) for _, influence in found])
    assert claimed == pytest.approx(np.std([auc for auc, _ in found]), rel=0.1)


def test_a_reference_is_scikit_learns_own_score_on_the_same_folds():
    samples = loaded("breast-cancer", folds=5).samples
    model = make_pipeline(StandardScaler(), LogisticRegression())
    expected = cross_val_predict(model, samples.x, samples.y, cv=PredefinedSplit(samples.fold))
    sampled, scored = run_reference("logistic_regression", samples.dataset(), 0, "accuracy")
    assert sampled == 0
    assert np.array_equal(scored.errors == 0, (expected == samples.y)[samples.scored_rows()])


def test_rare_classes_far_from_the_rest_stay_apart():
    random, y = np.random.default_rng(0), np.repeat(range(4), [860, 13, 13, 13])
    x = random.normal(size=(len(y), 3)) + np.outer(20 * y, [1, 0, 0])
    assert by_default(dataset(x, y), class_weight="balanced")["balanced_accuracy"] > 0.9


def test_one_mistyped_label_decides_no_default():
    x = np.random.default_rng(0).normal(size=(12_000, 3))
    y = np.where(np.arange(len(x)) == 5, 2, x[:, 0] > 0)
    rows = dataset(x, y)
    assert not rows.folds and rows.profile.balanced_rows > 0.99 * len(rows.train.y)


def test_the_trees_get_principal_components_of_wide_rows(monkeypatch):
    widths, fit = [], references.HistGradientBoostingClassifier.fit
    monkeypatch.setattr(references, "_TREE_FEATURES", 100)
    monkeypatch.setattr(
        references.HistGradientBoostingClassifier,
        "fit",
        lambda self, x, y: widths.append(x.shape[1]) or fit(self, x, y),
    )
    rows = loaded("breast-cancer", folds=5).samples.dataset()
    assert run_reference("boosted_trees", rows, 0, "accuracy")[1].metrics["accuracy"] > 0.9
    assert widths == [20] * 5
