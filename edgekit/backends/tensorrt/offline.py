"""Building with TensorRT for RTX, which needs no GPU. It shows that a graph compiles, and no more."""

from typing import Any

from edgekit.backends.tensorrt.builder import build_plan
from edgekit.backends.tensorrt.library import TensorRt


def build_without_gpu(rtx: TensorRt, graph: bytes) -> bytes:
    def for_ampere(config: Any) -> None:
        # It has no SM87. SM86 is the nearest to an Orin.
        config.num_compute_capabilities = 1
        config.set_compute_capability(rtx.ComputeCapability.SM86, 0)

    return build_plan(rtx, graph, configure=for_ampere).plan
