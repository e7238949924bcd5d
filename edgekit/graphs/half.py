"""A graph in FP16 with every type written in, as a strongly typed TensorRT network needs it."""

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from edgekit.graphs.editing import add_constant, attribute, copied, set_nodes

_SUMS = {"ReduceMean", "ReduceSum", "GlobalAveragePool"}
"""Their running totals can pass 65,504, the most that FP16 holds."""
_FP16_MAX = float(np.finfo(np.float16).max)


def in_half(model: ModelProto) -> ModelProto:
    """Of an FP32 graph, with or without Q/DQ. Its outputs become FP16, and its input stays as it is."""
    half = copied(model)
    graph = half.graph
    nodes = [node for node in graph.node if not _became_initializer(graph, node)]
    # ONNX allows these in FP32 only.
    resize_scales = {name for node in nodes if node.op_type == "Resize" for name in node.input[1:]}
    for tensor in graph.initializer:
        if tensor.data_type == TensorProto.FLOAT and tensor.name not in resize_scales:
            values = numpy_helper.to_array(tensor).clip(-_FP16_MAX, _FP16_MAX)
            tensor.CopyFrom(numpy_helper.from_array(np.asarray(values, np.float16), tensor.name))
    for node in nodes:
        if node.op_type == "Cast" and attribute(node, "to", None) == TensorProto.FLOAT:
            node.CopyFrom(_cast(node.input[0], node.output[0], TensorProto.FLOAT16))
    set_nodes(graph, [part for node in nodes for part in (_in_float(node) if node.op_type in _SUMS else [node])])
    for output in graph.output:
        output.type.tensor_type.elem_type = TensorProto.FLOAT16
    return half


def with_float_outputs(model: ModelProto) -> ModelProto:
    """The same outputs in the same order, as FP32 and under new names, for code that expects a CPU graph."""
    widened = copied(model)
    for output in widened.graph.output:
        widened.graph.node.append(_cast(output.name, f"{output.name}:fp32", TensorProto.FLOAT))
        output.name, output.type.tensor_type.elem_type = f"{output.name}:fp32", TensorProto.FLOAT
    return widened


def with_float_pairs(model: ModelProto) -> ModelProto:
    """The same Q/DQ pairs, computed in FP32: from FP16, ONNX Runtime 1.23 truncates where it should round."""
    widened = copied(model)
    graph = widened.graph
    scales = {node.input[1] for node in graph.node if node.op_type == "QuantizeLinear"}
    for tensor in graph.initializer:
        if tensor.name in scales:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float32), tensor.name))
    nodes = []
    for node in graph.node:
        result = node.output[0]
        if node.op_type == "QuantizeLinear":
            nodes += [_cast(node.input[0], f"{result}:fp32", TensorProto.FLOAT), node]
            node.input[0] = f"{result}:fp32"
        elif node.op_type == "DequantizeLinear":
            nodes += [node, _cast(f"{result}:fp32", result, TensorProto.FLOAT16)]
            node.output[0] = f"{result}:fp32"
        else:
            nodes.append(node)
    set_nodes(graph, nodes)
    return widened


def _became_initializer(graph: GraphProto, node: NodeProto) -> bool:
    if node.op_type != "Constant":
        return False
    value = helper.get_attribute_value(node.attribute[0])
    if isinstance(value, TensorProto):
        add_constant(graph, node.output[0], numpy_helper.to_array(value))
    else:
        add_constant(graph, node.output[0], np.array(value, "f4" if "float" in node.attribute[0].name else "i8"))
    return True


def _in_float(node: NodeProto) -> list[NodeProto]:
    source, result = node.input[0], node.output[0]
    node.input[0], node.output[0] = f"{result}:terms", f"{result}:total"
    return [_cast(source, node.input[0], TensorProto.FLOAT), node, _cast(node.output[0], result, TensorProto.FLOAT16)]


def _cast(source: str, result: str, element_type: int) -> NodeProto:
    return helper.make_node("Cast", [source], [result], to=element_type)
