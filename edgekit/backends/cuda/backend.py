"""The backend that keeps a frame on the GPU from its upload to its masks."""

import atexit
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from queue import LifoQueue

import numpy as np

from edgekit.backends.cuda.device import Device
from edgekit.backends.cuda.first_maps import FirstMaps
from edgekit.backends.cuda.frames import FrameBuffer
from edgekit.backends.cuda.self_check import SelfCheck
from edgekit.backends.cuda.source import kernel_source, xplnet_source
from edgekit.backends.cuda.stages import AssessorStage, FinderStage
from edgekit.backends.cuda.xplnet import XplnetStage
from edgekit.backends.executor import ASSESSOR_BATCHES, Executors, GpuError
from edgekit.backends.interface import Assessment, Frame
from edgekit.backends.onnx_runtime import bundle_network
from edgekit.backends.papers import Xplnet
from edgekit.backends.tensorrt.graphs import FULL_HD, xplnet_cut
from edgekit.bundle import Bundle
from edgekit.graphs.cut import find_cut
from edgekit.graphs.weights import float_graph
from edgekit.records import Array, Box, Image
from edgekit.stopwatch import Stopwatch
from edgekit.vision.crops import fit_window, frame_size
from edgekit.vision.detections import Detections, decode_detections
from edgekit.vision.xplnet import over_leaf

FRAMES_IN_FLIGHT = 3
"""One being copied in, one on the GPU, and one whose results the CPU is reading. Further threads wait."""
MAX_FINDER_SIZES = 16
"""A tiled photo takes up to six, and as many again on its side. The one unused for longest gives way."""


class CudaBackend:
    """Raises `GpuError`, having freed everything, unless it agrees with the CPU on a built-in picture."""

    batches = True

    def __init__(self, bundle: Bundle, executors: Executors) -> None:
        self._executors = executors
        self._resources = ExitStack()
        self._resources.callback(executors.close)
        self._finders: OrderedDict[tuple[int, int], tuple[FinderStage, ExitStack]] = OrderedDict()
        self._idle: LifoQueue[FrameBuffer] = LifoQueue()
        try:
            self._device = Device()
        except BaseException:
            executors.close()
            raise
        self._check_frame, *self._frames = (FrameBuffer(self._device) for _ in range(1 + FRAMES_IN_FLIGHT))
        # At exit, Python would free engines, buffers and the context in no particular order.
        atexit.register(self.close)
        try:
            self._start(bundle)
        except BaseException:
            self.close()
            raise

    @property
    def description(self) -> dict[str, str]:
        return self._description | ({"xplnet": f"cpu {self._cpu_xplnet.network.name}"} if self._cpu_xplnet else {})

    @contextmanager
    def hold(self, image: Image, watch: Stopwatch) -> Iterator[Frame]:
        frame = self._idle.get()
        try:
            frame.fill(image)
            watch.lap("upload")
            yield CudaFrame(self, frame)
        finally:
            self._idle.put(frame)

    def look(self, frame: FrameBuffer, long_side_px: int, min_score: float, watch: Stopwatch) -> Detections:
        size_wh = frame_size(frame.width, frame.height, long_side_px)
        window = fit_window((0, 0, frame.width, frame.height), size_wh)
        with self._device.session():
            results = self._finder(size_wh).run(frame, [window])
        watch.lap("finder")
        centres, edges = (_finite(results[name][0], "finder") for name in ("centres", "edges"))
        return decode_detections(centres[..., 0], edges, window, min_score)

    def assess(self, frame: FrameBuffer, windows: Sequence[Box], watch: Stopwatch) -> list[Assessment]:
        assessments: list[Assessment] = []
        while left := windows[len(assessments) :]:
            # An unused place costs the network as much as a used one, so few leaves go in two small batches.
            stage = next((each for each in self._assessors if 2 * each.batch > len(left)), self._assessors[-1])
            assessments += self._assess_batch(stage, frame, left[: stage.batch], self._xplnets.get(stage.batch))
        watch.lap("assessor")
        return [self._cpu_xplnet.reassess(seen, watch) for seen in assessments] if self._cpu_xplnet else assessments

    def close(self) -> None:
        """Waits for the launch in progress. A frame that another thread still holds then raises `GpuError`."""
        atexit.unregister(self.close)
        with ExitStack() as last:
            for frame in self._frames:
                last.enter_context(frame.filling)
            last.enter_context(self._device.turn)
            last.callback(self._device.close)
            with suppress(GpuError), self._device.session(), self._resources:
                for frame in (self._check_frame, *self._frames):
                    self._resources.callback(frame.close)
                while self._finders:
                    self._resources.push(self._finders.popitem()[1][1])

    def _start(self, bundle: Bundle) -> None:
        spec, model = bundle.manifest.assessor, float_graph(bundle.graph("assessor", "float"))
        cut = find_cut(model)
        self._maps = FirstMaps(model, cut, spec.explanation)
        paper, paper_cut = bundle.manifest.xplnet, xplnet_cut(bundle)
        self._cpu_xplnet = Xplnet(bundle_network(bundle, "xplnet", "auto"), paper) if paper and not paper_cut else None
        self._xplnets: dict[int, XplnetStage] = {}
        with self._device.session():
            self._device.compile(kernel_source(spec, cut))
            self._description = self._executors.description
            self._check = SelfCheck(bundle, self._maps, self._description)
            self._check_frame.fill(self._check.picture)
            self._assessors = [
                AssessorStage(self._device, self._executors, self._resources, spec, cut, batch)
                for batch in sorted(ASSESSOR_BATCHES)
            ]
            for stage in self._assessors:
                self._check.assessor(stage, self._check_frame, partial(self._assess_batch, stage, self._check_frame))
            if paper and paper_cut:
                self._device.compile(xplnet_source(paper, paper_cut, spec.size_px))
                classes = len(bundle.manifest.classes)
                for stage in self._assessors:
                    xplnet = XplnetStage(stage, self._executors, self._resources, paper, paper_cut, classes)
                    self._check.xplnet(xplnet, self._check_frame)
                    self._xplnets[stage.batch] = xplnet
            self._finder(frame_size(*FULL_HD, bundle.manifest.finder.size_px))
        for frame in self._frames:
            self._idle.put(frame)

    def _finder(self, size_wh: tuple[int, int]) -> FinderStage:
        if size_wh not in self._finders:
            if len(self._finders) >= MAX_FINDER_SIZES:
                self._finders.popitem(last=False)[1][1].close()
            with ExitStack() as resources:
                # The inner session ends first, so that nothing is freed under work still queued.
                with self._device.session():
                    stage = FinderStage(self._device, self._executors, resources, size_wh)
                    self._check.finder(stage, self._check_frame)
                self._finders[size_wh] = stage, resources.pop_all()
        self._finders.move_to_end(size_wh)
        return self._finders[size_wh][0]

    def _assess_batch(
        self, stage: AssessorStage, frame: FrameBuffer, windows: Sequence[Box], xplnet: XplnetStage | None = None
    ) -> list[Assessment]:
        with self._device.session():
            results = stage.run(frame, windows)
            if xplnet:
                results |= xplnet.run(len(windows))
        tallies, crops, masks = results["tallies"], results["crops"], results["masks"]
        classes = _finite(results["classes"], "assessor", overflowed=bool(tallies["overflows"].any()))
        if xplnet:
            explanations = list(map(over_leaf, results["explanations"], masks))
        elif stage.cut:
            explanations = list(results["explanations"])
        else:
            explanations = list(map(self._maps.explain, crops, masks, classes.argmax(axis=1).tolist()))
        tissue_px, lesion_px = tallies["tissue_px"].tolist(), tallies["lesion_px"].tolist()
        severities = [100 * part / whole if whole else None for part, whole in zip(lesion_px, tissue_px, strict=True)]
        return list(map(Assessment, crops, masks, classes, explanations, tissue_px, severities))


@dataclass(frozen=True)
class CudaFrame:
    backend: CudaBackend
    buffer: FrameBuffer

    def look(self, long_side_px: int, min_score: float, watch: Stopwatch) -> Detections:
        return self.backend.look(self.buffer, long_side_px, min_score, watch)

    def assess(self, windows: Sequence[Box], watch: Stopwatch) -> list[Assessment]:
        return self.backend.assess(self.buffer, windows, watch)


def _finite(logits: Array, network: str, *, overflowed: bool = False) -> Array:
    logits = logits.astype(np.float32, copy=False)
    if overflowed or not np.isfinite(logits).all():
        raise GpuError(f"the {network} overflowed on the GPU; score this picture with --backend cpu")
    return logits
