"""The recommended model, logged as an MLflow model that `dctppdc.serving` loads."""

import json
import platform
import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

from mlflow.entities import LoggedModelStatus
from mlflow.models import Model

from dctppdc.tracking.runs import Runs

UPLOAD_SECONDS = 60
# What loading and predicting import. dctppdc itself is not on PyPI, where the name could be
# anyone's, so its code travels with the model.
REQUIREMENTS = (
    "mlflow",
    "numpy",
    "pandas",
    "pyarrow",
    "pydantic",
    "safetensors",
    "torch",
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
        _package(source, Path(scratch), Model(run_id=model.source_run_id, model_id=model.model_id))
        runs.step(UPLOAD_SECONDS)
        client.log_model_artifacts(model.model_id, scratch)
    client.finalize_logged_model(model.model_id, "READY")
    return model.model_id


def _package(source: Path, folder: Path, model: Model) -> None:
    """Lay out MLflow's model format. `mlflow.pyfunc` would too, but it needs pandas imported."""
    shutil.copytree(source, folder / "data")
    shutil.copytree(
        Path(__file__).parents[1],
        folder / "code" / "dctppdc",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    # PyPI has no local versions, such as torch's "+cpu".
    pins = [f"{name}=={version(name).partition('+')[0]}\n" for name in REQUIREMENTS]
    (folder / "requirements.txt").write_text("".join(pins))
    python, needs = platform.python_version(), ["-r requirements.txt"]
    environments = {  # JSON is YAML
        "python_env.yaml": {"python": python, "build_dependencies": ["pip"], "dependencies": needs},
        "conda.yaml": {
            "channels": ["conda-forge"],
            "dependencies": [f"python={python}", "pip", {"pip": needs}],
        },
    }
    for name, content in environments.items():
        (folder / name).write_text(json.dumps(content))
    model.add_flavor(
        "python_function",
        loader_module="dctppdc.serving",
        python_version=python,
        data="data",
        code="code",
        env={"virtualenv": "python_env.yaml", "conda": "conda.yaml"},
    ).save(folder / "MLmodel")
