"""A model folder: model.json, weights.safetensors, and code/ for a model of the user's own."""

import hashlib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from dctppdc import data
from dctppdc.errors import InputError
from dctppdc.results.migration import settings_from_1

FORMAT = 3  # earlier schemas are read unchanged; see `data.schema.VERSION`
MANIFEST, WEIGHTS, CODE = "model.json", "weights.safetensors", "code"


class _Versioned(BaseModel):
    format: int


class Manifest(_Versioned, serialize_by_alias=True, validate_by_name=True):
    digest: str  # SHA-256 of the weights
    sweep: str
    trial: int
    seed: int
    settings: dict[str, Any]
    metrics: dict[str, float]
    schema_: data.Schema = Field(alias="schema")


def read_manifest(folder: Path) -> Manifest:
    try:
        text = (folder / MANIFEST).read_bytes()
        if (stored := _Versioned.model_validate_json(text).format) > FORMAT:
            raise InputError(
                f"{folder} has model format {stored}, and this dctppdc reads up to {FORMAT}; "
                "upgrade dctppdc."
            )
        manifest = Manifest.model_validate_json(text)
        with (folder / WEIGHTS).open("rb") as file:
            whole = hashlib.file_digest(file, "sha256").hexdigest() == manifest.digest
    except (FileNotFoundError, NotADirectoryError) as error:
        raise InputError(
            f"{folder} is not a model: it has no {Path(error.filename).name}. Give a folder such "
            "as results/mnist_dct/model."
        ) from None
    except ValidationError:
        whole = False
    if not whole:
        raise InputError(f"the model in {folder} is damaged; export it again.")
    if stored == 1:
        manifest.settings = settings_from_1(manifest.settings, manifest.schema_.kind)
    return manifest
