"""A bundle's graphs on ONNX Runtime's CPU kernels."""

import onnxruntime

from edgekit.backends.host import HostNetwork
from edgekit.backends.interface import Backend
from edgekit.backends.papers import host_backend
from edgekit.bundle import Bundle
from edgekit.errors import BundleError
from edgekit.manifest import EXPLAINED, Network, PrecisionChoice
from edgekit.vision.steps import Steps


def onnx_network(graph: bytes, name: str, *, integer_kernels: bool = True) -> HostNetwork:
    options = onnxruntime.SessionOptions()
    # These graphs are too small to share between cores; frames and organs are shared out instead.
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    if not integer_kernels:
        # Integer kernels would also quantize the biases, which TensorRT does not, and in FP16 they overflow.
        options.add_session_config_entry("session.disable_quant_qdq", "1")
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    notes = session.get_modelmeta().custom_metadata_map
    steps = Steps(float(notes["features_scale"]), int(notes["features_zero"])) if "features_scale" in notes else None
    return HostNetwork(lambda levels: session.run(None, {"levels": levels}), name, steps)


def float_network(stored: bytes, network: Network) -> HostNetwork:
    # Importing onnx takes longer than starting an INT8 model, which has no need of it.
    from edgekit.graphs.first_layer import first_layer, with_features
    from edgekit.graphs.weights import float_graph

    model = float_graph(stored)
    if network in EXPLAINED:
        model = with_features(model, first_layer(model).output)
    return onnx_network(model.SerializeToString(), "float")


def bundle_network(bundle: Bundle, network: Network, precision: PrecisionChoice) -> HostNetwork:
    if precision == "auto":
        precision = "int8" if bundle.has(network, "int8") else "float"
    graph = bundle.graph(network, precision)
    try:
        return onnx_network(graph, "int8") if precision == "int8" else float_network(graph, network)
    except Exception as error:  # ONNX Runtime's and protobuf's errors share no narrower base
        raise BundleError(f"{bundle.path}: cannot load its {network} ({error})") from error


def cpu_backend(bundle: Bundle, precision: PrecisionChoice = "auto") -> Backend:
    manifest = bundle.manifest
    return host_backend(
        manifest, {network: bundle_network(bundle, network, precision) for network in manifest.networks}
    )
