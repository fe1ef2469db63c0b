"""A model folder: model.json, weights.safetensors, and code/ for a model of the user's own."""

import hashlib
import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from dctppdc import data, files
from dctppdc.errors import InputError

FORMAT = 3
MANIFEST, WEIGHTS, CODE = "model.json", "weights.safetensors", "code"
Files = dict[str, bytes]  # by their paths within the folder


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


def read_files(folder: Path) -> Files:
    with files.locked(folder):
        try:
            found = {name: (folder / name).read_bytes() for name in (MANIFEST, WEIGHTS)}
        except (FileNotFoundError, NotADirectoryError) as error:
            raise InputError(
                f"{folder} is not a model: it has no {Path(error.filename).name}. Give a folder "
                "such as results/mnist_dct/model."
            ) from None
        return found | code_files(folder / CODE)


def code_files(code: Path) -> Files:
    held = filter(Path.is_file, files.contents(code))
    return {f"{CODE}/{path.relative_to(code).as_posix()}": path.read_bytes() for path in held}


def manifest_of(held: Files, origin: object) -> Manifest:
    try:
        if (stored := _Versioned.model_validate_json(held[MANIFEST]).format) > FORMAT:
            raise InputError(
                f"{origin} has model format {stored}, and this dctppdc reads up to {FORMAT}; "
                "upgrade dctppdc."
            )
        fields = json.loads(held[MANIFEST])
        if stored < FORMAT:
            from dctppdc.results import migration  # which a new model need not wait for

            fields = migration.manifest(fields)
        manifest = Manifest.model_validate(fields)
        whole = hashlib.sha256(held[WEIGHTS]).hexdigest() == manifest.digest
    except (ValidationError, LookupError, TypeError):
        whole = False
    if not whole:
        raise InputError(f"the model in {origin} is damaged; export it again.")
    return manifest


def read_manifest(folder: Path) -> Manifest:
    return manifest_of(read_files(folder), folder)
