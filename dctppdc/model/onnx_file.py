"""A model as one ONNX file, through torch's exporter. It needs the extra `onnx`."""

import contextlib
import importlib.util
import io
import itertools
import json
import logging
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dctppdc import __version__
from dctppdc.config.settings import label
from dctppdc.core.weight_rounding import outermost
from dctppdc.data.encoding import Encoding
from dctppdc.errors import InputError
from dctppdc.model import raw_inputs
from dctppdc.model.inference import Model

INPUT, OUTPUT = "x", "probabilities"
_PACKAGES = ("onnx", "onnxruntime", "onnxscript")
_OPSET = 18  # the exporter's own; ONNX Runtime has run it since 1.14
_IR_VERSION = 8  # all that the opset needs; the exporter's 10 is refused before ONNX Runtime 1.18
_BATCH_VALUES = 1 << 18


class _Encode(nn.Module):
    """`Encoding.apply`, of the `needed` columns alone. The others' features are never used."""

    def __init__(self, encoding: Encoding, needed: np.ndarray) -> None:
        super().__init__()
        column = np.repeat(np.arange(len(encoding.fill)), encoding.widths)
        place = np.arange(len(column)) - encoding.starts[column]
        source = np.searchsorted(needed, column).clip(max=len(needed) - 1)
        self.source = nn.Buffer(torch.from_numpy(source))
        self.fill = nn.Buffer(torch.from_numpy(encoding.fill[column]))
        self.place = nn.Buffer(torch.from_numpy(place).float())
        self.is_text = nn.Buffer(torch.from_numpy(encoding.categories[column] > 0))
        last = place == encoding.widths[column] - 1
        self.is_gap = nn.Buffer(torch.from_numpy(encoding.gaps[column] & last))

    def forward(self, x: Tensor) -> Tensor:
        x = x.index_select(1, self.source)
        empty = x.isnan()
        x = torch.where(empty, self.fill, x)
        x = torch.where(self.is_text, (x == self.place).float(), x)
        return torch.where(self.is_gap, empty.float(), x)


class _Whole(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        source = model.program.source
        self.encode = source.encoding and _Encode(source.encoding, model.program.needed)
        self.unit, self.compressor, self.classifier = (
            source.unit,
            model.compressor,
            model.classifier,
        )

    def forward(self, x: Tensor) -> Tensor:
        x = self.encode(x) if self.encode else x.float() * (1 / self.unit)
        return self.classifier(self.compressor(x)).softmax(1)


def check_installed() -> None:
    if missing := [name for name in _PACKAGES if not importlib.util.find_spec(name)]:
        raise InputError(
            f"--format onnx needs more packages; install them with: pip install {' '.join(missing)}"
        )


def write(model: Model, path: Path) -> None:
    example = torch.from_numpy(raw_inputs.made_up(model, 2))
    refused = f"trial {model.manifest.trial} ({label(model.settings)}) cannot be written as ONNX:"
    try:
        with _quiet():
            exported = torch.onnx.export(
                _Whole(model).eval(),
                (example,),
                input_names=[INPUT],
                output_names=[OUTPUT],
                dynamic_shapes=({0: torch.export.Dim("N")},),
                opset_version=_OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(f"{refused} torch's exporter fails on it: {cause}") from None
    assert exported
    graph = exported.model.graph
    if (sizes := graph.inputs[0].shape) and sizes.is_static():
        raise InputError(f"{refused} its code fixes the batch's size; use x.shape[0], not len(x).")
    values = (*graph.inputs, *graph.outputs, *graph.initializers.values())
    holder: Any
    for holder in (graph, *graph.all_nodes(), *values):
        holder.metadata_props.clear()  # stack traces, with this machine's paths
    _store_levels(graph, model)
    exported.model.producer_name, exported.model.producer_version = "dctppdc", __version__
    exported.model.doc_string = "\n".join(raw_inputs.description(model, _json))
    described = {"name", "fill", "categories"}
    exported.model.metadata_props.update(
        classes=_json(model.schema.classes),
        columns=_json([each.model_dump(include=described) for each in raw_inputs.columns(model)]),
    )
    exported.model.ir_version = _IR_VERSION
    path.write_bytes(exported.model_proto.SerializeToString())


def _store_levels(graph: Any, model: Model) -> None:
    """A rounded weight takes a byte, from which a runtime computes its float once, on loading.

    The exporter may rename or transpose a matrix, so it is known by lying on a grid of the model's.
    """
    from onnxscript import ir

    buffers = (*model.compressor.named_buffers(), *model.classifier.named_buffers())
    steps = [step.numpy() for name, step in buffers if name.endswith("_step")]
    middle, tape = np.float32(outermost(model.program.bits)), ir.tape.Tape()
    for (name, value), step in itertools.product(list(graph.initializers.items()), steps):
        weight = value.const_value.numpy()
        if not value.uses() or weight.ndim < 2 or step.size not in (1, weight.shape[-1]):
            continue
        levels = np.rint(weight / step + middle).clip(0, 2 * middle).astype(np.uint8)
        if np.array_equal((levels - middle) * step, weight):
            stored = {"levels": levels, "middle": np.array(middle), "step": step}
            parts = [tape.initializer(ir.tensor(a), f"{name}.{key}") for key, a in stored.items()]
            floats = tape.op("Cast", parts[:1], {"to": ir.DataType.FLOAT})
            centred = tape.op("Sub", [floats, parts[1]])
            value.replace_all_uses_with(tape.op("Mul", [centred, parts[2]]))
            del graph.initializers[name]
    for part in tape.initializers:
        graph.register_initializer(part)
    graph.insert_before(graph[0], tape.nodes)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of its own internals, and prints its graph when it fails."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(before)


def run(path: Path, x: np.ndarray) -> np.ndarray:
    """The probabilities of raw rows, by ONNX Runtime."""
    # ONNX Runtime would report to Microsoft as soon as it is imported.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    session = onnxruntime.InferenceSession(path.read_bytes(), providers=["CPUExecutionProvider"])
    parts = np.array_split(x, min(len(x), 1 + x.size // _BATCH_VALUES))
    return np.concatenate([session.run([OUTPUT], {INPUT: part})[0] for part in parts])
