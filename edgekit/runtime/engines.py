"""Preparing a bundle for TensorRT ahead of scouting: what `edgekit build` does."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

import msgspec

from edgekit.backends.cuda.backend import CudaBackend
from edgekit.backends.executor import GpuError
from edgekit.backends.tensorrt.cache import Record
from edgekit.backends.tensorrt.executors import TensorRtExecutors
from edgekit.backends.tensorrt.graphs import FULL_HD, BundleGraphs, Size, label
from edgekit.backends.tensorrt.library import import_tensorrt_rtx
from edgekit.backends.tensorrt.offline import build_without_gpu
from edgekit.bundle import Bundle
from edgekit.files import write_atomically
from edgekit.manifest import PrecisionChoice
from edgekit.runtime.finding import look_sizes
from edgekit.vision.crops import frame_size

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
    """The finder's input sizes for such frames."""
    sizes = (frame_size(*frame, px) for frame in frames for px in look_sizes(*frame, bundle.manifest.finder.size_px))
    return list(dict.fromkeys(sizes))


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
        if network == graphs.bundle.manifest.preset:
            _log.info("Scouting runs the %s on the CPU. Its FP16 graph is for use outside edgekit.", network)
        elif "int8" not in graphs.precisions(network):
            _log.info("The %s is FP16 only: `edgekit export --target` has not passed its INT8 graph.", network)
