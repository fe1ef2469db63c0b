"""An MLflow client that says how long each of its calls may take."""

from collections.abc import Callable
from typing import Any, cast

from mlflow import MlflowClient

from dctppdc.tracking.tracker import PATIENCE_SECONDS

Watch = Callable[[float], None]  # takes the seconds that the next call is allowed
_UPLOAD_SECONDS = 120
_UPLOADS = {"log_artifact", "log_dict", "log_model_artifacts"}


class _Watched:
    def __init__(self, client: MlflowClient, watch: Watch) -> None:
        self._client, self._watch = client, watch

    def __getattr__(self, name: str) -> Any:
        self._watch(_UPLOAD_SECONDS if name in _UPLOADS else PATIENCE_SECONDS)
        return getattr(self._client, name)


def client(uri: str, watch: Watch) -> MlflowClient:
    return cast(MlflowClient, _Watched(MlflowClient(uri), watch))
