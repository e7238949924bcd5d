"""From an ONNX graph to a TensorRT plan."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event
from typing import Any

from edgekit.backends.executor import GpuError
from edgekit.backends.tensorrt.library import TensorRt, create, failure, logger

WORKSPACE_BYTES = 512 << 20
"""TensorRT would take all of the GPU's memory, which on a Jetson is also the system's."""
PROGRESS_EVERY_S = 10.0
_log = logging.getLogger("edgekit")


@dataclass(frozen=True)
class Built:
    plan: bytes
    timing_cache: bytes | None


def build_plan(
    trt: TensorRt,
    graph: bytes,
    *,
    timing_cache: bytes | None = None,
    configure: Callable[[Any], None] = lambda config: None,
) -> Built:
    """Build a strongly typed network. `timing_cache` is an earlier build's, b"" for a new one, or None for none."""
    cancelled = Event()
    # TensorRT swallows a KeyboardInterrupt raised in its callbacks, so this thread stays free to receive it.
    with ThreadPoolExecutor(1, "edgekit-build") as pool:
        try:
            return pool.submit(_build, trt, graph, timing_cache, configure, cancelled).result()
        finally:
            cancelled.set()


def _build(
    trt: TensorRt, graph: bytes, timing_cache: bytes | None, configure: Callable[[Any], None], cancelled: Event
) -> Built:
    builder = create(trt, trt.Builder)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger(trt))
    if not parser.parse(graph):
        reasons = "; ".join(str(parser.get_error(index)) for index in range(parser.num_errors))
        raise GpuError(f"TensorRT could not read the graph: {reasons}")

    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, WORKSPACE_BYTES)
    config.progress_monitor = _progress_monitor(trt, cancelled)
    timings = None if timing_cache is None else _attach_timings(config, timing_cache)
    configure(config)
    logger(trt).errors.clear()
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise failure(trt, "build the engine")
    return Built(bytes(plan), None if timings is None else bytes(timings.serialize()))


def _attach_timings(config: Any, saved: bytes) -> Any:
    """Timings that are damaged, or from another GPU, give way to empty ones."""
    for content in (saved, b""):
        timings = config.create_timing_cache(content)
        if timings is not None and config.set_timing_cache(timings, False):
            return timings
    return None


def _progress_monitor(trt: TensorRt, cancelled: Event) -> Any:
    class Monitor(trt.IProgressMonitor):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.IProgressMonitor.__init__(self)
            self._steps: dict[str, int] = {}
            self._started = self._reported = time.monotonic()

        def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
            self._steps[phase_name] = num_steps

        def step_complete(self, phase_name: str, step: int) -> bool:
            if (now := time.monotonic()) - self._reported >= PROGRESS_EVERY_S:
                self._reported = now
                _log.info("  %.0f s: %s, %d of %d", now - self._started, phase_name, step + 1, self._steps[phase_name])
            return not cancelled.is_set()

        def phase_finish(self, phase_name: str) -> None:
            """Only steps are reported."""

    return Monitor()
