"""A model folder: model.json, weights.safetensors, and code/ for a model of the user's own."""

import hashlib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from dctppdc import data, files
from dctppdc.errors import InputError

FORMAT = 3  # earlier schemas are read unchanged; see `data.schema.VERSION`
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
        manifest = Manifest.model_validate_json(held[MANIFEST])
        whole = hashlib.sha256(held[WEIGHTS]).hexdigest() == manifest.digest
    except ValidationError:
        whole = False
    if not whole:
        raise InputError(f"the model in {origin} is damaged; export it again.")
    if stored == 1:
        from dctppdc.results.migration import settings_from_1

        manifest.settings = settings_from_1(manifest.settings, manifest.schema_.kind)
    return manifest


def read_manifest(folder: Path) -> Manifest:
    return manifest_of(read_files(folder), folder)
