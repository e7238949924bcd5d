"""The graph that a bundle stores, and the float graph that every other one is derived from.

The stored graph has FP16 kernels, PyTorch's parameter names and its batch norms, so it also serves for fine-tuning.
"""

import numpy as np
import onnx
from onnx import ModelProto, TensorProto, helper

from edgekit.graphs.editing import add_constant, attribute, constants, consumers, copied, set_nodes
from edgekit.records import Array

_HALF = ":fp16"


def store_in_half(model: ModelProto) -> ModelProto:
    stored = copied(model)
    casts = []
    for tensor in stored.graph.initializer:
        if tensor.data_type == TensorProto.FLOAT and len(tensor.dims) == 4:
            name, value = tensor.name, onnx.numpy_helper.to_array(tensor)
            casts.append(helper.make_node("Cast", [name + _HALF], [name], to=TensorProto.FLOAT))
            tensor.CopyFrom(onnx.numpy_helper.from_array(value.astype(np.float16), name + _HALF))
    set_nodes(stored.graph, [*casts, *stored.graph.node])
    return stored


def stored_weights(stored: bytes) -> dict[str, Array]:
    """By their names in PyTorch."""
    values = constants(onnx.load_from_string(stored).graph)
    return {name.removesuffix(_HALF): value for name, value in values.items()}


def float_graph(stored: bytes) -> ModelProto:
    """FP32 throughout, with each batch norm folded into the convolution before it."""
    model = onnx.load_from_string(stored)
    graph, values = model.graph, stored_weights(stored)
    readers = consumers(graph)
    nodes, folded = [], set()
    for node in graph.node:
        if node.op_type == "Conv":
            kernel = values[node.input[1]].astype(np.float64)
            bias = values[node.input[2]] if len(node.input) > 2 else np.zeros(len(kernel))
            if [reader.op_type for reader in readers[node.output[0]]] == ["BatchNormalization"]:
                norm = readers[node.output[0]][0]
                scale, shift, mean, variance = (values[name].astype(np.float64) for name in norm.input[1:])
                gain = scale / np.sqrt(variance + attribute(norm, "epsilon", 1e-5))
                kernel, bias = kernel * gain[:, None, None, None], (bias - mean) * gain + shift
                node.output[0] = norm.output[0]
                folded.add(norm.output[0])
            del node.input[1:]
            for part, value in (("kernel", kernel), ("bias", bias)):
                node.input.append(add_constant(graph, f"{node.output[0]}:{part}", value.astype(np.float32)))
        if node.op_type != "BatchNormalization" or node.output[0] not in folded:
            nodes.append(node)
    set_nodes(graph, nodes)
    return model
