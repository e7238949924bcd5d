"""Which backend scouts. Nothing for a GPU is imported on a machine that has none."""

import logging
import os
from typing import Literal, get_args

from edgekit.backends.board import has_nvidia_gpu
from edgekit.backends.executor import GpuError
from edgekit.backends.interface import Backend
from edgekit.backends.onnx_runtime import cpu_backend
from edgekit.bundle import Bundle
from edgekit.errors import EdgekitError
from edgekit.manifest import PrecisionChoice

BackendName = Literal["auto", "cpu", "tensorrt"]
_log = logging.getLogger("edgekit")


def open_backend(bundle: Bundle, backend: BackendName, precision: PrecisionChoice) -> Backend:
    """`auto` takes a GPU that works, and says why when it passes one over. A named backend never gives way."""
    name = (os.environ.get("EDGEKIT_BACKEND") or backend) if backend == "auto" else backend
    if name not in get_args(BackendName):
        raise EdgekitError(f"the backend must be auto, cpu or tensorrt, not {name!r}")
    if name == "tensorrt" or (name == "auto" and has_nvidia_gpu()):
        try:
            return _tensorrt_backend(bundle, precision)
        except GpuError as error:
            if name == "tensorrt":
                raise
            _log.warning("The GPU cannot be used: %s\nUsing the CPU. EDGEKIT_BACKEND=cpu skips this attempt.", error)
    return cpu_backend(bundle, precision)


def _tensorrt_backend(bundle: Bundle, precision: PrecisionChoice) -> Backend:
    from edgekit.backends.cuda.backend import CudaBackend
    from edgekit.backends.tensorrt.executors import TensorRtExecutors

    return CudaBackend(bundle, TensorRtExecutors(bundle, precision))
