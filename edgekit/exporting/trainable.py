"""A graph from `float_graph`, run by PyTorch, so that it can learn and keep the names of its tensors."""

from collections.abc import Callable, Mapping

import torch
from onnx import ModelProto, NodeProto
from torch import Tensor
from torch.nn import functional as F

from edgekit.errors import ExportError
from edgekit.graphs.editing import attribute, constants
from edgekit.graphs.first_layer import first_convolution
from edgekit.graphs.pruning import is_grouped
from edgekit.vision.crops import INPUT_SCALE, INPUT_ZERO

Tensors = dict[str, Tensor]


def _convolve(node: NodeProto, features: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
    geometry = attribute(node, "strides", 1), attribute(node, "pads", [0, 0])[:2], attribute(node, "dilations", 1)
    if not is_grouped(node):
        return F.conv2d(features, kernel, bias, *geometry)
    with torch.autocast("cpu", enabled=False):  # the bfloat16 gradient of a depthwise convolution is very slow
        return F.conv2d(features.float(), kernel, bias, *geometry, len(kernel)).to(features.dtype)


# As `training.networks` uses them: it only doubles, pools over the whole picture, and squeezes the last axes.
_OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Conv": _convolve,
    "Relu": lambda _, features: features.relu(),
    "Add": lambda _, first, second: first + second,
    "Resize": lambda _, features: F.interpolate(features, scale_factor=2.0),
    "ReduceMean": lambda _, features: features.mean((2, 3), keepdim=True),
    "ReduceMax": lambda _, features: features.amax((2, 3), keepdim=True),
    "Concat": lambda _, *parts: torch.cat(parts, 1),
    "Squeeze": lambda _, features: features.squeeze(-1),
    "Transpose": lambda node, features: features.permute(attribute(node, "perm", None)),
}


class TrainableGraph:
    def __init__(self, model: ModelProto) -> None:
        self.model, self._input = model, first_convolution(model).input[0]
        self.nodes: list[NodeProto] = []
        reached = {self._input}
        for node in model.graph.node:
            if reached.intersection(node.input):
                reached.update(node.output)
                self.nodes.append(node)
        values = constants(model.graph)
        self.layers = [node for node in self.nodes if node.op_type == "Conv"]
        self.weights = {name: values[name] for layer in self.layers for name in layer.input[1:]}
        strangers = {node.op_type for node in self.nodes} - _OPERATORS.keys()
        strangers |= {"grouped" for each in self.layers if is_grouped(each) and values[each.input[1]].shape[1] > 1}
        if strangers:
            raise ExportError(f"a backbone with {', '.join(sorted(strangers))} layers cannot be slimmed")

    def tensors(
        self, levels: Tensor, weights: Tensors, limits: Mapping[str, Callable[[Tensor], Tensor]] | None = None
    ) -> Tensors:
        """Every one, by name. Each of `limits` is applied to its tensor, and takes the place of a ReLU."""
        known = weights | {self._input: ((levels.float() - INPUT_ZERO) * INPUT_SCALE).permute(0, 3, 1, 2)}
        for node in self.nodes:
            inputs = [known[name] for name in node.input if name in known]
            limit = (limits or {}).get(node.output[0])
            made = inputs[0] if limit and node.op_type == "Relu" else _OPERATORS[node.op_type](node, *inputs)
            known[node.output[0]] = limit(made) if limit else made
        return known
