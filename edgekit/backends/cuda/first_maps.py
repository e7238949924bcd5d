"""The assessor's first layer on the CPU: to check the kernels, and to explain where they lack that layer."""

import numpy as np
from onnx import ModelProto

from edgekit.backends.onnx_runtime import onnx_network
from edgekit.graphs.cut import Cut
from edgekit.graphs.editing import set_nodes, with_outputs
from edgekit.graphs.first_layer import first_layer
from edgekit.manifest import Explanation
from edgekit.records import Array, Image, Mask
from edgekit.vision.crops import to_levels
from edgekit.vision.explanation import Explainer


class FirstMaps:
    def __init__(self, model: ModelProto, cut: Cut | None, spec: Explanation) -> None:
        maps = first_layer(model).output
        start = with_outputs(model, dict.fromkeys([maps, cut.tensor if cut else maps]))
        set_nodes(start.graph, start.graph.node)
        self._run = onnx_network(start.SerializeToString(), "float").run
        self._explain = Explainer(np.array(spec.thresholds), np.array(spec.gains), spec.top_k)

    def stem(self, levels: Image) -> Array:
        """What the cut assessor takes: rows x columns x maps."""
        return np.asarray(self._run(levels[None])[-1][0].transpose(1, 2, 0))

    def explain(self, pixels: Image, mask: Mask, class_index: int) -> Mask:
        return self._explain(self._run(to_levels(pixels)[None])[0][0].transpose(1, 2, 0), mask, class_index)
