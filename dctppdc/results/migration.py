"""Stored lines in today's terms. Those of format 1 come to state what their trials really used."""

import math
from typing import Any

from dctppdc.config.data_options import DataSpec, Kind
from dctppdc.config.declarations import Settings
from dctppdc.config.metrics import METRICS
from dctppdc.config.preprocessings import RAW
from dctppdc.config.settings import applies
from dctppdc.config.spec import Spec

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


def settings_from_1(settings: Settings, kind: Kind) -> Settings:
    return settings | {
        name: value
        for name, value in _UNSTATED.items()
        if name not in settings and applies(name, settings, kind)
    }


def trial_from_1(line: dict[str, Any], kind: Kind) -> dict[str, Any]:
    epochs = [{"epoch": number, **each} for number, each in enumerate(line["epochs"], 1)]
    return line | {"settings": settings_from_1(line["settings"], kind), "epochs": epochs}


def launch_from_1(line: dict[str, Any]) -> dict[str, Any]:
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
