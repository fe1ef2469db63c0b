"""What `mlflow models serve` and `mlflow.pyfunc.load_model` load."""

from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException

import dctppdc
from dctppdc.errors import InputError


class _Served:
    def __init__(self, path: str) -> None:
        self._model = dctppdc.load(path)

    def predict(self, raw: Any, params: dict[str, Any] | None = None) -> np.ndarray:
        if isinstance(raw, list) and raw and isinstance(raw[0], dict):
            # For JSON `inputs` that are records, the server wraps each cell in an array.
            raw = pd.DataFrame(raw).map(lambda cell: np.asarray(cell).item())
        try:
            return self._model.predict(raw)
        except InputError as error:
            # The server shows the client the message of no other kind of exception.
            raise MlflowException.invalid_parameter_value(str(error)) from None


def _load_pyfunc(path: str) -> _Served:
    """MLflow calls this by name."""
    return _Served(path)
