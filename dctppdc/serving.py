"""What `mlflow models serve` and `mlflow.pyfunc.load_model` load.

MLflow's own readers guess each request's types, and so make 01 a number, NA an empty cell, and an
empty cell among text the word None. Requests for this model are therefore read here.
"""

import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import IO, Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import Model
from mlflow.types import Schema

import dctppdc
from dctppdc.errors import InputError

_FORMATS = {"dataframe_records", "dataframe_split", "inputs", "instances"}


@dataclass(frozen=True, repr=False)  # MLflow would repeat the whole body in an error
class _Csv:
    text: str


class _Served:
    def __init__(self, path: str) -> None:
        self._model = dctppdc.load(path)

    def predict(self, raw: Any, params: dict[str, Any] | None = None) -> np.ndarray:
        try:
            if isinstance(raw, str | os.PathLike):  # a request must not read the server's files
                raise InputError("Give rows, not text or a path.")
            if isinstance(raw, _Csv):
                return self._predict_csv(raw.text)
            return self._model.predict(_rows(raw))
        except InputError as error:
            # The server shows the client the message of no other kind of exception.
            raise MlflowException.invalid_parameter_value(str(error)) from None

    def _predict_csv(self, text: str) -> np.ndarray:
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "request.csv")
            path.write_bytes(text.encode())
            try:
                return self._model.predict(path)
            except InputError as error:
                raise InputError(str(error).replace(str(path), "The request")) from None


def _table(cells: Any, columns: Any = None) -> pd.DataFrame:
    try:
        return pd.DataFrame(cells, columns=columns, dtype=object)
    except (ValueError, TypeError, AttributeError) as error:
        raise MlflowException.invalid_parameter_value(f"These are not rows: {error}.") from None


def _rows(raw: Any) -> Any:
    """Records or columns as a table. A table of one image or signal per row, as a list of those."""
    if isinstance(raw, dict) and all(cell is None or np.isscalar(cell) for cell in raw.values()):
        raw = [raw]
    if isinstance(raw, dict) or (isinstance(raw, list) and raw and isinstance(raw[0], dict)):
        raw = _table(raw)
    one_column = isinstance(raw, pd.DataFrame) and raw.shape[1] == 1 and len(raw)
    if one_column and isinstance(raw.iloc[0, 0], list | np.ndarray):
        return raw.iloc[:, 0].tolist()
    return raw


def _read_requests(server: ModuleType, ours: Schema | None) -> None:
    """Replace two readers of MLflow's scoring server, for the model with that signature alone."""
    read_csv, read_json = server.parse_csv_input, server._parse_json_data

    def csv(csv_input: IO[str] | str, schema: Schema | None = None) -> Any:
        if schema != ours:
            return read_csv(csv_input, schema)
        if isinstance(csv_input, str):  # the file that was named to `mlflow models predict`
            return _Csv(Path(csv_input).read_text(encoding="utf-8"))
        return _Csv(csv_input.read())

    def json(data: Any, metadata: Model, input_schema: Schema | None) -> Any:
        if input_schema != ours:
            return read_json(data, metadata, input_schema)
        body = server._decode_json_input(data)
        if len(formats := _FORMATS & body.keys()) != 1:
            return read_json(body, None, None)
        [rows] = (body[name] for name in formats)
        if "dataframe_split" in formats and isinstance(rows, dict):
            columns, rows = rows.get("columns"), rows.get("data")
            rows = rows if columns is None else _table(rows, columns)
        return server.ParsedJsonInput(rows, None, False)

    vars(server).update(parse_csv_input=csv, _parse_json_data=json)


def _load_pyfunc(path: str) -> _Served:
    """MLflow calls this by name, with the folder data/model of the logged model."""
    if server := sys.modules.get("mlflow.pyfunc.scoring_server"):
        _read_requests(server, Model.load(Path(path).parents[1]).get_input_schema())
    return _Served(path)
