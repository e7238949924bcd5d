"""How the CUDA backend runs the layers that its kernels leave: on TensorRT, or on whatever else takes device addresses.

    backend = CudaBackend(bundle, executors)    # edgekit.backends.cuda.backend

From then on the backend owns `executors`, and closes it even if it fails to start. It makes every call below with
the device's primary context current, one call at a time, but not always from the same thread.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from edgekit.errors import EdgekitError
from edgekit.manifest import Network

ASSESSOR_BATCHES = (1, 4, 16)


class GpuError(EdgekitError):
    """The GPU cannot be used, or gives wrong answers."""


@dataclass(frozen=True)
class TensorSpec:
    """A dense tensor in row-major order."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


@dataclass(frozen=True)
class Request:
    """One network at one static shape.

    The assessor, and any xPLNet, is asked for at each of `ASSESSOR_BATCHES` when the backend starts. The finder is
    asked for whole, at batch 1, whenever a frame or a tile needs a new input size: any multiples of 32.
    """

    network: Network
    cut: bool
    """Whether it starts after the first layer, as `graphs.cut.cut_graph` makes it."""
    input: TensorSpec
    """Whole: `levels`, uint8, N x H x W x 3. Cut: `stem`, float16, N x rows x columns x maps."""


class Executor(Protocol):
    @property
    def outputs(self) -> Mapping[str, TensorSpec]:
        """By the names, and in the layouts, of the bundle's float graph. Each is float16 or float32."""

    def enqueue(self, addresses: Mapping[str, int], stream: int) -> None:
        """Queue one run, or raise `GpuError`. `addresses` names the input and each output, and is the same every time.

        The first call is a plain one. A later call may be under stream capture, so must not allocate or synchronise.
        """

    def close(self) -> None: ...


class Executors(Protocol):
    @property
    def description(self) -> dict[str, str]:
        """Whatever about these executors can change a result: `backend`, and each network's precision."""

    def load(self, request: Request) -> Executor:
        """May take minutes where an engine must be built first. Raises `GpuError`."""

    def close(self) -> None:
        """Called last, when every executor has been closed."""
