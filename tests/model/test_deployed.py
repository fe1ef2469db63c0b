"""One contract for the C and ONNX files, over every preprocessing, kind of data and classifier."""

import itertools

import numpy as np
import onnx
import pytest
import torch
from exporting import STRICT, compiled_constants, record_of, write_data
from scipy.special import softmax

import dctppdc
from dctppdc.config.preprocessings import PREPROCESSINGS
from dctppdc.core.rows import to_float
from dctppdc.model import onnx_file, raw_inputs
from dctppdc.model.c import compiled, header
from dctppdc.model.export import export
from dctppdc.program.layers import Dense
from dctppdc.results.record import Record
from dctppdc.search import cost

# The cases take turns with these, which covers each on every kind of data.
VARIANTS = itertools.cycle(
    [
        {"weight_bits": 4},
        {"bits": 8, "hidden_layers": 2},
        {"weight_bits": 2, "bits": 4},
        {"weight_bits": 8, "hidden_layers": 0},
        {},
    ]
)
CASES = [
    (kind, {"preprocessing": name} | next(VARIANTS))
    for kind in ("image", "table", "signal")
    for name, method in PREPROCESSINGS.items()
    if kind in method.kinds
]
CASES += [
    (kind, {"preprocessing": name, "model": "cnn", "weight_bits": bits, "learning_rate": 0.01})
    for kind, bits in (("image", 4), ("signal", 8))
    for name, method in PREPROCESSINGS.items()
    if kind in method.kinds and method.picture
]
CASES += [
    ("deep image", {"preprocessing": "dct", "weight_bits": 4}),
    ("deep image", {"preprocessing": "raw", "model": "cnn"}),
]


def over(cases):
    names = [" ".join(map(str, (kind, *given.values()))) for kind, given in cases]
    return pytest.mark.parametrize("case", cases, indirect=True, ids=names)


@pytest.fixture
def case(request, tmp_path):
    """A model, raw rows, and the probabilities that `predict` gives the data's file."""
    options = write_data(tmp_path, request.param[0])
    record, samples = record_of(tmp_path, options, request.param[1])
    export(record, 0, tmp_path / "model")
    model = dctppdc.load(tmp_path / "model")
    expected = model.predict_proba(options["source"])[samples.position]
    return model, raw_inputs.from_samples(model, samples.x), expected


def assert_agree(found, expected):
    assert expected.std(0).max() > 0.005, "a model that ignores its input would prove nothing"
    assert (found.argmax(1) == expected.argmax(1)).mean() >= 0.999
    # A value on the border of two levels may fall on the other side in a few rows.
    assert np.quantile(abs(found - expected).max(1), 0.98) < 1e-3


@over(CASES)
def test_the_c_the_onnx_and_the_torch_modules_are_the_model(case, tmp_path, monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")  # which fails in some sandboxes
    model, x, expected = case
    (path := tmp_path / "model.h").write_text(header.text(model, path))
    checked = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-no-pie")
    classes, scores = compiled.run(path, x, flags=(*STRICT, *checked))
    assert (classes == scores.argmax(1)).all()
    assert_agree(softmax(scores, 1), expected)
    stated = model.manifest.metrics["model_bytes"]
    assert 0 <= compiled_constants(path, "-O2") - stated <= 64
    assert f"Flash: {stated:,.0f} bytes" in path.read_text()

    assert_onnx_is(model, x, expected, tmp_path)
    rows = to_float(torch.tensor(raw_inputs.encoded(model, x)))
    assert_agree(model.classifier(model.compressor(rows)).softmax(1).detach().numpy(), expected)

    # The search's estimates come from outlines, which must keep up with what is fitted.
    assert_estimated(model, Record(tmp_path / "results").profile)


def assert_estimated(model, profile):
    metrics = model.manifest.metrics
    estimates = cost.deployed(model.settings, profile, metrics["features"])
    assert estimates["parameters"] == pytest.approx(metrics["parameters"], rel=0.1)
    assert estimates["inputs"] == pytest.approx(metrics["inputs"])
    assert estimates["model_bytes"] == pytest.approx(metrics["model_bytes"], rel=0.1, abs=32)
    assert estimates["multiply_adds"] == pytest.approx(metrics["multiply_adds"], rel=0.1, abs=32)


def assert_onnx_is(model, x, expected, tmp_path):
    onnx_file.write(model, path := tmp_path / "model.onnx")
    onnx.checker.check_model(path, full_check=True)
    assert_agree(onnx_file.run(path, x), expected)
    assert onnx_file.run(path, x[:1]).shape == expected[:1].shape
    onnx.checker.check_model(stored := onnx.load(path), full_check=True)
    assert stored.ir_version == onnx.helper.find_min_ir_version_for(stored.opset_import) == 8
    if model.deployed.bits < 32:
        arrays = map(onnx.numpy_helper.to_array, stored.graph.initializer)
        dense = [getattr(each, "dense", each) for each in model.deployed.operations]
        weights = sum(each.weight.size for each in dense if isinstance(each, Dense))
        assert sum(array.size for array in arrays if array.dtype == np.uint8) == weights
