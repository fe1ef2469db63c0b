"""The one table of settings, and what can be read from a trial's settings."""

from functools import partial
from typing import Any, get_args

from dctppdc.config import training
from dctppdc.config.data_options import Kind
from dctppdc.config.declarations import Goal, Profile, Setting, Settings, Value
from dctppdc.config.preprocessings import PREPROCESSINGS

BUILT_IN_MODELS = ("mlp", "cnn")


def _default_preprocessings(data: Profile) -> list[str]:
    return [name for name, method in PREPROCESSINGS.items() if data.kind in method.default_for]


def _suggested_preprocessings(goal: Goal, data: Profile) -> list[str]:
    return [
        name
        for name, method in PREPROCESSINGS.items()
        if data.kind in (*method.default_for, *method.suggested_for) and goal in method.goals(data)
    ]


COMPRESSOR_SETTINGS = {
    "preprocessing": Setting(
        str,
        "How the inputs are shrunk",
        default=_default_preprocessings,
        by_goal={goal: partial(_suggested_preprocessings, goal) for goal in get_args(Goal)},
        choices=tuple(PREPROCESSINGS),
    ),
    "scaling": Setting(
        str,
        "How a table's columns are standardised; `robust` damps outliers first",
        default="robust",
        kinds=("table",),
        choices=("robust", "standard"),
    ),
    **{name: each for method in PREPROCESSINGS.values() for name, each in method.settings.items()},
}
CLASSIFIER_SETTINGS = {
    "model": Setting(str, "The classifier: `mlp`, `cnn` or `package.module:factory`", "mlp"),
    "frozen": Setting(
        bool,
        "Whether your own model is left untrained and scored on reconstructed inputs",
        default=False,
        choices=(False, True),
    ),
    "hidden_layers": Setting(
        int,
        "The number of hidden layers; 0 gives a linear model",
        default=1,
        suggested=training.suggested_layers,
        by_goal={"model": [0, 1, 2]},
        low=0,
        high=32,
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
    ),
    "augment": Setting(
        bool,
        "Whether the classifier trains on slightly shifted, rotated and scaled images",
        default=False,
        kinds=("image",),
        choices=(False, True),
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
        derive=training.dropout,
        low=0,
        high=0.95,
    ),
    "epochs": Setting(
        int,
        "The number of passes over the training rows",
        derive=training.epochs,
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
        derive=training.learning_rate,
        low=1e-8,
        high=1e3,
    ),
    "weight_decay": Setting(
        float,
        "The L2 penalty: this times half the sum of the squared weights, without the biases, is "
        "added to the loss",
        derive=training.weight_decay,
        suggested=training.suggested_weight_decay,
        low=0,
        high=1e3,
    ),
}
SETTINGS = COMPRESSOR_SETTINGS | CLASSIFIER_SETTINGS
# These decide which others apply, and each decides whether the later ones do.
BRANCHING = ("preprocessing", "model", "frozen", "hidden_layers")
_OF_HIDDEN_LAYERS = ("hidden_width", "dropout")
_OF_FROZEN_MODELS = ("model", "frozen")
_OF_EVERY_PREPROCESSING = ("preprocessing", "scaling", *CLASSIFIER_SETTINGS)


def is_linear(settings: Settings) -> bool:
    return settings.get("model", "mlp") == "mlp" and settings.get("hidden_layers") == 0


def is_frozen(settings: Settings) -> bool:
    return settings.get("model", "mlp") not in BUILT_IN_MODELS and settings.get("frozen", False)


def digest_module(model: str) -> str:
    """The module in which a sweep keeps the digest of a frozen model's weights."""
    return "_weights_of_" + model.replace(".", "__").replace(":", "___")


def weight_bits(settings: Settings) -> int:
    return settings.get("weight_bits", 32)


def applies(name: str, settings: Settings, kind: Kind) -> bool:
    """Whether a trial with these `BRANCHING` and optional settings has that setting."""
    if is_frozen(settings) and not (name in COMPRESSOR_SETTINGS and SETTINGS[name].when_frozen):
        return name in _OF_FROZEN_MODELS
    if name not in SETTINGS or name == "frozen":
        return settings.get("model", "mlp") not in BUILT_IN_MODELS
    if kind not in SETTINGS[name].kinds or (name in _OF_HIDDEN_LAYERS and is_linear(settings)):
        return False
    method = PREPROCESSINGS[settings["preprocessing"]]
    for optional, replaced in method.optional.items():
        if name in (replaced if optional in settings else (optional,)):
            return False
    return name in method.settings or name in _OF_EVERY_PREPROCESSING


def defaults(data: Profile) -> dict[str, Any]:
    """What stands for each setting that a spec leaves out, except those that are derived."""
    return _fitted({name: setting.default for name, setting in SETTINGS.items()}, data)


def suggested(data: Profile, goal: Goal = "time") -> dict[str, Any]:
    """The `space` of a first sweep."""
    declared = {name: each.by_goal.get(goal, each.suggested) for name, each in SETTINGS.items()}
    return _fitted(declared, data)


def _fitted(declared: dict[str, Any], data: Profile) -> dict[str, Any]:
    values = {name: each(data) if callable(each) else each for name, each in declared.items()}
    return {name: value for name, value in values.items() if value is not None}


def with_derived(settings: Settings, data: Profile) -> Settings:
    """The settings, and then those that follow from them, in the order of their declaration."""
    settings = dict(settings)
    for name, setting in SETTINGS.items():
        if setting.derive and name not in settings and applies(name, settings, data.kind):
            settings[name] = setting.derive(settings, data)
    return settings


def with_defaults(given: Settings, data: Profile) -> Settings:
    """One whole configuration. Of a default that is a range, it takes the low end."""
    settings = {
        name: default["low"] if isinstance(default, dict) else default
        for name, default in defaults(data).items()
        if applies(name, given, data.kind)
    }
    return with_derived(settings | given, data)


def fold_prefix(fold: int) -> str:
    """What sets the keys of a fold's stages apart from those of the fit on all rows."""
    return f"fold {fold}: "


def shared_stages(settings: Settings, data: Profile) -> dict[str, str]:
    """The key of each stage that a trial shares with others of the same data and seed."""
    stages = PREPROCESSINGS[settings["preprocessing"]].stages(settings, data)
    return {name: f"{name} {depends_on}" for name, depends_on in stages.items()}


def compressor_settings(settings: Settings) -> Settings:
    """All that a trial's codes depend on."""
    more = _OF_FROZEN_MODELS if is_frozen(settings) else ("weight_bits",)
    return {
        name: value for name, value in settings.items() if name in (*COMPRESSOR_SETTINGS, *more)
    }


def identity(settings: Settings) -> tuple[tuple[str, Value], ...]:
    """Equal for two trials exactly when they are the same configuration."""
    return tuple(sorted(settings.items()))


def label(settings: Settings) -> str:
    """A short name for a configuration, such as `dct D=10 mlp-256`."""
    own = PREPROCESSINGS[settings["preprocessing"]].settings
    parts = [each.label(settings[n]) for n, each in own.items() if each.label and n in settings]
    classifier = "linear"
    if is_frozen(settings):
        classifier = f"frozen {settings['model']}"
    elif not is_linear(settings):
        depth = "" if settings["hidden_layers"] == 1 else f"x{settings['hidden_layers']}"
        classifier = f"{settings['model']}-{settings['hidden_width']}{depth}"
    parts.append(classifier)
    if weight_bits(settings) < 32:
        parts.append(f"w{settings['weight_bits']}")
    if settings.get("augment"):
        parts.append("augmented")
    return " ".join(filter(None, [settings["preprocessing"], *parts]))
