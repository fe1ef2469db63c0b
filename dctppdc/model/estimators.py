"""The compressors as scikit-learn transformers."""

import math
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from dctppdc.config import domains
from dctppdc.config.declarations import Settings
from dctppdc.config.settings import SETTINGS, with_defaults
from dctppdc.core.compress.fitting import Coded, compress
from dctppdc.core.modules import Compressor
from dctppdc.core.rows import CHUNK_VALUES, as_tensor
from dctppdc.core.stages import Stages
from dctppdc.data.dataset import Dataset, Split
from dctppdc.program.transforms import Cosines, Separable

_KEPT_TYPES = [np.float64, np.float32, np.uint8]


def _settings(estimator: BaseEstimator) -> Settings:
    """The parameters that are a spec's settings too, checked as a spec's are."""
    settings = {}
    for name, value in estimator.get_params().items():
        if name in SETTINGS and value is not None:
            try:
                settings[name] = domains.single(name, np.asarray(value).tolist())
            except ValueError as error:
                raise ValueError(f"{name} of {type(estimator).__name__}: {error}") from None
    return settings


def _dataset(estimator: BaseEstimator, X: Any, y: Any, allow_nd: bool) -> Dataset:
    """All rows are training rows."""
    x, y = validate_data(
        estimator, X, y, allow_nd=allow_nd, dtype=np.float32, order="C", ensure_min_samples=2
    )
    check_classification_targets(y)
    names, y = np.unique(y, return_inverse=True)
    none = Split(x[:0], y[:0])
    data = Dataset(Split(x, y), none, none, len(names), "table" if x.ndim == 2 else "image")
    _code_width(estimator, data.profile.inputs)
    return data


def _code_width(estimator: BaseEstimator, features: int) -> int | None:
    if (width := _settings(estimator).get("code_width")) and width > features:
        raise ValueError(f"code_width is {width}, but n_features={features}; use that or less.")
    return width


def _fit(data: Dataset, given: Settings, random_state: Any) -> Coded:
    seed = check_random_state(random_state).randint(2**31 - 1)
    return compress(data, with_defaults(given, data.profile), seed, Stages())


class _Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """`module_` is the fitted torch module, with `forward` and `inverse`."""

    module_: Compressor
    shape_: tuple[int, ...]  # of one input row
    _n_features_out: int
    _tames = False

    def transform(self, X: Any) -> np.ndarray:
        """(N, features): float64 for float64 input, float32 for float32 and uint8."""
        check_is_fitted(self)
        x = validate_data(
            self, X, reset=False, allow_nd=True, dtype=_KEPT_TYPES, ensure_all_finite=False
        )
        if x.shape[1:] != self.shape_:
            raise ValueError(f"X has rows of shape {x.shape[1:]}, but was fitted on {self.shape_}.")
        code = self._through(x, inverse=False)
        # Unless it is tamed, a NaN or an infinity reaches the code, which is quicker to check.
        if self._tames or not np.isfinite(code).all():
            check_array(x, allow_nd=True, estimator=self, input_name="X")
        return code

    def inverse_transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        code = check_array(X, dtype=_KEPT_TYPES)
        if code.shape[1] != self._n_features_out:
            raise ValueError(f"X has {code.shape[1]} columns; codes have {self._n_features_out}.")
        return self._through(code, inverse=True).reshape(-1, *self.shape_)

    def _through(self, x: np.ndarray, inverse: bool) -> np.ndarray:
        kind = np.float64 if x.dtype == np.float64 else np.float32
        out = np.empty((len(x), math.prod(self.shape_) if inverse else self._n_features_out), kind)
        step = max(1, CHUNK_VALUES // math.prod(self.shape_))
        for i in range(0, len(x), step):
            part = as_tensor(np.ascontiguousarray(x[i : i + step], kind))
            out[i : i + step] = self.module_.inverse(part) if inverse else self.module_(part)
        return out

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class DCTTruncate(_Transformer):
    """Keep the lowest `truncation` frequencies per axis of the orthonormal DCT-II.

    X is (N, F), (N, H, W) or (N, C, H, W). `shape`, (H, W) or (C, H, W), reads flat rows as
    images. `truncation=None` keeps half the shorter side. `high` keeps the highest frequencies.
    """

    def __init__(
        self, truncation: int | None = None, *, shape: Any = None, high: bool = False
    ) -> None:
        self.truncation, self.shape, self.high = truncation, shape, high

    def fit(self, X: Any, y: Any = None) -> Self:
        given = _settings(self)
        x = validate_data(self, X, allow_nd=True, dtype=_KEPT_TYPES, ensure_all_finite=False)
        check_array(x[:256], allow_nd=True, estimator=self, input_name="X")  # nothing is learned
        self.shape_ = x.shape[1:]
        shape = self.shape_ if self.shape is None else tuple(self.shape)
        if math.prod(shape) != math.prod(self.shape_):
            raise ValueError(f"shape is {shape}, but X has rows of shape {self.shape_}.")
        most = min(shape[-2:])
        self.truncation_ = given.get("truncation", max(1, most // 2))
        if self.truncation_ > most:
            raise ValueError(
                f"truncation is {self.truncation}, but rows have shape {shape} "
                f"(n_features={x.shape[1]}); use {most} or less. Channels go first."
            )
        plane = shape[-2] if len(shape) > 1 else 1, shape[-1]
        kept = self.truncation_ if len(shape) > 1 else 1, self.truncation_
        first = self.high * (plane[0] - kept[0]), self.high * (plane[1] - kept[1])
        # In float64, which the module lowers to its input's type.
        rows, columns = Cosines(count := math.prod(shape[:-2]), plane, kept, first).bases()
        forth, back = Separable(count, rows, columns), Separable(count, rows.T, columns.T)
        self.module_, self._n_features_out = Compressor([forth], [back]), forth.size
        return self


class PPDC(_Transformer):
    """A pruned autoencoder that keeps what a classifier of `y` needs.

    The parameters are the spec's settings of the same names. Without `code_width`, the width is
    learned. `rounds_` is measured on a sample of the rows. 2-D X is a table whose columns get
    scales of their own; pass images as (N, H, W) or (N, C, H, W).
    """

    _tames = True

    def __init__(
        self,
        cosine_threshold: Any = SETTINGS["cosine_threshold"].default,
        *,
        code_width: int | None = None,
        ppdc_epochs: Any = SETTINGS["ppdc_epochs"].default,
        ppdc_rounds: Any = SETTINGS["ppdc_rounds"].default,
        ppdc_recipe: Any = SETTINGS["ppdc_recipe"].default,
        perceptual: str | None = None,
        random_state: Any = 0,
    ) -> None:
        self.cosine_threshold, self.perceptual = cosine_threshold, perceptual
        self.ppdc_epochs, self.ppdc_rounds, self.ppdc_recipe = ppdc_epochs, ppdc_rounds, ppdc_recipe
        self.code_width, self.random_state = code_width, random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        given = _settings(self) | {"preprocessing": "ppdc"}
        if y is None and self.perceptual == "none":
            y = np.zeros(len(X), int)
        data = _dataset(self, X, y, allow_nd=True)
        coded = _fit(data, given, self.random_state)
        self.module_, self.rounds_, self.shape_ = coded.compressor, coded.rounds, data.shape
        self.n_components_ = self._n_features_out = coded.train.shape[1]
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.perceptual != "none"
        return tags


class InputSelector(SelectorMixin, BaseEstimator):
    """Keep the `code_width` columns that a network which classifies `y` needs most.

    `code_width=None` keeps half of them. `order_` holds the positions of all columns, the most
    useful first, so `set_params(code_width=...)` takes effect without another fit.
    """

    def __init__(self, code_width: int | None = None, *, random_state: Any = 0) -> None:
        self.code_width, self.random_state = code_width, random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        data = _dataset(self, X, y, allow_nd=False)
        every = {"preprocessing": "select", "code_width": self.n_features_in_}
        self.order_: Any = _fit(data, every, self.random_state).compressor.kept
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        count = _code_width(self, self.n_features_in_) or max(1, self.n_features_in_ // 2)
        return np.isin(np.arange(self.n_features_in_), self.order_[:count])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
