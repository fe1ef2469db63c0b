"""A network's settings where a spec leaves them out, such that every size trains to its end.

The constants were tuned on the tables that docs/answer.md names, and checked on the validation
rows of MNIST and CIFAR-10.
"""

import math

from dctppdc.config.declarations import Profile, Settings
from dctppdc.config.preprocessings import expected_width
from dctppdc.config.tasks import outputs

BATCH_SIZE = 128
LARGE_ROWS = 10_000  # from here on, dropout is regularisation enough

_STEPS_PER_ROOT_ROW, _LEAST_STEPS = 22, 300
# A network with more weights than this needs fewer steps, and a smaller one more, within limits.
_TYPICAL_WEIGHTS, _STEPS_EXPONENT, _STEPS_FACTORS = 10_000, -0.15, (0.5, 1.25)
_EPOCHS, _LONGER_FACTOR = (5, 500), 4
_RATE_PER_ROOT_WEIGHT, _MOST_RATE = 1.8, 0.03
# Dropout starts at one weight per ten rows, and rises with each tenfold of that ratio.
_DROPOUT_PER_DECADE, _MOST_DROPOUT = 0.1, 0.3
_DECAY_PER_ROW, _MOST_DECAY, _SUGGESTED_DECAY_FACTORS = 1.5, 0.01, (0.1, 10)
_SIGNAL_DECAY_FACTOR = 0.2  # a signal's classes often differ in its code's weakest values
# The layers of a CNN or of a user's model are not known from its settings.
RATE, DROPOUT, _OTHER_STEPS_FACTOR = 0.003, 0.2, 0.5
_LEAST_COPIES, _EPOCHS_PER_COPY = 8, 4
# Augmented rows, and weights of 4 bits or fewer, take more and smaller steps. A little decay keeps
# such weights within their grid. These were tuned on MNIST's validation rows.
_AUGMENTED_STEPS_FACTOR, _COARSE_STEPS_FACTOR, _SLOW_RATE_FACTOR = 5, 2, 0.4
_SLOW_CNN_RATE, _COARSE_DECAY = 0.006, 1e-4
_AUGMENTED_ROWS_FACTOR = 10  # what the copies of a row are worth against overfitting


def _clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")


def weights(settings: Settings, data: Profile, features: float | None = None) -> float:
    """An MLP's."""
    features = features or expected_width(settings, data)
    layers, width = settings["hidden_layers"], settings.get("hidden_width", 0)
    if layers == 0:
        return features * outputs(data)
    return (features + outputs(data) + (layers - 1) * width) * width


def _is_coarse(settings: Settings) -> bool:
    return settings.get("weight_bits", 32) <= 4


def _is_slow(settings: Settings) -> bool:
    return settings.get("augment") or _is_coarse(settings)


def augmented_copies(epochs: int) -> int:
    """How many warped copies of the training images these epochs share out between them."""
    return min(epochs, _LEAST_COPIES + epochs // _EPOCHS_PER_COPY)


def mlp_epochs(settings: Settings, data: Profile) -> int:
    size = weights(settings, data) / _TYPICAL_WEIGHTS
    return epochs(settings, data, _clip(size**_STEPS_EXPONENT, *_STEPS_FACTORS))


def epochs(settings: Settings, data: Profile, factor: float = _OTHER_STEPS_FACTOR) -> int:
    steps = max(_LEAST_STEPS, factor * _STEPS_PER_ROOT_ROW * math.sqrt(data.rows))
    if settings.get("augment"):
        steps *= _AUGMENTED_STEPS_FACTOR
    elif _is_coarse(settings):
        steps *= _COARSE_STEPS_FACTOR
    # Smaller batches than usual get the same passes over the data, and larger ones the same steps.
    epoch_steps = math.ceil(data.rows / max(settings["batch_size"], BATCH_SIZE))
    return int(_clip(math.ceil(steps / epoch_steps), *_EPOCHS))


def cnn_rate(settings: Settings, data: Profile) -> float:
    return _SLOW_CNN_RATE if _is_slow(settings) else RATE


def mlp_rate(settings: Settings, data: Profile) -> float:
    rate = min(_MOST_RATE, _RATE_PER_ROOT_WEIGHT / math.sqrt(weights(settings, data)))
    return _rounded(_SLOW_RATE_FACTOR * rate if _is_slow(settings) else rate)


def mlp_dropout(settings: Settings, data: Profile) -> float:
    rows = _AUGMENTED_ROWS_FACTOR * data.rows if settings.get("augment") else data.rows
    decades = math.log10(10 * weights(settings, data) / rows)
    return round(_clip(_DROPOUT_PER_DECADE * decades, 0.0, _MOST_DROPOUT), 2)


def weight_decay(settings: Settings, data: Profile) -> float:
    return _COARSE_DECAY if _is_coarse(settings) else 0.0


def mlp_decay(settings: Settings, data: Profile) -> float:
    """It is a fixed prior on the weights, so its share of the mean loss falls with the rows."""
    rows = data.balanced_rows if settings["class_weight"] == "balanced" else data.rows
    if rows >= LARGE_ROWS:
        return weight_decay(settings, data)
    factor = _SIGNAL_DECAY_FACTOR if data.kind == "signal" else 1
    return _rounded(min(_MOST_DECAY, factor * _DECAY_PER_ROW / rows))


def suggested_weight_decay(data: Profile) -> dict | None:
    """Noisy tables want a hundred times the decay of clean ones, and only a search can tell."""
    if data.kind != "table" or data.balanced_rows >= LARGE_ROWS:
        return None
    usual = min(_MOST_DECAY, _DECAY_PER_ROW / data.balanced_rows)
    low, high = (_rounded(factor * usual) for factor in _SUGGESTED_DECAY_FACTORS)
    return {"low": low, "high": high, "log": True}


def longer_epochs(data: Profile) -> dict | None:
    """With many rows, a model that has few inputs or few weights still gains from more training."""
    if data.folds > 1:
        return None
    usual = math.ceil(_STEPS_PER_ROOT_ROW * BATCH_SIZE / math.sqrt(data.rows))
    return {"low": usual, "high": _LONGER_FACTOR * usual, "log": True}


def suggested_layers(data: Profile) -> list[int] | None:
    return [0, 1, 2] if data.kind == "table" else None


def suggested_widths(data: Profile) -> dict:
    small = data.kind != "image" and data.folds > 1
    return {"low": 16, "high": 128 if small else 512, "log": True}
