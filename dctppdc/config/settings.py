"""The one table of preprocessings and the one table of settings."""

import math
from dataclasses import dataclass
from typing import Any

Value = bool | int | float | str
Settings = dict[str, Any]
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Preprocessing:
    steps: tuple[str, ...]  # "module:function" under dctppdc.core.compress, fitted in this order
    spatial: bool = False  # whether an image's code can be laid out as a small image
    truncates: bool = False
    learned: bool = False  # PPDC: the code's width is known only after fitting


PREPROCESSINGS = {
    "raw": Preprocessing((), spatial=True),
    "dct": Preprocessing(("dct:fit_low",), spatial=True, truncates=True),
    "dct_end": Preprocessing(("dct:fit_high",), spatial=True, truncates=True),
    "pca": Preprocessing(("pca:fit",), truncates=True),
    "ppdc": Preprocessing(("ppdc:fit",), learned=True),
    "dct_ppdc": Preprocessing(("dct:fit_low", "ppdc:fit"), truncates=True, learned=True),
}
_ALL = tuple(PREPROCESSINGS)
_TRUNCATING = tuple(name for name, method in PREPROCESSINGS.items() if method.truncates)
_LEARNED = tuple(name for name, method in PREPROCESSINGS.items() if method.learned)

BUILT_IN_MODELS = ("mlp", "cnn")


@dataclass(frozen=True)
class Setting:
    kind: type
    default: Value | None  # None: `space.defaults` fits it to the data
    meaning: str
    applies: tuple[str, ...] = _ALL
    choices: tuple[Value, ...] = ()
    low: float = -math.inf
    high: float = math.inf
    compressor: bool = False  # whether it shapes the code, and not the classifier


def _ppdc(kind: type, default: Value, meaning: str, **limits: Any) -> Setting:
    return Setting(kind, default, meaning, _LEARNED, compressor=True, **limits)


SETTINGS = {
    "preprocessing": Setting(str, None, "how inputs are shrunk", choices=_ALL, compressor=True),
    "truncation": Setting(
        int,
        None,
        "D kept per axis and channel: D·D·C features for images, D for table rows",
        _TRUNCATING,
        low=1,
        compressor=True,
    ),
    "ppdc_epochs": _ppdc(int, 2, "epochs per pruning round", low=1, high=10_000),
    "ppdc_rounds": _ppdc(int, 15, "most pruning rounds", low=1, high=1_000),
    "cosine_threshold": _ppdc(float, 0.6, "units more alike than this are pruned", low=0, high=1),
    "ppdc_recipe": _ppdc(str, "fast", "how PPDC is trained", choices=("fast", "paper")),
    "perceptual": _ppdc(
        str,
        "kl",
        "PPDC's perceptual term (by default `mse` under the `paper` recipe)",
        choices=("kl", "mse", "features", "none"),
    ),
    "bits": Setting(
        int, 32, "bits stored per feature", _ALL[1:], choices=(32, 16, 8, 4), compressor=True
    ),
    "model": Setting(str, "mlp", "the classifier: `mlp`, `cnn` or `package.module:factory`"),
    "hidden_width": Setting(int, 256, "units in the hidden layer", low=1, high=65_536),
    "dropout": Setting(float, 0.2, "share of hidden units dropped", low=0, high=0.95),
    "epochs": Setting(int, None, "passes over the training split", low=1, high=100_000),
    "batch_size": Setting(int, 128, "rows per step", low=1, high=65_536),
    "learning_rate": Setting(
        float, 0.003, "Adam's first rate, decayed linearly to zero", low=1e-8, high=1e3
    ),
}


def default_perceptual(recipe: str) -> str:
    return "mse" if recipe == "paper" else "kl"


def truncated_features(settings: Settings, shape: Shape) -> int:
    """Values per sample after truncation: the code's width, or what PPDC starts from."""
    side = settings.get("truncation")
    if side is None:
        return math.prod(shape)
    return side if len(shape) == 1 else shape[0] * side * side


def compressor_settings(settings: Settings) -> Settings:
    return {k: v for k, v in settings.items() if k in SETTINGS and SETTINGS[k].compressor}


def identity(settings: Settings) -> tuple[tuple[str, Value], ...]:
    """Equal for two trials exactly when they are the same configuration."""
    return tuple(sorted(settings.items()))


def label(settings: Settings) -> str:
    """A short name for a configuration, such as `dct D=10 mlp-256`."""
    parts = [settings["preprocessing"]]
    if "truncation" in settings:
        parts.append(f"D={settings['truncation']}")
    if "cosine_threshold" in settings:
        parts.append(f"cos={settings['cosine_threshold']:.2g}")
    if settings.get("bits", 32) != 32:
        parts.append(f"{settings['bits']}-bit")
    return " ".join([*parts, f"{settings['model']}-{settings['hidden_width']}"])
