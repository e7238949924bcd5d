"""A fixed sequence of work, launched as one CUDA graph. pycuda has no graphs, so this uses cuda-bindings."""

import logging
from collections.abc import Callable
from importlib import import_module
from typing import Any

from edgekit.backends.cuda.device import Device
from edgekit.backends.executor import GpuError

_log = logging.getLogger("edgekit")


class Replay:
    """Calling it queues what `enqueue` queues. Where that cannot be captured, it just calls `enqueue`."""

    def __init__(self, device: Device, enqueue: Callable[[], None]) -> None:
        self._device, self._enqueue = device, enqueue
        self._graph: Any = None
        # Whatever is set up at first use must not be recorded.
        enqueue()
        device.stream.synchronize()
        try:
            self._api: Any = import_module("cuda.bindings.driver")
            self._graph = self._capture()
        except (ImportError, RuntimeError, GpuError, device.driver.Error) as error:
            _log.warning("Running without a CUDA graph, which is slower: %s", error)

    @property
    def is_graph(self) -> bool:
        return self._graph is not None

    def __call__(self) -> None:
        if self._graph is None:
            self._enqueue()
        else:
            _checked(self._api.cuGraphLaunch(self._graph, self._device.stream.handle))

    def close(self) -> None:
        if self._graph is not None:
            self._api.cuGraphExecDestroy(self._graph)
            self._graph = None

    def _capture(self) -> Any:
        api, stream = self._api, self._device.stream.handle
        recording = None
        try:
            try:
                _checked(api.cuStreamBeginCapture(stream, api.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL))
                self._enqueue()
            finally:
                # Even after a failure, or the stream could run nothing again.
                ended = api.cuStreamEndCapture(stream)
                recording = None if ended[0] else ended[1]
            _checked(ended)
            return _checked(api.cuGraphInstantiate(recording, 0))
        finally:
            if recording is not None:
                api.cuGraphDestroy(recording)


def _checked(result: tuple[Any, ...]) -> Any:
    """Each call gives its status, and then its value if it has one."""
    if result[0]:
        raise GpuError(f"CUDA failed: {result[0].name}")
    return result[-1]
