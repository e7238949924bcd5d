"""The narrow interface over whatever runs a network on the host: ONNX Runtime in the field, PyTorch at export."""

from collections.abc import Callable, Sequence

from edgekit.records import Array, Image
from edgekit.vision.crops import crop_frame, to_levels
from edgekit.vision.detections import Detections, decode_detections

HostNetwork = Callable[[Array], Sequence[Array]]
"""From levels, N x H x W x 3, to the network's outputs in order. It may be called from several threads at once."""


def look(finder: HostNetwork, image: Image, long_side_px: int, min_score: float) -> Detections:
    pixels, window = crop_frame(image, long_side_px)
    centres, edges = finder(to_levels(pixels)[None])
    return decode_detections(centres[0, ..., 0], edges[0], window, min_score)
