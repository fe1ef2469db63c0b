import pytest
import torch
from support import loaded, settings

from dctppdc.core import weight_rounding, weights
from dctppdc.core.rows import as_tensor
from dctppdc.core.trial import run_trial


@pytest.mark.parametrize(
    ("preprocessing", "model", "bits", "count"),
    [("pca", "mlp", 2, 4), ("ppdc", "mlp", 8, 4), ("dct", "mlp", 4, 3), ("raw", "cnn", 4, 5)],
)
def test_the_stored_model_is_rounded_and_is_the_one_scored(
    tmp_path, preprocessing, model, bits, count
):
    data = loaded("digits").samples.dataset()
    chosen = settings(preprocessing, model=model, weight_bits=bits, hidden_layers=2)
    result = run_trial(chosen, data, 0)
    (tmp_path / "w").write_bytes(weights.dump(result.compressor, result.classifier))
    stored = torch.nn.Sequential(*weights.read(tmp_path / "w", "image", data.shape, 10, chosen))
    state = stored.state_dict()
    steps = {name.removesuffix("_step"): state[name] for name in state if name.endswith("_step")}
    assert len(steps) == count
    for name, step in steps.items():
        levels = weight_rounding.levels(state[name], step, bits)
        assert levels.max().item() < 2**bits
        assert torch.equal((levels - (2**bits - 1) / 2) * step, state[name])
    found = stored(as_tensor(data.test.x).float()).argmax(1).numpy()
    assert (found == data.test.y).mean() == result.metrics["test_accuracy"]
