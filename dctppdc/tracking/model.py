"""The recommended model, logged as an MLflow model that `dctppdc.serving` loads."""

import json
import tempfile
from importlib.metadata import version
from pathlib import Path

import mlflow.pyfunc
from mlflow.entities import LoggedModelStatus
from mlflow.models import Model

from dctppdc.tracking.runs import Runs

UPLOAD_SECONDS = 60
# Loading and predicting import these. dctppdc itself is not on PyPI, where the name could be
# anyone's, so its code is stored with the model.
REQUIREMENTS = (
    "cachetools",
    "mlflow",
    "numpy",
    "pandas",
    "platformdirs",
    "pyarrow",
    "pydantic",
    "safetensors",
    "torch",
    "xxhash",
)
_DIGEST_TAG = "dctppdc.digest"


def sync(runs: Runs) -> str | None:
    """Returns the MLflow id of the model in the results folder, if there is one."""
    client, source = runs.client, runs.record.folder / "model"
    if not (source / "model.json").is_file():
        return None
    described = json.loads((source / "model.json").read_bytes())
    digest, trial = str(described["digest"]), described["trial"]
    runs.step()
    logged = client.search_logged_models([runs.experiment])
    model = next((one for one in logged if one.tags.get(_DIGEST_TAG) == digest), None)
    if model is None:
        tags = {_DIGEST_TAG: digest, "trial": str(trial)}
        model = client.create_logged_model(runs.experiment, "model", runs.ids.get(trial), tags)
    elif model.status == LoggedModelStatus.READY and client.list_logged_model_artifacts(
        model.model_id
    ):
        return model.model_id
    with tempfile.TemporaryDirectory() as scratch:
        mlflow.pyfunc.save_model(
            scratch,
            loader_module="dctppdc.serving",
            data_path=str(source),
            code_paths=[str(Path(__file__).parents[1])],
            # PyPI has no local versions, such as torch's "+cpu".
            pip_requirements=[f"{n}=={version(n).partition('+')[0]}" for n in REQUIREMENTS],
            mlflow_model=Model(run_id=model.source_run_id, model_id=model.model_id),
        )
        runs.step(UPLOAD_SECONDS)
        client.log_model_artifacts(model.model_id, scratch)
    client.finalize_logged_model(model.model_id, "READY")
    return model.model_id
