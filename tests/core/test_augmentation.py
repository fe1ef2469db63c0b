import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import ndimage
from support import blobs, loaded, settings

from dctppdc.config.metrics import TIMES
from dctppdc.config.preprocessings import PREPROCESSINGS
from dctppdc.core import augmentation, stages
from dctppdc.core.modules import Compressor
from dctppdc.core.scale import fit_common_scale
from dctppdc.core.stages import Stages, stage_cache
from dctppdc.core.trial import run_trial
from dctppdc.data import Split
from dctppdc.program.storage import dump


def untimed(result):
    return {name: value for name, value in result.metrics.items() if name not in TIMES}


def test_a_warp_is_a_small_turn_scaling_and_shift_even_of_an_oblong_image():
    maps, images = augmentation.warps(50, 20, 36, torch.Generator()), torch.rand(100, 3, 20, 36)
    found, half = augmentation.warped(images, maps).numpy(), np.array([10, 18])
    for i, each in enumerate(maps.numpy()[:, ::-1]):  # rows first, as in SciPy
        matrix, shift = half[:, None] * each[:, 1::-1] / half, half * each[:, 2]
        size = math.sqrt(np.linalg.det(matrix))
        np.testing.assert_allclose(matrix @ matrix.T, size**2 * np.eye(2), atol=1e-5)
        assert 0.9 <= size <= 1.1
        assert matrix[0, 0] / size >= math.cos(math.radians(10))
        assert (abs(shift) <= [1, 1.8]).all()
        offset = shift + (half - 0.5) - matrix @ (half - 0.5)
        plane = images[2 * i + 1, 2].numpy()
        expected = ndimage.affine_transform(plane, matrix, offset, order=1, mode="nearest")
        np.testing.assert_allclose(found[2 * i + 1, 2], expected, atol=1e-4)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32])
@pytest.mark.parametrize("rows", [1, 2051])
def test_each_copy_keeps_the_rows_in_their_order_and_units(rows, dtype):
    images = (torch.arange(rows) % 251).to(dtype)[:, None, None, None].repeat(1, 3, 9, 11)
    flat = images.flatten(1)
    copies = augmentation.Augmented(
        images, Compressor(), fit_common_scale(flat), 3, 0, Stages(), "key"
    )
    torch.testing.assert_close(copies(2), flat, atol=0.1, rtol=0)


@pytest.mark.parametrize(
    "preprocessing", [name for name, each in PREPROCESSINGS.items() if "image" in each.kinds]
)
def test_it_changes_the_classifier_and_leaves_the_compressor(preprocessing):
    data = blobs((2, 8, 6), np.uint8)
    plain, augmented = (
        run_trial(settings(preprocessing) | {"augment": each}, data, 0) for each in (False, True)
    )
    assert plain.epochs[0]["loss"] != augmented.epochs[0]["loss"]
    assert dump(replace(plain.program, head=[])) == dump(replace(augmented.program, head=[]))


@pytest.mark.parametrize(("model", "folds"), [("mlp", 1), ("mlp", 3), ("cnn", 1)])
def test_a_classifier_learns_shifts_that_no_training_row_has(model, folds):
    def bars(y, shift):
        x = np.zeros((len(y), 1, 40, 8), np.uint8)
        x[np.arange(len(y)), 0, 8 + 8 * y + shift] = 255
        return Split(x, y)

    y = np.arange(120) % 4
    data = replace(blobs((1, 40, 8), classes=4), train=bars(y, 0), validation=bars(y, 2))
    data = replace(data, test=data.validation)
    if folds > 1:
        data = replace(data, folds=(data,) * folds)
    chosen = settings("raw", model=model, epochs=40, learning_rate=0.02, dropout=0.0)
    assert run_trial(chosen | {"augment": True}, data, 0).metrics["accuracy"] == 1
    if model == "mlp":
        assert run_trial(chosen, data, 0).metrics["accuracy"] <= 0.5


@pytest.mark.parametrize(("cached_bytes", "made_again"), [(1 << 30, 0), (60_000, 3)])
def test_copies_are_shared_within_a_bound_and_charged_to_preprocessing(
    monkeypatch, cached_bytes, made_again
):
    clock, copy = [0.0], augmentation.Augmented._copy

    def slow_copy(self):
        clock[0] += 100
        return copy(self)

    monkeypatch.setattr(stages, "now", lambda: clock[0])
    monkeypatch.setattr(augmentation.Augmented, "_copy", slow_copy)
    monkeypatch.setattr(augmentation, "_CACHED_BYTES", cached_bytes)
    data, cache = loaded("digits").samples.dataset(), stage_cache(1 << 30)
    chosen = settings("dct", epochs=5, augment=True)
    first, second = (run_trial(chosen, data, 0, Stages(cache)) for _ in range(2))
    assert clock[0] == 100 * (5 + made_again)
    assert untimed(first) == untimed(second)
    for result in (first, second):
        assert result.metrics["preprocess_seconds"] == 500
        assert result.metrics["train_seconds"] < 100
