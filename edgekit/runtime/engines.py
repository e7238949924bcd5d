"""Preparing a bundle for TensorRT ahead of scouting: what `edgekit build` does."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import cast

import msgspec
import numpy as np

from edgekit.backends.cuda.backend import CudaBackend
from edgekit.backends.executor import GpuError
from edgekit.backends.interface import Backend
from edgekit.backends.tensorrt.cache import Record
from edgekit.backends.tensorrt.executors import TensorRtExecutors
from edgekit.backends.tensorrt.graphs import FULL_HD, BundleGraphs, Size, label
from edgekit.backends.tensorrt.library import import_tensorrt_rtx
from edgekit.backends.tensorrt.offline import build_without_gpu
from edgekit.bundle import Bundle
from edgekit.files import write_atomically
from edgekit.manifest import PrecisionChoice
from edgekit.records import Image
from edgekit.runtime.finding import look_sizes
from edgekit.runtime.photos import Photo, is_worth_halving
from edgekit.runtime.tiling import find_in_tiles, needs_tiles
from edgekit.stopwatch import Stopwatch
from edgekit.vision.crops import frame_size
from edgekit.vision.detections import Detections

_log = logging.getLogger("edgekit")


@dataclass(frozen=True)
class Engines:
    records: list[Record]
    """Every engine that was considered."""
    used: list[Record]
    folder: Path


class Compiled(msgspec.Struct, frozen=True):
    graph: str
    build_s: float
    plan_mb: float | None = None
    fault: str | None = None


def build_engines(
    model: str | Path, frames: Sequence[Size] = (FULL_HD,), *, precision: PrecisionChoice = "auto"
) -> Engines:
    """Build, check and cache all that scouting frames of these sizes needs. Engines that failed are tried again."""
    bundle = Bundle.open(model)
    executors = TensorRtExecutors(bundle, precision, retry=True)
    _note_unverified(executors.graphs)
    used = [executors.choose(request) for request in executors.graphs.requests(finder_sizes(bundle, frames))]
    _log.info("Compiling the CUDA kernels, and checking them and the engines together")
    CudaBackend(bundle, executors).close()
    return Engines(list(executors.records.values()), used, executors.cache.folder)


def check_graphs(model: str | Path, frames: Sequence[Size] = (FULL_HD,)) -> list[Compiled]:
    """Compile each of the model's graphs with tensorrt-rtx, which needs no GPU. Nothing is run or kept."""
    bundle, rtx = Bundle.open(model), import_tensorrt_rtx()
    results = []
    for name, graph in _every_graph(bundle, frames):
        _log.info("Building %s", name)
        started = perf_counter()
        try:
            plan_mb, fault = round(len(build_without_gpu(rtx, graph)) / 1e6, 2), None
        except GpuError as error:
            plan_mb, fault = None, str(error)
        results.append(Compiled(name, round(perf_counter() - started, 1), plan_mb, fault))
    return results


def save_graphs(model: str | Path, folder: str | Path, frames: Sequence[Size] = (FULL_HD,)) -> list[Path]:
    """Write each of the model's graphs as plain ONNX, as `trtexec --stronglyTyped` takes it."""
    bundle, paths = Bundle.open(model), []
    for name, graph in _every_graph(bundle, frames):
        paths.append(Path(folder, f"{name}.onnx"))
        write_atomically(paths[-1], graph)
    return paths


def finder_sizes(bundle: Bundle, frames: Sequence[Size]) -> list[Size]:
    """The finder's input sizes for such frames or photos, whole and in tiles."""
    finder, seen, nothing = bundle.manifest.finder, _SizeRecorder(), _SizeRecorder.NOTHING
    for width, height in frames:
        blank = np.broadcast_to(np.uint8(0), (height, width, 3))
        photos = [Photo.of_pixels(blank)]
        if is_worth_halving(width, height):
            photos.append(Photo((width, height), blank[: height // 2, : width // 2], blank.view))
        for photo in photos:
            with seen.hold(photo.quick, Stopwatch()) as frame:
                for long_side_px in look_sizes(width, height, finder.size_px):
                    frame.look(long_side_px, finder.min_score, Stopwatch())
            if needs_tiles(nothing, photo.size_wh, finder.size_px):
                find_in_tiles(cast(Backend, seen), photo, nothing, finder)
    return list(dict.fromkeys(seen.sizes))


class _SizeRecorder:
    """A backend that finds nothing, and notes the sizes at which it was asked to look."""

    NOTHING = Detections(np.empty((0, 4), np.float32), np.empty(0, np.float32))

    def __init__(self) -> None:
        self.sizes: list[Size] = []

    def hold(self, image: Image, watch: Stopwatch) -> "nullcontext[_SizeRecorder]":
        self._held = image.shape[1], image.shape[0]
        return nullcontext(self)

    def look(self, long_side_px: int, min_score: float, watch: Stopwatch) -> Detections:
        self.sizes.append(frame_size(*self._held, long_side_px))
        return self.NOTHING


def _every_graph(bundle: Bundle, frames: Sequence[Size]) -> Iterator[tuple[str, bytes]]:
    """All that scouting may ask for, and each network of crops whole, for those who run it without the CUDA kernels."""
    graphs = BundleGraphs(bundle)
    _note_unverified(graphs)
    requests = [*graphs.requests(finder_sizes(bundle, frames)), *graphs.standalone_requests()]
    for request in dict.fromkeys(requests):
        for precision in graphs.precisions(request.network):
            yield f"{label(request)}-{precision}", graphs.graph(request, precision).SerializeToString()


def _note_unverified(graphs: BundleGraphs) -> None:
    for network in graphs.floats:
        if network not in graphs.cuts:
            _log.info("Scouting runs the %s on the CPU. Its FP16 graph is for use outside edgekit.", network)
        elif network != "xplnet" and "int8" not in graphs.precisions(network):
            _log.info("The %s is FP16 only: `edgekit export --target` has not passed its INT8 graph.", network)
