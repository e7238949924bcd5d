"""Loading TensorRT, and hearing what it says."""

import importlib
import logging
from collections import deque
from functools import cache
from typing import Any

from edgekit.backends.board import has_nvidia_gpu, is_jetson
from edgekit.backends.executor import GpuError

OLDEST_VERSION = (10, 3)
_log = logging.getLogger("edgekit")

TensorRt = Any
"""The module `tensorrt` or `tensorrt_rtx`, neither of which has type stubs."""


def import_tensorrt() -> TensorRt:
    try:
        trt = importlib.import_module("tensorrt")
    except (ImportError, OSError) as error:
        if not has_nvidia_gpu():
            raise GpuError("TensorRT needs an NVIDIA GPU, and none was found. The CPU needs no engines") from error
        fix = (
            "Run: sudo apt install nvidia-jetpack, and create the environment with --system-site-packages"
            if is_jetson()
            else 'In the edgekit folder, run: pip install ".[gpu]"'
        )
        raise GpuError(f"TensorRT cannot be imported ({error}). {fix}") from error
    if tuple(int(part) for part in trt.__version__.split(".")[:2]) < OLDEST_VERSION:
        raise GpuError(f"TensorRT {trt.__version__} is too old. Install 10.3 or newer (JetPack 6.1 or newer)")
    return trt


def import_tensorrt_rtx() -> TensorRt:
    try:
        return importlib.import_module("tensorrt_rtx")
    except (ImportError, OSError) as error:
        raise GpuError(f"tensorrt-rtx cannot be imported ({error}). Run: pip install tensorrt-rtx") from error


@cache
def logger(trt: TensorRt) -> Any:
    """One for the life of the process, because TensorRT keeps a bare pointer to the first that it is given."""

    class Logger(trt.ILogger):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self.errors: deque[str] = deque(maxlen=3)

        def log(self, severity: Any, message: str) -> None:
            _log.debug("TensorRT: %s", message)
            if severity in (trt.ILogger.Severity.INTERNAL_ERROR, trt.ILogger.Severity.ERROR):
                self.errors.append(message.strip())

    return Logger()


def create(trt: TensorRt, kind: Any) -> Any:
    """A `Builder` or a `Runtime`."""
    try:
        return kind(logger(trt))
    except TypeError as error:  # how the bindings report a null pointer, as when the driver is too old
        raise failure(trt, "start") from error


def failure(trt: TensorRt, what: str) -> GpuError:
    """TensorRT fails by returning None or False, and tells only its logger why."""
    errors = logger(trt).errors
    reasons = "; ".join(dict.fromkeys(errors)) or "it gave no reason"
    errors.clear()
    return GpuError(f"TensorRT could not {what}: {reasons}")
