"""A projection, not a measurement, of the engines' time on a Jetson Orin Nano 8 GB in Super mode.

    pip install ultralytics
    python benchmarks/roofline.py leaf

Each convolution's floor is the longer of its arithmetic at peak rate and its memory traffic at full bandwidth. No real
engine reaches that, so the floor is corrected by how far YOLO26n's published time on the same board lies above its own.
"""

import argparse
from dataclasses import dataclass
from math import prod

import torch
from onnx import ModelProto, shape_inference

from edgekit.backends.tensorrt.graphs import FULL_HD, BundleGraphs, label, whole_request
from edgekit.bundle import Bundle
from edgekit.cli.terminal import table
from edgekit.runtime.finding import GLANCE_PX
from edgekit.vision.crops import frame_size

# NVIDIA's dense figures. The advertised 67 TOPS is for sparse weights.
OPS_PER_S = {"fp16": 17e12, "int8": 33e12}
BYTES_PER_S = 102e9
BYTES_PER_VALUE = {"fp16": 2, "int8": 1}
# From Ultralytics' Jetson guide: TensorRT at 640 x 640, without pre- or postprocessing.
YOLO26N_MS = {"fp16": 4.57, "int8": 3.80}


@dataclass(frozen=True)
class Convolution:
    multiplications: int
    values_moved: int

    @classmethod
    def of(cls, source, kernel, result) -> "Convolution":
        """From the three shapes. Its bias, sum and activation are taken to be fused, and free."""
        return cls(prod(result) * prod(kernel[1:]), prod(source) + prod(kernel) + prod(result))


def floor_ms(layers: list[Convolution], precision: str) -> float:
    return 1000 * sum(
        max(
            2 * each.multiplications / OPS_PER_S[precision],
            each.values_moved * BYTES_PER_VALUE[precision] / BYTES_PER_S,
        )
        for each in layers
    )


def onnx_layers(model: ModelProto) -> list[Convolution]:
    graph = shape_inference.infer_shapes(model).graph
    shapes = {each.name: [size.dim_value for size in each.type.tensor_type.shape.dim] for each in graph.value_info}
    shapes |= {each.name: list(each.dims) for each in graph.initializer}
    convolutions = (node for node in graph.node if node.op_type == "Conv")
    return [Convolution.of(*(shapes[name] for name in (*node.input[:2], node.output[0]))) for node in convolutions]


def yolo_layers() -> list[Convolution]:
    try:
        from ultralytics.nn.tasks import DetectionModel
    except ImportError:
        raise SystemExit("Error: YOLO26n anchors the projection. Run: pip install ultralytics") from None
    model, layers = DetectionModel("yolo26n.yaml", verbose=False).eval().fuse(verbose=False), []
    for module in model.modules():
        if isinstance(module, torch.nn.Conv2d):
            module.register_forward_hook(
                lambda layer, sources, result: layers.append(
                    Convolution.of(sources[0].shape, layer.weight.shape, result.shape)
                )
            )
    with torch.no_grad():
        model(torch.zeros(1, 3, 640, 640))
    return layers


def projected_ms(layers: list[Convolution], anchor: list[Convolution], precision: str) -> tuple[float, float]:
    """If the anchor's excess grows with the work; and if it is a fixed cost for each layer."""
    floor, anchor_floor, measured = floor_ms(layers, precision), floor_ms(anchor, precision), YOLO26N_MS[precision]
    return floor * measured / anchor_floor, floor + (measured - anchor_floor) * len(layers) / len(anchor)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", nargs="?", default="leaf")
    bundle = Bundle.open(parser.parse_args().model)
    graphs, anchor = BundleGraphs(bundle), yolo_layers()
    # A crowded frame gets the glance and the close look, but no second glance.
    looks_px = GLANCE_PX, bundle.manifest.finder.size_px
    requests = [whole_request("finder", 1, frame_size(*FULL_HD, px)) for px in looks_px]
    engines = {
        label(request): onnx_layers(graphs.graph(request, "fp16"))
        for request in (*requests, graphs.typical_request("assessor"))
    }
    engines["1080p frame, 16 leaves"] = [layer for layers in engines.values() for layer in layers]
    engines["YOLO26n (the anchor)"] = anchor

    rows = [["engine", "GMAC", "FP16 floor", "FP16 projected", "INT8 floor", "INT8 projected"]]
    for name, layers in engines.items():
        rows.append([name, f"{sum(each.multiplications for each in layers) / 1e9:.2f}"])
        for precision in OPS_PER_S:
            low, high = sorted(projected_ms(layers, anchor, precision))
            rows[-1] += [f"{floor_ms(layers, precision):.2f}", f"{low:.1f} to {high:.1f}"]
    print(f"PROJECTION for {bundle.name} on Orin Nano 8 GB Super, in ms; engines only\n\n{table(rows)}")


if __name__ == "__main__":
    main()
