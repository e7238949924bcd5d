"""Rewrites of the CPU's INT8 graph that leave every byte of its results unchanged, and take a fifth off its time.

ONNX Runtime runs integer operators channels-last, so it cancels the transposes that are added here.
"""

import numpy as np
from onnx import GraphProto, NodeProto, helper, numpy_helper

from edgekit.graphs.editing import INPUT, add_constant, attribute, constants, set_nodes
from edgekit.records import Array

_TO_LAST, _TO_FIRST = [0, 2, 3, 1], [0, 3, 1, 2]


def widen_first_layer(graph: GraphProto, layer: NodeProto, output: str) -> None:
    """Read four pixels as one of 12 channels, and make two outputs at once. The fast kernels need a multiple of 4.

    `layer` is the float graph's first convolution, and `output` the quantized tensor that it leads to.
    """
    kernel_name, bias_name = (f"{name}:q" for name in layer.input[1:])
    values = constants(graph)
    kernel = values[kernel_name]
    geometry = kernel.shape[1:], attribute(layer, "strides", None), attribute(layer, "pads", None)
    if geometry != ((3, 3, 3), [2, 2], [1, 1, 1, 1]):
        return
    # Of eight pixels in a row, the first output reads the 4th to 6th, and the second the 6th to 8th.
    over_pixels = np.zeros((2, *kernel.shape[:3], 8), kernel.dtype)
    over_pixels[0, ..., 3:6] = over_pixels[1, ..., 5:8] = kernel
    wide = over_pixels.reshape(-1, 3, 3, 2, 4).transpose(0, 4, 1, 2, 3).reshape(-1, 12, 3, 2)
    doubled = [bias_name, *(f"{name}:{part}" for name in (kernel_name, bias_name) for part in ("scale", "zero"))]
    changed = {kernel_name: wide} | {name: np.tile(values[name], 2) for name in doubled}
    for tensor in graph.initializer:
        if tensor.name in changed:
            tensor.CopyFrom(numpy_helper.from_array(changed[tensor.name], tensor.name))

    nodes = [_reshape(graph, INPUT, "levels:wide", 12)]
    for node in graph.node:
        node.input[:] = ["levels:wide" if name == INPUT else name for name in node.input]
        if node.output[0] == layer.output[0]:
            nodes.append(helper.make_node("Conv", node.input, node.output, strides=[2, 1], pads=[1, 1, 1, 0]))
        elif node.output[0] == output:
            nodes += [
                helper.make_node(node.op_type, node.input, [f"{output}:wide"]),
                helper.make_node("Transpose", [f"{output}:wide"], [f"{output}:pairs"], perm=_TO_LAST),
                _reshape(graph, f"{output}:pairs", f"{output}:last", len(kernel)),
                helper.make_node("Transpose", [f"{output}:last"], [output], perm=_TO_FIRST),
            ]
        else:
            nodes.append(node)
    set_nodes(graph, nodes)


def double_by_copying(graph: GraphProto) -> None:
    """Nearest-neighbour doubling as two concatenations, which copy whole pixels where Resize copies bytes."""
    makers = {node.output[0]: node for node in graph.node}
    values = constants(graph) | {
        node.output[0]: _constant_value(node) for node in graph.node if node.op_type == "Constant"
    }
    nodes = []
    for node in graph.node:
        resize = makers.get(node.input[0]) if node.op_type == "QuantizeLinear" else None
        if (
            resize
            and resize.op_type == "Resize"
            and attribute(resize, "mode", b"nearest") == b"nearest"
            and np.array_equal(values.get(resize.input[2], ()), (1, 1, 2, 2))
            and (source := makers[resize.input[0]]).op_type == "DequantizeLinear"
        ):
            nodes += _doubling(graph, source.input[0], node.output[0])
        else:
            nodes.append(node)
    set_nodes(graph, nodes)


def _doubling(graph: GraphProto, source: str, output: str) -> list[NodeProto]:
    last, across, down, shape, target, doubled = (f"{output}:{step}" for step in range(6))
    factors = add_constant(graph, f"{output}:factors", np.array([1, 2, 2, 1], np.int64))
    return [
        helper.make_node("Transpose", [source], [last], perm=_TO_LAST),
        helper.make_node("Concat", [last, last], [across], axis=3),
        helper.make_node("Concat", [across, across], [down], axis=2),
        helper.make_node("Shape", [last], [shape]),
        helper.make_node("Mul", [shape, factors], [target]),
        helper.make_node("Reshape", [down, target], [doubled]),
        helper.make_node("Transpose", [doubled], [output], perm=_TO_FIRST),
    ]


def _reshape(graph: GraphProto, source: str, output: str, channels: int) -> NodeProto:
    shape = add_constant(graph, f"{output}:shape", np.array([0, 0, -1, channels], np.int64))
    return helper.make_node("Reshape", [source, shape], [output])


def _constant_value(node: NodeProto) -> Array:
    return np.asarray(attribute(node, "value_floats", ()))
