"""The one table of settings, and what can be read from a trial's settings."""

from functools import partial
from typing import Any, get_args

from dctppdc.config.data_options import Kind
from dctppdc.config.declarations import Goal, Profile, Setting, Settings, Value
from dctppdc.config.learners import BUILT_IN, DEFAULT, LEARNERS, is_own, learner_of
from dctppdc.config.preprocessings import PREPROCESSINGS


def _default_preprocessings(data: Profile) -> list[str]:
    return [name for name, method in PREPROCESSINGS.items() if data.kind in method.default_for]


def _suggested_preprocessings(goal: Goal, data: Profile) -> list[str]:
    return [name for name, method in PREPROCESSINGS.items() if goal in method.goals(data)]


_OF_COMPRESSORS = {
    "preprocessing": Setting(
        str,
        "How the inputs are shrunk",
        default=_default_preprocessings,
        by_goal={goal: partial(_suggested_preprocessings, goal) for goal in get_args(Goal)},
        choices=tuple(PREPROCESSINGS),
        branching=True,
    ),
    "scaling": Setting(
        str,
        "How a table's columns are standardised; `robust` damps outliers first",
        default="robust",
        kinds=("table",),
        choices=("robust", "standard"),
    ),
}
_MODEL = {
    "model": Setting(
        str,
        f"The classifier: `{'`, `'.join(BUILT_IN)}` or `package.module:factory`",
        default=DEFAULT,
        branching=True,
    )
}
COMPRESSOR_SETTINGS = _OF_COMPRESSORS | {
    name: each for method in PREPROCESSINGS.values() for name, each in method.settings.items()
}
SETTINGS = COMPRESSOR_SETTINGS | _MODEL
SETTINGS |= {name: each for learner in LEARNERS for name, each in learner.settings.items()}
BRANCHING = tuple(name for name, setting in SETTINGS.items() if setting.branching)


def digest_module(model: str) -> str:
    """The module in which a sweep keeps the digest of a frozen model's weights."""
    return "_weights_of_" + model.replace(".", "__").replace(":", "___")


def weight_bits(settings: Settings) -> int:
    return settings.get("weight_bits", 32)


def declared(settings: Settings) -> dict[str, Setting]:
    """The settings of a trial's preprocessing and learner, as these declare them."""
    method = PREPROCESSINGS.get(settings["preprocessing"])  # a record's may have been removed
    own = method.settings if method else COMPRESSOR_SETTINGS
    return {**_OF_COMPRESSORS, **own, **_MODEL, **learner_of(settings).settings}


def applies(name: str, settings: Settings, kind: Kind) -> bool:
    """Whether a trial with these `BRANCHING` and optional settings has that setting."""
    if name not in SETTINGS:  # a user's own, for the factory of a model that is trained
        return is_own(settings.get("model", DEFAULT)) and not learner_of(settings).pretrained
    if (setting := declared(settings).get(name)) is None:
        return False
    is_wanted = name in settings or not setting.optional
    return is_wanted and kind in setting.kinds and setting.when(settings)


def defaults(data: Profile) -> dict[str, Any]:
    """What stands for each setting that a spec leaves out, except those that are derived."""
    return _fitted({name: setting.default for name, setting in SETTINGS.items()}, data)


def suggested(data: Profile, goal: Goal = "time") -> dict[str, Any]:
    """The `space` of a first sweep."""
    return _fitted(
        {n: each.by_goal.get(goal, each.suggested) for n, each in SETTINGS.items()}, data
    )


def _fitted(written: dict[str, Any], data: Profile) -> dict[str, Any]:
    values = {name: each(data) if callable(each) else each for name, each in written.items()}
    return {name: value for name, value in values.items() if value is not None}


def with_derived(settings: Settings, data: Profile) -> Settings:
    """The settings, and then those that follow from them, in the order of their declaration."""
    settings = dict(settings)
    for name, setting in declared(settings).items():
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
    learner = learner_of(settings)
    more = ("model", *learner.settings) if learner.pretrained else ("weight_bits",)
    return {
        name: value for name, value in settings.items() if name in (*COMPRESSOR_SETTINGS, *more)
    }


def identity(settings: Settings) -> tuple[tuple[str, Value], ...]:
    """Equal for two trials exactly when they are the same configuration."""
    return tuple(sorted(settings.items()))


def label(settings: Settings) -> str:
    """A short name for a configuration, such as `dct D=10 mlp-256`."""
    learner, before, after = learner_of(settings), list[str](), list[str]()
    for name, each in declared(settings).items():
        if each.label and name in settings:
            (after if name in learner.settings else before).append(each.label(settings[name]))
    words = [settings["preprocessing"], *before, learner.label(settings), *after]
    return " ".join(filter(None, words))
