"""A model's files, read into its program."""

import tempfile
import weakref
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from dctppdc.config.tasks import TASKS
from dctppdc.errors import InputError
from dctppdc.model.manifest import CODE, WEIGHTS, Files, manifest_of
from dctppdc.program import storage
from dctppdc.program.layers import Foreign
from dctppdc.program.operations import Encode
from dctppdc.program.whole import BYTE, Deployed, Program, Source


class Stored:
    """It holds all its files, so it outlives its folder, and is pickled as those."""

    def __init__(self, files: Files, origin: object = "this model") -> None:
        self._files, self.manifest = files, manifest_of(files, origin)
        self.schema, self.settings = self.manifest.schema_, self.manifest.settings
        self.program = self._program(files[WEIGHTS], origin)
        self.task, self.classes = TASKS[self.program.task], np.array(self.schema.classes)
        if isinstance(last := self.program.head[-1], Foreign):
            head = [*self.program.head[:-1], *self._restored(last, origin)]
            self.program = replace(self.program, head=head)
        if self.program.kept is not None:
            self.schema = self.schema.updated(needed=sorted(self.program.kept.tolist()))

    def __reduce__(self) -> tuple[type, tuple[Files]]:
        return type(self), (self._files,)

    def _program(self, weights: bytes, origin: object) -> Program:
        if steps := storage.metadata(weights).get("steps"):
            from dctppdc.model.migration import program_from_2

            shape, classes = self.schema.shape, len(self.schema.classes)
            return program_from_2(weights, steps, self.settings, shape, classes)
        try:
            return storage.read(weights)
        except KeyError as error:
            raise InputError(f"{origin} has the operation {error}; upgrade dctppdc.") from None

    def _restored(self, foreign: Foreign, origin: object) -> list[Any]:
        """This runs the user's code, from a private copy."""
        from dctppdc.core.train.own import restored
        from dctppdc.model import usercode

        copy, prefix = tempfile.TemporaryDirectory(), f"{CODE}/"
        weakref.finalize(self, copy.cleanup)
        code = {k.removeprefix(prefix): v for k, v in self._files.items() if k.startswith(prefix)}
        usercode.write(code, folder := Path(copy.name))
        modules: usercode.Modules = {}
        with usercode.importable(folder, modules):
            try:
                found = restored(foreign)
            except (ImportError, OSError) as error:
                raise InputError(f"{origin} needs {self.settings['model']}: {error}.") from None
        if code and isinstance(found[-1], Foreign):
            usercode.import_during_forward(found[-1].module, folder, modules)
        return found

    @cached_property
    def deployed(self) -> Deployed:
        schema, pixels = self.schema, self.schema.pixels
        source = Source(schema.shape, Encode.of(schema.encoding) if schema.encoding else None)
        if pixels:
            is_bytes = (pixels.low, pixels.high) == (0, BYTE) and pixels.whole
            source = Source(schema.shape, None, pixels.scale, is_bytes)
        return self.program.deployed(source)

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        return self.task.named(self.task.decide(outputs), self.classes)

    def probabilities(self, outputs: np.ndarray) -> np.ndarray:
        if not self.task.probabilities:
            raise InputError("this model does not predict classes, so it has no probabilities.")
        return self.task.probabilities(outputs)

    def outputs(self, x: np.ndarray) -> np.ndarray:
        """For rows that `dctppdc.data` has encoded already."""
        if np.isnan(found := self.program.outputs(x)).any():
            raise InputError(
                "the model's scores for a row are not numbers; look for values far outside the "
                "training data's range."
            )
        return found
