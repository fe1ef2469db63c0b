"""An exported model: raw inputs in; class names, codes or reconstructions out."""

import math
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from dctppdc import data
from dctppdc.config.preprocessings import PREPROCESSINGS
from dctppdc.core import weights
from dctppdc.core.program.lowering import Program, Source, lower
from dctppdc.core.rows import CHUNK_VALUES, apply, as_tensor, to_float
from dctppdc.errors import InputError
from dctppdc.model import usercode
from dctppdc.model.manifest import CODE, WEIGHTS, read_manifest

_STORED = {32: "<f4", 16: "<u2", 8: "u1", 4: "u1"}
# One row costs as much as a block of rows, so wide rows and slow networks get small blocks.
_BLOCK_ROWS = (256, 128, 64, 32, 16)
_NETWORK_BLOCK_VALUES = 1 << 15  # for any network but the MLP


class Model:
    """`compressor` and `classifier` are torch modules over float rows, pixels scaled to 0..1.

    The methods take a path, or arrays or a DataFrame in a form that training would accept.
    """

    def __init__(self, folder: Path) -> None:
        self.manifest = manifest = read_manifest(folder)
        self.schema, self.settings = manifest.schema_, manifest.settings
        self.classes = np.array(self.schema.classes)
        code = (folder / CODE).resolve()
        modules: usercode.Modules = {}
        with usercode.importable(code, modules):
            try:
                self.compressor, self.classifier = weights.read(
                    folder / WEIGHTS,
                    self.schema.kind,
                    self.schema.shape,
                    len(self.classes),
                    self.settings,
                )
            except (ImportError, OSError) as error:
                raise InputError(f"{folder} needs {self.settings['model']}: {error}.") from None
        if code.is_dir():
            usercode.import_during_forward(self.classifier, code, modules)
        self.classifier.eval()
        if (kept := self.compressor.kept_inputs()) is not None:
            self.schema = self.schema.updated(needed=sorted(kept.tolist()))
        self.features = int(manifest.metrics["features"])
        most = CHUNK_VALUES // math.prod(self.schema.shape)
        if self.settings["model"] != "mlp":
            most = min(most, _NETWORK_BLOCK_VALUES // self.features)
        self._block = next((rows for rows in _BLOCK_ROWS if rows <= most), _BLOCK_ROWS[-1])
        self.bytes_per_sample = int(manifest.metrics["bytes_per_sample"])
        self._raw = not len(self.compressor)  # its codes are the rows, in their own type
        self.bits = 8 * self.bytes_per_sample // self.features
        if not self._raw:
            self.bits = self.settings.get("bits", 32)
        self.code_type = np.dtype(_STORED[self.bits])

    @cached_property
    def program(self) -> Program:
        """The model as plain operations, which its costs and its C come from."""
        return lower(Source.of_schema(self.schema), self.compressor, self.classifier)

    def predict(self, inputs: Any) -> np.ndarray:
        """Each row's class, by its original name."""
        found = [self.predict_proba_rows(x).argmax(1) for x in self._batches(inputs)]
        return self.classes[np.concatenate(found)]

    def predict_proba(self, inputs: Any) -> np.ndarray:
        """float64 (N, classes) probabilities, with columns in the order of `classes`."""
        return np.concatenate([self.predict_proba_rows(x) for x in self._batches(inputs)])

    def compress(self, inputs: Any) -> np.ndarray:
        """(N, ...) codes of `bytes_per_sample` bytes each. At 4 bits a byte holds two features."""
        return np.concatenate([self.compress_rows(x) for x in self._batches(inputs)])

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
        values = torch.from_numpy(codes[:, : self.features].astype(np.float32))
        if self.bits < 32:
            values = values / 255 if self._raw else self._rounding.values(values)
        return apply(self.compressor.inverse, values).numpy().reshape(-1, *self.schema.shape)

    def check_inverse(self) -> None:
        name = self.settings["preprocessing"]
        if not PREPROCESSINGS[name].invertible:
            raise InputError(
                f"this model's codes ({name}) have no inverse, so they cannot be decompressed; to "
                "get the inputs back, export a trial of another preprocessing, such as dct."
            )

    def predict_proba_rows(self, x: np.ndarray) -> np.ndarray:
        """`predict_proba` for rows that `dctppdc.data` has encoded already."""
        scores = self._in_blocks(lambda rows: self.classifier(self.compressor(rows)), x)
        if scores.isnan().any():
            raise InputError(
                "the model's scores for a row are not numbers; look for values far outside the "
                "training data's range."
            )
        return scores.nan_to_num().double().softmax(1).numpy()

    def compress_rows(self, x: np.ndarray) -> np.ndarray:
        codes = self._in_blocks(self.compressor, x)
        if self.bits < 32:
            codes = (
                (255 * codes).round().clamp(0, 255) if self._raw else self._rounding.levels(codes)
            )
        stored = codes.numpy().astype(self.code_type, copy=False)
        if self.bits == 4:
            stored = np.pad(stored, ((0, 0), (0, self.features % 2)))
            stored = stored[:, ::2] << 4 | stored[:, 1::2]
        return stored

    @torch.no_grad()
    def _in_blocks(self, function: Callable[[torch.Tensor], torch.Tensor], x: np.ndarray) -> Any:
        """`function` of every row, in padded blocks of one size.

        A matrix product rounds by its shape, so a row's result would vary with the batch's size.
        """
        block, results = torch.zeros(self._block, *x.shape[1:]), []
        for rows in as_tensor(x).split(self._block):
            block[: len(rows)] = to_float(rows)
            results.append(function(block)[: len(rows)].clone())
        return torch.cat(results)

    @property
    def _rounding(self) -> Any:
        return self.compressor[-1]

    def _batches(self, inputs: Any) -> Any:
        if isinstance(inputs, str | Path):
            return (batch.x for batch in data.stream(self.schema, Path(inputs)))
        return [data.encode(self.schema, inputs)]


def load(folder: str | Path) -> Model:
    """Open an exported model. One made with a model of your own runs the code stored in it."""
    return Model(Path(folder))
