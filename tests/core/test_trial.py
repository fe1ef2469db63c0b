import numpy as np
import pytest
import torch
from scipy.special import log_softmax
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from support import blobs, loaded, settings

from dctppdc.config.metrics import METRICS, TIMES
from dctppdc.config.settings import shared_stages
from dctppdc.core import stages
from dctppdc.core.stages import Stages, stage_cache
from dctppdc.core.trial import run_trial
from dctppdc.data import Dataset, Split

VARIED = [
    settings("raw"),
    settings("raw", model="cnn"),
    settings("dct", bits=4),
    settings("pca"),
    settings("pca", truncation=5),
    settings("dct_ppdc", truncation=6),
    settings("dct_ppdc", truncation=6, bits=8),
    settings("dct_ppdc", truncation=6, cosine_threshold=0.7, hidden_width=9),
]


def untimed(result):
    return {name: value for name, value in result.metrics.items() if name not in TIMES}


def test_metrics_do_not_depend_on_order_or_cache():
    data, cache = loaded("digits").samples.dataset(), stage_cache(1 << 30)
    alone = [untimed(run_trial(each, data, 1)) for each in VARIED]
    for each, expected in [*zip(VARIED, alone, strict=True)][::-1] * 2:
        assert untimed(run_trial(each, data, 1, Stages(cache))) == expected
    assert untimed(run_trial(VARIED[0], data, 2)) != alone[0]
    assert set().union(*alone, TIMES) == set(METRICS)


def test_shared_stages_are_made_once_and_charged_alike():
    data, cache, made, bills = loaded("digits").samples.dataset(), stage_cache(1 << 30), [], []
    for each in [*VARIED[3:], VARIED[3]]:
        used = Stages(cache)
        bills.append(run_trial(each, data, 0, used).metrics["preprocess_seconds"])
        made.append([key.split()[0] for key in used.made])
        assert set(shared_stages(each, data.profile).values()) <= set(used.charges)
    assert made == [
        ["pca"],
        [],
        ["projection", "classifier", "autoencoder"],
        [],
        ["autoencoder"],
        [],
    ]
    assert bills[-1] == bills[0] > 0


def test_a_stage_is_charged_its_own_time_only(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(stages, "now", lambda: clock[0])
    used = Stages(stage_cache(100))

    def spend(seconds):
        clock[0] += seconds
        return {}

    def outer():
        spend(1)
        used.shared("inner", lambda: spend(10))
        with used.uncharged():
            spend(100)
        return spend(2)

    used.shared("outer", outer)
    later = Stages(used.cache)
    later.shared("outer", outer)
    assert used.charges == later.charges == {"inner": 10, "outer": 3}


def test_the_cache_drops_the_least_recently_used():
    used = Stages(stage_cache(10))
    for key, size in [("a", 4), ("b", 4), ("a", 4), ("huge", 11), ("c", 4)]:
        used.local(key, lambda size=size: size, int)
    assert sorted(used.cache) == ["a", "c"]
    used.make_room(5)
    assert list(used.cache) == ["c"]


def test_scores_agree_with_scikit_learn_on_imbalanced_classes():
    data = loaded("breast-cancer").samples.dataset()
    result = run_trial(settings("raw", epochs=1), data, 0)
    found = log_softmax(result.program.outputs(data.test.x).astype(float), 1)
    assert result.metrics["test_accuracy"] == np.mean(found.argmax(1) == data.test.y) < 1
    expected = balanced_accuracy_score(data.test.y, found.argmax(1))
    assert result.metrics["test_balanced_accuracy"] == pytest.approx(expected)
    assert result.metrics["test_roc_auc"] == pytest.approx(roc_auc_score(data.test.y, found[:, 1]))


def test_divergence_is_an_error():
    data = blobs((9,))
    broken = Split(np.full_like(data.train.x, np.inf), data.train.y)
    with pytest.raises(FloatingPointError, match="diverged"):
        run_trial(settings("raw"), Dataset(broken, data.validation, data.test, 3, "table"), 0)


def test_hundreds_of_classes_and_fewer_rows_than_a_batch():
    data = blobs((40,), rows=900, classes=300)
    chosen = settings("raw", hidden_width=128, epochs=60, batch_size=4096, learning_rate=0.02)
    assert run_trial(chosen, data, 0).metrics["accuracy"] > 0.9


def test_a_trial_leaves_global_state_alone():
    before = torch.get_rng_state()
    run_trial(settings("ppdc"), blobs((9,)), 0)
    assert torch.equal(before, torch.get_rng_state())
    assert np.float32(1e-40) * np.float32(1) > 0


def test_mnist_keeps_its_accuracy_in_32_bytes(full_data):
    chosen = settings("pca", truncation=8, bits=4, hidden_width=256, epochs=5)
    metrics = run_trial(chosen, loaded("mnist").samples.dataset(), 0).metrics
    assert metrics["bytes_per_sample"] == 32
    assert metrics["test_accuracy"] >= 0.97


def test_ppdc_beats_pca_where_mnists_codes_are_tiny(full_data):
    data, common = loaded("mnist").samples.dataset(), {"hidden_width": 256, "epochs": 5}
    ppdc = run_trial(settings("dct_ppdc", truncation=14, cosine_threshold=0.35, **common), data, 0)
    pca = run_trial(settings("pca", truncation=3, **common), data, 0)
    assert ppdc.metrics["features"] <= pca.metrics["features"] == 9
    assert ppdc.metrics["accuracy"] > max(0.93, pca.metrics["accuracy"] + 0.03)


@pytest.mark.parametrize("seed", range(3))
def test_ppdc_compresses_sars_to_five_values(full_data, seed):
    chosen = settings("ppdc", cosine_threshold=0.9, ppdc_epochs=10, hidden_width=64, epochs=20)
    metrics = run_trial(chosen, loaded("sars", seed).samples.dataset(), seed).metrics
    assert metrics["features"] <= 5
    assert metrics["reconstruction_mse"] <= 0.0025
    assert metrics["accuracy"] == 1


def test_a_repeat_keeps_the_codes_and_changes_the_classifier():
    data, chosen = loaded("digits").samples.dataset(), settings("ppdc", cosine_threshold=0.4)
    first, repeat = run_trial(chosen, data, 0), run_trial(chosen, data, 0, classifier_seed=1)
    assert first.rounds == repeat.rounds
    assert first.epochs[0]["loss"] != repeat.epochs[0]["loss"]
