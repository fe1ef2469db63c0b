"""ONNX nodes, from running operations on values that only note what is done to them."""

import contextlib
import io
import logging
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from dctppdc.program.layers import Convolution, Dense, Foreign

OPSET, IR_VERSION = 18, 8  # ONNX Runtime has run these since 1.14


def _operator(kind: str) -> Callable[..., "Value"]:
    return lambda *values: values[0].graph.node(kind, *values)


def _function(kind: str) -> Callable[..., "Value"]:
    return lambda graph, *values: graph.node(kind, *values)


class Value:
    def __init__(self, graph: "Graph", name: str) -> None:
        self.graph, self.name = graph, name

    __add__, __sub__, __mul__, __truediv__ = map(_operator, ("Add", "Sub", "Mul", "Div"))
    __matmul__, __abs__, T = _operator("MatMul"), _operator("Abs"), property(_operator("Transpose"))

    def reshape(self, *shape: int) -> "Value":
        return self.graph.node("Reshape", self, np.array(shape))


class Graph:
    """`running.NumPy` for values. An operation that has a node of its own calls `node`."""

    def __init__(self, bits: int) -> None:
        self.bits, self.nodes, self.constants = bits, list[Any](), list[Any]()

    def node(self, kind: str, *inputs: Any, **attributes: Any) -> Value:
        names, name = [self.of(each).name for each in inputs], f"{kind}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [name], **attributes))
        return Value(self, name)

    def of(self, constant: Any) -> Value:
        if isinstance(constant, Value):
            return constant
        array = constant if isinstance(constant, np.ndarray) else np.array(constant, np.float32)
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return Value(self, self.constants[-1].name)

    maximum, minimum, sign, log, equal = map(_function, ("Max", "Min", "Sign", "Log", "Equal"))
    round, isnan, where, relu = map(_function, ("Round", "IsNaN", "Where", "Relu"))
    product = _function("MatMul")

    def float(self, x: Any) -> Value:
        return self.node("Cast", x, to=onnx.TensorProto.FLOAT)

    def take(self, x: Value, positions: np.ndarray) -> Value:
        return self.node("Gather", x, positions.astype(np.int32), axis=1)

    def log1p(self, x: Value) -> Value:
        return self.log(x + 1)

    def amax(self, x: Value, axes: tuple[int, ...]) -> Value:
        return self.node("ReduceMax", x, np.array(axes), keepdims=0)

    def surely_equal(self, x: Value, y: Value) -> bool:
        return False

    def pad_end(self, x: Value, count: int) -> Value:
        return self.node("Pad", x, np.array([0, 0, 0, 0, 0, count]))

    def dense(self, x: Value, layer: Dense) -> Value:
        return self.node("Gemm", x, self._weight(layer), layer.bias)

    def convolve(self, x: Value, layer: Convolution) -> Value:
        weight = self._weight(layer.dense).T.reshape(-1, layer.channels, *layer.kernel)
        x = self.node(
            "Conv", x, weight, layer.dense.bias, pads=2 * layer.padding, strides=layer.stride
        )
        return self.node("MaxPool", x, kernel_shape=layer.pool, strides=layer.pool)

    def _weight(self, layer: Dense) -> Value:
        """A rounded weight takes a byte, from which a runtime computes its float on loading."""
        if layer.step is None:
            return self.of(layer.weight)
        return (self.float(layer.levels(self.bits)) - (2**self.bits - 1) / 2) * layer.step

    def call(self, foreign: Foreign, x: Value) -> Value:
        """By torch's exporter. Raises NotImplementedError with the reason, if that cannot."""
        import torch

        try:
            with _quiet():
                exported: Any = torch.onnx.export(
                    foreign.module,
                    (torch.zeros(2, *foreign.shape),),
                    dynamic_shapes=({0: torch.export.Dim("N")},),
                    opset_version=OPSET,
                    verbose=False,
                )
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            raise NotImplementedError(f"torch's exporter fails on it: {cause}") from None
        if exported.model.graph.inputs[0].shape.is_static():
            raise NotImplementedError(
                "its code fixes the batch's size; use x.shape[0], not len(x)."
            )
        for each in (
            *exported.model.graph.all_nodes(),
            *exported.model.graph.initializers.values(),
        ):
            each.metadata_props.clear()  # stack traces, with this machine's paths
        own = onnx.compose.add_prefix_graph(exported.model_proto.graph, "own/")
        self.nodes += [helper.make_node("Identity", [x.name], [own.input[0].name]), *own.node]
        self.constants += own.initializer
        return Value(self, own.output[0].name)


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
