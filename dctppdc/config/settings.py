"""The one table of settings, and what can be read from a trial's settings."""

import math
from typing import Any

from dctppdc.config.declarations import Profile, Setting, Settings, Value
from dctppdc.config.preprocessings import PREPROCESSINGS

BUILT_IN_MODELS = ("mlp", "cnn")


def _default_preprocessings(data: Profile) -> list[str]:
    return [name for name, method in PREPROCESSINGS.items() if data.kind in method.default_for]


def _suggested_preprocessings(data: Profile) -> list[str]:
    more = [name for name, method in PREPROCESSINGS.items() if data.kind in method.suggested_for]
    return _default_preprocessings(data) + more


def _epochs(data: Profile) -> int:
    return min(200, max(5, math.ceil(400 / math.ceil(data.rows / 128))))


COMPRESSOR_SETTINGS = {
    "preprocessing": Setting(
        str,
        "how inputs are shrunk",
        default=_default_preprocessings,
        suggested=_suggested_preprocessings,
        choices=tuple(PREPROCESSINGS),
    ),
    **{name: each for method in PREPROCESSINGS.values() for name, each in method.settings.items()},
}
CLASSIFIER_SETTINGS = {
    "model": Setting(str, "the classifier: `mlp`, `cnn` or `package.module:factory`", "mlp"),
    "hidden_width": Setting(
        int,
        "units in the hidden layer",
        default=256,
        suggested={"low": 16, "high": 512, "log": True},
        low=1,
        high=65_536,
    ),
    "dropout": Setting(float, "share of hidden units dropped", 0.2, low=0, high=0.95),
    "epochs": Setting(
        int, "passes over the training split", _epochs, suggested=_epochs, low=1, high=100_000
    ),
    "batch_size": Setting(int, "the most rows in a step", 128, low=1, high=65_536),
    "learning_rate": Setting(
        float,
        "Adam's first rate, decayed linearly to zero",
        default=0.003,
        suggested={"low": 0.0005, "high": 0.01, "log": True},
        low=1e-8,
        high=1e3,
    ),
}
SETTINGS = COMPRESSOR_SETTINGS | CLASSIFIER_SETTINGS


def applies(name: str, preprocessing: str) -> bool:
    own = PREPROCESSINGS[preprocessing].settings
    return name in own or name == "preprocessing" or name in CLASSIFIER_SETTINGS


def defaults(data: Profile) -> dict[str, Any]:
    """What stands for each setting that a spec leaves out, except those that are derived."""
    return _fitted({name: setting.default for name, setting in SETTINGS.items()}, data)


def suggested(data: Profile) -> dict[str, Any]:
    """The `space` of a first sweep."""
    return _fitted({name: setting.suggested for name, setting in SETTINGS.items()}, data)


def _fitted(declared: dict[str, Any], data: Profile) -> dict[str, Any]:
    return {k: v(data) if callable(v) else v for k, v in declared.items() if v is not None}


def with_derived(settings: Settings, data: Profile) -> Settings:
    """The settings, and then those that follow from them, in the order of their declaration."""
    settings = dict(settings)
    for name, setting in SETTINGS.items():
        if setting.derive and name not in settings and applies(name, settings["preprocessing"]):
            settings[name] = setting.derive(settings, data)
    return settings


def with_defaults(given: Settings, data: Profile) -> Settings:
    """One whole configuration. Of a default that is a range, it takes the low end."""
    settings = {
        name: default["low"] if isinstance(default, dict) else default
        for name, default in defaults(data).items()
        if applies(name, given["preprocessing"])
    }
    return with_derived(settings | given, data)


def expected_width(settings: Settings, data: Profile) -> float:
    method = PREPROCESSINGS[settings["preprocessing"]]
    return (method.expected_width or method.width)(settings, data)


def shared_stages(settings: Settings, data: Profile) -> dict[str, str]:
    """The key of each stage that a trial shares with others of the same data and seed."""
    stages = PREPROCESSINGS[settings["preprocessing"]].stages(settings, data)
    return {name: f"{name} {depends_on}" for name, depends_on in stages.items()}


def compressor_settings(settings: Settings) -> Settings:
    return {name: value for name, value in settings.items() if name in COMPRESSOR_SETTINGS}


def identity(settings: Settings) -> tuple[tuple[str, Value], ...]:
    """Equal for two trials exactly when they are the same configuration."""
    return tuple(sorted(settings.items()))


def label(settings: Settings) -> str:
    """A short name for a configuration, such as `dct D=10 mlp-256`."""
    own = PREPROCESSINGS[settings["preprocessing"]].settings
    parts = [each.label(settings[n]) for n, each in own.items() if each.label and n in settings]
    classifier = f"{settings['model']}-{settings['hidden_width']}"
    return " ".join(filter(None, [settings["preprocessing"], *parts, classifier]))
