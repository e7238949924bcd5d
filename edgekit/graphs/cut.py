"""Cutting a network after its first layer, which the CUDA kernel computes as it crops."""

from dataclasses import dataclass

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from edgekit.graphs.editing import INPUT, attribute, consumers, copied, set_nodes
from edgekit.graphs.first_layer import FirstLayer, first_convolution, first_layer

STEM = "stem"
"""A cut graph's input: the first layer's maps after any pooling, float16, N x rows x columns x maps."""
STEM_DTYPE = np.dtype(np.float16)
MAPS_PER_STORE = 8
"""The kernel writes this many maps at a time, as 16 bytes."""
MAX_MAPS = 256
MAX_TAPS = 7


@dataclass(frozen=True)
class Cut:
    layer: FirstLayer
    pool: int
    """The side of the max pool after the ReLU: 2, or 1 for none."""
    tensor: str
    """The float graph's tensor, N x maps x rows x columns, that `STEM` replaces."""

    def shape(self, batch: int, size_px: int) -> tuple[int, int, int, int]:
        side = size_px // (self.layer.stride * self.pool)
        return batch, side, side, len(self.layer.kernel)


def find_cut(model: ModelProto) -> Cut | None:
    """Of a graph from `float_graph`. None where the kernel lacks its first layer, so that it must run whole."""
    layer = first_layer(model)
    if layer.activation != "Relu" or len(layer.kernel) % MAPS_PER_STORE or not is_plain(model):
        return None
    after = consumers(model.graph)[layer.output]
    if len(after) == 1 and _is_halving_pool(after[0]):
        cut = Cut(layer, 2, after[0].output[0])
    else:
        cut = Cut(layer, 1, layer.output)
    # A path from the picture around the first layer would be left without its input.
    return None if INPUT in consumers(cut_graph(model, cut).graph) else cut


def is_plain(model: ModelProto) -> bool:
    """Whether the first convolution is small, square and dense, and divides the picture's size by its stride."""
    node, layer = first_convolution(model), first_layer(model)
    maps, colours, height, width = layer.kernel.shape
    top, left, bottom, right = layer.pads
    return (
        (colours, height, top, bottom) == (3, width, left, right)
        and width <= MAX_TAPS
        and maps <= MAX_MAPS
        and layer.stride in (1, 2)
        and width - layer.stride <= left + right < width
        and set(attribute(node, "strides", [1])) == {layer.stride}
        and set(attribute(node, "dilations", [1])) == {1}
    )


def cut_graph(model: ModelProto, cut: Cut) -> ModelProto:
    """The rest of a graph from `float_graph`. Tensors keep their names, so the bundle's calibration still applies."""
    rest = with_any_batch(model)
    del rest.graph.input[:]
    shape: list[str | int] = ["batch", "stem_rows", "stem_columns", len(cut.layer.kernel)]
    rest.graph.input.append(helper.make_tensor_value_info(STEM, TensorProto.FLOAT16, shape))
    entry = [
        helper.make_node("Cast", [STEM], [f"{STEM}:float"], to=TensorProto.FLOAT),
        helper.make_node("Transpose", [f"{STEM}:float"], [cut.tensor], perm=[0, 3, 1, 2]),
    ]
    set_nodes(rest.graph, [*entry, *(node for node in rest.graph.node if cut.tensor not in node.output)])
    return rest


def with_any_batch(model: ModelProto) -> ModelProto:
    """A stored xPLNet may flatten its maps into one row, which holds it to one leaf at a time."""
    freed = copied(model)
    shapes = {node.input[1] for node in freed.graph.node if node.op_type == "Reshape"}
    for tensor in freed.graph.initializer:
        if tensor.name in shapes:
            rows, *others = numpy_helper.to_array(tensor).tolist()
            if rows == 1 and -1 not in others:
                tensor.CopyFrom(numpy_helper.from_array(np.array([-1, *others], np.int64), tensor.name))
    return freed


def _is_halving_pool(node: NodeProto) -> bool:
    return (
        node.op_type == "MaxPool"
        and len(node.output) == 1
        and attribute(node, "kernel_shape", None) == attribute(node, "strides", None) == [2, 2]
        and not any(attribute(node, "pads", []))
        and set(attribute(node, "dilations", [1])) == {1}
    )
