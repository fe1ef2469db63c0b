"""The recommended model, logged as an MLflow model that `dctppdc.serving` loads."""

import tempfile
import warnings
import zipfile
from importlib.metadata import version
from pathlib import Path

import mlflow.pyfunc
import numpy as np
from mlflow.entities import LoggedModelStatus, Metric
from mlflow.exceptions import MlflowException
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, Schema, TensorSpec

import dctppdc
from dctppdc import data
from dctppdc.config.learners import is_own
from dctppdc.config.tasks import TASKS
from dctppdc.errors import InputError
from dctppdc.model.manifest import MANIFEST, read_manifest
from dctppdc.results.kept import kept_by
from dctppdc.tracking import internals
from dctppdc.tracking.runs import Runs, milliseconds

# Loading and predicting import these. dctppdc itself is not on PyPI, where the name could be
# anyone's, so its code is stored with the model.
_IMPORTED = (
    "charset-normalizer",
    "clevercsv",
    "mlflow",
    "numpy",
    "pandas",
    "platformdirs",
    "pyarrow",
    "pydantic",
    "safetensors",
    "threadpoolctl",
    "xxhash",
)
_DIGEST_TAG = "dctppdc.digest"
# The code goes as one archive, since each file costs a request. This module makes it importable.
_LOADER, _ARCHIVE = "dctppdc_loader", "dctppdc.zip"
_LOADER_SOURCE = f"""\
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).with_name("{_ARCHIVE}")))
from dctppdc.serving import _load_pyfunc
"""


def sync(runs: Runs) -> str | None:
    """Returns the MLflow id of the model in the results folder, if there is one."""
    client, record, source = runs.client, runs.record, runs.record.folder / "model"
    if not (source / MANIFEST).is_file():
        return None
    manifest = read_manifest(source)
    trial, run = record.trials[manifest.trial], runs.ids[manifest.trial]
    identity = runs.sweep_tags | {_DIGEST_TAG: manifest.digest, "dctppdc": dctppdc.__version__}
    runs.checkpoint()
    search = f"tags.`{_DIGEST_TAG}` = '{manifest.digest}'"
    try:
        logged = client.search_logged_models([runs.experiment], search)
    except MlflowException as error:
        if error.error_code != "ENDPOINT_NOT_FOUND":
            raise
        raise InputError("it has no logged models, which came with MLflow 3.") from None
    model = next((one for one in logged if identity.items() <= one.tags.items()), None)
    if model is None:
        tags = identity | {"trial": str(trial.trial)}
        params = {name: str(value) for name, value in trial.settings.items()}
        model = client.create_logged_model(runs.experiment, "model", run, tags, params)
    elif model.status == LoggedModelStatus.READY and client.list_logged_model_artifacts(
        model.model_id
    ):
        return model.model_id
    if not model.metrics:
        # MLflow keeps a model's metrics as metrics of a run.
        when, number = milliseconds(trial.finished), model.model_id
        metrics = [Metric(*each, when, 0, model_id=number) for each in trial.metrics.items()]
        client.log_batch(run, metrics, synchronous=True)
    kept = kept_by(trial, record)
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*input example")  # it would be a row of the user's data
        folder = Path(scratch, "model")
        mlflow.pyfunc.save_model(
            folder,
            loader_module=_LOADER,
            data_path=str(source),
            code_paths=_pack_code(Path(scratch)),
            signature=signature(
                manifest.schema_, kept.columns if kept else None, record.profile.task
            ),
            pip_requirements=requirements(is_own(trial.settings["model"])),
            mlflow_model=Model(run_id=run, model_id=model.model_id),
        )
        client.log_model_artifacts(model.model_id, str(folder))
    client.finalize_logged_model(model.model_id, "READY")
    return model.model_id


def requirements(has_module: bool = False) -> list[str]:
    names = [*_IMPORTED, "torch"] if has_module else _IMPORTED
    # PyPI has no local versions, such as torch's "+cpu".
    return [f"{name}=={version(name).partition('+')[0]}" for name in names]


def signature(
    schema: data.Schema, needed: list[str] | None, task: str = "classification"
) -> ModelSignature:
    """The plainest of the forms that the model takes. `needed` names a table's kept columns."""
    inputs: list[ColSpec | TensorSpec]
    if schema.kind == "table" and schema.columns:
        wanted = set(needed or schema.names)
        columns = [column for column in schema.columns if column.name in wanted]
        inputs = [ColSpec("string" if c.categories else "double", c.name) for c in columns]
    else:
        shape, layout = list(schema.shape), schema.signal or schema.pixels
        if schema.signal and schema.signal.unequal:
            shape[-1] = -1
        if layout and shape[0] == 1:
            shape = shape[1:]
        elif schema.pixels and schema.pixels.channels_last:
            shape = [*shape[1:], shape[0]]
        inputs = [TensorSpec(np.dtype(schema.dtype or "float32"), (-1, *shape))]
    kinds = {"b": "boolean", "i": "long", "f": "double"}
    own = TASKS[task]
    example = own.named(own.decide(np.zeros((1, 1), np.float32)), np.array(schema.classes))
    classes = ColSpec(kinds.get(example.dtype.kind, "string"))
    return internals.unenforced(ModelSignature(Schema(inputs), Schema([classes])))


def _pack_code(folder: Path) -> list[str]:
    package = Path(dctppdc.__file__).parent
    with zipfile.ZipFile(
        folder / _ARCHIVE, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False
    ) as archive:
        for path in sorted(package.rglob("*")):
            if "__pycache__" not in path.parts:
                archive.write(path, path.relative_to(package.parent))
    (folder / f"{_LOADER}.py").write_text(_LOADER_SOURCE)
    return [str(folder / _ARCHIVE), str(folder / f"{_LOADER}.py")]
