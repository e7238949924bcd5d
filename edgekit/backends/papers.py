"""The papers' own networks behind the backend interface. They take raw pixels. This is their CPU path."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace

import cv2
import numpy as np

from edgekit.backends.host import HostBackend, HostNetwork
from edgekit.backends.interface import Assessment, Backend, Frame
from edgekit.manifest import AssessorSpec, Manifest, Network, XplnetSpec
from edgekit.records import Box, Image
from edgekit.stopwatch import Stopwatch
from edgekit.vision.crops import crop
from edgekit.vision.detections import Detections
from edgekit.vision.masks import severity_pct
from edgekit.vision.xplnet import explanation_map, leaf_on_black, over_leaf

Networks = dict[Network, HostNetwork]


def host_backend(manifest: Manifest, networks: Mapping[Network, HostNetwork]) -> Backend:
    """For any kind of bundle, given each of its `networks`."""
    if manifest.preset == "unet":
        return UnetBackend(networks["unet"], manifest.assessor.size_px)
    if manifest.xplnet:
        xplnet = Xplnet(networks["xplnet"], manifest.xplnet)
        return _XplnetBackend(networks["finder"], networks["assessor"], manifest.assessor, xplnet)
    return HostBackend(networks["finder"], networks["assessor"], manifest.assessor)


@dataclass(frozen=True)
class Xplnet:
    network: HostNetwork
    spec: XplnetSpec

    def reassess(self, seen: Assessment, watch: Stopwatch) -> Assessment:
        """The assessor's crop and mask, with xPLNet's class and explanation."""
        pixels, leaf = leaf_on_black(seen.crop, seen.mask, self.spec.size_px)
        logits, features = (output[0] for output in self.network.run(pixels[None]))
        watch.lap("xplnet")
        if steps := self.network.feature_steps:
            features = steps.to_values(features)
        levels = explanation_map(features, leaf, self.spec.threshold, self.spec.top_k) * (255 / self.spec.full_scale)
        grey = over_leaf(cv2.convertScaleAbs(levels), seen.mask)
        watch.lap("explanation")
        return replace(seen, class_logits=logits, explanation=grey)


class _XplnetBackend(HostBackend):
    def __init__(self, finder: HostNetwork, assessor: HostNetwork, spec: AssessorSpec, xplnet: Xplnet) -> None:
        super().__init__(finder, assessor, spec)
        self._xplnet = xplnet

    @property
    def description(self) -> dict[str, str]:
        return super().description | {"xplnet": self._xplnet.network.name}

    def assess(self, image: Image, windows: Sequence[Box], watch: Stopwatch) -> list[Assessment]:
        return [self._xplnet.reassess(seen, watch) for seen in super().assess(image, windows, watch)]


@dataclass(frozen=True)
class UnetBackend:
    unet: HostNetwork
    size_px: int
    batches = False

    @property
    def description(self) -> dict[str, str]:
        return {"backend": "cpu", "unet": self.unet.name}

    def hold(self, image: Image, watch: Stopwatch) -> AbstractContextManager[Frame]:
        return nullcontext(_WholePhoto(self, image))

    def assess(self, image: Image, window: Box, watch: Stopwatch) -> Assessment:
        """The UNet has no classes to tell apart, so one logit stands for them, and there is nothing to explain."""
        pixels = crop(image, window, (self.size_px, self.size_px))
        watch.lap("crop")
        mask = self.unet.run(pixels[None])[0][0].argmax(axis=2).astype(np.uint8)
        watch.lap("unet")
        return Assessment(
            pixels, mask, np.zeros(1), np.zeros_like(mask), int(np.count_nonzero(mask)), severity_pct(mask)
        )

    def close(self) -> None:
        """It holds nothing that the garbage collector does not free."""


@dataclass(frozen=True)
class _WholePhoto:
    backend: UnetBackend
    image: Image

    def look(self, long_side_px: int, min_score: float, watch: Stopwatch) -> Detections:
        """There is no finder: the photo is taken to be of one organ."""
        height, width = self.image.shape[:2]
        return Detections(np.array([[0, 0, width, height]], np.float32), np.ones(1, np.float32))

    def assess(self, windows: Sequence[Box], watch: Stopwatch) -> list[Assessment]:
        return [self.backend.assess(self.image, window, watch) for window in windows]
