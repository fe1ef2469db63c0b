"""An exported model: raw inputs in; class names, codes or reconstructions out."""

from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from dctppdc import data, files
from dctppdc.errors import InputError
from dctppdc.model.manifest import Files, read_files
from dctppdc.model.stored import Stored
from dctppdc.program.operations import Snap
from dctppdc.program.running import NUMPY, run

_STORED = {32: "<f4", 16: "<u2", 8: "u1", 4: "u1"}


class Model(Stored):
    """The methods take a path, or arrays or a DataFrame in a form that training would accept.

    To scikit-learn it is a fitted classifier that stays as it is, like a `FrozenEstimator`.
    """

    def __init__(self, held: Files, origin: object = "this model") -> None:
        super().__init__(held, origin)
        self.classes_ = self.classes
        self.features = int(self.manifest.metrics["features"])
        self.bytes_per_sample = int(self.manifest.metrics["bytes_per_sample"])
        self._snap = next((e for e in self.program.encoder[-1:] if isinstance(e, Snap)), None)
        self.bits = 8 * self.bytes_per_sample // self.features  # raw bytes stay bytes
        if self._snap:
            self.bits = self._snap.top.bit_length()
        self.code_type = np.dtype(_STORED[self.bits])

    def __repr__(self) -> str:
        return f"<the model of trial {self.manifest.trial} of {self.manifest.sweep}>"

    @cached_property
    def compressor(self) -> Any:
        """A torch module from float rows, pixels scaled to 0..1, to codes. It has `inverse`."""
        from dctppdc.core.modules import Compressor

        return Compressor(self.program.encoder, self.program.decoder)

    @cached_property
    def classifier(self) -> Any:
        """A torch module from codes to scores."""
        from dctppdc.core.modules import Head

        return Head(self.program.head).eval()

    def predict(self, inputs: Any) -> np.ndarray:
        """Each row's class, by its original name. A file's row that is no sample has None."""
        return self._each(inputs, self.predictions, np.array(None))

    def predict_proba(self, inputs: Any) -> np.ndarray:
        """float64 (N, classes) probabilities, with columns in the order of `classes`."""
        return self._each(inputs, self.probabilities, np.full(len(self.classes), np.nan))

    def _each(self, inputs: Any, read: Callable[..., np.ndarray], none: np.ndarray) -> np.ndarray:
        if not isinstance(inputs, str | Path):
            return read(self.outputs(data.encode(self.schema, inputs)))
        batches = data.stream(self.schema, Path(inputs), other_rows=True)
        return np.concatenate(
            [read(self.outputs(b.x)) if len(b.x) else none[None].repeat(len(b), 0) for b in batches]
        )

    def compress(self, inputs: Any) -> np.ndarray:
        """(N, ...) codes of `bytes_per_sample` bytes each. At 4 bits a byte holds two features."""
        return np.concatenate([self.compress_rows(x) for x in self._batches(inputs)])

    def export(self, path: str | Path) -> None:
        """Write a C header (.h) or an ONNX file (.onnx), once it agrees on made-up rows."""
        from dctppdc.model import deploy

        out = Path(path)
        formats = {each.suffix: name for name, each in deploy.FORMATS.items()}
        if out.suffix.lower() not in formats:
            raise InputError(f"{out}: end the name in {' or '.join(formats)}.")
        with files.replacing(out) as staged:
            deploy.write(self, formats[out.suffix.lower()], staged, out)

    def decompress(self, codes: np.ndarray) -> np.ndarray:
        """float32 (N, C, H, W) with pixels on 0..1, (N, C, T), or (N, F) with one-hot text."""
        self.check_inverse()
        codes, width = np.asarray(codes), self.bytes_per_sample // self.code_type.itemsize
        if codes.shape[1:] != (width,) or codes.dtype.kind != self.code_type.kind:
            raise InputError(
                f"these codes are {codes.dtype} {codes.shape}, but this model's are "
                f"{self.code_type} (N, {width})."
            )
        if self.bits == 4:
            codes = np.stack([codes >> 4, codes & 15], 2).reshape(len(codes), 2 * width)
        values: Any = codes[:, : self.features].astype(np.float32)
        if self.bits < 32:
            values = self._snap.values(values, NUMPY) if self._snap else values / 255
        return run(self.program.decoder or [], values).reshape(-1, *self.schema.shape)

    def check_inverse(self) -> None:
        if self.program.decoder is None:
            raise InputError(
                f"this model's codes ({self.settings['preprocessing']}) have no inverse, so they "
                "cannot be decompressed; to get the inputs back, export a trial of another "
                "preprocessing, such as dct."
            )

    def compress_rows(self, x: np.ndarray) -> np.ndarray:
        codes = run([each for each in self.program.encoder if each is not self._snap], x)
        if self.bits < 32:
            with np.errstate(over="ignore"):
                snap = self._snap
                codes = snap.levels(codes, NUMPY) if snap else np.rint(255 * codes).clip(0, 255)
        stored = codes.astype(self.code_type, copy=False)
        if self.bits == 4:
            stored = np.pad(stored, ((0, 0), (0, self.features % 2)))
            stored = stored[:, ::2] << 4 | stored[:, 1::2]
        return stored

    def _batches(self, inputs: Any) -> Iterable[np.ndarray]:
        if isinstance(inputs, str | Path):
            return (batch.x for batch in data.stream(self.schema, Path(inputs)))
        return [data.encode(self.schema, inputs)]

    def fit(self, *_: Any, **__: Any) -> Self:
        """It changes nothing. scikit-learn's inspection asks that the method exists."""
        return self

    def score(self, inputs: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        return float(np.average(self.predict(inputs) == np.ravel(y), weights=sample_weight))

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        inputs = InputTags(three_d_array=True, categorical=True, string=True, allow_nan=True)
        return Tags("classifier", TargetTags(False), None, ClassifierTags(), input_tags=inputs)


def load(folder: str | Path) -> Model:
    """Open an exported model. If it holds a module of your own, this runs the code stored in it."""
    return Model(read_files(Path(folder)), folder)
