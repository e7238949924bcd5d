"""Which TensorRT graphs a bundle has, and at which shapes scouting needs them."""

from collections.abc import Iterator, Sequence

import numpy as np
from onnx import ModelProto

from edgekit.backends.executor import ASSESSOR_BATCHES, Request, TensorSpec
from edgekit.bundle import Bundle, Calibration
from edgekit.graphs.cut import STEM, STEM_DTYPE, Cut, find_cut, with_any_batch
from edgekit.graphs.editing import INPUT
from edgekit.graphs.tensorrt import EnginePrecision, at_shape, tensorrt_graph, verified_calibration
from edgekit.graphs.weights import float_graph
from edgekit.manifest import Network
from edgekit.vision.crops import frame_size

Size = tuple[int, int]
"""Width and height."""
FULL_HD: Size = (1920, 1080)


def label(request: Request) -> str:
    """For messages and file names."""
    return f"{request.network}{'-cut' * request.cut}-{'x'.join(map(str, request.input.shape))}"


def whole_request(network: Network, batch: int, size: Size) -> Request:
    return Request(network, False, TensorSpec(INPUT, (batch, size[1], size[0], 3), np.dtype(np.uint8)))


def xplnet_cut(bundle: Bundle) -> Cut | None:
    """None unless the bundle has an xPLNet whose first layer the kernels compute. Any other runs on the CPU."""
    spec = bundle.manifest.xplnet
    if spec is None or spec.size_px > bundle.manifest.assessor.size_px:
        return None
    cut = find_cut(float_graph(bundle.graph("xplnet", "float")))
    return cut if cut and cut.layer.stride == 1 else None


class BundleGraphs:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.floats = {
            network: with_any_batch(float_graph(bundle.graph(network, "float"))) for network in bundle.manifest.networks
        }
        self.cuts: dict[Network, Cut | None] = {}
        """Of each network that a GPU scouts with. None where it runs whole."""
        if "assessor" in self.floats:
            self.cuts = {"finder": None, "assessor": find_cut(self.floats["assessor"])}
        if cut := xplnet_cut(bundle):
            self.cuts["xplnet"] = cut
        self._verified = {network: verified_calibration(bundle, network) for network in self.floats}

    def precisions(self, network: Network) -> list[EnginePrecision]:
        """INT8 is among them only where export verified it."""
        return ["fp16", "int8"] if self._verified[network] else ["fp16"]

    def calibration(self, network: Network, precision: EnginePrecision) -> Calibration | None:
        if precision not in self.precisions(network):
            raise ValueError(f"the {network}'s INT8 graph was not verified")
        return self._verified[network] if precision == "int8" else None

    def graph(self, request: Request, precision: EnginePrecision) -> ModelProto:
        network = request.network
        model = tensorrt_graph(self.floats[network], network, self.calibration(network, precision), cut=request.cut)
        return at_shape(model, request.input.shape)

    def crop_request(self, network: Network, batch: int) -> Request:
        """For any network but the finder."""
        size_px, cut = self.bundle.manifest.crop_px(network), self.cuts[network]
        if cut is None:
            return whole_request(network, batch, (size_px, size_px))
        return Request(network, True, TensorSpec(STEM, cut.shape(batch, size_px), STEM_DTYPE))

    def typical_request(self, network: Network) -> Request:
        """The one that takes most of a crowded video frame's time."""
        if network != "finder":
            return self.crop_request(network, max(ASSESSOR_BATCHES))
        return whole_request("finder", 1, frame_size(*FULL_HD, self.bundle.manifest.finder.size_px))

    def requests(self, finder_sizes: Sequence[Size]) -> Iterator[Request]:
        """All that scouting on a GPU may ask for."""
        for network in self.cuts:
            if network == "finder":
                yield from (whole_request(network, 1, size) for size in finder_sizes)
            else:
                yield from (self.crop_request(network, batch) for batch in ASSESSOR_BATCHES)

    def standalone_requests(self) -> Iterator[Request]:
        """Each network that takes a crop, whole, for those who run it without the CUDA kernels."""
        crop_px = self.bundle.manifest.crop_px
        yield from (whole_request(each, 1, (crop_px(each), crop_px(each))) for each in self.floats if each != "finder")
