"""The networks: the MLP, the CNN, and a user's own module, trained or frozen."""

import math
from dataclasses import replace
from itertools import pairwise

from dctppdc.config.declarations import FLOPS, Learner, Operations, Profile, Setting, Settings
from dctppdc.config.learners import cnn, training
from dctppdc.config.preprocessings import PREPROCESSINGS, RAW, picture
from dctppdc.config.preprocessings.common import columns_outline
from dctppdc.config.tasks import outputs
from dctppdc.program.layers import Dense
from dctppdc.program.operations import Affine

# Fitted to measured trials, on a plain core.
_MLP_STEP_SECONDS, _AUTOGRAD_STEP_SECONDS = 3.5e-5, 1e-3
_ADAM_SECONDS = 5e-10  # per weight and step; rounding takes as long again
_CONVOLUTION_FLOPS = 5e3  # per input value, for the narrowest CNN
_WIDEST_CNN = 512  # past this hidden width, the convolutions grow no more

_FROZEN = {
    "frozen": Setting(
        bool,
        "Whether your own model is left untrained and scored on reconstructed inputs",
        default=False,
        choices=(False, True),
        branching=True,
    )
}
_SETTINGS = {
    "hidden_layers": Setting(
        int,
        "The number of hidden layers; 0 gives a linear model",
        default=1,
        suggested=training.suggested_layers,
        by_goal={"model": [0, 1, 2]},
        low=0,
        high=32,
        branching=True,
    ),
    "hidden_width": Setting(
        int,
        "The number of units in each hidden layer",
        default=256,
        suggested=training.suggested_widths,
        by_goal={"model": {"low": 4, "high": 128, "log": True}},
        low=1,
        high=65_536,
    ),
    "weight_bits": Setting(
        int,
        "The bits stored for each weight of the classifier and of a PCA or PPDC matrix",
        default=32,
        by_goal={"model": [4, 8]},
        choices=(32, 8, 4, 2),
        label=lambda bits: f"w{bits}" if bits < 32 else "",
    ),
    "augment": Setting(
        bool,
        "Whether the classifier trains on slightly shifted, rotated and scaled images",
        default=False,
        kinds=("image",),
        choices=(False, True),
        label=lambda augment: "augmented" if augment else "",
    ),
    "batch_size": Setting(
        int, "The largest number of rows in a batch", training.BATCH_SIZE, low=1, high=65_536
    ),
    "class_weight": Setting(
        str,
        "`balanced` gives each class the same weight in the loss, and is the default if the score "
        "is `balanced_accuracy`",
        default="none",
        choices=("none", "balanced"),
    ),
    "dropout": Setting(
        float,
        "The share of hidden units that dropout removes",
        derive=lambda settings, data: training.DROPOUT,
        shapes=False,
        low=0,
        high=0.95,
    ),
    "epochs": Setting(
        int,
        "The number of passes over the training rows",
        derive=training.epochs,
        shapes=False,
        by_goal={
            "model": training.longer_epochs,
            "inputs": lambda data: training.longer_epochs(data) if data.kind == "table" else None,
        },
        low=1,
        high=100_000,
    ),
    "learning_rate": Setting(
        float,
        "Adam's initial learning rate, which decays linearly to zero",
        derive=lambda settings, data: training.RATE,
        shapes=False,
        low=1e-8,
        high=1e3,
    ),
    "weight_decay": Setting(
        float,
        "The L2 penalty: this times half the sum of the squared weights, without the biases, is "
        "added to the loss",
        derive=training.weight_decay,
        shapes=False,
        suggested=training.suggested_weight_decay,
        low=0,
        high=1e3,
    ),
}


def _changed(**changes: dict) -> dict[str, Setting]:
    return {name: replace(each, **changes.get(name, {})) for name, each in _SETTINGS.items()}


def _has_hidden_layers(settings: Settings) -> bool:
    return settings.get("hidden_layers") != 0


def _label(settings: Settings) -> str:
    depth = "" if settings.get("hidden_layers", 1) == 1 else f"x{settings['hidden_layers']}"
    size = f"-{settings['hidden_width']}{depth}" if "hidden_width" in settings else ""
    return settings["model"] + size


def gains(settings: Settings, data: Profile, encoder: Operations) -> int | None:
    """How many runs of a code's values a network scales by one factor each. None is all, apart.

    One factor keeps strong values strong, but the units of columns or channels must be evened out.
    """
    if data.kind == "image" or not all(operation.keeps_units for operation in encoder):
        return 1
    has_channels = data.kind == "signal" and PREPROCESSINGS[settings["preprocessing"]].picture
    return data.channels if has_channels else None


def _scale(settings: Settings, data: Profile, encoder: Operations) -> Operations:
    width, count = encoder[-1].size if encoder else data.inputs, gains(settings, data, encoder)
    return [Affine.outline(width, count)] if count else columns_outline(settings, width)


def _then_dense(before: Operations, settings: Settings, data: Profile) -> Operations:
    """Without the ReLUs, which cost nothing."""
    hidden = [settings.get("hidden_width", 0)] * settings.get("hidden_layers", 0)
    sizes, bits = [before[-1].size, *hidden, outputs(data)], settings.get("weight_bits", 32)
    return before + [Dense.outline(*pair, bits) for pair in pairwise(sizes)]


def _mlp_outline(settings: Settings, data: Profile, encoder: Operations) -> Operations:
    return _then_dense(_scale(settings, data, encoder), settings, data)


def _cnn_outline(settings: Settings, data: Profile, encoder: Operations) -> Operations:
    scale = _scale(settings, data, encoder)
    layout, shape = picture(settings, data, scale[-1].size)
    return _then_dense(scale + layout + cnn.outline(shape, settings), settings, data)


def _mlp_seconds(
    settings: Settings, data: Profile, features: float, step: float = _MLP_STEP_SECONDS
) -> float:
    width, weights = settings.get("hidden_width", 0), training.weights(settings, data, features)
    # Two products with each weight, a third behind the first layer, and element-wise work.
    row_flops = 6 * weights - 2 * features * width + (4 * outputs(data) + 30) * width
    step += _ADAM_SECONDS * weights * (1 if settings["weight_bits"] == 32 else 2)
    steps = math.ceil(data.rows / settings["batch_size"])
    return settings["epochs"] * (data.rows * row_flops / FLOPS + steps * step)


def _cnn_seconds(settings: Settings, data: Profile, features: float) -> float:
    flops = features * (_CONVOLUTION_FLOPS + min(settings["hidden_width"], _WIDEST_CNN) ** 2 / 2)
    dense = _mlp_seconds(settings, data, features, _AUTOGRAD_STEP_SECONDS)
    return dense + settings["epochs"] * data.rows * flops / FLOPS


def _mlp_memory(settings: Settings, data: Profile, features: float) -> float:
    width, batch = settings.get("hidden_width", 0), min(settings["batch_size"], data.rows)
    # The weights come with gradients, Adam's averages and copies; rounding adds their grid.
    copies = 8 if settings["weight_bits"] == 32 else 12
    values = copies * training.weights(settings, data, features)
    # A layer has three buffers for whole batches and three for the last. Dropout has its masks.
    values += batch * (width * (6 * settings["hidden_layers"] + 2) + 2 * features)
    if settings.get("augment"):  # one copy of the codes is in use while the next is made
        values += (0.5 if settings["preprocessing"] == RAW else 2.5) * data.rows * features
    return values


def _cnn_memory(settings: Settings, data: Profile, features: float) -> float:
    width, batch = (
        min(settings["hidden_width"], _WIDEST_CNN),
        min(settings["batch_size"], data.rows),
    )
    return _mlp_memory(settings, data, features) + width * batch * features


MLP = Learner(
    fit="networks:fit_mlp",
    settings=_changed(
        hidden_width={"when": _has_hidden_layers},
        dropout={"when": _has_hidden_layers, "derive": training.mlp_dropout},
        epochs={"derive": training.mlp_epochs},
        learning_rate={"derive": training.mlp_rate},
        weight_decay={"derive": training.mlp_decay},
    ),
    outline=_mlp_outline,
    seconds=_mlp_seconds,
    memory=_mlp_memory,
    label=lambda settings: _label(settings) if _has_hidden_layers(settings) else "linear",
)
_PICTURED = ", ".join(name for name, each in PREPROCESSINGS.items() if each.picture)
CNN = Learner(
    fit="networks:fit_cnn",
    settings=_changed(learning_rate={"derive": training.cnn_rate}),
    outline=_cnn_outline,
    seconds=_cnn_seconds,
    memory=_cnn_memory,
    label=_label,
    takes=lambda method, data: data.kind != "table" and method.picture is not None,
    needs=f"images or signals, and one of {_PICTURED}",
)
# A user's layers are not known before it runs. These guesses stand until its trials correct them.
OWN = Learner("own:fit", _FROZEN | _SETTINGS, _mlp_outline, _cnn_seconds, _cnn_memory, _label)
FROZEN = Learner(
    fit="own:fit_frozen",
    settings=_FROZEN,
    outline=_mlp_outline,
    label=lambda settings: f"frozen {settings['model']}",
    takes=lambda method, data: method.invertible,
    pretrained="own:load_frozen",
)
