"""The CPU's INT8 graph: uint8 activations and per-channel int8 kernels, in Q/DQ form."""

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper

from edgekit.bundle import Calibration
from edgekit.graphs.cpu_layout import double_by_copying, widen_first_layer
from edgekit.graphs.editing import INPUT, add_constant, constants, consumers, copied, set_nodes
from edgekit.graphs.first_layer import first_convolution, first_layer, with_features
from edgekit.records import Array
from edgekit.vision.crops import INPUT_SCALE, INPUT_ZERO
from edgekit.vision.steps import Steps

CPU_KERNEL_LIMIT = 64
"""x86 without VNNI adds pairs of products in 16 bits. Within this limit they cannot saturate, so all CPUs agree."""
_LEVELS_NCHW = "levels:nchw"
_MOVES = ("Resize", "MaxPool", "DepthToSpace")
"""With the same steps on both sides, these only move bytes."""


def quantizable_layers(model: ModelProto) -> list[NodeProto]:
    """Every convolution but those on pooled features, which cost nothing in float and decide the class."""
    pooled: set[str] = set()
    layers = []
    for node in model.graph.node:
        sources = [name for name in node.input if name and not name.endswith((":kernel", ":bias"))]
        if node.op_type in ("ReduceMean", "ReduceMax", "GlobalAveragePool") or (sources and set(sources) <= pooled):
            pooled.update(node.output)
        elif node.op_type == "Conv":
            layers.append(node)
    return layers


def quantized_tensors(model: ModelProto, float_layers: tuple[str, ...] = ()) -> list[str]:
    """The activations that pass between integer operators."""
    readers = consumers(model.graph)

    def after_relu(name: str) -> str:
        return readers[name][0].output[0] if [each.op_type for each in readers[name]] == ["Relu"] else name

    tensors = set()
    for layer in quantizable_layers(model):
        if layer.output[0] not in float_layers:
            tensors |= {layer.input[0], after_relu(layer.output[0])}
    weights = constants(model.graph)
    for node in model.graph.node:
        adds = node.op_type == "Add" and not weights.keys() & node.input
        joins = adds or (node.op_type == "Concat" and set(node.input) <= tensors)
        if (joins or node.op_type in _MOVES) and tensors.intersection(node.input):
            tensors |= {*(node.input if joins else node.input[:1]), after_relu(node.output[0])}
    return [name for node in model.graph.node for name in node.output if name in tensors]


def symmetric_kernel(kernel: Array, limit: int) -> tuple[Array, Array]:
    """A kernel as int8 within plus and minus `limit`, and the scale of each output channel."""
    # The floor keeps the bias of an all-zero channel within int32.
    scales = np.maximum(np.abs(kernel).max(axis=(1, 2, 3)) / limit, 1e-6).astype(np.float32)
    return np.rint(kernel / scales[:, None, None, None]).astype(np.int8), scales


def quantize_for_cpu(
    model: ModelProto, calibration: Calibration, *, features: bool = False, fast_layout: bool = True
) -> ModelProto:
    """Quantize a graph from `float_graph`. With `features`, it also gives the first layer's maps."""
    quantized = copied(model)
    graph, weights = quantized.graph, constants(model.graph)
    integer_layers = {layer.output[0] for layer in quantizable_layers(model)} - set(calibration.float_layers)
    tensors = quantized_tensors(model, calibration.float_layers)
    steps = {name: Steps.covering(*calibration.ranges[name]) for name in tensors}
    for node in graph.node:
        if node.op_type in _MOVES and node.input[0] in steps and node.output[0] in steps:
            steps[node.output[0]] = steps[node.input[0]]

    nodes, restored = [], {}
    convolution, first = first_convolution(model), first_layer(model)
    normalised, maps = convolution.input[0], first.output
    reads_levels = any(node.op_type == "Transpose" and normalised in node.output for node in graph.node)
    if reads_levels:
        # The input is already in integer steps, so it skips the float arithmetic that would undo them.
        steps[normalised] = Steps(INPUT_SCALE, INPUT_ZERO)
        nodes.append(helper.make_node("Transpose", [INPUT], [_LEVELS_NCHW], perm=[0, 3, 1, 2]))
        nodes.append(_dequantize(_LEVELS_NCHW, _step_constants(graph, normalised, steps[normalised])))
        restored[normalised] = nodes[-1].output[0]
    for node in graph.node:
        if node.output[0] in integer_layers:
            nodes += _integer_weights(graph, node, weights, steps[node.input[0]].scale)
        node.input[:] = [restored.get(name, name) for name in node.input]
        nodes.append(node)
        if (name := node.output[0]) in steps and name not in restored:
            parameters = _step_constants(graph, name, steps[name])
            nodes.append(helper.make_node("QuantizeLinear", [name, *parameters], [f"{name}:q"]))
            nodes.append(_dequantize(f"{name}:q", parameters))
            restored[name] = nodes[-1].output[0]
    set_nodes(graph, nodes)
    if fast_layout:
        double_by_copying(graph)
        # Any activation but ReLU runs in float, between two quantizations.
        plain = convolution.output[0] not in steps and first.activation == "Relu"
        if reads_levels and plain and convolution.output[0] in integer_layers:
            widen_first_layer(graph, convolution, f"{maps}:q")
    if not features:
        return quantized
    if maps not in steps:
        return with_features(quantized, maps)
    helper.set_model_props(
        quantized, {"features_scale": repr(steps[maps].scale), "features_zero": str(steps[maps].zero)}
    )
    return with_features(quantized, f"{maps}:q", TensorProto.UINT8)


def _step_constants(graph: GraphProto, name: str, steps: Steps) -> list[str]:
    return [
        add_constant(graph, f"{name}:scale", np.array(steps.scale, np.float32)),
        add_constant(graph, f"{name}:zero", np.array(steps.zero, np.uint8)),
    ]


def _dequantize(name: str, parameters: list[str], axis: int = 1) -> NodeProto:
    return helper.make_node("DequantizeLinear", [name, *parameters], [f"{name}:dq"], axis=axis)


def _integer_weights(
    graph: GraphProto, layer: NodeProto, weights: dict[str, Array], input_scale: float
) -> list[NodeProto]:
    kernel, scales = symmetric_kernel(weights[layer.input[1]], CPU_KERNEL_LIMIT)
    bias_scales = scales * np.float32(input_scale)
    bias = np.rint(weights[layer.input[2]] / bias_scales).clip(-(2**30), 2**30).astype(np.int32)
    nodes = []
    for slot, values, scale in ((1, kernel, scales), (2, bias, bias_scales)):
        name = add_constant(graph, f"{layer.input[slot]}:q", values)
        zero = np.zeros(len(scale), values.dtype)
        parameters = [add_constant(graph, f"{name}:scale", scale), add_constant(graph, f"{name}:zero", zero)]
        nodes.append(_dequantize(name, parameters, axis=0))
        layer.input[slot] = nodes[-1].output[0]
    return nodes
