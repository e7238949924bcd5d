"""A network's first convolution and its activation, from which the explanation is made."""

from dataclasses import dataclass

from onnx import ModelProto, NodeProto, TensorProto, helper

from edgekit.graphs.editing import attribute, constants, consumers, copied
from edgekit.records import Array

FEATURES = "features"
"""The assessor's extra output: the first layer's maps, N x rows x columns x maps."""
_ACTIVATIONS = {"Relu", "Clip", "HardSwish", "LeakyRelu"}


@dataclass(frozen=True)
class FirstLayer:
    kernel: Array
    """Maps x 3 x height x width."""
    bias: Array
    stride: int
    pads: tuple[int, ...]
    """Top, left, bottom, right."""
    activation: str | None
    """The ONNX operator after the convolution, where a single one is its activation."""
    output: str


def first_convolution(model: ModelProto) -> NodeProto:
    return next(node for node in model.graph.node if node.op_type == "Conv")


def first_layer(model: ModelProto) -> FirstLayer:
    """Of a graph from `float_graph`."""
    convolution, values = first_convolution(model), constants(model.graph)
    after = consumers(model.graph)[convolution.output[0]]
    activation = after[0] if len(after) == 1 and after[0].op_type in _ACTIVATIONS else None
    return FirstLayer(
        kernel=values[convolution.input[1]],
        bias=values[convolution.input[2]],
        stride=attribute(convolution, "strides", [1])[0],
        pads=tuple(attribute(convolution, "pads", [0] * 4)),
        activation=activation.op_type if activation else None,
        output=(activation or convolution).output[0],
    )


def with_features(model: ModelProto, tensor: str, element_type: int = TensorProto.FLOAT) -> ModelProto:
    exposed = copied(model)
    exposed.graph.node.append(helper.make_node("Transpose", [tensor], [FEATURES], perm=[0, 2, 3, 1]))
    exposed.graph.output.append(helper.make_tensor_value_info(FEATURES, element_type, [None] * 4))
    return exposed
