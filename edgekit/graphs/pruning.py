"""Taking channels out of a graph from `float_graph`, and refitting what read them by least squares."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from onnx import ModelProto, NodeProto, numpy_helper

from edgekit.graphs.editing import attribute, consumers, copied
from edgekit.records import Array

Weights = dict[str, Array]
_RIDGE = 1e-4
"""Of the mean variance. Dead channels have none, and would make the covariance singular."""


@dataclass(frozen=True)
class Hidden:
    """A tensor whose channels can go without changing any other's shape."""

    name: str
    makers: list[NodeProto]
    """A convolution, and the depthwise ones after it."""
    readers: list[NodeProto]


def hidden_tensors(model: ModelProto) -> list[Hidden]:
    """Not the first layer's maps, from which the explanation is made."""
    readers, found = consumers(model.graph), []
    for layer in list(filter(_mixes_channels, model.graph.node))[1:]:
        chain = [layer]
        while len(after := readers[chain[-1].output[0]]) == 1 and (after[0].op_type == "Relu" or is_grouped(after[0])):
            chain += after
        if after and all(map(_mixes_channels, after)):
            found.append(Hidden(chain[-1].output[0], [each for each in chain if each.op_type == "Conv"], after))
    return found


def is_grouped(node: NodeProto) -> bool:
    return bool(attribute(node, "group", 1) > 1)


def _mixes_channels(node: NodeProto) -> bool:
    return node.op_type == "Conv" and not is_grouped(node)


class Pruner:
    """Ranks one tensor's channels by how badly the others can stand in for each."""

    def __init__(self, hidden: Hidden, weights: Weights, samples: Array) -> None:
        """`samples` is pixels x channels."""
        self.hidden, self.channels = hidden, samples.shape[1]
        self._mean, covariance = samples.mean(axis=0), np.cov(samples, rowvar=False)
        self._covariance = covariance + (_RIDGE * covariance.diagonal().mean() + 1e-12) * np.eye(self.channels)
        kernels = (np.moveaxis(weights[reader.input[1]], 1, -1) for reader in hidden.readers)
        uses = np.vstack([kernel.reshape(-1, self.channels) for kernel in kernels]).astype(np.float64)
        precision = np.linalg.inv(self._covariance)
        self._weakest_first: list[int] = []
        for _ in range(self.channels):
            harm = np.square(uses).sum(axis=0) / precision.diagonal().clip(1e-30)
            harm[self._weakest_first] = np.inf
            self._weakest_first.append(weakest := int(harm.argmin()))
            stand_ins = precision[weakest] / precision[weakest, weakest]
            uses -= np.outer(uses[:, weakest], stand_ins)
            precision -= np.outer(precision[:, weakest], stand_ins)

    def keeping(self, count: int, weights: Weights) -> Weights:
        if count == self.channels:
            return weights
        kept = sorted(self._weakest_first[-count:])
        fit = np.linalg.solve(self._covariance[np.ix_(kept, kept)], self._covariance[kept])
        changed = {name: weights[name][kept] for maker in self.hidden.makers for name in maker.input[1:]}
        for _, kernel, bias in (reader.input for reader in self.hidden.readers):
            changed[bias] = weights[bias] + weights[kernel].sum(axis=(2, 3)) @ (self._mean - self._mean[kept] @ fit)
            changed[kernel] = np.einsum("ochw,kc->okhw", weights[kernel], fit, optimize=True)
        return weights | {name: np.ascontiguousarray(value, np.float32) for name, value in changed.items()}


def with_weights(model: ModelProto, weights: Mapping[str, Array]) -> ModelProto:
    """A copy with these kernels and biases, which may be narrower than its own."""
    changed = copied(model)
    for tensor in changed.graph.initializer:
        if tensor.name in weights:
            tensor.CopyFrom(numpy_helper.from_array(weights[tensor.name], tensor.name))
    shapes = {tensor.name: tensor.dims for tensor in changed.graph.initializer}
    for node in filter(is_grouped, changed.graph.node):
        next(each for each in node.attribute if each.name == "group").i = shapes[node.input[1]][0]
    return changed
