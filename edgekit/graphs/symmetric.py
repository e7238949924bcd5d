"""TensorRT's INT8: symmetric Q/DQ pairs, placed so that each convolution fuses with its sum and its ReLU.

A pair goes on what a convolution reads, never on what it writes. Biases stay in float, as TensorRT demands.
"""

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, helper

from edgekit.bundle import Calibration
from edgekit.graphs.editing import add_constant, constants, consumers, copied, set_nodes
from edgekit.graphs.quantize import quantizable_layers
from edgekit.records import Array

_LIMIT = 127
_SMALLEST_SCALE = 2.0**-20
"""FP16 can hold it, so no scale becomes zero."""


def quantize_for_tensorrt(model: ModelProto, calibration: Calibration) -> ModelProto:
    """Quantize a graph from `float_graph` or `cut_graph`. Its scales are FP32 values that FP16 holds exactly."""
    quantized = copied(model)
    graph, weights = quantized.graph, constants(model.graph)
    layers = {layer.output[0] for layer in quantizable_layers(model)} - set(calibration.float_layers)
    reads = _integer_reads(model.graph, layers, calibration)
    resized_from = {node.output[0]: node.input[0] for node in graph.node if node.op_type == "Resize"}

    nodes: list[NodeProto] = []
    paired: set[str] = set()
    for node in graph.node:
        for slot, name in enumerate(node.input):
            if (node.output[0], name) in reads:
                if name not in paired:
                    # With one scale on both sides, a Resize only moves bytes.
                    ranged = resized_from[name] if (name, resized_from.get(name)) in reads else name
                    nodes += _pair(graph, name, np.abs(calibration.ranges[ranged]).max())
                    paired.add(name)
                node.input[slot] = f"{name}:dq"
        if node.output[0] in layers:
            nodes += _pair(graph, node.input[1], np.abs(weights[node.input[1]]).max(axis=(1, 2, 3)))
            node.input[1] += ":dq"
        nodes.append(node)
    set_nodes(graph, nodes)
    return quantized


def _integer_reads(graph: GraphProto, layers: set[str], calibration: Calibration) -> set[tuple[str, str]]:
    """Each node, named by its output, with each activation that it reads as INT8."""
    readers = consumers(graph)
    reads = set()
    # Backwards, because a Resize follows whatever reads its result.
    for node in reversed(graph.node):
        result = node.output[0]
        if result in layers:
            reads.add((result, node.input[0]))
        elif node.op_type == "Add":
            # The sum fuses into the convolution on one side, and stays INT8 only if the other side arrives as INT8.
            fused = next((name for name in node.input if name in layers and len(readers[name]) == 1), None)
            reads |= {(result, name) for name in node.input if fused and name != fused and name in calibration.ranges}
        elif node.op_type == "Resize" and all((reader.output[0], result) in reads for reader in readers[result]):
            reads |= {(result, name) for name in node.input[:1] if name in calibration.ranges}
    return reads


def _pair(graph: GraphProto, name: str, peak: Array) -> list[NodeProto]:
    """`peak` is the largest magnitude to cover: one number, or one for each output channel of a kernel."""
    scale = np.asarray(np.maximum(peak / _LIMIT, _SMALLEST_SCALE), np.float16).astype(np.float32)
    parameters = [
        add_constant(graph, f"{name}:scale", scale),
        add_constant(graph, f"{name}:zero", np.zeros(scale.shape, np.int8)),
    ]
    return [
        helper.make_node("QuantizeLinear", [name, *parameters], [f"{name}:q"], axis=0),
        helper.make_node("DequantizeLinear", [f"{name}:q", *parameters], [f"{name}:dq"], axis=0),
    ]
