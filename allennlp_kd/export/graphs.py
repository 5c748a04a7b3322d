"""Changes to a traced graph: int8 arithmetic, and the calibrated softmax."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

LARGEST_WEIGHT = 63
"""Weights have seven bits. With eight, sums would overflow on processors that lack VNNI."""
CONTRIBUTED = "com.microsoft"


class _Editor:
    """Adds nodes to a copy of a model."""

    def __init__(self, model: onnx.ModelProto, prefix: str) -> None:
        self.model, self._prefix = onnx.ModelProto(), prefix
        self.model.CopyFrom(model)
        self.graph = self.model.graph

    def __call__(self, operation: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """An input is a value's name, or a constant. Returns the name of the result."""
        names = []
        for own in inputs:
            if not isinstance(own, str):
                name = f"{self._prefix}/constant{len(self.graph.initializer)}"
                self.graph.initializer.append(numpy_helper.from_array(np.asarray(own), name))
            names.append(own if isinstance(own, str) else name)
        output = output or f"{self._prefix}/{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(operation, names, [output], **attributes))
        return output


def _rounded(weights: np.ndarray, axis: int, largest: int) -> tuple[np.ndarray, np.ndarray]:
    scales = np.abs(weights).max(axis, keepdims=True).clip(min=1e-12) / np.float32(largest)
    return np.round(weights / scales).astype(np.int8), scales


def in_int8(model: onnx.ModelProto) -> onnx.ModelProto:
    """With whole numbers in its linear layers and its table of word pieces.

    Each word piece's activations get a scale of their own. The usual single scale for a batch is a twentieth faster,
    but it is less exact, and makes a row's answer depend on the rows beside it.
    """
    add, middle, step = _Editor(model, "int8"), np.uint8(128), np.float32(1 / 127)
    matrices = {own.name: own for own in model.graph.initializer if len(own.dims) == 2 and own.data_type == own.FLOAT}
    activations: dict[str, tuple[str, str]] = {}
    del add.graph.node[:]
    for node in model.graph.node:
        if node.op_type == "MatMul" and node.input[1] in matrices:
            if (given := node.input[0]) not in activations:
                largest = add("Max", add("ReduceMax", add("Abs", given), axes=[-1]), np.float32(1e-12))
                activations[given] = (
                    largest,
                    add("QuantizeLinear", add("Mul", given, add("Reciprocal", largest)), step, middle),
                )
            largest, whole = activations[given]
            weights, scales = _rounded(numpy_helper.to_array(matrices[node.input[1]]), 0, LARGEST_WEIGHT)
            product = add("MatMulIntegerToFloat", whole, weights, step, scales[0], middle, domain=CONTRIBUTED)
            add("Mul", product, largest, output=node.output[0])
        elif node.op_type == "Gather" and node.input[0] in matrices and node.input[1] == "input_ids":
            table, scales = _rounded(numpy_helper.to_array(matrices[node.input[0]]), 1, 127)
            found = add("Cast", add("Gather", table, "input_ids"), to=onnx.TensorProto.FLOAT)
            add("Mul", found, add("Gather", scales, "input_ids"), output=node.output[0])
        else:
            add.graph.node.append(node)
    used = {name for node in add.graph.node for name in node.input}
    for position in reversed(range(len(add.graph.initializer))):
        if add.graph.initializer[position].name not in used:
            del add.graph.initializer[position]
    add.model.opset_import.append(helper.make_opsetid(CONTRIBUTED, 1))
    return add.model


def calibrated(model: onnx.ModelProto, temperature: float) -> onnx.ModelProto:
    """With `probabilities` as its first output, if it gives logits."""
    if model.graph.output[0].name != "logits":
        return model
    add = _Editor(model, "calibrated")
    add("Softmax", add("Div", "logits", np.float32(temperature)), output="probabilities", axis=-1)
    add.graph.output.insert(0, helper.make_value_info("probabilities", model.graph.output[0].type))
    return add.model
