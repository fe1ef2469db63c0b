"""A model as one ONNX file. It needs the extra `onnx`."""

import importlib.util
import json
import math
import os
from pathlib import Path

import numpy as np

from dctppdc import __version__
from dctppdc.config.settings import label
from dctppdc.errors import InputError
from dctppdc.model import raw_inputs
from dctppdc.model.stored import Stored
from dctppdc.program.layers import Foreign
from dctppdc.program.running import through

INPUT = "x"
_BATCH_VALUES = 1 << 18


def write(model: Stored, path: Path) -> None:
    deployed = model.deployed
    by_torch = ["onnxscript"] if isinstance(deployed.operations[-1], Foreign) else []
    if missing := [
        n for n in ("onnx", "onnxruntime", *by_torch) if not importlib.util.find_spec(n)
    ]:
        raise InputError(
            f"--format onnx needs more packages; install them with: pip install {' '.join(missing)}"
        )
    from onnx import TensorProto, helper

    from dctppdc.model.onnx_graph import IR_VERSION, OPSET, Graph, Value

    graph, (output, link) = Graph(deployed.bits), model.task.onnx
    shape = (raw_inputs.count(model),) if deployed.source.encode else model.schema.shape
    x = graph.float(Value(graph, INPUT)).reshape(-1, math.prod(shape))
    try:
        graph.node(link, through(deployed.operations, x, graph))
    except NotImplementedError as error:
        trial = f"trial {model.manifest.trial} ({label(model.settings)})"
        raise InputError(f"{trial} cannot be written as ONNX: {error}") from None
    graph.nodes[-1].output[0] = output
    kind, size = (
        helper.np_dtype_to_tensor_dtype(raw_inputs.dtype(model)),
        deployed.operations[-1].size,
    )
    inputs = [helper.make_tensor_value_info(INPUT, kind, ["N", *shape])]
    outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, ["N", size])]
    stored = helper.make_model(
        helper.make_graph(graph.nodes, "model", inputs, outputs, graph.constants),
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
        producer_name="dctppdc",
        producer_version=__version__,
        doc_string="\n".join(raw_inputs.description(model, _json)),
    )
    columns = [
        c.model_dump(include={"name", "fill", "categories"}) for c in raw_inputs.columns(model)
    ]
    helper.set_model_props(
        stored, {"classes": _json(model.schema.classes), "columns": _json(columns)}
    )
    path.write_bytes(stored.SerializeToString())


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def run(path: Path, x: np.ndarray) -> np.ndarray:
    """The output for raw rows, by ONNX Runtime."""
    # ONNX Runtime would report to Microsoft as soon as it is imported.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    session = onnxruntime.InferenceSession(path.read_bytes(), providers=["CPUExecutionProvider"])
    parts = np.array_split(x, min(len(x), 1 + x.size // _BATCH_VALUES))
    return np.concatenate([session.run(None, {INPUT: part})[0] for part in parts])
