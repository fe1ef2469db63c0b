"""What a configuration will cost, worked out before it runs.

The rates are those of a plain core.
"""

import math

from dctppdc.config.declarations import FLOPS, Profile, Settings
from dctppdc.config.metrics import TIMES
from dctppdc.config.preprocessings import PREPROCESSINGS, RAW, expected_width
from dctppdc.config.settings import BUILT_IN_MODELS, is_frozen, weight_bits
from dctppdc.config.spec import Spec
from dctppdc.config.training import augmented_copies, mlp_weights
from dctppdc.search import deployed

# Fitted to measured trials.
_STEP_SECONDS = {"mlp": 3.5e-5, "autograd": 1e-3}
_ADAM_SECONDS = 5e-10  # per weight and step
_ROUNDING_SECONDS = 5e-10  # likewise
_WARP_SECONDS = 2.5e-9  # per input value and augmented copy, with its encoding
_CONVOLUTION_FLOPS = 5e3  # per input value, for the narrowest CNN
_WIDEST_CNN = 512  # past this hidden width, the convolutions grow no more
_WORKER_BYTES = 600e6  # the libraries and the cache of stages


def metrics(settings: Settings, data: Profile, features: float | None = None) -> dict[str, float]:
    """`features` is the code's width, where that is known better than its settings tell."""
    features = features or expected_width(settings, data)
    frozen = is_frozen(settings)  # nothing is trained, and its weights are not known here
    train = 0 if frozen else _train_seconds(settings, data, features)
    preprocess = PREPROCESSINGS[settings["preprocessing"]].seconds(settings, data)
    if settings.get("augment"):
        preprocess += augmented_copies(settings["epochs"]) * _WARP_SECONDS * data.rows * data.inputs
    bits = settings.get("bits", 8 if data.kind == "image" else 32)
    return {
        "features": features,
        "compression_ratio": data.inputs / features,
        "bytes_per_sample": features * bits / 8,
        "parameters": 1 if frozen else mlp_weights(settings, features, data.classes),
        "train_seconds": train,
        "preprocess_seconds": preprocess,
        "total_seconds": train + preprocess,
        **deployed.costs(settings, data, features),
    }


def seconds(settings: Settings, data: Profile) -> float:
    return metrics(settings, data)["total_seconds"]


def steady_times(
    settings: Settings, data: Profile, spec: Spec, features: float | None = None
) -> dict[str, float]:
    """Estimates to stand for a trial's measured times, whose noise would steer the search.

    There are none for a model of the user's own, nor where a time is required.
    """
    if settings["model"] not in BUILT_IN_MODELS or not spec.require.keys().isdisjoint(TIMES):
        return {}
    estimates = metrics(settings, data, features)
    return {name: estimates[name] for name in TIMES}


def _train_seconds(settings: Settings, data: Profile, features: float) -> float:
    width, weights = settings.get("hidden_width", 0), mlp_weights(settings, features, data.classes)
    steps = math.ceil(data.rows / settings["batch_size"])
    # Two products with each weight, a third behind the first layer, and element-wise work.
    row_flops = 6 * weights - 2 * features * width + (4 * data.classes + 30) * width
    step_seconds = _STEP_SECONDS["mlp"]
    if settings["model"] != "mlp":
        row_flops += features * (_CONVOLUTION_FLOPS + min(width, _WIDEST_CNN) ** 2 / 2)
        step_seconds = _STEP_SECONDS["autograd"]
    step_seconds += _ADAM_SECONDS * weights
    if weight_bits(settings) < 32:
        step_seconds += _ROUNDING_SECONDS * weights
    return settings["epochs"] * (data.rows * row_flops / FLOPS + steps * step_seconds)


def memory(settings: Settings, data: Profile) -> float:
    """A worker's bytes at their peak."""
    method = PREPROCESSINGS[settings["preprocessing"]]
    features, values = method.width(settings, data), method.memory(settings, data)
    if not is_frozen(settings):
        values += _training_values(settings, data, features)
    if data.folds > 1:  # each fold also holds its rows as given, and its codes scaled
        given = data.inputs / 4 if data.kind == "image" else data.inputs  # pixels are bytes
        values = (1 + data.folds) * (values + data.rows * (given + features))
    return _WORKER_BYTES + 4 * values


def _training_values(settings: Settings, data: Profile, features: int) -> float:
    width, batch = settings.get("hidden_width", 0), min(settings["batch_size"], data.rows)
    # The weights come with gradients, Adam's averages and copies; rounding adds their grid.
    copies = 8 if weight_bits(settings) == 32 else 12
    values = copies * mlp_weights(settings, features, data.classes)
    values += batch * (5 * width * settings["hidden_layers"] + 2 * features)
    if settings["model"] != "mlp":
        values += min(width, _WIDEST_CNN) * batch * features
    if settings.get("augment"):  # one copy of the codes is in use while the next is made
        values += (0.5 if settings["preprocessing"] == RAW else 2.5) * data.rows * features
    return values
