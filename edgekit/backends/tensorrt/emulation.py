"""A TensorRT graph on the CPU, which shows what its rounding costs without a GPU."""

from onnx import ModelProto, TensorProto

from edgekit.backends.host import HostNetwork
from edgekit.backends.onnx_runtime import onnx_network
from edgekit.bundle import Calibration
from edgekit.graphs.first_layer import first_layer, with_features
from edgekit.graphs.half import with_float_outputs, with_float_pairs
from edgekit.graphs.tensorrt import tensorrt_graph
from edgekit.manifest import EXPLAINED, Network


def emulated_network(model: ModelProto, network: Network, calibration: Calibration | None = None) -> HostNetwork:
    """Of a graph from `float_graph`: INT8 with a calibration, and FP16 without."""
    graph = with_float_pairs(tensorrt_graph(model, network, calibration))
    if network in EXPLAINED:
        graph = with_features(graph, first_layer(model).output, TensorProto.FLOAT16)
    name = "tensorrt-int8" if calibration else "tensorrt-fp16"
    return onnx_network(with_float_outputs(graph).SerializeToString(), name, integer_kernels=False)
