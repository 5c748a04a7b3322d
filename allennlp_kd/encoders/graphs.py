"""An ONNX graph as it is built and saved, and two changes to it: int8 arithmetic, and the calibrated softmax."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Optional

import numpy as np
import onnx
from onnx import helper, numpy_helper

LARGEST_WEIGHT = 63
"""Weights have seven bits. With eight, sums would overflow on processors that lack VNNI."""
MIDDLE = np.uint8(128)
MOST_BYTES_IN_ONE_FILE = 2_000_000_000
"""Protobuf holds less than 2 GiB. Past this, the weights go into a file of their own, as ONNX's external data."""
LARGEST_INLINE_CONSTANT = 1024
"""In bytes. ONNX Runtime works out shapes from the small constants, and wants them in the graph's own file."""
IR_VERSION = 8
"""The onnx package would write its own newest version, which an older ONNX Runtime refuses."""
CONTRIBUTED = "com.microsoft"
INPUT_SHAPES = {
    "input_ids": ["rows", "pieces"],
    "attention_mask": ["rows", "pieces"],
    "token_type_ids": ["rows", "pieces"],
    "target": ["rows"],
}


@dataclass
class Graph:
    """Nodes and their constants. The constants stay NumPy arrays until they are saved, so they may have any size.

    # Parameters

    opset : `int`
        The version of ONNX's operators that the nodes use.
    nodes : `list[onnx.NodeProto]`
        In the order in which they can be worked out. They read the inputs that `INPUT_SHAPES` names.
    constants : `dict[str, np.ndarray]`
        The weights and other fixed values, by name.
    outputs : `dict[str, int]`
        The name of each output, and how many numbers it has for each row.
    prefix : `str`
        How the names of new values begin.
    """

    opset: int = 17
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    constants: dict[str, np.ndarray] = field(default_factory=dict)
    outputs: dict[str, int] = field(default_factory=dict)
    prefix: str = "kd"

    def copy(self, prefix: str) -> "Graph":
        """Returns a graph that can be added to without changing this one. The two share their arrays."""
        return Graph(self.opset, list(self.nodes), dict(self.constants), dict(self.outputs), prefix)

    def constant(self, value: Any) -> str:
        """Adds a constant and returns its name. Python's whole numbers become int64, and its floats float32."""
        array = np.asarray(value)
        if not isinstance(value, (np.ndarray, np.generic)):
            array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        name = f"{self.prefix}/constant{len(self.constants)}"
        self.constants[name] = array
        return name

    def add(self, operation: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """Adds a node and returns the name of its result. An input is a value's name, or else a constant."""
        names = [given if isinstance(given, str) else self.constant(given) for given in inputs]
        output = output or f"{self.prefix}/{operation}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operation, names, [output], **attributes))
        return output

    def finish(self, value: str, name: str, width: int) -> "Graph":
        """Makes `value`, which has `width` numbers for each row, the only output, and returns the graph."""
        self.outputs = {self.add("Identity", value, output=name): width}
        return self

    def _used(self) -> set[str]:
        return {name for node in self.nodes for name in node.input}

    def _used_constants(self) -> dict[str, np.ndarray]:
        used = self._used()
        return {name: array for name, array in self.constants.items() if name in used}

    def serialized(self, weights_file: Optional[Path] = None) -> bytes:
        """Returns the graph in ONNX's format. Its large constants are appended to `weights_file`, if there is one."""
        used = self._used()
        inputs = [
            helper.make_tensor_value_info(name, onnx.TensorProto.INT64, shape)
            for name, shape in INPUT_SHAPES.items()
            if name in used
        ]
        outputs = [
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["rows", width])
            for name, width in self.outputs.items()
        ]
        opsets = [helper.make_opsetid("", self.opset)]
        if any(node.domain == CONTRIBUTED for node in self.nodes):
            opsets.append(helper.make_opsetid(CONTRIBUTED, 1))
        model = helper.make_model(
            helper.make_graph(self.nodes, "model", inputs, outputs), opset_imports=opsets, ir_version=IR_VERSION
        )
        for name, array in self._used_constants().items():
            if weights_file and array.nbytes > LARGEST_INLINE_CONSTANT:
                model.graph.initializer.append(_appended(weights_file, name, array))
            else:
                model.graph.initializer.append(numpy_helper.from_array(array, name))
        return model.SerializeToString()

    def save(self, file: Path, weights_apart: bool = False) -> None:
        """Writes `file`, and beside it the weights if they are too large or `weights_apart`."""
        weights_file = file.with_name(f"{file.name}.data")
        # The folder is written once in each precision that is tried.
        weights_file.unlink(missing_ok=True)
        is_large = sum(array.nbytes for array in self._used_constants().values()) > MOST_BYTES_IN_ONE_FILE
        file.write_bytes(self.serialized(weights_file if is_large or weights_apart else None))


def _appended(file: Path, name: str, array: np.ndarray) -> onnx.TensorProto:
    """Adds the array to the end of `file`, and returns a tensor that points to it."""
    with file.open("ab") as stream:
        # ONNX asks for offsets at which a page of memory starts, so that the file can be mapped.
        stream.write(bytes(-stream.tell() % 4096))
        place = {"location": file.name, "offset": stream.tell(), "length": array.nbytes}
        stream.write(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
    return onnx.TensorProto(
        name=name,
        dims=array.shape,
        data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
        data_location=onnx.TensorProto.EXTERNAL,
        external_data=[onnx.StringStringEntryProto(key=key, value=str(value)) for key, value in place.items()],
    )


def _rounded(weights: np.ndarray, axis: int, largest: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns whole numbers up to `largest`, and the scales along `axis` that turn them back into the weights."""
    # A large table of word pieces takes half a gigabyte, so only one copy of it is made.
    sizes = np.abs(weights)
    scales = sizes.max(axis, keepdims=True).clip(min=1e-12) / np.float32(largest)
    return np.rint(np.divide(weights, scales, out=sizes), out=sizes).astype(np.int8), scales


def _quantised(graph: Graph, activations: str) -> tuple[str, str]:
    """Returns the activations as whole numbers around `MIDDLE`, and the scale of each word piece."""
    add = graph.add
    highest = add("ReduceMax", activations, axes=[-1])
    largest = add("Max", highest, add("Neg", add("ReduceMin", activations, axes=[-1])), 1e-12)
    scales = add("Mul", largest, 1 / 127)
    in_a_line = add("Reshape", scales, [-1])
    middles = add("Expand", MIDDLE, add("Shape", in_a_line))
    whole = add("QuantizeLinear", add("Flatten", activations, axis=-1), in_a_line, middles, axis=0)
    return add("Reshape", whole, add("Shape", activations)), scales


def in_int8(exact: Graph) -> Graph:
    """Returns the graph with whole numbers in its linear layers and its table of word pieces.

    Each word piece's activations get a scale of their own. The usual single scale for a batch is a twentieth faster,
    but it is less exact, and makes a row's answer depend on the rows beside it.
    """
    graph = replace(exact.copy("int8"), nodes=[])
    add = graph.add
    matrices = {name: array for name, array in exact.constants.items() if array.ndim == 2 and array.dtype == np.float32}
    activations: dict[str, tuple[str, str]] = {}
    for node in exact.nodes:
        if node.op_type == "MatMul" and node.input[1] in matrices:
            given = node.input[0]
            if given not in activations:
                activations[given] = _quantised(graph, given)
            whole, of_pieces = activations[given]
            weights, scales = _rounded(matrices[node.input[1]], 0, LARGEST_WEIGHT)
            product = add("MatMulIntegerToFloat", whole, weights, 1.0, scales[0], MIDDLE, domain=CONTRIBUTED)
            add("Mul", product, of_pieces, output=node.output[0])
        elif node.op_type == "Gather" and node.input[0] in matrices and node.input[1] == "input_ids":
            table, scales = _rounded(matrices[node.input[0]], 1, 127)
            gathered = add("Cast", add("Gather", table, "input_ids"), to=onnx.TensorProto.FLOAT)
            add("Mul", gathered, add("Gather", scales, "input_ids"), output=node.output[0])
        else:
            graph.nodes.append(node)
    return graph


def calibrated(raw: Graph, heads: Sequence[tuple[int, float]]) -> Graph:
    """Returns the graph with `probabilities` as its first output, if it gives logits.

    `heads` has the number of logits and the temperature of each softmax, in their order.
    """
    if "logits" not in raw.outputs:
        return raw
    graph = raw.copy("calibrated")
    softmaxes = []
    start = 0
    for size, temperature in heads:
        logits = graph.add("Slice", "logits", [start], [start + size], [1])
        softmaxes.append(graph.add("Softmax", graph.add("Div", logits, float(temperature)), axis=-1))
        start += size
    graph.add("Concat", *softmaxes, output="probabilities", axis=1)
    graph.outputs = {"probabilities": raw.outputs["logits"]} | raw.outputs
    return graph
