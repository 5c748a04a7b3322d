"""The rate at which this machine multiplies int8 matrices, which no int8 encoder can exceed."""

import time

import numpy as np
import onnx
import onnxruntime

PIECES = 384
TRIES = 50


def int8_rate(width):
    """Returns one core's multiply-adds a second, in the larger product of a layer of this width, at the best try."""
    helper = onnx.helper
    pieces = np.ones((PIECES, width), np.uint8)
    weights = np.ones((width, 4 * width), np.int8)
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["x", "w"], ["y"])],
        "product",
        [helper.make_tensor_value_info("x", onnx.TensorProto.UINT8, pieces.shape)],
        [helper.make_tensor_value_info("y", onnx.TensorProto.INT32, None)],
        [onnx.numpy_helper.from_array(weights, "w")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    times = []
    for _ in range(TRIES):
        started = time.process_time()
        session.run(None, {"x": pieces})
        times.append(time.process_time() - started)
    return PIECES * weights.size / min(times)
