"""The graphs that TensorRT compiles, derived by the same code at export, where they are verified, and on the board."""

from collections.abc import Sequence
from typing import Literal

import msgspec
from onnx import ModelProto, shape_inference

from edgekit.bundle import Bundle, Calibration
from edgekit.errors import BundleError
from edgekit.graphs.cut import cut_graph, find_cut
from edgekit.graphs.editing import copied
from edgekit.graphs.first_layer import first_convolution
from edgekit.graphs.half import in_half
from edgekit.graphs.symmetric import quantize_for_tensorrt
from edgekit.manifest import Network
from edgekit.vision.crops import INPUT_SCALE

DERIVATION = 1
"""Raise this when a change alters what the graphs compute. It voids older verdicts and cached engines."""
VERDICT_FILE = "tensorrt.json"

EnginePrecision = Literal["fp16", "int8"]


class Verdict(msgspec.Struct, frozen=True):
    """What `export --target` found on validation data."""

    target: str
    derivation: int
    float_layers: dict[Network, tuple[str, ...] | None]
    """The layers that each INT8 graph leaves in FP16; None where INT8 lost too much accuracy."""


def verified_calibration(bundle: Bundle, network: Network) -> Calibration | None:
    """For the network's INT8 graph; None unless export verified that graph."""
    if VERDICT_FILE not in bundle.manifest.sha256:
        return None
    try:
        verdict = msgspec.json.decode(bundle.read(VERDICT_FILE), type=Verdict)
    except msgspec.DecodeError as error:
        raise BundleError(f"{bundle.path}: damaged bundle ({VERDICT_FILE}: {error})") from error
    float_layers = verdict.float_layers.get(network)
    if verdict.derivation != DERIVATION or float_layers is None:
        return None
    return Calibration(bundle.calibration(network).ranges, float_layers)


def tensorrt_graph(
    model: ModelProto, network: Network, calibration: Calibration | None = None, *, cut: bool = False
) -> ModelProto:
    """From `float_graph` to a graph for any input size: INT8 with a calibration, and FP16 without."""
    first = first_convolution(model)
    if cut:
        place = find_cut(model)
        if place is None:
            raise ValueError(f"this {network} cannot be cut after its first layer")
        model = cut_graph(model, place)
    if calibration:
        # The input already comes in steps of INPUT_SCALE, so at that scale it loses nothing.
        ranges = {**calibration.ranges, first.input[0]: (0.0, 127 * INPUT_SCALE)}
        # The CUDA kernel computes the assessor's first layer in float, so whole and cut graphs then agree.
        unquantized = (first.output[0],) if network == "assessor" else ()
        model = quantize_for_tensorrt(model, Calibration(ranges, calibration.float_layers + unquantized))
    return in_half(model)


def at_shape(model: ModelProto, input_shape: Sequence[int]) -> ModelProto:
    """With a static input and static outputs, for which TensorRT needs no optimization profile."""
    static = copied(model)
    for dimension, size in zip(static.graph.input[0].type.tensor_type.shape.dim, input_shape, strict=True):
        dimension.dim_value = size
    for output in static.graph.output:
        output.type.tensor_type.ClearField("shape")
    static = shape_inference.infer_shapes(static, check_type=True, strict_mode=True)
    del static.graph.value_info[:]
    return static
