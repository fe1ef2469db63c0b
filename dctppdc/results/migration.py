"""Earlier records and models in today's terms, stating what they really used."""

import math
from typing import Any

from dctppdc.config.data_options import DataSpec, Kind
from dctppdc.config.declarations import Settings
from dctppdc.config.metrics import METRICS
from dctppdc.config.preprocessings import RAW
from dctppdc.config.settings import applies
from dctppdc.config.spec import Spec
from dctppdc.data.schema import Rule

# What format 1 did, where format 2 has a setting for it.
_UNSTATED = {
    "scaling": "standard",
    "whitening": 0.0,
    "bits": 32,
    "ppdc_classifier_epoch": "best",
    "frozen": False,
    "hidden_layers": 1,
    "weight_bits": 32,
    "augment": False,
    "class_weight": "none",
    "weight_decay": 0.0,
}
# The rules of reading that each later version of a schema brought.
_RULES: dict[int, tuple[Rule, ...]] = {
    2: (
        "stored decimal marks", "percentages as fractions", "case in short words",
        "pixels judged by image", "late EXIF", "one frame per TIFF", "totals", "shards", "y files",
    ),
    3: (
        "unit rows", "final semicolons", "fractions in ARFF integers", "describing tables",
        "label rules", "clocks", "whole bouts", "dropouts",
    ),
}  # fmt: skip


def line(fields: dict[str, Any], stored: int, kind: Kind | None) -> dict[str, Any]:
    """A record's line of format `stored`. `kind` is the data's, once a launch has given it."""
    if fields["kind"] == "launch":
        return _launch_from_2(_launch_from_1(fields) if stored == 1 else fields)
    is_run = fields["kind"] in ("trial", "repeat")
    return _trial_from_1(fields, kind) if stored == 1 and is_run and kind else fields


def manifest(fields: dict[str, Any]) -> dict[str, Any]:
    schema, settings = _schema(fields["schema"]), fields["settings"]
    if fields["format"] == 1:
        settings = _settings_from_1(settings, schema["kind"])
    return fields | {"schema": schema, "settings": settings}


def _schema(stored: dict[str, Any]) -> dict[str, Any]:
    fields: dict[str, Any] = {"kind": "image" if stored["pixels"] else "table"} | stored
    version = fields.pop("version", 1)
    lacks = [rule for since, rules in _RULES.items() if since > version for rule in rules]
    return fields | {"lacks": lacks}


def _launch_from_2(line: dict[str, Any]) -> dict[str, Any]:
    """What it only suggested was not applied."""
    data = {key: value for key, value in line["data"].items() if key != "suggested"}
    if line["spec"]["data"].get("group") or line["spec"]["data"].get("group_pattern"):
        data |= {"held_out": "groups", "estimate_for": "new groups"}
    return line | {"data": data | {"schema_": _schema(data["schema_"])}}


def known_spec(spec: Any) -> Any:
    """Without the keys, data options and metrics that have been removed since it was stored."""
    if not isinstance(spec, dict):
        return spec

    def known(stored: dict[str, Any], names: Any) -> dict[str, Any]:
        return {key: value for key, value in stored.items() if key in names}

    return known(spec, Spec.model_fields) | {
        "data": known(spec["data"], DataSpec.model_fields),
        "objectives": [name for name in spec["objectives"] if name in METRICS],
        "require": known(spec["require"], METRICS),
    }


def _settings_from_1(settings: Settings, kind: Kind) -> Settings:
    return settings | {
        name: value
        for name, value in _UNSTATED.items()
        if name not in settings and applies(name, settings, kind)
    }


def _trial_from_1(line: dict[str, Any], kind: Kind) -> dict[str, Any]:
    epochs = [{"epoch": number, **each} for number, each in enumerate(line["epochs"], 1)]
    return line | {"settings": _settings_from_1(line["settings"], kind), "epochs": epochs}


def _launch_from_1(line: dict[str, Any]) -> dict[str, Any]:
    spec, schema, rows = line["spec"], line["data"]["schema_"], line["data"]["rows"]["train"]
    profile = {
        "kind": "image" if schema["pixels"] else "table",
        "shape": schema["shape"],
        "rows": rows,
        "classes": len(schema["classes"]),
        "folds": 1,
        "balanced_rows": rows,
    }
    epochs = min(200, max(5, math.ceil(400 / math.ceil(rows / 128))))
    return line | {
        "spec": spec | {"folds": 1, "space": _UNSTATED | spec["space"]},
        "profile": profile,
        "defaults": _UNSTATED
        | {RAW: {"bits": 32}}
        | {"dropout": 0.2, "epochs": epochs, "learning_rate": 0.003},
    }
