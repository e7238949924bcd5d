"""The GPU through pycuda: its primary context, one stream, and the compiler."""

import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

from edgekit.backends.cuda.source import NVCC_OPTIONS, THREADS, kernel_names
from edgekit.backends.executor import GpuError

_STREAM_NON_BLOCKING = 1
"""Or another library's use of the default stream would break a capture."""
_TOOLKIT = "/usr/local/cuda/bin"
"""JetPack does not put it on the PATH."""


def find_nvcc() -> str | None:
    return shutil.which("nvcc") or shutil.which("nvcc", path=_TOOLKIT)


class Device:
    """Everything on it, from allocating to freeing, happens within `session`."""

    def __init__(self) -> None:
        try:
            self.driver: Any = import_module("pycuda.driver")
        except ImportError as error:
            raise GpuError(
                f'pycuda cannot be loaded ({error}). In the edgekit folder, run: pip install ".[gpu]"'
            ) from error
        self.turn = threading.RLock()
        self._modules: dict[str, Any] = {}
        self._kernels: dict[str, Any] = {}
        with self._errors():
            self.driver.init()
            gpu = self.driver.Device(0)
            self.name: str = gpu.name()
            # TensorRT and PyTorch use the primary context, and can see no other's memory.
            self._context = gpu.retain_primary_context()
        with self._current():
            self.stream = self.driver.Stream(_STREAM_NON_BLOCKING)

    @contextmanager
    def session(self) -> Iterator[None]:
        """One thread's turn. However it ends, the stream is idle afterwards, so any buffer may be reused or freed."""
        with self._current():
            try:
                yield
            except BaseException:
                with suppress(self.driver.Error):
                    self.stream.synchronize()
                raise
            self.stream.synchronize()

    def compile(self, source: str) -> None:
        """For this GPU, beside any kernels compiled before. pycuda caches the result on disk."""
        if (nvcc := find_nvcc()) is None:
            raise GpuError(f"nvcc is neither on the PATH nor in {_TOOLKIT}; install the CUDA toolkit")
        compiler = import_module("pycuda.compiler")
        try:
            module = compiler.SourceModule(source, nvcc=nvcc, options=list(NVCC_OPTIONS), no_extern_c=True)
        except OSError as error:
            raise GpuError(f"the kernels cannot be compiled ({error})") from error
        self._modules |= dict.fromkeys(kernel_names(source), module)

    def launch(self, kernel: str, blocks: int, arguments: Sequence[int]) -> None:
        """Every kernel takes only addresses and `size_t`s."""
        if kernel not in self._kernels:
            self._kernels[kernel] = self._modules[kernel].get_function(kernel).prepare("P" * len(arguments))
        self._kernels[kernel].prepared_async_call((blocks, 1), (THREADS, 1, 1), self.stream, *arguments)

    def close(self) -> None:
        with self.turn:
            if self._context is None:
                return
            # pycuda frees these as they are dropped, which works on any thread only while their context is current.
            with suppress(GpuError), self._current():
                self._kernels.clear()
                self._modules.clear()
                self.stream = None
            context, self._context = self._context, None
            with suppress(self.driver.Error):
                context.detach()

    @contextmanager
    def _current(self) -> Iterator[None]:
        with self.turn, self._errors():
            if self._context is None:
                raise GpuError("the GPU backend is closed")
            try:
                # Inside the `try`, as Ctrl-C can arrive just after it, and pycuda aborts on a context left pushed.
                self._context.push()
                yield
            finally:
                with suppress(self.driver.Error):
                    self._context.pop()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except self.driver.Error as error:
            raise GpuError(f"CUDA failed: {error}") from error
