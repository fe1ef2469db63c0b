"""What `mlflow models serve` and `mlflow.pyfunc.load_model` load."""

import os
import sys
from typing import IO, Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException

import dctppdc
from dctppdc.errors import InputError


class _Served:
    def __init__(self, path: str) -> None:
        self._model = dctppdc.load(path)

    def predict(self, raw: Any, params: dict[str, Any] | None = None) -> np.ndarray:
        if isinstance(raw, str | os.PathLike):  # a request must not read the server's files
            raise MlflowException.invalid_parameter_value("Give rows, not text or a path.")
        if isinstance(raw, list) and raw and isinstance(raw[0], dict):
            # For JSON `inputs` that are records, the server wraps each cell in an array.
            raw = pd.DataFrame(raw).map(lambda cell: np.asarray(cell).item())
        try:
            return self._model.predict(raw)
        except InputError as error:
            # The server shows the client the message of no other kind of exception.
            raise MlflowException.invalid_parameter_value(str(error)) from None


def _cells_as_written(csv_input: IO[str], schema: Any = None) -> pd.DataFrame:
    try:
        return pd.read_csv(csv_input, dtype=str, keep_default_na=False)
    except ValueError as error:
        raise MlflowException.invalid_parameter_value(f"The CSV cannot be read: {error}") from None


def _load_pyfunc(path: str) -> _Served:
    """MLflow calls this by name."""
    # MLflow's server lets pandas guess each request's types, which makes 01 a number and None or NA
    # an empty cell. A signature would cure only the first. The server holds no other model.
    if "mlflow.pyfunc.scoring_server.app" in sys.modules:
        vars(sys.modules["mlflow.pyfunc.scoring_server"])["parse_csv_input"] = _cells_as_written
    return _Served(path)
